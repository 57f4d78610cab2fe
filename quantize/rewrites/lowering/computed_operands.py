"""Layers whose weights or bias are not the usual constants, for targets that take only those."""

import onnx_ir as ir

from quantize.rewrites.match import rank_of
from targets.base.graph import attribute, input_at, is_constant, operand, size_of
from targets.base.rewrite import Edit, Replacement, rule


@rule("Conv", "ConvTranspose", "Gemm")
def bias_as_add(node: ir.Node, edit: Edit) -> Replacement:
    """The layer without its bias, then an Add."""
    bias = input_at(node, 2)
    if bias is None or attribute(node, "beta", 1) != 1:
        return None
    if node.op_type != "Gemm":
        bias = edit.reshape(bias, (size_of(bias), *[1] * (rank_of(node.outputs[0]) - 2)))
    return edit.op("Add", edit.like(node, *node.inputs[:2]), bias)


@rule("Gemm")
def gemm_as_matmul(node: ir.Node, edit: Edit) -> Replacement:
    """A product of two activations."""
    plain = attribute(node, "alpha") == 1 and not attribute(node, "transA") and input_at(node, 2) is None
    if not plain or is_constant(right := operand(node, 1)):
        return None
    return edit.op("MatMul", operand(node), edit.transpose(right, (1, 0)) if attribute(node, "transB") else right)
