"""Moving the Reshapes and Transposes that lowering adds down the graph, until they meet their inverses."""

from collections import Counter
from collections.abc import Container

import onnx_ir as ir

from quantize.rewrites.layout import Shape, rebroadcast
from quantize.rewrites.match import (
    ELEMENTWISE_OPS,
    UNARY_OPS,
    at_rank,
    inverse,
    made_by,
    operands,
    permutation,
    rank_of,
)
from quantize.rewrites.trained import derived, reshaped
from targets import measures
from targets.base.graph import is_constant, operand, shape_of, size_of
from targets.base.rewrite import LAYOUT_OPS, Edit, Replacement, Rule, rule

_ALONG_LAST_AXIS = ("LayerNormalization", "LogSoftmax", "Softmax")
# Enough for a Reshape, a Transpose and a Reshape. Two operands in different layouts would swap for ever.
_MOST_SWAPS = 3


def layout_sinker(users_nodes: Container[ir.Node], lowered: Container[ir.Node]) -> Rule:
    """A rule that swaps a node with the change of layout before it, unless that is one of the user's own.

    What a lowering rule built is in the layout that the target wants, and stays there.
    """
    swaps: Counter[ir.Node] = Counter()

    def may_move(layout: ir.Node) -> bool:
        # Some models flatten their tokens around each Gemm themselves, just as `matmul_as_gemm` does.
        return layout not in users_nodes or (made_by(layout.inputs[0], "Gemm") is not None and _keeps_last_axis(layout))

    @rule(*ELEMENTWISE_OPS, *_ALONG_LAST_AXIS)
    def sink_layout(node: ir.Node, edit: Edit) -> Replacement:
        if node in lowered or swaps[node] == _MOST_SWAPS:
            return None
        unary = node.op_type in UNARY_OPS or node.op_type in _ALONG_LAST_AXIS
        data = operands(node)[:1] if unary else operands(node)
        found = (made_by(value, *LAYOUT_OPS) for value in data if shape_of(value) == shape_of(node.outputs[0]))
        layout = next((each for each in found if each is not None and may_move(each)), None)
        if layout is None or (node.op_type in _ALONG_LAST_AXIS and not _keeps_rows(layout, node)):
            return None
        if any(_shape_before(layout, value) is None for value in data):
            return None
        inputs = [*(_before(edit, layout, value) for value in data), *node.inputs[len(data) :]]
        result = edit.like(node, *inputs, **({"axis": -1} if node.op_type in _ALONG_LAST_AXIS else {}))
        swaps[edit.created[-1]] = swaps[node] + 1
        return edit.redo(layout, result, *layout.inputs[1:])

    return sink_layout


def _keeps_rows(layout: ir.Node, node: ir.Node) -> bool:
    if not measures.on_last_axis(node) or any(rank_of(value) > 1 for value in node.inputs[1:]):
        return False
    return _keeps_last_axis(layout)


def _keeps_last_axis(layout: ir.Node) -> bool:
    if layout.op_type == "Transpose":
        return permutation(layout)[-1] == rank_of(layout.inputs[0]) - 1
    return shape_of(layout.inputs[0])[-1:] == shape_of(layout.outputs[0])[-1:]


def _shape_before(layout: ir.Node, value: ir.Value) -> Shape | None:
    """The shape that an operand needs to meet the tensor as it was before the change of layout."""
    inner, outer = shape_of(layout.inputs[0]), shape_of(layout.outputs[0])
    if layout.op_type == "Reshape":
        return rebroadcast(shape_of(value), outer, inner)
    return tuple(at_rank(shape_of(value), len(outer))[axis] for axis in inverse(permutation(layout)))


def _before(edit: Edit, layout: ir.Node, value: ir.Value) -> ir.Value:
    shape = _shape_before(layout, value)
    assert shape is not None
    if value is layout.outputs[0]:
        return operand(layout)
    if size_of(value) == 1 and rank_of(value) <= len(shape):
        return value
    if layout.op_type == "Reshape":
        return reshaped(edit, value, shape)
    full, back = at_rank(shape_of(value), len(shape)), inverse(permutation(layout))
    if is_constant(value):
        return derived(edit, value, lambda x: x.reshape(full).transpose(back))
    return edit.transpose(edit.reshape(value, full), back)
