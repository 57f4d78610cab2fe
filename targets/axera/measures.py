"""What the M57's limits ask about a node, beyond the common measures."""

import onnx_ir as ir

from targets import measures
from targets.base.graph import attribute, input_at, is_constant, shape_of, size_of

_LSTM_ACTIVATIONS = ("Sigmoid", "Tanh", "Tanh")


def result_type(node: ir.Node) -> str:
    return ir.DataType(attribute(node, "to")).numpy().name


def dilated(node: ir.Node) -> bool:
    return max(measures.dilation(node)) > 1


def output_shape_given(node: ir.Node) -> bool:
    return "output_shape" in node.attributes


def output_padding_beyond_pads(node: ir.Node) -> bool:
    trailing = measures.padding(node)[measures.rank(node) - 2 :]
    return any(extra > pad for extra, pad in zip(attribute(node, "output_padding", ()), trailing))


def index_rank(node: ir.Node) -> int:
    return measures.second_input_rank(node)


def axes_input(node: ir.Node) -> bool:
    return input_at(node, 3) is not None


def scalar_constant_exponent(node: ir.Node) -> bool:
    return is_constant(node.inputs[1]) and size_of(node.inputs[1]) == 1


def one_slope_per_channel(node: ir.Node) -> bool:
    """The table also allows the shape (C,), but ONNX lays that along the last axis, not along the channels."""
    return shape_of(node.inputs[1]) == (1, measures.input_channels(node), 1, 1)


def custom_activations(node: ir.Node) -> bool:
    usual = attribute(node, "activations", _LSTM_ACTIVATIONS) in (_LSTM_ACTIVATIONS, _LSTM_ACTIVATIONS * 2)
    return not usual or "activation_alpha" in node.attributes or "activation_beta" in node.attributes


def cell_clip(node: ir.Node) -> bool:
    return "clip" in node.attributes


def sequence_lengths(node: ir.Node) -> bool:
    return input_at(node, 4) is not None


def peepholes(node: ir.Node) -> bool:
    return input_at(node, 7) is not None
