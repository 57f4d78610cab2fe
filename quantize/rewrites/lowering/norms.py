"""Normalizations and Softmax in the forms that targets take."""

import math
from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from quantize.rewrites.match import along, inverse, rank_of, to_end
from quantize.rewrites.target_edit import TargetEdit
from targets import measures
from targets.base.graph import attribute, constant, input_at, is_float, operand, shape_of
from targets.base.rewrite import Edit, Replacement, rule

# As in PyTorch's `normalize`. It keeps a vector of zeros at zero.
SMALLEST_NORM = 1e-12


def _standardized(edit: Edit, x: ir.Value, first_axis: int, epsilon: float) -> ir.Value:
    """(x - mean) / sqrt(variance + epsilon) over the axes from `first_axis` on."""

    def mean(value: ir.Value) -> ir.Value:
        return edit.op("ReduceMean", value, edit.ints(range(first_axis, rank_of(x))), keepdims=1)

    centred = edit.op("Sub", x, mean(x))
    variance = mean(edit.op("Mul", centred, centred))
    return edit.op("Div", centred, edit.op("Sqrt", edit.op("Add", variance, edit.const(epsilon))))


def gain_and_offset(edit: Edit, node: ir.Node, value: ir.Value, on_channels: bool) -> ir.Value:
    for op_type, neutral, parameter in (("Mul", 1, node.inputs[1]), ("Add", 0, input_at(node, 2))):
        data = constant(parameter)
        if parameter is None or (data is not None and np.all(data == neutral)):
            continue
        if on_channels:
            shape = along(np.empty(shape_of(parameter)), 1, rank_of(value)).shape
            parameter = edit.reshape(parameter, shape) if data is None else edit.const(data.reshape(shape))
        value = edit.op(op_type, value, parameter)
    return value


@rule("LayerNormalization")
def layernorm_as_parts(node: ir.Node, edit: Edit) -> Replacement:
    x = operand(node)
    if not is_float(x):
        return None
    value = _standardized(edit, x, attribute(node, "axis") % rank_of(x), attribute(node, "epsilon"))
    return gain_and_offset(edit, node, value, on_channels=False)


@rule("LayerNormalization")
def layernorm_on_last_axis(node: ir.Node, edit: Edit) -> Replacement:
    """Merge the normalized axes into one, and call it -1."""
    shape, axis = shape_of(node.inputs[0]), attribute(node, "axis")
    parameters = [constant(value) for value in node.inputs[1:] if value is not None]
    if axis == -1 or not is_float(node.inputs[0]):
        return None
    if measures.on_last_axis(node):
        return edit.like(node, *node.inputs, axis=-1)
    if any(data is None or data.ndim > len(shape[axis:]) for data in parameters):
        return None
    flat = (edit.const(np.broadcast_to(data, shape[axis:]).reshape(-1)) for data in parameters if data is not None)
    rows = edit.reshape(operand(node), (*shape[:axis], math.prod(shape[axis:])))
    return edit.reshape(edit.like(node, rows, *flat, axis=-1), shape)


@rule("InstanceNormalization")
def instancenorm_as_parts(node: ir.Node, edit: Edit) -> Replacement:
    if not is_float(node.inputs[0]):
        return None
    value = _standardized(edit, operand(node), 2, attribute(node, "epsilon"))
    return gain_and_offset(edit, node, value, on_channels=True)


@rule("GroupNormalization")
def groupnorm_as_parts(node: ir.Node, edit: TargetEdit) -> Replacement:
    """Each group as one channel of an InstanceNormalization, or spelt out where the target has none."""
    shape, groups, epsilon = shape_of(node.inputs[0]), attribute(node, "num_groups"), attribute(node, "epsilon")
    if not is_float(node.inputs[0]):
        return None
    grouped = (shape[0], groups, shape[1] // groups, math.prod(shape[2:]))

    def as_instances() -> Iterator[ir.Value]:
        ones, zeros = edit.const(np.ones(groups)), edit.const(np.zeros(groups))
        yield edit.op("InstanceNormalization", edit.reshape(operand(node), grouped), ones, zeros, epsilon=epsilon)

    value = edit.first_taken(as_instances()) or _standardized(edit, edit.reshape(operand(node), grouped), 2, epsilon)
    return gain_and_offset(edit, node, edit.reshape(value, shape), on_channels=True)


@rule("LogSoftmax", "LpNormalization", "Softmax")
def softmax_on_last_axis(node: ir.Node, edit: Edit) -> Replacement:
    """Transpose the axis to the end and back. It serves LogSoftmax and LpNormalization too."""
    if measures.on_last_axis(node):
        return None if attribute(node, "axis") == -1 else edit.like(node, operand(node), axis=-1)
    rank = rank_of(node.inputs[0])
    perm = to_end(attribute(node, "axis") % rank, rank)
    return edit.transpose(edit.like(node, edit.transpose(operand(node), perm), axis=-1), inverse(perm))


@rule("LpNormalization")
def lp_norm_as_parts(node: ir.Node, edit: Edit) -> Replacement:
    x, euclidean = operand(node), attribute(node, "p") == 2
    if not is_float(x):
        return None
    terms = edit.op("Mul", x, x) if euclidean else edit.op("Abs", x)
    total = edit.op("ReduceSum", terms, edit.ints([attribute(node, "axis")]))
    norm = edit.op("Sqrt", total) if euclidean else total
    return edit.op("Div", x, edit.op("Max", norm, edit.const(SMALLEST_NORM)))
