"""Rotating a pre-norm transformer's residual stream, which spreads its few outlier channels over all of them.

LayerNorm without gain and offset commutes with any rotation that keeps the all-ones direction. So gain and offset
move into the layers that read each norm, those layers rotate back, and whatever writes to the stream rotates.
"""

import numpy as np
import onnx_ir as ir

from quantize.rewrites.conditioning.region import LINEAR_MOVES, Region, find_region, is_depthwise, is_last_axis_norm
from quantize.rewrites.match import along, rank_of
from targets.base.encoding import Array
from targets.base.graph import array_of, attribute, input_at, name_of, operand, set_constant
from targets.base.rewrite import Applied

# The rotation is a dense matrix, and applying it to the weights grows with its square.
_MOST_CHANNELS = 2048


def rotate_streams(graph: ir.Graph, seed: int) -> list[Applied]:
    applied = []
    seen: set[ir.Value] = set()
    for node in graph:
        if not is_last_axis_norm(node) or operand(node) in seen:
            continue
        stream = find_region(operand(node), rank_of(operand(node)) - 1, _is_linear, reads=is_last_axis_norm, seen=seen)
        if stream is None:
            continue
        norms = [each for each in stream.readers if is_last_axis_norm(each)]
        normed = [region for region in map(_normed_region, norms) if region is not None]
        dense = not any(map(is_depthwise, (*stream.writers, *stream.readers)))
        if dense and len(normed) == len(norms) and 2 < stream.channels <= _MOST_CHANNELS:
            _rotate(stream, normed, seed)
            applied.append(Applied("rotate_residual_stream", name_of(node)))
    return applied


def _is_linear(node: ir.Node) -> bool:
    return node.op_type in LINEAR_MOVES


def _normed_region(norm: ir.Node) -> Region | None:
    """What a norm's result reaches, if that is only layers that can take over its gain and offset."""
    keeps_offset = {"Gather", "GlobalAveragePool", "ReduceMean", "Reshape", "Slice", "Transpose"}
    result = norm.outputs[0]
    region = find_region(
        result, rank_of(result) - 1, lambda each: each.op_type in keeps_offset, writes=is_last_axis_norm
    )
    usable = region is not None and all(
        each.op_type == "Gemm" and input_at(each, 2) is not None and attribute(each, "alpha") == attribute(each, "beta")
        for each in region.readers
    )
    return region if usable else None


def _rotate(stream: Region, normed: list[Region], seed: int) -> None:
    rotation = _rotation(stream.channels, seed)

    def rotated(data: Array, axis: int) -> Array:
        return np.moveaxis(np.moveaxis(data, axis, -1) @ rotation, -1, axis)

    stream.readers = [each for each in stream.readers if not is_last_axis_norm(each)]
    stream.change_written(rotated)
    for region in normed:
        _move_gain_and_offset(region)
    for region in (stream, *normed):
        region.change_read(rotated)


def _move_gain_and_offset(region: Region) -> None:
    norm = region.writers[0]
    gain = np.resize(array_of(norm.inputs[1]), region.channels)
    set_constant(operand(norm, 1), np.ones_like(gain))
    if (offset := input_at(norm, 2)) is not None:
        for layer in region.readers:
            weights = array_of(layer.inputs[1])
            shift = (weights if attribute(layer, "transB") else weights.T) @ np.resize(array_of(offset), len(gain))
            set_constant(operand(layer, 2), array_of(layer.inputs[2]) + shift)
        set_constant(offset, np.zeros_like(gain))
    region.change_read(lambda data, axis: data * along(gain, axis, data.ndim))


def _rotation(size: int, seed: int) -> Array:
    """Orthogonal, and it maps the all-ones vector to itself. Its rows are shifts of one flat-spectrum signal."""
    rng = np.random.default_rng(seed)
    phases = np.exp(2j * np.pi * rng.random(size // 2 + 1))
    phases[0] = 1
    phases[-1] = phases[-1] if size % 2 else 1
    flat = np.fft.irfft(phases, size)
    return np.asarray(flat[(np.arange(size)[:, None] - np.arange(size)) % size][rng.permutation(size)], np.float32)
