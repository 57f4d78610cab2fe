"""Centring and balancing the queries, keys and values of attention.

Softmax ignores what all keys have in common, and its rows sum to 1, so the mean value passes through unchanged.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from calibrate.statistics import Statistics
from quantize.rewrites.conditioning.equalize import gains
from quantize.rewrites.conditioning.region import layer_axis
from quantize.rewrites.match import made_only_for, permutation
from targets import measures
from targets.base.encoding import Array
from targets.base.graph import array_of, attribute, input_at, name_of, only_reader, operand, set_constant, shape_of
from targets.base.rewrite import LAYOUT_OPS, Applied


@dataclass(frozen=True)
class _Projection:
    """A layer whose result reaches a MatMul through reshapes and transposes alone."""

    layer: ir.Node
    statistics: Statistics
    # The layer's channel at each element of the MatMul's operand.
    channels: Array

    def reach(self, centred: bool) -> Array:
        middle = self.statistics.channel_mean * centred
        return np.asarray(np.maximum(self.statistics.channel_high - middle, middle - self.statistics.channel_low))

    def change(self, factors: Array, centred: bool) -> None:
        weights, bias = operand(self.layer, 1), operand(self.layer, 2)
        set_constant(weights, (array_of(weights) * factors[:, None]).astype(np.float32))
        set_constant(bias, ((array_of(bias) - self.statistics.channel_mean * centred) * factors).astype(np.float32))


def condition_attention(graph: ir.Graph, statistics: Mapping[str, Statistics]) -> list[Applied]:
    applied = []
    for node in graph:
        if node.op_type == "Softmax" and measures.on_last_axis(node) and measures.static_shapes(node):
            if _balance_queries_and_keys(node, statistics):
                applied.append(Applied("centre_keys", name_of(node)))
            if _centre_values(node, statistics):
                applied.append(Applied("centre_values", name_of(node)))
    return applied


def _is_free_gemm(node: ir.Node | None) -> bool:
    if node is None or node.op_type != "Gemm" or layer_axis(node) is None or input_at(node, 2) is None:
        return False
    return (attribute(node, "transB"), attribute(node, "alpha"), attribute(node, "beta")) == (1, 1, 1)


def _moved(data: Array, node: ir.Node) -> Array:
    return data.transpose(permutation(node)) if node.op_type == "Transpose" else data.reshape(shape_of(node.outputs[0]))


def _projection(value: ir.Value, statistics: Mapping[str, Statistics]) -> _Projection | None:
    chain = []
    while (node := made_only_for(value, *LAYOUT_OPS)) is not None:
        chain.append(node)
        value = operand(node)
    layer, found = made_only_for(value, "Gemm"), statistics.get(name_of(value))
    if layer is None or not _is_free_gemm(layer) or found is None or not found.has_values or not chain:
        return None
    channels = np.broadcast_to(np.arange(shape_of(value)[1]), shape_of(value))
    for node in reversed(chain):
        channels = _moved(channels, node)
    return _Projection(layer, found, channels) if channels.ndim >= 2 else None


def _partners(left: Array, right: Array, count: int) -> Array | None:
    """For each channel of `left`, the one channel of `right` that it always meets."""
    if left.shape != right.shape:
        return None
    partner = np.full(count, -1)
    partner[left] = right
    return partner if (partner[left] == right).all() and sorted(partner) == list(range(count)) else None


def _is_alike_along(channels: Array, axis: int) -> bool:
    return bool((channels == channels.take([0], axis)).all())


def _balance_queries_and_keys(softmax: ir.Node, statistics: Mapping[str, Statistics]) -> bool:
    value = operand(softmax)
    while (node := made_only_for(value, "Add", "Reshape")) is not None and shape_of(node.inputs[0])[-1:] == shape_of(
        value
    )[-1:]:
        value = operand(node)
    product = made_only_for(value, "MatMul")
    if product is None:
        return False
    queries, keys = (_projection(operand(product, index), statistics) for index in (0, 1))
    if (
        queries is None
        or keys is None
        or not _is_alike_along(queries.channels, -2)
        or not _is_alike_along(keys.channels, -1)
    ):
        return False
    partner = _partners(keys.channels[..., 0], queries.channels[..., 0, :], len(keys.reach(True)))
    if partner is None or len(partner) != len(queries.reach(False)):
        return False
    query_reach, key_reach = (each + 0.05 * each.max() + 1e-30 for each in (queries.reach(False), keys.reach(True)))
    factors = np.sqrt(query_reach[partner] / query_reach.max() * key_reach.max() / key_reach)
    keys.change(factors, centred=True)
    queries.change(1 / factors[np.argsort(partner)], centred=False)
    return True


def _centre_values(softmax: ir.Node, statistics: Mapping[str, Statistics]) -> bool:
    product = only_reader(softmax.outputs[0])
    if product is None or product.op_type != "MatMul" or product.inputs[0] is not softmax.outputs[0]:
        return False
    values = _projection(operand(product, 1), statistics)
    if values is None or not _is_alike_along(values.channels, -2):
        return False
    channels = np.broadcast_to(values.channels[..., :1, :], shape_of(product.outputs[0]))
    node = only_reader(product.outputs[0])
    while node is not None and node.op_type in LAYOUT_OPS and measures.static_shapes(node):
        channels, node = _moved(channels, node), only_reader(node.outputs[0])
    reach = values.reach(True)
    if node is None or not _is_free_gemm(node) or not _is_alike_along(channels, 0) or not reach.max() > 0:
        return False
    factors, order = gains(reach / reach.max()), channels[0]
    weights, bias = operand(node, 1), operand(node, 2)
    set_constant(bias, (array_of(bias) + array_of(weights) @ values.statistics.channel_mean[order]).astype(np.float32))
    set_constant(weights, array_of(weights) / factors[order])
    values.change(factors, centred=True)
    return True
