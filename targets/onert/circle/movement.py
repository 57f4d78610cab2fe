"""Ops that only move values."""

import itertools
import math

import numpy as np
import onnx_ir as ir

from targets.base.graph import array_of, attribute, constant, input_at, shape_of
from targets.onert.circle.builder import Builder
from targets.onert.circle.context import Context, Held, Spelling
from targets.onert.circle.elementwise import aligned, widened
from targets.onert.circle.program import Shape, Tensor


def transpose(context: Context, node: ir.Node) -> Held:
    held = context.read(node)
    perm = attribute(node, "perm") or tuple(reversed(range(len(held.order))))
    return Held(held.tensor, tuple(perm.index(axis) for axis in held.order))


def reshape(context: Context, node: ir.Node) -> Held:
    """Axes that are merged or split together must lie together and in order, but such runs may lie in any order."""
    held, before, after = context.read(node), shape_of(node.inputs[0]), shape_of(node.outputs[0])
    if before == after:
        return held
    runs = sorted(_runs(before, after), key=lambda run: max(map(held.position, run[0])))
    x = context.arrange(held, _with_unit_axes([axis for run in runs for axis in run[0]], before))
    order = _with_unit_axes([axis for run in runs for axis in run[1]], after)
    return Held(context.build.reshape(x, [after[axis] for axis in order]), order)


def _runs(before: Shape, after: Shape) -> list[tuple[list[int], list[int]]]:
    """The smallest runs of axes, before and after, that hold the same elements. Axes of size 1 are in none."""
    ends = [
        {axis: math.prod(shape[: axis + 1]) for axis, size in enumerate(shape) if size > 1} for shape in (before, after)
    ]
    cuts = sorted({1} | (set(ends[0].values()) & set(ends[1].values())))
    return [
        (
            [axis for axis, end in ends[0].items() if low < end <= high],
            [axis for axis, end in ends[1].items() if low < end <= high],
        )
        for low, high in itertools.pairwise(cuts)
    ]


def _with_unit_axes(axes: list[int], shape: Shape) -> Shape:
    """Axes of size 1 can lie anywhere: put each behind the one before it."""
    order = list(axes)
    for axis in range(len(shape)):
        if axis not in order:
            order.insert(order.index(axis - 1) + 1 if axis else 0, axis)
    return tuple(order)


def concat(context: Context, node: ir.Node) -> Held:
    parts, order = aligned(context, node)
    position = order.index(attribute(node, "axis") % len(order))
    return Held(context.build.concatenate(parts, position, context.result(node)), order)


def split(context: Context, node: ir.Node) -> list[Held]:
    held, axis = context.read(node), attribute(node, "axis")
    ends = itertools.accumulate((shape_of(value)[axis] for value in node.outputs), initial=0)
    return [_cut(context, held, {axis: range(start, end)}) for start, end in itertools.pairwise(ends)]


def slice_(context: Context, node: ir.Node) -> Held:
    sizes, result, starts = shape_of(node.inputs[0]), shape_of(node.outputs[0]), array_of(node.inputs[1]).tolist()
    axes, steps = constant(input_at(node, 3)), constant(input_at(node, 4))
    ranges = {}
    for index, start in enumerate(starts):
        axis, step = index if axes is None else int(axes[index]), 1 if steps is None else int(steps[index])
        first = min(max(start + sizes[axis] * (start < 0), 0), sizes[axis] - 1)
        ranges[axis] = range(first, first + result[axis] * step, step)
    return _cut(context, context.read(node), ranges)


def _cut(context: Context, held: Held, ranges: dict[int, range]) -> Held:
    by_position = {held.position(axis): each for axis, each in ranges.items()}
    every_axis = [by_position.get(position, range(size)) for position, size in enumerate(held.tensor.shape)]
    return Held(context.build.slice(held.tensor, every_axis), held.order)


def gather(context: Context, node: ir.Node) -> Held:
    build, held = context.build, context.read(node)
    position = held.position(attribute(node, "axis"))
    indices = _from_the_front(build, context.arrange(context.read(node, 1)), held.tensor.shape[position])
    axis, count = held.order[position], len(indices.shape)
    shifted = [each + count - 1 if each > axis else each for each in held.order]
    order = (*shifted[:position], *range(axis, axis + count), *shifted[position + 1 :])
    return Held(build.gather(held.tensor, indices, position), order)


def _from_the_front(build: Builder, indices: Tensor, size: int) -> Tensor:
    """GATHER returns wrong values for negative indices."""
    if indices.data is not None:
        return build.ints(indices.data % size)
    indices = build.cast(indices, np.int32)
    negative = build.binary("LESS", indices, build.number(0, indices), dtype=bool)
    offsets = build.binary("MUL", build.cast(negative, np.int32), build.number(size, indices))
    return build.binary("ADD", indices, offsets)


def pad(context: Context, node: ir.Node) -> Held:
    held, pads, fill = context.read(node), array_of(node.inputs[1]).reshape(2, -1).T, constant(input_at(node, 2))
    padded = context.build.pad(held.tensor, pads[list(held.order)].tolist(), 0.0 if fill is None else fill.item())
    return Held(padded, held.order)


def repeat(context: Context, node: ir.Node) -> Held:
    """Expand and Tile."""
    build, result = context.build, shape_of(node.outputs[0])
    held = widened(context, context.read(node), len(result))
    x, shape = held.tensor, [result[axis] for axis in held.order]
    if node.op_type == "Tile":
        return Held(build.move("TILE", x, [build.ints(np.floor_divide(shape, x.shape))], shape), held.order)
    return Held(build.move("BROADCAST_TO", x, [build.ints(shape)], shape), held.order)


SPELLINGS: dict[str, Spelling] = {
    **dict.fromkeys(("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"), reshape),
    "Concat": concat,
    "Expand": repeat,
    "Gather": gather,
    "Pad": pad,
    "Slice": slice_,
    "Split": split,
    "Tile": repeat,
    "Transpose": transpose,
}
