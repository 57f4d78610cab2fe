"""Fusing a LayerNorm that an export spells out. Its gain and offset are folded in afterwards."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from quantize.rewrites.match import inverse, made_by, made_only_for, rank_of, scalar, to_end, with_constant
from targets import measures
from targets.base.graph import attribute, is_float, operand, shape_of
from targets.base.rewrite import Edit, Replacement, rule


@dataclass(frozen=True)
class Division:
    """dividend / Sqrt(mean(dividend^2) + epsilon)."""

    dividend: ir.Value
    axes: tuple[int, ...]
    epsilon: float
    # Those that compute the divisor.
    nodes: tuple[ir.Node, ...]


def root_mean_square_divisions(node: ir.Node) -> Iterator[Division]:
    """Each way to read a Div or Mul as such a division."""
    for index in (0, 1) if node.op_type == "Mul" else (0,):
        dividend, nodes = operand(node, index), list[ir.Node]()
        spread = _under_root(operand(node, 1 - index), node.op_type == "Mul", nodes)
        if spread is None or (mean := _mean(spread[0])) is None or not _squares(operand(mean), dividend, nodes):
            continue
        axes = measures.reduced_axes(mean)
        if axes and is_float(dividend) and shape_of(dividend) == shape_of(node.outputs[0]):
            yield Division(dividend, axes, spread[1], (mean, *nodes))


@rule("Div", "Mul")
def fuse_layer_norm(node: ir.Node, edit: Edit) -> Replacement:
    """(x - mean(x)) / Sqrt(mean((x - mean(x))^2) + epsilon), over the last axes or over any single one."""
    for found in root_mean_square_divisions(node):
        centring = made_by(found.dividend, "Sub")
        if centring is None or (mean := _mean(centring.inputs[1])) is None:
            continue
        if mean.inputs[0] is centring.inputs[0] and measures.reduced_axes(mean) == found.axes:
            edit.absorb(mean, centring, *found.nodes)
            return _layer_norm(edit, operand(centring), found.axes, found.epsilon)
    return None


def _under_root(value: ir.Value, inverted: bool, nodes: list[ir.Node]) -> tuple[ir.Value, float] | None:
    """v and epsilon, if `value` is Sqrt(v + epsilon) or, where `inverted`, one over that."""
    if (node := made_only_for(value, "Div", "Pow", "Reciprocal", "Sqrt")) is None:
        return None
    nodes.append(node)
    if node.op_type == "Reciprocal" or (node.op_type == "Div" and scalar(node.inputs[0]) == 1):
        return _under_root(operand(node, -1), False, nodes) if inverted else None
    exponent = {"Sqrt": 0.5, "Pow": scalar(node.inputs[-1])}.get(node.op_type)
    add = made_only_for(operand(node), "Add") if exponent == (-0.5 if inverted else 0.5) else None
    found = None if add is None else with_constant(add)
    if add is None or found is None or found[1].size != 1:
        return None
    nodes.append(add)
    return found[0], float(found[1].item())


def _mean(value: ir.Value | None) -> ir.Node | None:
    node = made_by(value, "ReduceMean")
    return node if node is not None and attribute(node, "keepdims") and measures.constant_parameters(node) else None


def _squares(value: ir.Value, base: ir.Value, nodes: list[ir.Node]) -> bool:
    node = made_only_for(value, "Mul", "Pow")
    if node is None or node.inputs[0] is not base:
        return False
    nodes.append(node)
    return node.inputs[1] is base if node.op_type == "Mul" else scalar(node.inputs[1]) == 2


def _layer_norm(edit: Edit, x: ir.Value, axes: tuple[int, ...], epsilon: float) -> ir.Value | None:
    rank = rank_of(x)
    trailing = axes == tuple(range(axes[0], rank))
    if not trailing and len(axes) > 1:
        return None
    perm = list(range(rank)) if trailing else to_end(axes[0], rank)
    gain = edit.const(np.ones([shape_of(x)[axis] for axis in axes]))
    result = edit.op("LayerNormalization", edit.transpose(x, perm), gain, axis=-len(axes), epsilon=epsilon)
    return edit.transpose(result, inverse(perm))
