"""Rounding weights to the nearest code, with no more data than the means of their inputs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from calibrate.statistics import Statistics
from quantize.planning.constants import bias_in_steps, input_scale, reach_largest_code, weight_encoding
from quantize.planning.layout import Weights
from quantize.rewrites.trained import trained_encoding
from targets.base.encoding import Array, Encoding
from targets.base.graph import array_of, attribute, name_of
from targets.base.types import BITS, code_range
from targets.plan import Plan
from targets.schema import Target

# With so few codes, clipping the largest weights pays.
_SHRINKS_AT_4_BITS = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5)


@dataclass(frozen=True)
class Fit:
    """One layer's constants after tuning. None leaves one as it is."""

    encoding: Encoding
    weights: Array | None = None
    bias: Array | None = None


def round_to_nearest(target: Target, plan: Plan, weights: Weights, statistics: Mapping[str, Statistics]) -> Fit:
    """Also takes the mean effect of the rounding out of the bias."""
    node, data = weights.node, array_of(weights.node.inputs[1])
    trained = kept_encoding(target, weights)
    encoding = trained or best_encoding(weights, data, input_scale(plan, weights))
    rounded = reach_largest_code(data, encoding) if target.derives_weight_scales else None
    if (held := bias_in_steps(target, plan, weights)) is not None:
        return Fit(encoding, rounded, held)
    source = statistics.get(name_of(node.inputs[0]))
    if weights.bias is None or source is None or trained is not None:
        return Fit(encoding, rounded)
    error = encoding.round_trip(data)
    error -= data
    return Fit(encoding, rounded, (array_of(weights.bias) - _mean_shift(node, error, source)).astype(np.float32))


def best_encoding(weights: Weights, data: Array, input_scale: float) -> Encoding:
    if BITS[weights.grid.type] > 4:
        return weight_encoding(weights, data, input_scale)
    others = None if weights.axis is None else tuple(each for each in range(data.ndim) if each != weights.axis)
    tried = (weight_encoding(weights, data, input_scale, shrink) for shrink in _SHRINKS_AT_4_BITS)
    errors = [np.square(encoding.round_trip(data) - data).sum(others) for encoding in tried]
    return weight_encoding(weights, data, input_scale, np.take(_SHRINKS_AT_4_BITS, np.argmin(errors, axis=0)))


def kept_encoding(target: Target, weights: Weights) -> Encoding | None:
    """The encoding that the weights were trained with, if the target can store it."""
    trained, grid = trained_encoding(weights.node.inputs[1]), weights.grid
    if trained is None or BITS[trained.type] != BITS[grid.type] or trained.axis not in (None, weights.axis):
        return None
    data = array_of(weights.node.inputs[1])
    shape = () if weights.axis is None else (data.shape[weights.axis],)
    zero_point = trained.zero_point + code_range(grid.type)[0] - code_range(trained.type)[0]
    encoding = Encoding.of(grid.type, np.broadcast_to(trained.scale, shape), zero_point, weights.axis)
    if grid.symmetric and (zero_point != sum(code_range(grid.type)) // 2 + 1).any():
        return None
    derived = weight_encoding(weights, data, 1.0).scale
    return None if target.derives_weight_scales and not np.allclose(derived, encoding.scale, rtol=1e-4) else encoding


def _mean_shift(node: ir.Node, error: Array, source: Statistics) -> Array | float:
    if source.channel_axis != 1 or node.op_type not in ("Conv", "Gemm") or attribute(node, "transA"):
        return 0.0
    if node.op_type == "Gemm":
        return np.asarray((error if attribute(node, "transB") else error.T) @ source.channel_mean.astype(np.float32))
    groups = attribute(node, "group")
    per_channel = error.reshape(groups, len(error) // groups, error.shape[1], -1).sum(-1)
    return np.asarray(np.einsum("goi,gi->go", per_channel, source.channel_mean.reshape(groups, -1)).ravel())
