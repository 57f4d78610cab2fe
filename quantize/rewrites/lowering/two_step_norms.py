"""Norms for chips that have no wider type for the mean of the squares than for the values themselves.

Squaring doubles a tensor's dynamic range. A quiet row's variance is then a few codes, and a chip that is one code off
gives it another gain. But for any g,

    x / sqrt(mean(x^2) + epsilon) = g x / sqrt(mean((g x)^2) + epsilon g^2),

so a first, rough gain can halve the range beforehand, and its own error cancels.
"""

import math
from collections.abc import Sequence

import onnx_ir as ir

from quantize.rewrites.lowering.norms import SMALLEST_NORM, gain_and_offset
from quantize.rewrites.match import rank_of
from quantize.rewrites.simplifying.layer_norm import root_mean_square_divisions
from quantize.rewrites.target_edit import TargetEdit
from targets.base.graph import attribute, is_float, operand, shape_of
from targets.base.rewrite import Edit, Replacement, rule


def _normalized(edit: Edit, x: ir.Value, reduction: str, axes: Sequence[int], epsilon: float) -> ir.Value:
    """x / sqrt(reduction(x^2) + epsilon)."""

    def inverse_root(terms: ir.Value, floor: ir.Value) -> ir.Value:
        reduced = edit.op(reduction, terms, edit.ints(axes), keepdims=1)
        return edit.op("Pow", edit.op("Add", reduced, floor), edit.const(-0.5))

    rough = inverse_root(edit.op("Abs", x), edit.const(math.sqrt(epsilon)))
    scaled = edit.op("Mul", x, rough)
    floor = edit.op("Mul", edit.op("Mul", rough, edit.const(epsilon)), rough)
    return edit.op("Mul", scaled, inverse_root(edit.op("Mul", scaled, scaled), floor))


@rule("GroupNormalization", "InstanceNormalization", "LayerNormalization")
def norm_in_two_steps(node: ir.Node, edit: Edit) -> Replacement:
    x, shape, is_layer_norm = operand(node), shape_of(node.inputs[0]), node.op_type == "LayerNormalization"
    if not is_float(x):
        return None
    if groups := attribute(node, "num_groups"):
        x = edit.reshape(x, (shape[0], groups, -1, shape[-1] if len(shape) > 2 else 1))
    axes = range(attribute(node, "axis") % len(shape) if is_layer_norm else 2, rank_of(x))
    centred = edit.op("Sub", x, edit.op("ReduceMean", x, edit.ints(axes), keepdims=1))
    value = _normalized(edit, centred, "ReduceMean", axes, attribute(node, "epsilon"))
    return gain_and_offset(edit, node, edit.reshape(value, shape), on_channels=not is_layer_norm)


@rule("LpNormalization")
def l2_norm_in_two_steps(node: ir.Node, edit: Edit) -> Replacement:
    if attribute(node, "p") != 2 or not is_float(node.inputs[0]):
        return None
    return _normalized(edit, operand(node), "ReduceSum", [attribute(node, "axis")], SMALLEST_NORM**2)


@rule("Div", "Mul", early=True)
def rms_norm_in_two_steps(node: ir.Node, edit: TargetEdit) -> Replacement:
    """Of an RMSNorm, which this opset can only spell out."""
    found = next(root_mean_square_divisions(node), None)
    if found is None or found.epsilon <= 0:
        return None
    edit.absorb(*found.nodes)
    return edit.first_taken([_normalized(edit, found.dividend, "ReduceMean", found.axes, found.epsilon)])
