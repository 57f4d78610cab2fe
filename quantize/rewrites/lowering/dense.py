"""Fully connected layers in the forms that targets take."""

import math

import numpy as np
import onnx_ir as ir

from quantize.rewrites.match import rank_of
from quantize.rewrites.trained import derived
from targets.base.graph import attribute, input_at, operand, shape_of, weight_axis
from targets.base.rewrite import Edit, Replacement, rule


@rule("MatMul")
def matmul_as_gemm(node: ir.Node, edit: Edit) -> Replacement:
    """A Gemm on all the rows at once. Tidying then folds the bias in and cancels the Reshapes."""
    if weight_axis(node) is None:
        return None
    *leading, width = shape_of(node.inputs[0])
    rows = edit.reshape(operand(node), (math.prod(leading), width))
    product = edit.op("Gemm", rows, derived(edit, operand(node, 1), np.transpose), transB=1)
    return edit.reshape(product, shape_of(node.outputs[0]))


@rule("Gemm")
def gemm_as_conv(node: ir.Node, edit: Edit) -> Replacement:
    """A 1x1 Conv with each row as one item of the batch."""
    bias = input_at(node, 2)
    plain = (attribute(node, "alpha"), attribute(node, "beta"), attribute(node, "transA")) == (1, 1, 0)
    if weight_axis(node) != 0 or not plain or (bias is not None and shape_of(bias) != shape_of(node.outputs[0])[1:]):
        return None
    maps = edit.reshape(operand(node), (*shape_of(node.inputs[0]), 1, 1))
    weight = derived(edit, operand(node, 1), lambda data: data[:, :, None, None])
    return edit.reshape(edit.op("Conv", maps, weight, bias, kernel_shape=(1, 1)), shape_of(node.outputs[0]))


@rule("MatMul")
def matmul_as_conv(node: ir.Node, edit: Edit) -> Replacement:
    """A 1x1 Conv with each row as one position of the map."""
    if weight_axis(node) is None:
        return None
    x = operand(node)
    *leading, width = shape_of(x)
    batch = leading.pop(0) if rank_of(x) > 2 else 1
    maps = edit.reshape(x, (batch, math.prod(leading[:-1]), math.prod(leading[-1:]), width))
    weight = derived(edit, operand(node, 1), lambda data: data.T[:, :, None, None])
    product = edit.op("Conv", edit.transpose(maps, (0, 3, 1, 2)), weight, kernel_shape=(1, 1))
    return edit.reshape(edit.transpose(product, (0, 2, 3, 1)), shape_of(node.outputs[0]))
