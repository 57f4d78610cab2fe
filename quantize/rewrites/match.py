"""Small questions that many rules ask of the graph."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from targets.base.encoding import Array
from targets.base.graph import attribute, constant, is_constant, only_reader, operand, shape_of
from targets.base.rewrite import has_fixed_shapes

UNARY_OPS = frozenset(
    {"Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cast", "Ceil", "Celu", "Clip", "Cos", "Cosh", "Elu"}
    | {"Erf", "Exp", "Floor", "Gelu", "HardSigmoid", "HardSwish", "IsInf", "IsNaN", "LeakyRelu", "Log", "Mish", "Neg"}
    | {"Not", "Reciprocal", "Relu", "Round", "Selu", "Shrink", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus"}
    | {"Softsign", "Sqrt", "Tan", "Tanh", "ThresholdedRelu"}
)
BROADCASTING_OPS = frozenset(
    {"Add", "And", "Div", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min", "Mod", "Mul"}
    | {"Or", "Pow", "PRelu", "Sub", "Where", "Xor"}
)
ELEMENTWISE_OPS = UNARY_OPS | BROADCASTING_OPS
REDUCE_OPS = frozenset(
    {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd"}
    | {"ReduceSum", "ReduceSumSquare"}
)


def operands(node: ir.Node) -> list[ir.Value]:
    return [value for value in node.inputs if value is not None]


def rank_of(value: ir.Value | None) -> int:
    return len(shape_of(value))


def made_by(value: ir.Value | None, *op_types: str) -> ir.Node | None:
    """The node that computes a value, if it is one of these standard ops (any, if none is given) on fixed shapes."""
    node = None if value is None else value.producer()
    if node is None or node.domain or (op_types and node.op_type not in op_types):
        return None
    return node if has_fixed_shapes(node) else None


def made_only_for(value: ir.Value, *op_types: str) -> ir.Node | None:
    """As `made_by`, where one input of one node is all that sees the value."""
    node = made_by(value, *op_types)
    return node if node is not None and len(value.uses()) == 1 and only_reader(value) is not None else None


def scalar(value: ir.Value | None) -> float | None:
    """The number in a constant of one element."""
    if value is None or value.const_value is None or value.const_value.size != 1:
        return None
    return float(value.const_value.numpy().item())


def with_constant(node: ir.Node) -> tuple[ir.Value, Array] | None:
    """The computed operand and the constant of a binary op, in whichever order they stand."""
    if len(node.inputs) != 2 or is_constant(node.inputs[0]) == is_constant(node.inputs[1]):
        return None
    index = int(is_constant(node.inputs[0]))
    data = constant(node.inputs[1 - index])
    assert data is not None
    return operand(node, index), data


def permutation(node: ir.Node) -> tuple[int, ...]:
    """Of a Transpose."""
    return tuple(attribute(node, "perm") or reversed(range(rank_of(node.inputs[0]))))


def inverse(perm: Sequence[int]) -> list[int]:
    return [int(axis) for axis in np.argsort(perm)]


def to_end(axis: int, rank: int) -> list[int]:
    """The permutation that moves one axis behind the others."""
    return [*(other for other in range(rank) if other != axis), axis]


def at_rank(shape: Sequence[int], rank: int) -> tuple[int, ...]:
    """A shape as broadcasting reads it."""
    return (1,) * (rank - len(shape)) + tuple(shape)


def along(data: Array, axis: int, rank: int) -> Array:
    """A vector shaped to broadcast along one axis."""
    return data.reshape([-1 if each == axis % rank else 1 for each in range(rank)])


def per_channel(data: Array, shape: Sequence[int], axis: int) -> Array | None:
    """One value for each position on `axis`, if `data` varies along no other axis of `shape`."""
    if data.ndim > len(shape) or data.size != at_rank(data.shape, len(shape))[axis]:
        return None
    return np.broadcast_to(data.reshape(-1), (shape[axis],))
