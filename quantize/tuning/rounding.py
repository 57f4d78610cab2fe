"""Rounding weights to the nearest code, with no more data than the means of their inputs."""

from collections.abc import Mapping

import numpy as np
import onnx_ir as ir

from calibrate.statistics import Statistics
from quantize.planning.constants import input_scale, reach_largest_code, record_weights, weight_encoding
from quantize.planning.layout import Weights
from targets.base.encoding import Array, Encoding
from targets.base.graph import array_of, attribute, name_of, operand, set_constant
from targets.plan import Plan
from targets.schema import Target


def round_to_nearest(
    target: Target, plan: Plan, weights: Weights, statistics: Mapping[str, Statistics], trained: Encoding | None = None
) -> None:
    """Enter one layer's weights in the plan, and take the mean effect of their rounding out of its bias."""
    node, value = weights.node, operand(weights.node, 1)
    data = array_of(value)
    source = statistics.get(name_of(node.inputs[0]))
    if weights.bias is not None and source is not None and trained is None:
        encoding = weight_encoding(weights, data, input_scale(plan, weights))
        shift = _mean_shift(node, encoding.round_trip(data) - data, source)
        set_constant(weights.bias, (array_of(weights.bias) - shift).astype(np.float32))
    encoding = trained or weight_encoding(weights, data, input_scale(plan, weights))
    if target.derives_weight_scales:
        set_constant(value, reach_largest_code(data, encoding))
    record_weights(plan, weights, encoding)


def _mean_shift(node: ir.Node, error: Array, source: Statistics) -> Array | float:
    if source.channel_axis != 1 or node.op_type not in ("Conv", "Gemm"):
        return 0.0
    if node.op_type == "Gemm":
        return np.asarray((error if attribute(node, "transB") else error.T) @ source.channel_mean.astype(np.float32))
    groups = attribute(node, "group")
    per_channel = error.reshape(groups, len(error) // groups, error.shape[1], -1).sum(-1)
    return np.asarray(np.einsum("goi,gi->go", per_channel, source.channel_mean.reshape(groups, -1)).ravel())
