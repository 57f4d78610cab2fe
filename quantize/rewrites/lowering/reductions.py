"""Reductions in the forms that targets take."""

import onnx_ir as ir

from targets import measures
from targets.base.graph import attribute, is_float, operand, shape_of
from targets.base.rewrite import Edit, Replacement, rule


@rule("ReduceL1", "ReduceL2", "ReduceSumSquare")
def norm_as_reduce_sum(node: ir.Node, edit: Edit) -> Replacement:
    """The sum of the magnitudes or of the squares, and for L2 its root."""
    x = operand(node)
    if not is_float(x) or not measures.constant_parameters(node) or not (axes := measures.reduced_axes(node)):
        return None
    terms = edit.op("Abs", x) if node.op_type == "ReduceL1" else edit.op("Mul", x, x)
    total = edit.op("ReduceSum", terms, edit.ints(axes), keepdims=attribute(node, "keepdims"))
    return edit.op("Sqrt", total) if node.op_type == "ReduceL2" else total


@rule("ReduceMax", "ReduceMean", "ReduceSum")
def reduce_axis_by_axis(node: ir.Node, edit: Edit) -> Replacement:
    value = operand(node)
    if not is_float(value) or not measures.constant_parameters(node) or len(axes := measures.reduced_axes(node)) < 2:
        return None
    for axis in reversed(axes):
        value = edit.op(node.op_type, value, edit.ints([axis]), keepdims=1)
    return edit.reshape(value, shape_of(node.outputs[0]))
