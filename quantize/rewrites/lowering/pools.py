"""Pools in the forms that targets take."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import onnx_ir as ir

from quantize.rewrites.match import rank_of
from quantize.rewrites.target_edit import TargetEdit
from quantize.rewrites.window import Window
from targets.base.graph import attribute, is_float, operand, shape_of
from targets.base.rewrite import Edit, Replacement, rule

_LARGEST_STAGE = 32

Stage = tuple[int, int, int, int]  # along one axis: kernel, stride, leading pad, trailing pad
_IDLE: Stage = (1, 1, 0, 0)


@rule("AveragePool", "GlobalAveragePool")
def pool_as_depthwise_conv(node: ir.Node, edit: TargetEdit) -> Replacement:
    """An average is a depthwise Conv with equal weights, in as few stages as the target's kernels allow."""
    x, window = operand(node), Window.of(node)
    if not is_float(x) or max(window.dilations) > 1:
        return None
    channels, counts = shape_of(x)[1], window.counts(bool(attribute(node, "count_include_pad")))

    def build(stages: list[list[Stage]]) -> ir.Value:
        value, owed = x, 1 / counts.max()
        for stage in stages:
            kernel, strides, before, after = zip(*stage)
            weight = owed if stage is stages[-1] else 1 / math.prod(kernel)
            owed /= weight
            weights = edit.const(np.full((channels, 1, *kernel), weight))
            value = edit.op(
                "Conv", value, weights, group=channels, kernel_shape=kernel, strides=strides, pads=before + after
            )
        if counts.min() == counts.max():
            return value
        return edit.op("Mul", value, edit.const(counts.max() / counts[None, None]))

    taken = edit.first_taken(map(build, _plans(window, _tiling_stages)))
    if taken is not None or edit.takes(node):
        return taken
    return build(next(_plans(window, _tiling_stages)))  # other rules may yet make this Conv fit


@rule("GlobalMaxPool", "MaxPool")
def max_pool_in_stages(node: ir.Node, edit: TargetEdit) -> Replacement:
    """The largest value in a window is the largest of those in its parts, which may overlap."""
    window = Window.of(node)
    if max(window.dilations) > 1 or edit.takes(node):
        return None

    def build(stages: list[list[Stage]]) -> ir.Value:
        value = operand(node)
        for kernel, strides, before, after in (zip(*stage) for stage in stages):
            value = edit.op("MaxPool", value, kernel_shape=kernel, strides=strides, pads=before + after)
        return value

    plans = (plan for split in (_tiling_stages, _overlapping_stages) for plan in _plans(window, split))
    return edit.first_taken(build(plan) for plan in plans if all(max(s[2:]) < s[0] for each in plan for s in each))


def _plans(window: Window, split: Callable[[Stage, bool, int], list[Stage] | None]) -> Iterator[list[list[Stage]]]:
    """Lists of stages, each with an item per axis, for ever smaller kernels."""
    axes = list(zip(window.kernel, window.strides, window.before, window.covering_after))
    whole = [
        kernel == size and output == 1 and not any(axis[2:])
        for axis, kernel, size, output in zip(axes, window.kernel, window.size, window.output)
    ]
    largest, last = max(window.kernel), None
    for limit in (largest, *range(min(largest - 1, _LARGEST_STAGE), 1, -1)):
        per_axis = [split(axis, is_whole, limit) for axis, is_whole in zip(axes, whole)]
        found = [stages for stages in per_axis if stages is not None]
        if len(found) == len(axes) and found != last:
            last = found
            yield [[stages[i] if i < len(stages) else _IDLE for stages in found] for i in range(max(map(len, found)))]


def _tiling_stages(axis: Stage, whole: bool, limit: int) -> list[Stage] | None:
    """Stages whose windows do not overlap, so that every cell counts once."""
    kernel, stride, before, after = axis
    if kernel <= limit:
        return [(kernel, 1 if whole else stride, before, after)]
    if whole:
        # Fewest stages, then least padding, then the largest kernel first, which shrinks the map soonest.
        first = min(range(2, limit + 1), key=lambda k: (_stage_count(math.ceil(kernel / k), limit), -kernel % k, -k))
        pad, rest = -kernel % first, math.ceil(kernel / first)
        later = _tiling_stages((rest, 1, 0, 0), True, limit)
        return later and [(first, first, pad // 2, pad - pad // 2), *later]
    first = max(k for k in range(1, limit + 1) if math.gcd(kernel, stride) % k == 0)
    later = _tiling_stages((kernel // first, stride // first, 0, 0), False, limit) if first > 1 else None
    return later and [(first, first, before, after), *later]


def _stage_count(size: int, limit: int) -> int:
    return 1 if size <= limit else 1 + _stage_count(math.ceil(size / limit), limit)


def _overlapping_stages(axis: Stage, whole: bool, limit: int) -> list[Stage]:
    """Stages of stride 1 that each widen the window, with the stride in the last and the pads shared out."""
    kernel, stride, before, after = axis
    stages = []
    while kernel > limit:
        share = (limit - 1) / (kernel - 1)
        lead, trail = math.ceil(before * share), math.floor(after * share)
        stages.append((limit, 1, lead, trail))
        kernel, before, after = kernel - limit + 1, before - lead, after - trail
    return [*stages, (kernel, stride, before, after)]


@rule("AveragePool", "MaxPool")
def pool3d_as_2d(node: ir.Node, edit: Edit) -> Replacement:
    """Pool each plane, then along the depth."""
    if rank_of(node.inputs[0]) != 5:
        return None
    window, (batch, channels, depth, *plane) = Window.of(node), shape_of(node.inputs[0])
    fields = {"kernel_shape": window.kernel, "strides": window.strides, "dilations": window.dilations}
    value = operand(node)
    if window.kernel[1:] + window.strides[1:] != (1, 1, 1, 1):
        planes = edit.reshape(value, (batch, channels * depth, *plane))
        flat = {name: sizes[1:] for name, sizes in fields.items()}
        value = edit.like(node, planes, **flat, pads=window.before[1:] + window.after[1:], auto_pad=None)
    if (window.kernel[0], window.strides[0]) != (1, 1):
        columns = edit.reshape(value, (batch, channels, depth, math.prod(window.output[1:])))
        deep = {name: (sizes[0], 1) for name, sizes in fields.items()}
        value = edit.like(node, columns, **deep, pads=(window.before[0], 0, window.after[0], 0), auto_pad=None)
    return edit.reshape(value, shape_of(node.outputs[0]))


@rule("GlobalAveragePool")
def global_pool_as_reduce_mean(node: ir.Node, edit: Edit) -> Replacement:
    return edit.op("ReduceMean", operand(node), edit.ints(range(2, rank_of(node.inputs[0]))), keepdims=1)


@rule("AveragePool")
def count_include_pad(node: ir.Node, edit: Edit) -> Replacement:
    """Divide by the whole window, then correct the positions where it lay partly outside."""
    if attribute(node, "count_include_pad") or not is_float(node.inputs[0]):
        return None
    window = Window.of(node)
    pool = edit.like(node, operand(node), count_include_pad=1)
    correction = window.counts(True) / window.counts(False)
    return pool if np.all(correction == 1) else edit.op("Mul", pool, edit.const(correction[None, None]))


@rule("AveragePool", "MaxPool")
def ceil_mode_as_pads(node: ir.Node, edit: Edit) -> Replacement:
    """Trailing pads make room for the last window."""
    window = Window.of(node)
    if not attribute(node, "ceil_mode") or not is_float(node.inputs[0]):
        return None
    after = window.covering_after
    if any(pad >= kernel for pad, kernel in zip(after, window.kernel)):
        return None
    pool = edit.like(node, operand(node), ceil_mode=None, auto_pad=None, pads=window.before + after)
    if not attribute(node, "count_include_pad") or after == window.after:
        return pool
    return edit.op("Mul", pool, edit.const(math.prod(window.kernel) / window.counts(True)[None, None]))
