"""What only the QNN backends' limits ask about a node."""

import math

import numpy as np
import onnx_ir as ir

from targets import measures
from targets.base.graph import attribute, constant, input_at, is_constant, operand, producer_past, shape_of, weight_axis


def _type_name(value: ir.Value | None) -> str:
    return "unknown" if value is None or value.dtype is None else value.dtype.name.lower()


def input_type(node: ir.Node) -> str:
    return _type_name(input_at(node, 0))


def tensor_types(node: ir.Node) -> tuple[str, ...]:
    """Each once, of the computed inputs and the outputs."""
    values = (value for value in (*node.inputs, *node.outputs) if value is not None and value.name)
    return tuple(dict.fromkeys(_type_name(value) for value in values if not is_constant(value)))


def has_int64(node: ir.Node) -> bool:
    return "int64" in tensor_types(node)


def rank_5_int64(node: ir.Node) -> bool:
    computed = (value for value in (*node.inputs, *node.outputs) if value is not None and not is_constant(value))
    return any(value.dtype == ir.DataType.INT64 and len(shape_of(value)) == 5 for value in computed)


def cast(node: ir.Node) -> str:
    return f"{input_type(node)} to {_type_name(node.outputs[0])}"


def channels_in_32s(node: ir.Node) -> bool:
    """Every input has a multiple of 32 channels."""
    return all(size % 32 == 0 for value in node.inputs for size in shape_of(value)[1:2])


def dilated(node: ir.Node) -> bool:
    return max(measures.dilation(node)) > 1


def long_window(node: ir.Node) -> bool:
    """It spans more than 8 cells, and is no patch that the stride leaves whole."""
    spans = (np.array(measures.kernel(node)) - 1) * measures.dilation(node) + 1
    return bool(spans.max() > 8) and tuple(spans) != measures.stride(node)


def strided(node: ir.Node) -> bool:
    return max(measures.stride(node)) > 1


def padded(node: ir.Node) -> bool:
    return any(measures.padding(node))


def overhanging_window(node: ir.Node) -> bool:
    """With `ceil_mode`, the last window of a pool may reach beyond the pads."""
    pads = np.reshape(measures.padding(node), (2, -1)).sum(0)
    reach = (np.array(shape_of(node.outputs[0])[2:]) - 1) * measures.stride(node) + measures.kernel(node)
    return bool(attribute(node, "ceil_mode")) and bool(np.any(reach > pads + measures.map_size(node)))


def constant_bias_per_channel(node: ir.Node) -> bool:
    """Or no bias."""
    bias = input_at(node, 2)
    return bias is None or (is_constant(bias) and math.prod(shape_of(bias)[:-1]) == 1)


def resized_batch_or_channels(node: ir.Node) -> bool:
    return measures.resize_factors(node)[:2] != (1, 1)


def scales_that_give_whole_sizes(node: ir.Node) -> bool:
    """QNN works the scales out from the sizes, which differs where ONNX had to round a size down."""
    scales = constant(input_at(node, 2))
    if scales is None or not scales.size:
        return bool(attribute(node, "keep_aspect_ratio_policy") == "stretch")
    factors = np.array(measures.resize_factors(node))
    return bool(np.allclose(factors[list(attribute(node, "axes") or range(len(factors)))], scales, rtol=1e-6))


def nearest_rule(node: ir.Node) -> str | None:
    """How a nearest Resize picks its cell."""
    if attribute(node, "mode") != "nearest":
        return None
    return f"{attribute(node, 'coordinate_transformation_mode')} with {attribute(node, 'nearest_mode')}"


def negative_indices(node: ir.Node) -> bool:
    indices = constant(node.inputs[1])
    return indices is not None and bool((indices < 0).any())


def many_short_rows(node: ir.Node) -> bool:
    """A row is what a Gather copies for one index."""
    row = math.prod(shape_of(node.inputs[0])[(measures.axis(node) or 0) + 1 :])
    return row in (4, 8, 16, 32) and measures.second_input_size(node) > 24


def axis_length(node: ir.Node) -> int:
    return shape_of(node.inputs[0])[measures.axis(node) or 0]


def unread_outputs(node: ir.Node) -> bool:
    return measures.output_count(node) < len(node.outputs)


def sums_on_last_axis(node: ir.Node) -> bool:
    axis = constant(node.inputs[1])
    return axis is not None and axis.item() in (-1, measures.rank(node) - 1)


def has_weights(node: ir.Node) -> bool:
    """The second input is a constant that is stored as a layer's weights."""
    return weight_axis(node) is not None


def nonzero_fill(node: ir.Node) -> bool:
    fill = constant(input_at(node, 2))
    return fill is not None and bool(fill.any())


def listed_axes(node: ir.Node) -> bool:
    """A Pad with its optional `axes` input."""
    return input_at(node, 3) is not None


def lower_bound(node: ir.Node) -> float | None:
    return (measures.clip_bounds(node) or (None,))[0]


def after_pad(node: ir.Node) -> bool:
    source = producer_past(operand(node), {"Reshape"})
    return source is not None and source.op_type == "Pad"


def end_pad_beside_others(node: ir.Node) -> bool:
    """One axis is padded at its end only, and another is padded too."""
    before, after = np.reshape(measures.padding(node), (2, -1)) > 0
    return bool((after & ~before).any() and (before | after).sum() > 1)


def equal_pads_on_both_sides(node: ir.Node) -> bool:
    pads = measures.padding(node)
    return pads[: len(pads) // 2] == pads[len(pads) // 2 :]
