"""Convolutions in the forms that targets take."""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from quantize.rewrites.match import rank_of
from quantize.rewrites.target_edit import TargetEdit
from quantize.rewrites.trained import derived, reshaped
from quantize.rewrites.window import Window, as_sizes, tensor_pads
from targets import measures
from targets.base.encoding import Array
from targets.base.graph import attribute, constant, input_at, operand, shape_of, size_of, weight_axis
from targets.base.rewrite import Edit, Replacement, rule

_MOST_PARTS_PER_AXIS = 8
# A 3x3 kernel at dilation 4. Beyond it, one small convolution for each tap is less work.
_MOST_DILUTION = 9
_LARGEST_PADDED_WEIGHT = 1 << 26


@rule("AveragePool", "Conv", "ConvTranspose", "GlobalAveragePool", "GlobalMaxPool", "MaxPool")
def conv1d_as_conv2d(node: ir.Node, edit: Edit) -> Replacement:
    """A 1-D convolution or pool is a 2-D one on a map of height 1."""
    if rank_of(node.inputs[0]) != 3:
        return None

    def raised(value: ir.Value) -> ir.Value:
        return reshaped(edit, value, (*shape_of(value)[:2], 1, shape_of(value)[2]))

    fills = {"dilations": 1, "kernel_shape": 1, "output_padding": 0, "output_shape": 1, "pads": 0, "strides": 1}
    changes = {
        name: [each for item in attribute(node, name) for each in (fill, item)]
        for name, fill in fills.items()
        if name in node.attributes
    }
    inputs = [*(raised(operand(node, index)) for index in range(len(node.inputs[:2]))), *node.inputs[2:]]
    return edit.reshape(edit.like(node, *inputs, **changes), shape_of(node.outputs[0]))


def _dilated(weight: Array, window: Window) -> Array:
    spread = np.zeros((*weight.shape[:2], *window.span), weight.dtype)
    spread[tuple(slice(None, None, step) for step in (1, 1, *window.dilations))] = weight
    return spread


@rule("Conv", "ConvTranspose")
def dilation_as_zeros(node: ir.Node, edit: Edit) -> Replacement:
    """A larger kernel with zeros in the gaps."""
    window = Window.of(node)
    if weight_axis(node) is None or max(window.dilations) == 1:
        return None
    if math.prod(window.span) > _MOST_DILUTION * math.prod(window.kernel):
        return None
    weight = derived(edit, operand(node, 1), lambda data: _dilated(data, window))
    return edit.like(node, operand(node), weight, input_at(node, 2), dilations=None, kernel_shape=window.span)


@rule("Conv")
def grouped_conv_as_dense(node: ir.Node, edit: Edit) -> Replacement:
    """One group with a block-diagonal weight. It multiplies the work by the number of groups."""
    groups = attribute(node, "group")
    if weight_axis(node) is None or groups == 1 or size_of(node.inputs[1]) * groups > _LARGEST_PADDED_WEIGHT:
        return None

    def block_diagonal(weight: Array) -> Array:
        blocks = weight.reshape(groups, len(weight) // groups, 1, -1)
        dense = blocks * np.eye(groups, dtype=weight.dtype)[:, None, :, None]
        return np.reshape(dense, (len(weight), -1, *weight.shape[2:]))

    return edit.like(node, operand(node), derived(edit, operand(node, 1), block_diagonal), input_at(node, 2), group=1)


@rule("Conv")
def large_kernel_in_parts(node: ir.Node, edit: TargetEdit) -> Replacement:
    """The sum of the convolutions with each tile of the kernel, each on the stretch of the input that it sees."""
    window = Window.of(node)
    if weight_axis(node) is None or edit.takes(node):
        return None
    largest = max(window.kernel)
    smallest = 1 if max(window.dilations) > 1 else 2  # single taps have no dilation
    sizes = {max(math.ceil(largest / parts), smallest) for parts in range(2, _MOST_PARTS_PER_AXIS + 1)}
    limits = sorted(sizes, reverse=True)
    paddings = (False, True) if any(window.pads) else (False,)
    attempts = (_tiled(edit, node, window, limit, pad_first) for limit in limits for pad_first in paddings)
    return edit.first_taken(attempts)


def _tiled(edit: TargetEdit, node: ir.Node, window: Window, limit: int, pad_first: bool) -> ir.Value | None:
    per_axis = (np.array_split(np.arange(size), math.ceil(size / limit)) for size in window.kernel)
    tiles = [tile for tile in itertools.product(*per_axis) if _reads_input(window, tile)]
    x, before = operand(node), window.before
    if pad_first:
        x, before = edit.op("Pad", x, edit.ints(tensor_pads(window.before, window.after))), (0,) * len(before)
    total, bias = None, input_at(node, 2)
    for tile in tiles:
        seen, pads = _seen_by(edit, x, window, before, tile)
        weight = derived(edit, operand(node, 1), functools.partial(_kernel_tile, tile))
        kernel = shape_of(weight)[2:]
        dilations = [step if size > 1 else 1 for step, size in zip(window.dilations, kernel)]
        part = edit.like(node, seen, weight, bias, kernel_shape=kernel, dilations=dilations, pads=pads, auto_pad=None)
        if not edit.takes(edit.created[-1]):
            return None
        total, bias = part if total is None else edit.op("Add", part, total), None
    return total


def _kernel_tile(tile: Sequence[Array], weight: Array) -> Array:
    return weight[(slice(None), slice(None), *(slice(taps[0], taps[-1] + 1) for taps in tile))]


def _stretch(window: Window, before: Sequence[int], tile: Sequence[Array]) -> tuple[Array, Array]:
    """Where on each axis the cells begin and end that one tile of the kernel reads."""
    first, last = (np.array([taps[end] for taps in tile]) * window.dilations - before for end in (0, -1))
    return first, last + (np.array(window.output) - 1) * window.strides + 1


def _reads_input(window: Window, tile: Sequence[Array]) -> bool:
    first, stop = _stretch(window, window.before, tile)
    return bool((first < window.size).all() and (stop > 0).all())


def _seen_by(
    edit: Edit, x: ir.Value, window: Window, before: Sequence[int], tile: Sequence[Array]
) -> tuple[ir.Value, tuple[int, ...]]:
    """The part of the input, and the pads, that one tile reads."""
    size, strides = np.array(shape_of(x)[2:]), np.array(window.strides)
    first, stop = _stretch(window, before, tile)
    starts, ends = np.maximum(first, 0), np.where(size - stop < strides, size, stop)
    if starts.any() or (ends < size).any():
        x = edit.op("Slice", x, edit.ints(starts), edit.ints(ends), edit.ints(range(2, 2 + len(size))))
    return x, as_sizes(np.maximum([*-first, *(stop - size)], 0))


@rule("ConvTranspose")
def conv_transpose_as_conv(node: ir.Node, edit: Edit) -> Replacement:
    """One Conv computes each phase of the stride as channels of its own, which are then interleaved."""
    if weight_axis(node) is None or not measures.constant_parameters(node):
        return None
    window, groups = Window.of(node), attribute(node, "group")
    strides, before, span = (np.array(each) for each in (window.strides, window.before, window.span))
    steps = -(-np.array(window.output) // strides)
    # Output position q * stride + phase reads input q - lag through tap lag * stride + phase + before.
    longest = np.maximum((span - 1 - before) // strides, 0)
    shortest = np.minimum(-((strides - 1 + before) // strides), steps - window.size)
    taps = [
        np.arange(high, low - 1, -1) * stride + np.arange(stride)[:, None] + pad
        for high, low, stride, pad in zip(longest, shortest, strides, before)
    ]
    phases, phases_first = math.prod(window.strides), groups == 1
    weight = derived(edit, operand(node, 1), lambda w: _by_phase(_dilated(w, window), taps, groups, phases_first))
    bias = constant(input_at(node, 2))
    biases = None if bias is None else edit.const(np.tile(bias, phases) if phases_first else np.repeat(bias, phases))
    pads = as_sizes(np.concatenate([longest, steps - window.size - shortest]))
    value = edit.op("Conv", operand(node), weight, biases, group=groups, kernel_shape=shape_of(weight)[2:], pads=pads)
    value = _interleaved(edit, value, window.strides, phases_first) if phases > 1 else value
    for axis, size in enumerate(window.output, 2):
        value = edit.slice(value, axis, 0, size)
    return value


def _by_phase(weight: Array, taps: Sequence[Array], groups: int, phases_first: bool) -> Array:
    """A ConvTranspose's weight as a Conv's. `taps` holds, per axis, the tap for each phase and kernel position."""
    count = len(taps)
    for axis, index in reversed(list(enumerate(taps, 2))):
        size = weight.shape[axis]
        padded = np.pad(weight, [(0, int(each == axis)) for each in range(weight.ndim)])
        weight = np.take(padded, np.where((index >= 0) & (index < size), index, size), axis)
    weight = weight.reshape(groups, -1, *weight.shape[1:])  # group, input, output, then phase and tap for each axis
    phase_axes, tap_axes = range(3, 3 + 2 * count, 2), range(4, 3 + 2 * count, 2)
    weight = weight.transpose(0, *((*phase_axes, 2) if phases_first else (2, *phase_axes)), 1, *tap_axes)
    return weight.reshape(-1, *weight.shape[-count - 1 :])


def _interleaved(edit: Edit, value: ir.Value, strides: Sequence[int], phases_first: bool) -> ir.Value:
    if len(strides) == 2 and strides[0] == strides[1]:
        return edit.op("DepthToSpace", value, blocksize=strides[0], mode="DCR" if phases_first else "CRD")
    batch, depth, *steps = shape_of(value)
    count, channels = len(strides), depth // math.prod(strides)
    channel_axis, first_phase = (1 + count, 1) if phases_first else (1, 2)
    split = edit.reshape(value, (batch, *((*strides, channels) if phases_first else (channels, *strides)), *steps))
    pairs = itertools.chain(*((2 + count + axis, first_phase + axis) for axis in range(count)))
    merged = [step * stride for step, stride in zip(steps, strides)]
    return edit.reshape(edit.transpose(split, (0, channel_axis, *pairs)), (batch, channels, *merged))
