"""Folding BatchNorm, constant Mul and Add, and zero padding into the layers beside them."""

import math

import numpy as np
import onnx_ir as ir

from quantize.rewrites.affine_map import AFFINE_OPS, Affine, affine_of
from quantize.rewrites.layout import rebroadcast
from quantize.rewrites.match import along, at_rank, inverse, made_only_for, per_channel, permutation, rank_of, scalar
from quantize.rewrites.trained import derived
from quantize.rewrites.window import Window
from targets import measures
from targets.base.encoding import Array
from targets.base.graph import attribute, constant, input_at, is_constant, operand, shape_of, size_of, weight_axis
from targets.base.rewrite import LAYOUT_OPS, Edit, Replacement, rule

_FARTHEST = 12
_NORMS = ("GroupNormalization", "InstanceNormalization", "LayerNormalization")
# Larger constants are attention masks. Conditioning has to find them where they stand.
_LARGEST_SHIFT = 1e4


@rule(*AFFINE_OPS)
def fold_into_producer(node: ir.Node, edit: Edit) -> Replacement:
    """(W x + b) s + t = (s W) x + (s b + t), also across changes of layout and, for one factor, a MatMul."""
    found = affine_of(node)
    if found is None or not (found[1].scales or found[1].shifts) or np.abs(found[1].shift).max() >= _LARGEST_SHIFT:
        return None
    return _folded(edit, *found, _FARTHEST)


def _folded(edit: Edit, value: ir.Value, affine: Affine, reach: int) -> ir.Value | None:
    """`affine(value)` with no more nodes than `value` has. Builds nothing unless it succeeds."""
    node = made_only_for(value)
    if node is None or not reach or value is not node.outputs[0]:
        return None
    if node.op_type in LAYOUT_OPS:
        scale, shift = (_before_layout(node, each) for each in (affine.scale, affine.shift))
        inner = (
            None if scale is None or shift is None else _folded(edit, operand(node), Affine(scale, shift), reach - 1)
        )
        return inner and edit.redo(node, inner, *node.inputs[1:])
    if node.op_type in _NORMS or weight_axis(node) is not None:
        return _into_layer(edit, node, affine)
    if node.op_type == "MatMul":
        return _into_factor(edit, node, affine, reach)
    return _into_affine(edit, node, affine, reach)


def _before_layout(node: ir.Node, data: Array) -> Array | None:
    inner, outer = shape_of(node.inputs[0]), shape_of(node.outputs[0])
    if data.size == 1:
        return data.reshape(())
    if node.op_type == "Transpose":
        return data.reshape(at_rank(data.shape, len(outer))).transpose(inverse(permutation(node)))
    shape = rebroadcast(data.shape, outer, inner)
    return None if shape is None else data.reshape(shape)


def _into_factor(edit: Edit, node: ir.Node, affine: Affine, reach: int) -> ir.Value | None:
    if affine.shifts or affine.scale.size > 1:
        return None
    for index in (0, 1):
        inner = _folded(edit, operand(node, index), Affine(affine.scale.reshape(()), affine.shift.sum()), reach - 1)
        if inner is not None:
            return edit.redo(node, *(inner if each == index else node.inputs[each] for each in (0, 1)))
    return None


def _into_affine(edit: Edit, node: ir.Node, affine: Affine, reach: int) -> ir.Value | None:
    if (found := affine_of(node)) is None:
        return None
    x, first = found
    both = Affine(np.asarray(first.scale * affine.scale), np.asarray(first.shift * affine.scale + affine.shift))
    largest = max(each.size for each in (first.scale, first.shift, affine.scale, affine.shift))
    if max(both.scale.size, both.shift.size) > largest or np.abs(first.shift).max() >= _LARGEST_SHIFT:
        return None
    if not both.shifts:
        edit.absorb(node)
        return edit.op("Mul", x, edit.const(both.scale))
    if not both.scales:
        edit.absorb(node)
        return edit.op("Add", x, edit.const(both.shift))
    if node.op_type == "BatchNormalization":
        return _batch_norm(edit, node, both)
    inner = _folded(edit, x, both.without_shift, reach - 1) if node.op_type == "Add" else None
    return inner and edit.redo(node, inner, edit.const(both.shift))


def _batch_norm(edit: Edit, node: ir.Node, affine: Affine) -> ir.Value | None:
    scale, shift = (per_channel(each, shape_of(node.outputs[0]), 1) for each in (affine.scale, affine.shift))
    if scale is None or shift is None:
        return None
    edit.absorb(node)
    variance = np.full(len(scale), 1 - attribute(node, "epsilon"))
    return edit.like(node, operand(node), *map(edit.const, (scale, shift, np.zeros(len(scale)), variance)))


def _into_layer(edit: Edit, node: ir.Node, affine: Affine) -> ir.Value | None:
    shape = shape_of(node.outputs[0])
    axis = -1 if node.op_type in ("LayerNormalization", "MatMul") else 1
    scale, shift = (per_channel(each, shape, axis) for each in (affine.scale, affine.shift))
    if scale is None or shift is None or not measures.constant_parameters(node) or len(node.outputs) > 1:
        return None
    if node.op_type in _NORMS and shape_of(node.inputs[1])[-1:] != (len(scale),):
        return None
    if attribute(node, "beta", 1) != 1 or (node.op_type == "MatMul" and not affine.scales):
        return None
    if node.op_type == "MatMul" and affine.shifts and edit.node.op_type != "BatchNormalization":
        return None
    edit.absorb(node)
    weight = operand(node, 1)
    if affine.scales:
        weight = derived(edit, weight, lambda data: _scale_outputs(node, data, scale))
    if node.op_type == "MatMul":
        product = edit.like(node, operand(node), weight)
        return edit.op("Add", product, edit.const(shift)) if affine.shifts else product
    old = constant(input_at(node, 2))
    bias = None if old is None and not affine.shifts else edit.const(shift if old is None else old * scale + shift)
    return edit.like(node, operand(node), weight, bias)


def _scale_outputs(node: ir.Node, weight: Array, scale: Array) -> Array:
    if node.op_type == "ConvTranspose":
        groups = attribute(node, "group")
        grouped = weight.reshape(groups, -1, weight.shape[1], math.prod(weight.shape[2:]))
        return np.reshape(grouped * scale.reshape(groups, 1, -1, 1), weight.shape)
    axis = weight_axis(node)
    return np.asarray(weight * along(scale, -1 if axis is None else axis, weight.ndim))


@rule("Conv", "Gemm", "MatMul")
def fold_into_reader(node: ir.Node, edit: Edit) -> Replacement:
    """W (s x + t) + b = (W s) x + (W t + b). Padding would miss the shift, and a MatMul has no bias to hold it."""
    before = made_only_for(operand(node), *AFFINE_OPS)
    found = None if before is None else affine_of(before)
    if before is None or found is None or weight_axis(node) is None or not measures.constant_parameters(node):
        return None
    x, affine = found
    scale, shift = (
        per_channel(each, shape_of(x), 1 if node.op_type == "Conv" else -1) for each in vars(affine).values()
    )
    if scale is None or shift is None or (node.op_type == "Gemm" and not _is_plain_gemm(node)):
        return None
    if affine.shifts and (node.op_type == "MatMul" or (node.op_type == "Conv" and any(Window.of(node).pads))):
        return None
    if affine.shifts and np.abs(shift).max() >= _LARGEST_SHIFT:
        return None
    edit.ancestors.append(before)
    weight, bias = operand(node, 1), input_at(node, 2)
    if affine.shifts:
        data, old = constant(weight), constant(bias)
        assert data is not None
        gained = _scale_inputs(node, data, shift).reshape(len(data), -1).sum(1, dtype=np.float64)
        bias = edit.const(gained if old is None else gained + old)
    if affine.scales:
        weight = derived(edit, weight, lambda data: _scale_inputs(node, data, scale))
    return edit.like(node, x, weight, bias)


def _is_plain_gemm(node: ir.Node) -> bool:
    return tuple(attribute(node, name) for name in ("alpha", "beta", "transA", "transB")) == (1, 1, 0, 1)


def _scale_inputs(node: ir.Node, weight: Array, scale: Array) -> Array:
    if node.op_type == "MatMul":
        return np.asarray(weight * scale[:, None])
    groups = attribute(node, "group", 1)
    grouped = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
    return np.reshape(grouped * scale.reshape(groups, 1, -1, 1), weight.shape)


@rule("Conv")
def fold_pad(node: ir.Node, edit: Edit) -> Replacement:
    pad = made_only_for(operand(node), "Pad")
    if pad is None or attribute(pad, "mode") != "constant" or not is_constant(pad.inputs[1]) or input_at(pad, 3):
        return None
    if (fill := input_at(pad, 2)) is not None and size_of(fill) and scalar(fill) != 0:
        return None
    pads = np.reshape(measures.padding(pad), (2, rank_of(pad.inputs[0])))
    if pads[:, :2].any() or (pads < 0).any():
        return None
    edit.ancestors.append(pad)
    total = pads[:, 2:].reshape(-1) + Window.of(node).pads
    return edit.like(node, operand(pad), *node.inputs[1:], pads=total.tolist(), auto_pad=None)


RULES = (fold_into_producer, fold_into_reader, fold_pad)
