"""Elementwise arithmetic in the forms that targets take."""

import math

import numpy as np
import onnx_ir as ir

from quantize.rewrites.affine_map import AFFINE_OPS, affine_of
from quantize.rewrites.match import made_only_for, operands, per_channel, scalar
from targets.base.encoding import Array
from targets.base.graph import constant, is_constant, is_float, operand, shape_of
from targets.base.rewrite import Edit, Replacement, rule


def _as_maps(edit: Edit, value: ir.Value) -> ir.Value:
    """A tensor as NCHW, with its first two axes kept."""
    shape = shape_of(value)
    batch, channels, *rest = shape if len(shape) > 1 else (1, math.prod(shape))
    return edit.reshape(value, (batch, channels, math.prod(rest[:-1]), math.prod(rest[-1:])))


def _depthwise(edit: Edit, maps: ir.Value, scale: Array, shift: Array | None = None) -> ir.Value:
    weight, bias = edit.const(scale.reshape(-1, 1, 1, 1)), None if shift is None else edit.const(shift)
    return edit.op("Conv", maps, weight, bias, group=len(scale), kernel_shape=(1, 1))


@rule("Add")
def conv_before_add(node: ir.Node, edit: Edit) -> Replacement:
    """For chips that add only into a convolution's accumulator: a 1x1 depthwise Conv of ones on one operand."""
    shape = shape_of(node.outputs[0])
    if any(not is_float(each) or is_constant(each) or shape_of(each) != shape for each in operands(node)):
        return None
    if any(made_only_for(each, "Conv") for each in operands(node)):
        return None
    a, b = (_as_maps(edit, each) for each in operands(node))
    return edit.reshape(edit.op("Add", _depthwise(edit, a, np.ones(shape_of(a)[1])), b), shape)


@rule(*AFFINE_OPS)
def channel_affine_as_conv(node: ir.Node, edit: Edit) -> Replacement:
    """A lone BatchNorm, or arithmetic with one constant per channel, as a 1x1 depthwise Conv."""
    shape = shape_of(node.outputs[0])
    if len(shape) < 2 or (found := affine_of(node)) is None:
        return None
    x, affine = found
    if len(shape) != 4 and max(affine.scale.size, affine.shift.size) == 1:
        return None  # not worth two Reshapes
    scale, shift = (per_channel(each, shape, 1) for each in (affine.scale, affine.shift))
    if scale is None or shift is None:
        return None
    return edit.reshape(_depthwise(edit, _as_maps(edit, x), scale, shift if affine.shifts else None), shape)


@rule("BatchNormalization")
def batchnorm_as_parts(node: ir.Node, edit: Edit) -> Replacement:
    """A Mul and an Add."""
    if (found := affine_of(node)) is None:
        return None
    x, affine = found
    return edit.op("Add", edit.op("Mul", x, edit.const(affine.scale)), edit.const(affine.shift))


def _negated(edit: Edit, value: ir.Value) -> ir.Value:
    data = constant(value)
    return edit.op("Mul", value, edit.const(-1)) if data is None else edit.const(-data)


@rule("Sub")
def sub_as_add(node: ir.Node, edit: Edit) -> Replacement:
    return edit.op("Add", operand(node), _negated(edit, operand(node, 1))) if is_float(node.outputs[0]) else None


@rule("Neg")
def neg_as_mul(node: ir.Node, edit: Edit) -> Replacement:
    return _negated(edit, operand(node)) if is_float(node.outputs[0]) else None


@rule("Div")
def div_as_mul(node: ir.Node, edit: Edit) -> Replacement:
    """A Mul by the reciprocal, which for a computed divisor is a node of its own."""
    if not is_float(node.outputs[0]):
        return None
    if (divisor := constant(node.inputs[1])) is None:
        reciprocal = edit.op("Reciprocal", operand(node, 1))
    elif np.abs(divisor).min() >= np.finfo(np.float32).tiny:
        reciprocal = edit.const(1 / divisor)
    else:
        return None
    unit = scalar(node.inputs[0]) == 1 and shape_of(reciprocal) == shape_of(node.outputs[0])
    return reciprocal if unit else edit.op("Mul", operand(node), reciprocal)


@rule("Reciprocal")
def reciprocal_as_div(node: ir.Node, edit: Edit) -> Replacement:
    return edit.op("Div", edit.const(1), operand(node)) if is_float(node.outputs[0]) else None


@rule("Pow")
def pow_as_mul(node: ir.Node, edit: Edit) -> Replacement:
    """Squares and cubes as products, and the power 1/2 as Sqrt."""
    x, exponent = operand(node), scalar(node.inputs[1])
    if not is_float(x) or shape_of(x) != shape_of(node.outputs[0]) or exponent not in (0.5, 2, 3):
        return None
    if exponent == 0.5:
        return edit.op("Sqrt", x)
    square = edit.op("Mul", x, x)
    return square if exponent == 2 else edit.op("Mul", square, x)


@rule("Where")
def where_as_arithmetic(node: ir.Node, edit: Edit) -> Replacement:
    """a m + b (1 - m), with the condition as m. Zero times infinity is NaN, so this needs finite operands."""
    condition, a, b = operands(node)
    known = [data for data in (constant(a), constant(b)) if data is not None]
    if not is_float(a) or not all(np.isfinite(data).all() for data in known) or _guards_against_non_finite(condition):
        return None
    if (mask := constant(condition)) is not None:
        weights = edit.const(mask), edit.const(~mask)
    else:
        chosen = edit.op("Cast", condition, to=int(ir.DataType.FLOAT))
        weights = chosen, edit.op("Sub", edit.const(1), chosen)
    terms = [_product(edit, value, weight) for value, weight in zip((a, b), weights)]
    for kept, other in ((terms[0], b), (terms[1], a)):
        if scalar(other) == 0 and shape_of(kept) == shape_of(node.outputs[0]):
            return kept
    return edit.op("Add", *terms)


def _guards_against_non_finite(condition: ir.Value) -> bool:
    node = condition.producer()
    while node is not None and node.op_type == "Not":
        node = operand(node).producer()
    return node is not None and node.op_type in ("IsInf", "IsNaN")


def _product(edit: Edit, a: ir.Value, b: ir.Value) -> ir.Value:
    first, second = constant(a), constant(b)
    return edit.op("Mul", a, b) if first is None or second is None else edit.const(first * second)
