"""Encodings of weights and biases."""

from dataclasses import replace

import numpy as np
import onnx_ir as ir

from calibrate.statistics import is_finite
from quantize.planning.layout import Weights
from targets.base.encoding import SMALLEST_SCALE, Array, Encoding, encode_range
from targets.base.graph import Names, array_of, attribute, input_at, is_float, name_of, set_constant, shape_of
from targets.base.graph import weight_axis as axis_of_weights
from targets.base.rewrite import remove_unused
from targets.base.types import code_range
from targets.limits import entry
from targets.plan import Plan
from targets.schema import Target

# Half of int32: the other half is room for the sum of the products.
_LARGEST_BIAS_CODE = 2.0**30


def prepare_constants(graph: ir.Graph) -> None:
    """Give each float constant one reader, and each layer a bias per channel, so that either can be tuned."""
    names = Names(graph)

    def attach(node: ir.Node, index: int, tensor: ir.TensorProtocol, hint: str) -> ir.Value:
        value = ir.val(names.fresh(hint), tensor.dtype, ir.Shape(tensor.shape.numpy()), const_value=tensor)
        graph.register_initializer(value)
        node.resize_inputs(max(len(node.inputs), index + 1))
        node.replace_input_with(index, value)
        return value

    for value in list(filter(is_float, graph.initializers.values())):
        for node, index in list(value.uses())[0 if value.is_graph_output() else 1 :]:
            assert value.const_value is not None
            attach(node, index, value.const_value, name_of(value)).metadata_props.update(value.metadata_props)
    for node in graph:
        if axis_of_weights(node) is not None and node.op_type != "MatMul":
            channels, bias = shape_of(node.outputs[0])[1], input_at(node, 2)
            if bias is None:
                attach(node, 2, ir.Tensor(np.zeros(channels, np.float32)), f"{node.name}_bias")
            elif bias.const_value is not None and shape_of(bias) != (channels,) and set(shape_of(bias)[:-1]) <= {1}:
                set_constant(bias, np.resize(array_of(bias), channels))
    remove_unused(list(graph.initializers.values()))


def finite_range(data: Array) -> tuple[float, float]:
    low, high = float(data.min(initial=0)), float(data.max(initial=0))
    if is_finite(np.array([low, high])).all():
        return low, high
    return finite_range(data[is_finite(data)])


def weight_encoding(weights: Weights, data: Array, input_scale: float, shrink: Array | float = 1.0) -> Encoding:
    """The encoding that holds `shrink` of the weights' range, coarsened where the bias would overflow int32."""
    grid, axis = weights.grid, weights.axis
    others = None if axis is None else tuple(each for each in range(data.ndim) if each != axis)
    low, high = data.min(others, initial=0) * shrink, data.max(others, initial=0) * shrink
    encoding = encode_range(grid.type, low, high, symmetric=grid.symmetric, largest_code=grid.largest_code, axis=axis)
    return leave_room_for_bias(weights, encoding, input_scale)


def leave_room_for_bias(weights: Weights, encoding: Encoding, input_scale: float) -> Encoding:
    if weights.bias is None:
        return encoding
    largest = np.abs(array_of(weights.bias)).reshape(-1, encoding.scale.size).max(0).reshape(encoding.scale.shape)
    needed = np.maximum(largest.astype(np.float64) / (input_scale * _LARGEST_BIAS_CODE), SMALLEST_SCALE)
    return replace(encoding, scale=np.asarray(np.maximum(encoding.scale, needed), np.float32))


def bias_in_steps(target: Target, plan: Plan, weights: Weights) -> Array | None:
    """The bias in whole steps of the output, if that is how the chip adds it."""
    op, result = entry(target, weights.node), plan.rounded_as(weights.node.outputs[0])
    if weights.bias is None or op is None or result is None or result.type not in op.bias_in_steps:
        return None
    return np.asarray(np.rint(array_of(weights.bias) / result.scale) * result.scale, np.float32)


def step_bounds(weights: Weights, encoding: Encoding) -> tuple[Array, Array]:
    """How many steps below and above zero the weights may lie."""
    low, high = code_range(encoding.type)
    above = np.asarray((weights.grid.largest_code or high) - encoding.zero_point)
    return np.asarray(-above if weights.grid.symmetric else low - encoding.zero_point), above


def input_scale(plan: Plan, weights: Weights) -> float:
    encoding = plan.read_as(weights.node, 0)
    return 1.0 if encoding is None else float(encoding.scale)


def record_weights(target: Target, plan: Plan, weights: Weights, encoding: Encoding) -> None:
    """Enter the weights' encoding in the plan, coarsened where the chip would overflow, and that of the bias."""
    encoding = leave_room_for_bias(weights, encoding, input_scale(plan, weights))
    if target.smallest_multiplier and (result := plan.rounded_as(weights.node.outputs[0])):
        finest = target.smallest_multiplier * float(result.scale) / input_scale(plan, weights)
        encoding = replace(encoding, scale=np.asarray(np.maximum(encoding.scale, finest), np.float32))
    plan.tensors[name_of(weights.node.inputs[1])] = encoding
    if weights.bias is not None:
        scale = np.float32(input_scale(plan, weights)) * encoding.scale
        axis = None if encoding.axis is None else len(shape_of(weights.bias)) - 1
        if axis is not None and weights.node.op_type == "ConvTranspose":
            scale = np.tile(scale, attribute(weights.node, "group"))
        plan.tensors[name_of(weights.bias)] = Encoding.of("int32", scale, axis=axis)


def reach_largest_code(data: Array, encoding: Encoding) -> Array:
    """Rounded weights whose largest in each channel is on the largest code, for chips that derive scales from it."""
    rounded = encoding.round_trip(data)
    order = np.moveaxis(rounded, encoding.axis or 0, 0)
    rows = order.reshape(encoding.scale.size, -1).copy()
    source = np.moveaxis(data, encoding.axis or 0, 0).reshape(rows.shape)
    peak = encoding.scale.reshape(-1, 1) * np.float32(code_range(encoding.type)[1])
    rows = np.clip(rows, -peak, peak)
    largest = np.abs(source).argmax(1)[:, None]
    np.put_along_axis(rows, largest, np.sign(np.take_along_axis(source, largest, 1)) * peak, 1)
    return np.ascontiguousarray(np.moveaxis(rows.reshape(order.shape), 0, encoding.axis or 0))
