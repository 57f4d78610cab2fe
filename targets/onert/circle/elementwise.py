"""Ops that treat every element alike, and so take their operands in whatever order these are held."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from targets.base.graph import attribute, shape_of
from targets.measures import clip_bounds, is_relu_or_relu6
from targets.onert.circle.builder import RELU6, Builder
from targets.onert.circle.context import Context, Held, Spelling, activation_code
from targets.onert.circle.program import Shape, Tensor

_UNARY = {
    "Abs": "ABS",
    "Cos": "COS",
    "Elu": "ELU",
    "Exp": "EXP",
    "Floor": "FLOOR",
    "Log": "LOG",
    "Neg": "NEG",
    "Not": "LOGICAL_NOT",
    "Round": "ROUND",
    "Sigmoid": "LOGISTIC",
    "Sin": "SIN",
    "Sqrt": "SQRT",
    "Tanh": "TANH",
}
_ARITHMETIC = {"Add": "ADD", "Div": "DIV", "Mul": "MUL", "Sub": "SUB"}
_BINARY = {"Max": "MAXIMUM", "Min": "MINIMUM", "Pow": "POW", "PRelu": "PRELU"}
_PREDICATES = {
    "And": "LOGICAL_AND",
    "Equal": "EQUAL",
    "Greater": "GREATER",
    "GreaterOrEqual": "GREATER_EQUAL",
    "Less": "LESS",
    "LessOrEqual": "LESS_EQUAL",
    "Or": "LOGICAL_OR",
    "Xor": "NOT_EQUAL",
}


def aligned(context: Context, node: ir.Node) -> tuple[list[Tensor], Shape]:
    """All the operands at the rank of the result, and their order: that of the largest computed one."""
    rank = len(shape_of(node.outputs[0]))
    operands = [widened(context, context.read(node, index), rank) for index in range(len(node.inputs))]
    order = max(operands, key=lambda held: (held.tensor.data is None, math.prod(held.tensor.shape))).order
    return [context.arrange(held, order) for held in operands], order


def widened(context: Context, held: Held, rank: int) -> Held:
    """With the leading axes that broadcasting adds."""
    extra = rank - len(held.order)
    tensor = context.build.reshape(held.tensor, (1,) * extra + held.tensor.shape)
    return Held(tensor, (*range(extra), *(axis + extra for axis in held.order)))


def arithmetic(context: Context, node: ir.Node) -> Held:
    (left, right), order = aligned(context, node)
    kind, activation = _ARITHMETIC[node.op_type], context.activation(node)
    return Held(
        context.build.binary(kind, left, right, context.result(node), fusedActivationFunction=activation), order
    )


def binary(context: Context, node: ir.Node) -> Held:
    build, (operands, order), encoding = context.build, aligned(context, node), context.result(node)
    if node.op_type in ("Max", "Min"):
        operands = [build.convert(each, encoding) for each in operands]
    left, right = operands
    right = build.cast(right, left.dtype)  # Pow may have an integer exponent
    return Held(build.binary(_BINARY[node.op_type], left, right, encoding), order)


def predicate(context: Context, node: ir.Node) -> Held:
    (left, right), order = aligned(context, node)
    return Held(context.build.binary(_PREDICATES[node.op_type], left, right, dtype=bool), order)


def where(context: Context, node: ir.Node) -> Held:
    build, ((condition, chosen, other), order) = context.build, aligned(context, node)
    if not chosen.is_plain:
        shape = np.broadcast_shapes(condition.shape, chosen.shape, other.shape)
        return Held(build.op("SELECT_V2", [condition, chosen, other], shape, dtype=chosen.dtype), order)
    # SELECT_V2 has floats only. On integers, other + condition * (chosen - other) is exact.
    condition, wide, other = (build.cast(each, np.int64) for each in (condition, chosen, other))
    change = build.binary("MUL", condition, build.binary("SUB", wide, other))
    return Held(build.cast(build.binary("ADD", change, other), chosen.dtype), order)


def _of_one_operand(spell: Callable[[Context, ir.Node, Tensor], Tensor]) -> Spelling:
    def spelling(context: Context, node: ir.Node) -> Held:
        held = context.read(node)
        return Held(spell(context, node, held.tensor), held.order)

    return spelling


@_of_one_operand
def unary(context: Context, node: ir.Node, x: Tensor) -> Tensor:
    return context.build.unary(_UNARY[node.op_type], x, context.result(node))


@_of_one_operand
def cast(context: Context, node: ir.Node, x: Tensor) -> Tensor:
    return context.build.cast(x, ir.DataType(attribute(node, "to")).numpy())


@_of_one_operand
def clip(context: Context, node: ir.Node, x: Tensor) -> Tensor:
    build, encoding, bounds = context.build, context.result(node), clip_bounds(node)
    assert bounds is not None
    if is_relu_or_relu6(node):
        return build.requantize(x, encoding, activation_code(node))
    x = build.convert(x, encoding)  # rounding and clipping commute
    for kind, bound in zip(("MAXIMUM", "MINIMUM"), bounds):
        if math.isfinite(bound):
            x = build.binary(kind, x, build.convert(build.constant(np.array([bound], np.float32)), encoding), encoding)
    return x


@_of_one_operand
def hard_sigmoid(context: Context, node: ir.Node, x: Tensor) -> Tensor:
    build, encoding, alpha, beta = (
        context.build,
        context.result(node),
        attribute(node, "alpha"),
        attribute(node, "beta"),
    )
    if encoding is None:
        scaled = build.binary("MUL", x, build.number(6 * alpha, x))
        clipped = build.binary("ADD", scaled, build.number(6 * beta, x), fusedActivationFunction=RELU6)
        return build.binary("MUL", clipped, build.number(1 / 6, x))
    # The sum is rounded and saturated on the result's own grid, so the product only relabels its codes.
    grid = replace(encoding, scale=np.asarray(encoding.scale / alpha, np.float32))
    shifted = build.binary("ADD", x, build.number(beta / alpha, x), grid)
    return build.binary("MUL", shifted, build.number(alpha, x), encoding)


@_of_one_operand
def gelu(context: Context, node: ir.Node, x: Tensor) -> Tensor:
    return context.build.unary("GELU", x, approximate=attribute(node, "approximate") == "tanh")


@_of_one_operand
def leaky_relu(context: Context, node: ir.Node, x: Tensor) -> Tensor:
    return context.build.unary("LEAKY_RELU", x, alpha=attribute(node, "alpha"))


@_of_one_operand
def ceil(context: Context, node: ir.Node, x: Tensor) -> Tensor:
    return _chain(context.build, x, "NEG", "FLOOR", "NEG")


@_of_one_operand
def softplus(context: Context, node: ir.Node, x: Tensor) -> Tensor:
    """max(x, 0) + log(1 + exp(-|x|)), which cannot overflow."""
    build = context.build
    tail = build.binary("ADD", _chain(build, x, "ABS", "NEG", "EXP"), build.number(1, x))
    return build.binary("ADD", build.unary("RELU", x), build.unary("LOG", tail))


def _chain(build: Builder, x: Tensor, *kinds: str) -> Tensor:
    for kind in kinds:
        x = build.unary(kind, x)
    return x


SPELLINGS: dict[str, Spelling] = {
    **dict.fromkeys(_UNARY, unary),
    **dict.fromkeys(_ARITHMETIC, arithmetic),
    **dict.fromkeys(_BINARY, binary),
    **dict.fromkeys(_PREDICATES, predicate),
    "Cast": cast,
    "Ceil": ceil,
    "Clip": clip,
    "Gelu": gelu,
    "HardSigmoid": hard_sigmoid,
    "LeakyRelu": leaky_relu,
    "Relu": clip,
    "Softplus": softplus,
    "Where": where,
}
