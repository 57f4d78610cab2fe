"""Edits to a written hand-over that hb_mapper builds without complaint, and computes wrongly."""

import numpy as np
import onnx


def spoil(folder, mistake):
    model = onnx.load(folder / "model.onnx")
    mistake(model.graph, {each.name: each for each in model.graph.initializer})
    onnx.save(model, folder / "model.onnx")


def overwrite(tensor, data):
    tensor.CopyFrom(onnx.numpy_helper.from_array(data, tensor.name))


def pairs(graph):
    return [node for node in graph.node if node.op_type == "QuantizeLinear"]


def ordinary_zero_point(graph, constants):
    """The usual asymmetric pair: half the scale, and a zero point."""
    scale, zero_point = (constants[name] for name in pairs(graph)[1].input[1:])
    overwrite(scale, np.asarray(onnx.numpy_helper.to_array(scale) / 2, np.float32))
    overwrite(zero_point, np.array(-128, np.int8))


def scale_per_channel(graph, constants):
    scale = constants[pairs(graph)[1].input[1]]
    overwrite(scale, (onnx.numpy_helper.to_array(scale) * np.linspace(0.2, 1, 8)).astype(np.float32))


def sum_of_two_unrounded_layers(graph, constants):
    producers = {node.output[0]: node for node in graph.node}
    add = next(node for node in graph.node if node.op_type == "Add")
    dequantize = next(producers[name] for name in add.input if producers[name].op_type == "DequantizeLinear")
    quantize = producers[dequantize.input[0]]
    add.input[list(add.input).index(dequantize.output[0])] = quantize.input[0]
    graph.node.remove(dequantize)
    graph.node.remove(quantize)
