"""Giving the quiet channels between a Conv and a depthwise Conv a scale of their own.

A depthwise layer amplifies each channel as much as it likes, so a channel with a hundredth of the tensor's range can
matter most. Through SiLU, HardSwish or Relu6 no factor can be moved, so the channels are computed in two groups and
joined after the depthwise layer. That adds no multiply, only the joined tensor.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from calibrate.ranges import Sensitivity
from calibrate.statistics import Statistics
from quantize.rewrites.conditioning.region import Region, find_region, is_depthwise, layer_axis, written_constants
from quantize.rewrites.match import UNARY_OPS
from quantize.sensitivity.effects import Effect, effect_of
from targets.base.encoding import Array
from targets.base.graph import Names, array_of, inherit_origin, name_of, only_reader, size_of
from targets.base.rewrite import Applied, Edit, remove_unused
from targets.measures import clip_bounds

_CHANNELWISE = UNARY_OPS - {"Cast"} | {"Add", "AveragePool", "GlobalAveragePool", "MaxPool", "Mul", "Reshape"}
# NPUs work on several channels at a time.
_ALIGNMENT = 4
_HEADROOM = 1.25
# Below about this, the activation functions have saturated and the range is clipped anyway.
_LOWEST_INPUT = -4.0
_STEPS = 255


@dataclass(frozen=True)
class Chain:
    """Conv, activation, depthwise Conv and the Relu that the chip fuses with it, if any."""

    conv: ir.Node
    effect: Effect
    tail: tuple[ir.Node, ...]
    region: Region

    @property
    def only_clamps(self) -> bool:
        return clip_bounds(self.effect.nodes[0]) is not None

    @property
    def rounded(self) -> list[ir.Value]:
        return [self.effect.result] if self.only_clamps else [self.effect.source, self.effect.result]

    @property
    def joined(self) -> list[ir.Value]:
        has_other_readers = only_reader(self.effect.result) is None
        return [self.tail[-1].outputs[0], *([self.effect.result] if has_other_readers else [])]

    def cuts(self, slow_up_to: int) -> Array:
        """The sizes that the quiet group may have. Neither group may get so small that its activation turns slow."""
        channels, values = self.region.channels, size_of(self.effect.result)
        counts = np.arange(_ALIGNMENT, channels - _ALIGNMENT + 1, _ALIGNMENT)
        if self.only_clamps or values <= slow_up_to:
            return counts
        return np.asarray(counts[np.minimum(counts, channels - counts) * (values // channels) > slow_up_to])


def splittable_chains(graph: ir.Graph) -> Iterator[Chain]:
    seen: set[ir.Value] = set()
    for conv in graph:
        if conv.op_type != "Conv" or layer_axis(conv) is None or is_depthwise(conv) or conv.outputs[0] in seen:
            continue
        effect = effect_of(conv.outputs[0])
        depthwise = next((node for node in effect.result.consumers() if is_depthwise(node)), None)
        if depthwise is None or all(node.op_type in ("LeakyRelu", "Relu") for node in effect.nodes):
            continue
        region = find_region(effect.source, 1, _is_channelwise)
        if region is not None and region.channels >= 2 * _ALIGNMENT:
            seen.update(region.tensors)
            after = only_reader(depthwise.outputs[0])
            yield Chain(conv, effect, (depthwise, after) if after and clip_bounds(after) else (depthwise,), region)


def _is_channelwise(node: ir.Node) -> bool:
    return node.op_type in _CHANNELWISE or (is_depthwise(node) and layer_axis(node) is not None)


def split_quiet_channels(
    chains: Sequence[Chain],
    statistics: Mapping[str, Statistics],
    sensitivities: Mapping[str, Sensitivity],
    *,
    most_values: float,
    least_gain: float,
    slow_up_to: int = 0,
) -> tuple[list[Applied], int]:
    """Split the chains that gain most for the values that they add. Also gives the number of those values."""
    cuts = [
        (chain, *cut)
        for chain in chains
        if (cut := _best_cut(chain, chain.cuts(slow_up_to), statistics, sensitivities))
    ]
    applied, added, names = [], 0, None
    for chain, order, count, gain in sorted(cuts, key=lambda cut: sum(map(size_of, cut[0].joined)) / cut[3]):
        size = sum(map(size_of, chain.joined))
        if gain >= least_gain and added + size <= most_values:
            assert chain.conv.graph is not None
            names = names or Names(chain.conv.graph)
            applied.append(Applied("split_quiet_channels", name_of(chain.conv)))
            added += size
            _permute(chain.region, order)
            _split(chain, count, names)
    return applied, added


def _best_cut(
    chain: Chain, counts: Array, statistics: Mapping[str, Statistics], sensitivities: Mapping[str, Sensitivity]
) -> tuple[Array, int, float] | None:
    """The channels from quiet to loud, how many go in the quiet group, and the error that this removes."""
    result = statistics[name_of(chain.effect.result)]
    order = np.argsort(result.channel_high * np.sqrt(result.channel_rarity), kind="stable")
    gains = np.zeros(len(order))
    for name in map(name_of, chain.rounded):
        found, by_channel = statistics[name], sensitivities[name].by_channel if name in sensitivities else None
        if by_channel is None or found.channel_axis != 1 or not found.has_values:
            return None
        low = max(found.seen[0], _LOWEST_INPUT)
        spans = np.maximum.accumulate(np.maximum(found.channel_high[order], 0)) * _HEADROOM - low
        gains += np.cumsum(by_channel[order]) * ((found.seen[1] - low) ** 2 - spans**2) / _STEPS**2 / 12
    gain, count = max(zip(gains[counts - 1].tolist(), counts.tolist()), key=lambda cut: cut[0], default=(0, 0))
    return (order, count, gain) if gain > 0 else None


def _permute(region: Region, order: Array) -> None:
    def permuted(data: Array, axis: int) -> Array:
        return data.take(order, axis)

    region.change_written(permuted)
    region.change_read(permuted)
    for value, axis in (pair for node in region.inner if is_depthwise(node) for pair in written_constants(node)):
        region.change_constant(value, axis, permuted)


def _split(chain: Chain, count: int, names: Names) -> None:
    joined, nodes = chain.joined, (chain.conv, *chain.effect.nodes, *chain.tail)
    edit = Edit(chain.conv, names)
    halves = [_copy(edit, nodes, part) for part in (slice(None, count), slice(count, None))]
    for value in joined:
        whole = edit.op("Concat", *(half[value] for half in halves), axis=1)
        inherit_origin(edit.created[-1], [value.producer() or chain.conv])
        value.replace_all_uses_with(whole)
    remove_unused([*nodes, *edit.constants])


def _copy(edit: Edit, nodes: Sequence[ir.Node], part: slice) -> dict[ir.Value, ir.Value]:
    """The nodes once more, for some of the channels."""
    copies: dict[ir.Value, ir.Value] = {}
    for node in nodes:
        inputs: list[ir.Value | None] = []
        for value in node.inputs:
            if value is None or value.const_value is None:
                inputs.append(value and copies.get(value, value))
            else:
                data = array_of(value)
                inputs.append(edit.const(data[part] if node.op_type == "Conv" else data.reshape(())))
        groups = {"group": len(array_of(inputs[1]))} if is_depthwise(node) else {}
        copies[node.outputs[0]] = edit.like(node, *inputs, **groups)
        inherit_origin(edit.created[-1], [node])
    return copies
