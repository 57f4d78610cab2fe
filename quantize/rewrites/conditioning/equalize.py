"""Scaling up the channels that use little of their tensor's range, and down again in the layers that read them."""

from collections.abc import Iterator, Mapping

import numpy as np
import onnx_ir as ir

from calibrate.statistics import Statistics
from quantize.rewrites.conditioning.region import LINEAR_MOVES, Region, find_region, is_last_axis_norm, layer_axis
from quantize.rewrites.match import along
from targets.base.encoding import Array
from targets.base.graph import name_of, only_reader, operand
from targets.base.rewrite import Applied

# f(s * x) = s * f(x) for any s above zero. Clip is not among them: a scaled Relu6 would clip elsewhere.
_HOMOGENEOUS = LINEAR_MOVES | {"GlobalMaxPool", "LeakyRelu", "MaxPool", "Mul", "PRelu", "ReduceMax", "Relu"}
_GATES = ("Clip", "HardSigmoid", "Sigmoid", "Softmax", "Tanh")
# Both leave the small channels headroom, since few samples show little of what a channel can reach.
_STRENGTH = 0.75
_SMALLEST_SHARE = 0.02
_USUAL_RARITY = 1.5


def scalable_regions(graph: ir.Graph) -> Iterator[Region]:
    seen: set[ir.Value] = set()
    for node in graph:
        axis = layer_axis(node)
        if axis is not None and operand(node) not in seen:
            region = find_region(
                operand(node), axis, _is_homogeneous, writes=is_last_axis_norm, gates=_GATES, seen=seen
            )
            if region is not None and region.channels > 1:
                yield region


def _is_homogeneous(node: ir.Node) -> bool:
    return node.op_type in _HOMOGENEOUS


def equalize(graph: ir.Graph, statistics: Mapping[str, Statistics]) -> list[Applied]:
    applied = []
    for region in list(scalable_regions(graph)):
        measured = [
            (value, statistics[name_of(value)])
            for value, axis in region.tensors.items()
            if value.name in statistics and statistics[name_of(value)].channel_axis == axis
        ]
        shares = [range_shares(each) for value, each in measured if each.has_values and not _is_rectified(value)]
        if shares:
            scale_region(region, gains(np.max(shares, axis=0)))
            applied.append(Applied("equalize_channels", name_of(region.readers[0])))
    return applied


def scale_region(region: Region, factors: Array) -> None:
    region.change_written(lambda data, axis: data * along(factors, axis, data.ndim))
    region.change_read(lambda data, axis: data / along(factors, axis, data.ndim))


def range_shares(statistics: Statistics) -> Array:
    """How far each channel reaches toward the ends of the tensor's range, from 0 to 1."""
    low, high = statistics.seen
    reach = 0.25 * max(-low, high)  # a short side is cheap to lengthen
    below, above = statistics.channel_low / min(low, -reach, -1e-30), statistics.channel_high / max(high, reach, 1e-30)
    shares = np.maximum(np.maximum(below, above), 0)
    doubt = np.maximum(statistics.channel_rarity / _USUAL_RARITY, 1)
    # A channel that only a few samples stirred may reach as far as any other next time.
    return np.asarray(np.minimum(np.maximum(shares, np.median(shares) * (1 - 1 / doubt)) * doubt**2, 1))


def gains(shares: Array) -> Array:
    floor = _SMALLEST_SHARE + np.median(shares) / 4
    return np.asarray((np.hypot(shares, floor) / np.hypot(1, floor)) ** -_STRENGTH, np.float32)


def _is_rectified(value: ir.Value) -> bool:
    reader = only_reader(value)
    return reader is not None and reader.op_type == "Relu"
