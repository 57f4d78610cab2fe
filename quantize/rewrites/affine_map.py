"""Nodes that scale and shift a tensor by constants, whichever op spells that."""

from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from quantize.rewrites.match import along, rank_of, with_constant
from targets import measures
from targets.base.encoding import Array
from targets.base.graph import array_of, attribute, is_float, operand, shape_of

AFFINE_OPS = ("Add", "BatchNormalization", "Div", "Mul", "Neg", "Sub")
_ONE, _ZERO = np.ones((), np.float32), np.zeros((), np.float32)


@dataclass(frozen=True)
class Affine:
    """x * scale + shift, where both broadcast against x."""

    scale: Array
    shift: Array

    @property
    def scales(self) -> bool:
        return bool(np.any(self.scale != 1))

    @property
    def shifts(self) -> bool:
        return bool(self.shift.any())

    @property
    def without_shift(self) -> "Affine":
        return Affine(self.scale, _ZERO)


def affine_of(node: ir.Node) -> tuple[ir.Value, Affine] | None:
    """The computed operand and what is done to it, if the constants are finite and do not enlarge it."""
    if node.op_type not in AFFINE_OPS or not is_float(node.outputs[0]):
        return None
    with np.errstate(all="ignore"):
        found = _batch_norm(node) if node.op_type == "BatchNormalization" else _arithmetic(node)
    if found is None or shape_of(found[0]) != shape_of(node.outputs[0]):
        return None
    return found if np.isfinite(found[1].scale).all() and np.isfinite(found[1].shift).all() else None


def _batch_norm(node: ir.Node) -> tuple[ir.Value, Affine] | None:
    if attribute(node, "training_mode") or not measures.constant_parameters(node) or measures.rank(node) < 2:
        return None
    x = operand(node)
    gain, offset, mean, variance = (along(array_of(v).astype(np.float64), 1, rank_of(x)) for v in node.inputs[1:])
    scale = gain / np.sqrt(variance + attribute(node, "epsilon"))
    return x, Affine(scale.astype(np.float32), (offset - mean * scale).astype(np.float32))


def _arithmetic(node: ir.Node) -> tuple[ir.Value, Affine] | None:
    if node.op_type == "Neg":
        return operand(node), Affine(np.asarray(-_ONE), _ZERO)
    if (found := with_constant(node)) is None:
        return None
    x, data = found
    match node.op_type, x is node.inputs[0]:
        case "Add", _:
            return x, Affine(_ONE, data)
        case "Mul", _:
            return x, Affine(data, _ZERO)
        case "Sub", True:
            return x, Affine(_ONE, np.asarray(-data))
        case "Sub", False:
            return x, Affine(np.asarray(-_ONE), data)
        case "Div", True:
            return x, Affine(np.asarray(1 / data), _ZERO)
    return None
