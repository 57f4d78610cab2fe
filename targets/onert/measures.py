"""What onert's limits ask about a node, beyond the common measures."""

import numpy as np
import onnx_ir as ir

from targets import measures
from targets.base.graph import attribute, constant, input_at, is_constant, shape_of, size_of, weight_axis
from targets.onert.windows import counts_padding, window_of


def _computed(node: ir.Node) -> list[ir.Value]:
    """Constants do not count: indices and shapes are written as int32."""
    return [value for value in (*node.inputs, *node.outputs) if value is not None and not is_constant(value)]


def plain_types(node: ir.Node) -> tuple[str, ...]:
    """The element types of the computed tensors, but for float32."""
    return tuple(sorted({value.dtype.numpy().name for value in _computed(node) if value.dtype} - {"float32"}))


def empty_tensors(node: ir.Node) -> bool:
    return any(size_of(value) == 0 for value in _computed(node))


def per_channel_filters(node: ir.Node) -> bool:
    """A depthwise convolution, with any number of filters for each channel."""
    return bool(1 < attribute(node, "group") == measures.input_channels(node))


def stored_weights(node: ir.Node) -> bool:
    """A Gemm or MatMul with a constant matrix on the right and at most one constant bias per output."""
    bias = input_at(node, 2)
    outputs = shape_of(node.outputs[0])[-1:]
    per_output = bias is None or (is_constant(bias) and (size_of(bias),) == shape_of(bias)[-1:] == outputs)
    return weight_axis(node) is not None and per_output


def circle_divisor(node: ir.Node) -> bool:
    """Explicit zeros give an average that counts the padding, and SAME one that does not."""
    skips_padding = not attribute(node, "count_include_pad") or not any(measures.padding(node))
    return counts_padding(node) or (skips_padding and window_of(node).same)


def sampling(node: ir.Node) -> str:
    """A Resize's coordinate transformation, under the name of the plainest one that does the same."""
    mode = str(attribute(node, "coordinate_transformation_mode"))
    return "half_pixel" if mode == "pytorch_half_pixel" and min(shape_of(node.outputs[0])[2:], default=0) > 1 else mode


def resizes_maps_exactly(node: ir.Node) -> bool:
    """ONNX places samples by the given scales, and Circle by the ratio of the sizes."""
    factors, scales = measures.resize_factors(node), constant(input_at(node, 2))
    if len(factors) != 4 or factors[:2] != (1, 1) or attribute(node, "keep_aspect_ratio_policy") != "stretch":
        return False
    axes = attribute(node, "axes", range(4))
    return scales is None or not scales.size or np.allclose(scales, [factors[axis] for axis in axes], rtol=1e-6)


def repeats_cells(node: ir.Node) -> bool:
    whole = all(factor.is_integer() for factor in measures.resize_factors(node))
    return whole and (sampling(node), attribute(node, "nearest_mode")) == ("asymmetric", "floor")


def fills_with_zero(node: ir.Node) -> bool:
    fill = constant(input_at(node, 2))
    return fill is None or not fill.any()


def rising(node: ir.Node) -> bool:
    return bool(attribute(node, "alpha") > 0)
