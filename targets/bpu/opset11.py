"""One node of the internal graph as opset 11, the newest that hb_mapper reads."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from targets.base import graph
from targets.base.graph import attribute, constant, input_at, shape_of
from targets.bpu.sheet import OPSET, Sheet
from targets.measures import axis, constant_parameters, rank, reduced_axes, static_shapes

Inputs = Sequence[ir.Value | None]
Speller = Callable[[Sheet, ir.Node, Inputs], ir.Value | Sequence[ir.Value]]

# Newer attributes that change nothing here, or that the functions below take care of.
_SETTLED = {"allowzero", "approximate", "axes", "keep_aspect_ratio_policy", "noop_with_empty_axes", "num_outputs"}
# What opset 11 does where a later one has a choice, if that is not the later one's default.
_IMPLIED = {("RoiAlign", "coordinate_transformation_mode"): "output_half_pixel"}
_NEWER_VALUES = {"wrap", "half_pixel_symmetric"}
# Written out even at their defaults: without the first, hb_mapper reads a Resize as `asymmetric`.
_CHOICES = ("coordinate_transformation_mode", "mode")
_FLOAT_ONLY = {"Clip", "Max", "Min", "Pow", "Relu"}


def spell(sheet: Sheet, node: ir.Node, inputs: Inputs) -> Sequence[ir.Value]:
    speller = _reduce if node.op_type.startswith("Reduce") else _SPELLERS.get(node.op_type, _same)
    results = speller(sheet, node, inputs)
    return [results] if isinstance(results, ir.Value) else results


def can_spell(node: ir.Node) -> bool:
    if node.op_type in _FLOAT_ONLY and not all(map(graph.is_float, filter(None, node.inputs))):
        return False
    if node.op_type in _LATER_INPUTS and not _is_known(input_at(node, _LATER_INPUTS[node.op_type])):
        return False
    if node.op_type.startswith("Reduce") and not _is_known(input_at(node, 1)):
        return False
    if not onnx.defs.has(node.op_type, OPSET):
        return node.op_type in _SPELLERS
    declared = onnx.defs.get_schema(node.op_type, graph.OPSET).attributes
    newer = declared.keys() - _known_attributes(node).keys() - _SETTLED
    return all(_is_neutral(node, name) for name in newer) and not any(
        each.type == ir.AttributeType.STRING and each.value in _NEWER_VALUES for each in node.attributes.values()
    )


def _is_known(value: ir.Value | None) -> bool:
    return value is None or graph.is_constant(value)


def _is_neutral(node: ir.Node, name: str) -> bool:
    value = attribute(node, name)
    if name == "dilations":
        return set(value or ()) <= {1}
    default = attribute(ir.node(node.op_type, []), name)
    return bool(value == _IMPLIED.get((node.op_type, name), default))


def _known_attributes(node: ir.Node) -> dict[str, Any]:
    return dict(onnx.defs.get_schema(node.op_type, OPSET).attributes)


def attributes(node: ir.Node) -> dict[str, Any]:
    """Those of the node's attributes that opset 11 has."""
    known = _known_attributes(node)
    defaults = {name: value for name in _CHOICES if name in known and (value := attribute(node, name)) is not None}
    return defaults | {name: each for name, each in node.attributes.items() if name in known}


def _same(sheet: Sheet, node: ir.Node, inputs: Inputs) -> Sequence[ir.Value]:
    return sheet.multi_op(node.op_type, len(node.outputs), *inputs, **attributes(node))


def _reshape(sheet: Sheet, node: ir.Node, inputs: Inputs) -> ir.Value | Sequence[ir.Value]:
    shape = node.outputs[0].shape
    if shape is not None and shape.is_static():
        return sheet.op("Reshape", inputs[0], sheet.ints(shape_of(node.outputs[0])))
    return _same(sheet, node, inputs)


def _reduce(sheet: Sheet, node: ir.Node, inputs: Inputs) -> ir.Value:
    if not reduced_axes(node):
        return sheet.op("Identity", inputs[0])
    return sheet.op(node.op_type, inputs[0], axes=reduced_axes(node), keepdims=attribute(node, "keepdims"))


def _split(sheet: Sheet, node: ir.Node, inputs: Inputs) -> Sequence[ir.Value]:
    along = axis(node) or 0
    sizes = [shape_of(value)[along] for value in node.outputs]
    return sheet.multi_op("Split", len(sizes), inputs[0], axis=along, split=sizes)


def _scatter_elements(sheet: Sheet, node: ir.Node, inputs: Inputs) -> Sequence[ir.Value]:
    """The CPU takes only int32 indices."""
    return _same(sheet, node, [inputs[0], sheet.op("Cast", inputs[1], to=int(ir.DataType.INT32)), inputs[2]])


def _softmax(sheet: Sheet, node: ir.Node, inputs: Inputs) -> ir.Value:
    """Opset 11 normalizes over every axis from `axis` on."""
    along, last = axis(node) or 0, rank(node) - 1
    if math.prod(shape_of(node.inputs[0])[along + 1 :]) == 1:
        return sheet.op(node.op_type, inputs[0], axis=along)
    swap = [{along: last, last: along}.get(index, index) for index in range(last + 1)]
    return sheet.op(
        "Transpose", sheet.op(node.op_type, sheet.op("Transpose", inputs[0], perm=swap), axis=last), perm=swap
    )


def _clip(sheet: Sheet, node: ir.Node, inputs: Inputs) -> ir.Value:
    """hb_mapper wants both bounds."""
    largest = np.finfo(np.float32).max
    given = [*inputs[1:], None, None][:2]
    return sheet.op("Clip", inputs[0], *(bound or sheet.const(sign * largest) for bound, sign in zip(given, (-1, 1))))


def pad_widths(node: ir.Node) -> list[int]:
    """Of a Pad with constant pads: the leading ones of every axis, then the trailing ones."""
    axes = constant(input_at(node, 3))
    widths = np.zeros((2, rank(node)), np.int64)
    widths[:, slice(None) if axes is None else axes] = graph.array_of(node.inputs[1]).reshape(2, -1)
    return list(widths.ravel().tolist())


def _pad(sheet: Sheet, node: ir.Node, inputs: Inputs) -> ir.Value:
    widths = sheet.ints(pad_widths(node)) if graph.is_constant(node.inputs[1]) else inputs[1]
    return sheet.op("Pad", inputs[0], widths, *filter(None, inputs[2:3]), mode=attribute(node, "mode"))


def _resize(sheet: Sheet, node: ir.Node, inputs: Inputs) -> ir.Value:
    """`roi` and `scales` cannot be left out, and there is no `axes`."""
    roi = input_at(node, 1) and inputs[1]
    scales = constant(input_at(node, 2))
    if scales is not None and scales.size:
        every = np.ones(rank(node))
        every[list(attribute(node, "axes") or range(rank(node)))] = scales
        extent = [sheet.const(every)]
    else:
        extent = [sheet.const([]), sheet.ints(shape_of(node.outputs[0]))]
    return sheet.op("Resize", inputs[0], roi or sheet.const([]), *extent, **attributes(node))


# hb_mapper turns the usual spelling of the next four into ops that only the BPU has. The CPU gets another.


def silu(sheet: Sheet, x: ir.Value | None) -> ir.Value:
    if sheet.expected.on_cpu:
        return sheet.op("Div", x, sheet.op("Add", sheet.op("Exp", sheet.op("Neg", x)), sheet.const(1)))
    return sheet.op("Mul", x, sheet.op("Sigmoid", x))


def _hard_swish(sheet: Sheet, node: ir.Node, inputs: Inputs) -> ir.Value:
    x = inputs[0]
    if sheet.expected.on_cpu:
        return sheet.op("Mul", x, sheet.op("HardSigmoid", sheet.op("Neg", x), alpha=-1 / 6))
    return sheet.op("Mul", x, sheet.op("HardSigmoid", x, alpha=1 / 6))


def _gelu(sheet: Sheet, node: ir.Node, inputs: Inputs) -> ir.Value:
    x = inputs[0]
    if attribute(node, "approximate") == "tanh":
        factor = sheet.op("Add", sheet.op("Mul", sheet.op("Mul", x, x), sheet.const(0.044715)), sheet.const(1))
        inner = sheet.op("Mul", sheet.op("Mul", x, factor), sheet.const(2 * math.sqrt(2 / math.pi)))
        return sheet.op("Mul", x, sheet.op("Sigmoid", inner))
    if sheet.expected.on_cpu:
        error = sheet.op("Erf", sheet.op("Mul", x, sheet.const(-math.sqrt(0.5))))
        return sheet.op("Mul", sheet.op("Mul", x, sheet.const(0.5)), sheet.op("Sub", sheet.const(1), error))
    error = sheet.op("Erf", sheet.op("Div", x, sheet.const(math.sqrt(2))))
    return sheet.op("Mul", sheet.op("Mul", x, sheet.op("Add", error, sheet.const(1))), sheet.const(0.5))


def _mish(sheet: Sheet, node: ir.Node, inputs: Inputs) -> ir.Value:
    x, softplus = inputs[0], sheet.op("Softplus", inputs[0])
    if sheet.expected.on_cpu:
        return sheet.op("Mul", sheet.op("Neg", x), sheet.op("Tanh", sheet.op("Neg", softplus)))
    return sheet.op("Mul", x, sheet.op("Tanh", softplus))


def _celu(sheet: Sheet, node: ir.Node, inputs: Inputs) -> ir.Value:
    alpha = attribute(node, "alpha")
    return sheet.op("Mul", sheet.op("Elu", sheet.op("Div", inputs[0], sheet.const(alpha))), sheet.const(alpha))


def _slice_ranges(node: ir.Node) -> dict[int, range]:
    """Of a Slice with constant parameters: the indices that it takes, by axis."""
    shape, given = shape_of(node.inputs[0]), [constant(input_at(node, index)) for index in range(1, 5)]
    count = graph.size_of(node.inputs[1])
    defaults: tuple[Sequence[int], ...] = ([], [], range(count), [1] * count)
    starts, ends, axes, steps = (default if each is None else each.tolist() for each, default in zip(given, defaults))
    return {a % len(shape): range(shape[a])[start:end:step] for start, end, a, step in zip(starts, ends, axes, steps)}


def _slice(sheet: Sheet, node: ir.Node, inputs: Inputs) -> ir.Value | Sequence[ir.Value]:
    """hb_mapper wants bounds that lie inside the tensor."""
    ranges = _slice_ranges(node) if constant_parameters(node) and static_shapes(node) else {}
    if not ranges or any(each.step < 0 for each in ranges.values()):
        return _same(sheet, node, inputs)
    columns = zip(*((each.start, each.stop, along, each.step) for along, each in ranges.items()))
    return sheet.op("Slice", inputs[0], *map(sheet.ints, columns))


def _negated(opposite: str) -> Speller:
    return lambda sheet, node, inputs: sheet.op("Not", sheet.op(opposite, *inputs))


_LATER_INPUTS = {"Pad": 3, "Resize": 2, "Split": 1, "Squeeze": 1, "Unsqueeze": 1}
_SPELLERS: dict[str, Speller] = {
    "Celu": _celu,
    "Clip": _clip,
    "Gelu": _gelu,
    "GreaterOrEqual": _negated("Less"),
    "HardSwish": _hard_swish,
    "LessOrEqual": _negated("Greater"),
    "LogSoftmax": _softmax,
    "Mish": _mish,
    "Pad": _pad,
    "Reshape": _reshape,
    "Resize": _resize,
    "ScatterElements": _scatter_elements,
    "Slice": _slice,
    "Softmax": _softmax,
    "Split": _split,
    "Squeeze": _reshape,
    "Unsqueeze": _reshape,
}
