"""Computing on fewer axes, by merging the neighbouring axes that an op treats alike."""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence

import onnx_ir as ir

from quantize.rewrites.layout import Layout, Shape
from quantize.rewrites.match import ELEMENTWISE_OPS, REDUCE_OPS, UNARY_OPS, at_rank, operands, rank_of
from quantize.rewrites.target_edit import TargetEdit
from quantize.rewrites.trained import reshaped
from targets import measures
from targets.base.graph import array_of, attribute, input_at, operand, shape_of, size_of
from targets.base.rewrite import Edit, Replacement, rule

_ALONG_ONE_AXIS = ("ArgMax", "ArgMin", "Concat", "Gather", "LogSoftmax", "LpNormalization", "Softmax", "Split")

Runs = list[list[int]]


@rule(*ELEMENTWISE_OPS, *REDUCE_OPS, *_ALONG_ONE_AXIS, "Expand", "LayerNormalization", "MatMul", "Slice", "Transpose")
def reduce_rank(node: ir.Node, edit: TargetEdit) -> Replacement:
    """The same op between Reshapes. Those to and from the high rank then cancel with their neighbours."""
    if edit.takes(node):
        return None
    if node.op_type == "Transpose":
        return edit.first_taken(_transposes(edit, node))
    if node.op_type in ELEMENTWISE_OPS or node.op_type == "Expand":
        results = _elementwise(edit, node)
    elif node.op_type == "MatMul":
        results = _matmul(edit, node)
    elif node.op_type in _ALONG_ONE_AXIS:
        results = _along_one_axis(edit, node)
    else:
        results = _along_axes(edit, node) if measures.constant_parameters(node) else []
    if not results or measures.largest_rank(edit.created[-1]) >= measures.largest_rank(node):
        return None
    return [edit.reshape(new, shape_of(old)) for new, old in zip(results, node.outputs)]


def _runs(roles: Sequence[Hashable]) -> Runs:
    """The axes in groups of neighbours with one role. None is the role of an axis that fits in with any."""
    runs: Runs = [[]]
    current = None
    for axis, role in enumerate(roles):
        if role is not None and current not in (None, role):
            runs.append([])
        runs[-1].append(axis)
        current = current if role is None else role
    return runs


def _merged(shape: Sequence[int], runs: Runs) -> Shape:
    full = at_rank(shape, sum(map(len, runs)))
    return tuple(math.prod(full[axis] for axis in run) for run in runs)


def _broadcast_roles(shapes: Sequence[Shape], result: Shape) -> list[Hashable]:
    full = [at_rank(shape, len(result)) for shape in shapes]
    return [tuple(shape[axis] > 1 for shape in full) if size > 1 else None for axis, size in enumerate(result)]


def _elementwise(edit: Edit, node: ir.Node) -> Sequence[ir.Value]:
    data = operands(node)[:1] if node.op_type in UNARY_OPS or node.op_type == "Expand" else operands(node)
    result = shape_of(node.outputs[0])
    runs = _runs(_broadcast_roles([shape_of(value) for value in data], result))
    inputs = [reshaped(edit, value, _merged(shape_of(value), runs)) for value in data]
    rest = [edit.ints(_merged(result, runs))] if node.op_type == "Expand" else node.inputs[len(data) :]
    return [edit.like(node, *inputs, *rest)]


def _matmul(edit: Edit, node: ir.Node) -> Sequence[ir.Value]:
    shapes = [shape_of(value) for value in node.inputs]
    if min(map(len, shapes)) < 2:
        return []
    runs = _runs(_broadcast_roles([shape[:-2] for shape in shapes], shape_of(node.outputs[0])[:-2]))
    inputs = [
        value if len(shape) == 2 else reshaped(edit, value, _merged(shape[:-2], runs) + shape[-2:])
        for value, shape in zip(operands(node), shapes)
    ]
    return [edit.like(node, *inputs)]


def _apart(shape: Shape, axes: Sequence[int]) -> tuple[Runs, list[int]]:
    """Runs that keep each of `axes` by itself, and the new positions of those."""
    runs = _runs([axis if axis in axes else "other" if size > 1 else None for axis, size in enumerate(shape)])
    return runs, [next(index for index, run in enumerate(runs) if axis in run) for axis in axes]


def _along_one_axis(edit: Edit, node: ir.Node) -> Sequence[ir.Value]:
    data = operands(node) if node.op_type == "Concat" else [operand(node)]
    runs, (axis,) = _apart(shape_of(data[0]), [attribute(node, "axis") % rank_of(data[0])])
    inputs = [reshaped(edit, value, _merged(shape_of(value), runs)) for value in data]
    rest = [reshaped(edit, value, (size_of(value),)) for value in operands(node)[len(data) :]]
    return edit.multi_op(node.op_type, len(node.outputs), *inputs, *rest, **{**node.attributes, "axis": axis})


def _along_axes(edit: Edit, node: ir.Node) -> Sequence[ir.Value]:
    x, shape = operand(node), shape_of(node.inputs[0])
    if node.op_type == "LayerNormalization":
        if not measures.on_last_axis(node) or any(rank_of(value) > 1 for value in node.inputs[1:]):
            return []
        return [edit.like(node, edit.reshape(x, (size_of(x) // shape[-1], shape[-1])), *node.inputs[1:], axis=-1)]
    if node.op_type == "Slice":
        listed = range(size_of(node.inputs[1])) if input_at(node, 3) is None else array_of(node.inputs[3])
        runs, axes = _apart(shape, [int(axis) % len(shape) for axis in listed])
        positions = edit.const(axes, array_of(node.inputs[1]).dtype)
        return [edit.like(node, edit.reshape(x, _merged(shape, runs)), *node.inputs[1:3], positions, input_at(node, 4))]
    if not (reduced := measures.reduced_axes(node)):
        return []
    runs = _runs([axis in reduced if axis in reduced or size > 1 else None for axis, size in enumerate(shape)])
    axes = [index for index, run in enumerate(runs) if set(run) & set(reduced)]
    return [edit.like(node, edit.reshape(x, _merged(shape, runs)), edit.ints(axes), keepdims=1)]


def _transposes(edit: Edit, node: ir.Node) -> Iterator[ir.Value]:
    """One Transpose of the fewest axes; then several of four axes, each of which swaps two blocks."""
    x, after = operand(node), shape_of(node.outputs[0])
    layout = Layout.of([node], size_of(x))
    assert layout is not None
    if len(layout.sizes) < len(after):
        yield layout.build(edit, x, after)
    if len(layout.sizes) <= 4:
        return
    order = list(range(len(layout.sizes)))
    for placed, wanted in enumerate(layout.perm):
        if (start := order.index(wanted)) > placed:
            matching = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(order[start:], layout.perm[placed:]))
            stop = start + len(list(matching))
            blocks = order[:placed], order[placed:start], order[start:stop], order[stop:]
            sizes = [math.prod(layout.sizes[axis] for axis in block) for block in blocks]
            x = edit.transpose(edit.reshape(x, sizes), (0, 2, 1, 3))
            order = [*blocks[0], *blocks[2], *blocks[1], *blocks[3]]
    yield edit.reshape(x, after)
