"""Attention masks. Models spell "never" as minus infinity or thereabouts, which no integer range can hold."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from calibrate.observe import observe
from calibrate.samples.dataset import Samples
from quantize.rewrites.match import rank_of
from targets import measures
from targets.base.graph import (
    LINEAR_OPS,
    Names,
    array_of,
    is_constant,
    is_float,
    name_of,
    operand,
    set_constant,
    shape_of,
)
from targets.base.rewrite import Applied, Edit
from targets.base.runtime import Feed

_SOFTMAXES = ("Softmax", "LogSoftmax")
# Constants at least this large are taken for masks, where they meet logits.
_SMALLEST_MASK = 80.0
_LARGEST_FINITE_MASK = 1e4
# How far, in nats, all the masked entries together lie below a row's largest: for the float model, and once rounded.
_FLOAT_MARGIN = 14.0
_ROUNDED_MARGIN = 4.0
_RAREST_ROW = 0.002
_SAMPLES = 16


def _cone(softmax: ir.Node) -> Iterator[ir.Value]:
    """What a Softmax's input is computed from, back to the last layers."""
    pending = [operand(softmax)]
    seen = set(pending)
    for value in pending:
        yield value
        node = value.producer()
        if node is not None and node.op_type not in (*LINEAR_OPS, *_SOFTMAXES, "LayerNormalization"):
            inputs = [each for each in node.inputs if each is not None and is_float(each) and each not in seen]
            seen.update(inputs)
            pending += inputs


def _is_mask(value: ir.Value) -> bool:
    if not is_constant(value):
        return False
    data = array_of(value)
    scales = all(reader.op_type == "Mul" for reader in value.consumers())
    return bool(data.min(initial=0) <= -_SMALLEST_MASK or (scales and data.max(initial=0) >= _LARGEST_FINITE_MASK))


def _is_logits(value: ir.Value) -> bool:
    node = value.producer()
    return value.is_graph_input() or (node is not None and node.op_type in LINEAR_OPS)


def _depths(model: ir.Model, samples: Sequence[Feed], is_mask: Callable[[ir.Value], bool]) -> dict[ir.Value, float]:
    """How deep each mask has to be, by the logits that it meets."""
    cones = {node: list(_cone(node)) for node in model.graph if node.op_type == "Softmax"}
    masks = {node: list(filter(is_mask, cone)) for node, cone in cones.items()}
    logits = {
        node: [name_of(value) for value in cone if _is_logits(value) and value not in masks[node]]
        for node, cone in cones.items()
        if masks[node]
    }
    statistics = observe(model, {name for names in logits.values() for name in names}, samples[:_SAMPLES])
    depths: dict[ir.Value, float] = {}
    for node, names in logits.items():
        spread = sum(np.ptp(statistics[name].seen) for name in names)
        depth = 1.5 * spread + math.log(shape_of(node.inputs[0])[measures.axis(node) or 0]) + _FLOAT_MARGIN
        depths |= {value: max(depth, depths.get(value, 0)) for value in masks[node]}
    return depths


def with_sized_masks(model: ir.Model, samples: Samples) -> Samples:
    """The samples, with the masks that are inputs of the model just deep enough.

    Ranges then end at that depth, and on the chip the input's quantizer saturates to it.
    """

    @functools.cache
    def is_mask(value: ir.Value) -> bool:
        feeds = samples if value.is_graph_input() else ()
        return any(feed[name_of(value)].min(initial=0) <= -_LARGEST_FINITE_MASK for feed in feeds)

    depths = {name_of(value): depth for value, depth in _depths(model, samples, is_mask).items()}

    def read(key: int) -> Feed:
        feed = samples.read(key)
        return {**feed, **{name: np.maximum(feed[name], np.float32(-depth)) for name, depth in depths.items()}}

    return replace(samples, read=read) if depths else samples


def size_masks(model: ir.Model, samples: Sequence[Feed]) -> list[Applied]:
    """Make each constant mask just deep enough."""
    depths = _depths(model, samples, _is_mask)
    for value, depth in depths.items():
        data = array_of(value)
        deep = (data <= -max(depth, _SMALLEST_MASK)) | (data >= _LARGEST_FINITE_MASK)
        set_constant(value, np.where(deep, np.sign(data) * depth, data).astype(np.float32))
    softmaxes = (node for node in model.graph if node.op_type == "Softmax")
    return [
        Applied("size_attention_mask", name_of(node)) for node in softmaxes if not depths.keys().isdisjoint(_cone(node))
    ]


def softmax_floors(model: ir.Model, samples: Sequence[Feed]) -> dict[str, float]:
    """For each Softmax's input, the value below which it may be clipped: such entries count for nothing anyway."""
    if not any(node.op_type == "Softmax" for node in model.graph):
        return {}
    probed = model.clone()
    names = Names(probed.graph)
    peaks: dict[str, ir.Node] = {}
    for node in list(probed.graph):
        if node.op_type == "Softmax" and len(operand(node).uses()) == 1 and rank_of(node.inputs[0]):
            edit = Edit(node, names)
            peaks[name_of(edit.op("ReduceMax", operand(node), edit.ints([measures.axis(node) or 0])))] = node
    floors = {}
    for name, found in observe(probed, peaks, samples[: 2 * _SAMPLES]).items():
        node = peaks[name]
        lowest_peak = found.values().take(np.searchsorted(np.cumsum(found.shares()), _RAREST_ROW), mode="clip")
        width = shape_of(node.inputs[0])[measures.axis(node) or 0]
        floors[name_of(node.inputs[0])] = float(lowest_peak) - math.log(max(width, 1)) - _ROUNDED_MARGIN
    return floors
