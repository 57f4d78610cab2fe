"""Activation functions spelt out in simpler ops."""

import math

import onnx_ir as ir

from quantize.rewrites.match import per_channel, rank_of
from targets.base.graph import attribute, constant, input_at, is_float, operand, shape_of
from targets.base.rewrite import Edit, Replacement, rule


@rule("HardSwish")
def hardswish_as_mul(node: ir.Node, edit: Edit) -> Replacement:
    """x * HardSigmoid(x)."""
    return edit.op("Mul", operand(node), edit.op("HardSigmoid", operand(node), alpha=1 / 6, beta=0.5))


@rule("HardSigmoid")
def hardsigmoid_as_clip(node: ir.Node, edit: Edit) -> Replacement:
    """Clip(x + beta / alpha, 0, 1 / alpha) * alpha, which for PyTorch's constants is a Relu6."""
    x, alpha, beta = operand(node), attribute(node, "alpha"), attribute(node, "beta")
    if not is_float(x) or alpha <= 0:
        return None
    top = 6.0 if math.isclose(alpha, 1 / 6, rel_tol=1e-6) else 1 / alpha
    clipped = edit.op("Clip", edit.op("Add", x, edit.const(beta * top)), edit.const(0), edit.const(top))
    return edit.op("Mul", clipped, edit.const(alpha))


def _half_gated(edit: Edit, x: ir.Value, curve: ir.Value) -> ir.Value:
    return edit.op("Mul", edit.op("Mul", x, edit.op("Add", curve, edit.const(1))), edit.const(0.5))


@rule("Gelu")
def gelu_as_erf(node: ir.Node, edit: Edit) -> Replacement:
    """x (Erf(x / sqrt 2) + 1) / 2, in the order in which PyTorch exports it, which compilers look for."""
    x = operand(node)
    if not is_float(x) or attribute(node, "approximate") != "none":
        return None
    return _half_gated(edit, x, edit.op("Erf", edit.op("Div", x, edit.const(math.sqrt(2)))))


@rule("Gelu")
def gelu_as_tanh(node: ir.Node, edit: Edit) -> Replacement:
    """The tanh formula. It is exact for a Gelu that asks for it, and within 5e-4 of any other."""
    x, root = operand(node), math.sqrt(2 / math.pi)
    if not is_float(x):
        return None
    square = edit.op("Mul", edit.op("Mul", x, x), edit.const(0.044715 * root))
    return _half_gated(edit, x, edit.op("Tanh", edit.op("Mul", x, edit.op("Add", square, edit.const(root)))))


@rule("Mish")
def mish_as_parts(node: ir.Node, edit: Edit) -> Replacement:
    """x * Tanh(Softplus(x))."""
    return edit.op("Mul", operand(node), edit.op("Tanh", edit.op("Softplus", operand(node))))


@rule("LeakyRelu")
def leaky_relu_as_prelu(node: ir.Node, edit: Edit) -> Replacement:
    x = operand(node)
    return edit.op("PRelu", x, edit.const([attribute(node, "alpha")])) if is_float(x) and rank_of(x) else None


@rule("LeakyRelu")
def leaky_relu_as_max(node: ir.Node, edit: Edit) -> Replacement:
    """Max(x, alpha x), or Min where alpha is above 1."""
    x, alpha = operand(node), attribute(node, "alpha")
    return edit.op("Max" if alpha <= 1 else "Min", x, edit.op("Mul", x, edit.const(alpha))) if is_float(x) else None


@rule("PRelu")
def prelu_as_parts(node: ir.Node, edit: Edit) -> Replacement:
    """Relu(x) + slope * Min(x, 0)."""
    x = operand(node)
    if not is_float(x):
        return None
    return edit.op("Add", edit.op("Relu", x), edit.op("Mul", edit.op("Min", x, edit.const(0)), operand(node, 1)))


@rule("PRelu")
def prelu_slope_per_channel(node: ir.Node, edit: Edit) -> Replacement:
    """The slope of a 4-D PRelu as 1xCx1x1."""
    x, slope = operand(node), constant(node.inputs[1])
    if slope is None or not is_float(x) or rank_of(x) != 4 or slope.shape == (1, shape_of(x)[1], 1, 1):
        return None
    slopes = per_channel(slope, shape_of(x), 1)
    return None if slopes is None else edit.op("PRelu", x, edit.const(slopes.reshape(1, -1, 1, 1)))


@rule("Clip")
def clip_as_min_max(node: ir.Node, edit: Edit) -> Replacement:
    value = operand(node)
    for op_type, bound in (("Max", input_at(node, 1)), ("Min", input_at(node, 2))):
        value = value if bound is None else edit.op(op_type, value, bound)
    return value if shape_of(value) == shape_of(node.outputs[0]) else None
