"""Fusing activation functions that an export spells out step by step."""

import math
from dataclasses import dataclass, field

import numpy as np
import onnx_ir as ir
from numpy.polynomial import Polynomial

from quantize.rewrites.match import made_by, made_only_for, operands, scalar, with_constant
from targets import measures
from targets.base.graph import attribute, is_float, operand, shape_of
from targets.base.rewrite import Edit, Replacement, rule

_DEEPEST = 6
# Models write these constants with as few as five digits.
_PRECISION = 2e-5
_ROOT = math.sqrt(2 / math.pi)
_GELU_ARGUMENTS = {"Erf": ("none", (0, math.sqrt(0.5))), "Tanh": ("tanh", (0, _ROOT, 0, 0.044715 * _ROOT))}
_CLAMPS = ("Clip", "Max", "Min", "Relu")


@dataclass
class _Product:
    """A tree of Mul and Div nodes as one coefficient times some computed factors."""

    coefficient: float = 1.0
    factors: list[ir.Value] = field(default_factory=list)
    nodes: list[ir.Node] = field(default_factory=list)

    def take(self, node: ir.Node, depth: int) -> "_Product":
        self.nodes.append(node)
        divisor = scalar(node.inputs[1]) if node.op_type == "Div" else 1.0
        self.coefficient /= divisor or math.nan
        for value in operands(node)[: 1 if node.op_type == "Div" else 2]:
            if (number := scalar(value)) is not None:
                self.coefficient *= number
            elif depth and (inner := made_only_for(value, "Div", "Mul")) is not None:
                self.take(inner, depth - 1)
            else:
                self.factors.append(value)
        return self


def _polynomial(value: ir.Value, x: ir.Value, nodes: list[ir.Node], depth: int = _DEEPEST) -> Polynomial | None:
    """`value` as a polynomial in `x`, if it is one. Adds the nodes that compute it to `nodes`."""
    if value is x:
        return Polynomial([0, 1])
    if (number := scalar(value)) is not None:
        return Polynomial([number]) if math.isfinite(number) else None
    if not depth or (node := made_by(value, "Add", "Div", "Mul", "Pow")) is None:
        return None
    a, b = (_polynomial(each, x, nodes, depth - 1) for each in operands(node))
    if a is None or b is None:
        return None
    nodes.append(node)
    if node.op_type in ("Add", "Mul"):
        return a + b if node.op_type == "Add" else a * b
    if node.op_type == "Div":
        return a / b.coef[0] if b.degree() == 0 and b.coef[0] else None
    return a ** int(b.coef[0]) if b.degree() == 0 and b.coef[0] in (2, 3) else None


def _is(found: Polynomial | None, coefficients: tuple[float, ...]) -> bool:
    return (
        found is not None and len(found) == len(coefficients) and np.allclose(found.coef, coefficients, _PRECISION, 0)
    )


def _close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=_PRECISION)


@rule("Div", "Mul")
def fuse_gated_activation(node: ir.Node, edit: Edit) -> Replacement:
    """x times a gate of x, with the factors in any order: GELU in both forms, and HardSwish."""
    for depth in range(3) if is_float(node.outputs[0]) else ():
        product = _Product().take(node, depth)
        for x, gate in (product.factors, product.factors[::-1]) if len(product.factors) == 2 else ():
            nodes = product.nodes[1:]
            if shape_of(x) != shape_of(node.outputs[0]):
                continue
            if (form := _gelu_form(gate, x, product.coefficient, nodes)) is not None:
                edit.absorb(*nodes)
                return edit.op("Gelu", x, approximate=form)
            if _is_hard_sigmoid(gate, x, product.coefficient, nodes):
                edit.absorb(*nodes)
                return edit.op("HardSwish", x)
    return None


def _gelu_form(gate: ir.Value, x: ir.Value, coefficient: float, nodes: list[ir.Node]) -> str | None:
    add = made_only_for(gate, "Add")
    found = None if add is None else with_constant(add)
    if add is None or found is None or found[1].size != 1 or found[1].item() != 1 or not _close(coefficient, 0.5):
        return None
    if (curve := made_only_for(found[0], *_GELU_ARGUMENTS)) is None:
        return None
    nodes += [add, curve]
    form, argument = _GELU_ARGUMENTS[curve.op_type]
    return form if _is(_polynomial(operand(curve), x, nodes), argument) else None


def _is_hard_sigmoid(gate: ir.Value, x: ir.Value, coefficient: float, nodes: list[ir.Node]) -> bool:
    """Whether `coefficient * gate` is Clip(x / 6 + 1 / 2, 0, 1)."""
    if (node := made_only_for(gate, "Clip", "HardSigmoid")) is None:
        return False
    nodes.append(node)
    if node.op_type == "HardSigmoid":
        line = Polynomial([attribute(node, "beta"), attribute(node, "alpha")])
        return node.inputs[0] is x and _close(coefficient, 1) and _is(line, (0.5, 1 / 6))
    low, high = measures.clip_bounds(node) or (math.nan, math.nan)
    return (
        low == 0 and _close(high * coefficient, 1) and _is(_polynomial(operand(node), x, nodes), (high / 2, high / 6))
    )


@rule("Div", "Mul")
def fuse_hard_sigmoid(node: ir.Node, edit: Edit) -> Replacement:
    """Clip(x + 3, 0, 6) / 6."""
    if not is_float(node.outputs[0]):
        return None
    product, nodes = _Product().take(node, 0), list[ir.Node]()
    clip = made_only_for(product.factors[0], "Clip") if len(product.factors) == 1 else None
    add = None if clip is None else made_only_for(operand(clip), "Add")
    found = None if add is None else with_constant(add)
    if found is None or shape_of(found[0]) != shape_of(node.outputs[0]):
        return None
    if not _is_hard_sigmoid(product.factors[0], found[0], product.coefficient, nodes):
        return None
    edit.absorb(*nodes)
    return edit.op("HardSigmoid", found[0], alpha=1 / 6, beta=0.5)


def _clamp(node: ir.Node) -> tuple[ir.Value, float, float] | None:
    if node.op_type in ("Clip", "Relu"):
        bounds = measures.clip_bounds(node)
        return None if bounds is None else (operand(node), *bounds)
    found = with_constant(node)
    if found is None or found[1].size != 1 or shape_of(found[0]) != shape_of(node.outputs[0]):
        return None
    x, bound = found[0], float(found[1].item())
    return (x, bound, math.inf) if node.op_type == "Max" else (x, -math.inf, bound)


@rule(*_CLAMPS)
def fuse_clamps(node: ir.Node, edit: Edit) -> Replacement:
    """Two clamps in a row are one, and a clamp at zero alone is a Relu."""
    if not is_float(node.outputs[0]) or (outer := _clamp(node)) is None:
        return None
    x, low, high = outer
    before = made_only_for(x, *_CLAMPS)
    if before is not None and (inner := _clamp(before)) is not None and max(low, inner[1]) <= min(high, inner[2]):
        edit.absorb(before)
        x, low, high = inner[0], max(low, inner[1]), min(high, inner[2])
    elif node.op_type == "Relu" or (low, high) != (0, math.inf):
        return None
    if (low, high) == (0, math.inf):
        return edit.op("Relu", x)
    return edit.op("Clip", x, *(edit.const(bound) if math.isfinite(bound) else None for bound in (low, high)))


RULES = (fuse_clamps, fuse_hard_sigmoid, fuse_gated_activation)
