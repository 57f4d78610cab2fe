"""One pass over the samples that gathers the statistics of chosen tensors.

Large tensors are reduced inside the graph, so that only their summaries reach Python.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from calibrate.runner import run_samples
from calibrate.statistics import Statistics, is_finite
from targets.base.encoding import Array
from targets.base.graph import Names, activations, add_constant, is_constant, name_of, shape_of, size_of
from targets.base.progress import Progress, silent
from targets.base.rewrite import remove_unused
from targets.base.runtime import Feed, Session

# Of each tensor, about this many values go into its histogram, and at least `_FEWEST_PICKS` of each sample.
_PICKS = 1 << 17
_FEWEST_PICKS = 1024
_SAMPLES_AT_ONCE = 16
_CHANNELS_FIRST = frozenset({"Conv", "ConvTranspose", "BatchNormalization", "GlobalAveragePool"})
_CHANNELS_LAST = frozenset({"Gemm", "MatMul", "LayerNormalization"})


@dataclass(frozen=True)
class _Probe:
    tensor: str
    shape: tuple[int, ...]
    axis: int
    # The graph outputs: the tensor itself, or its lows, highs, sums and picks.
    outputs: tuple[str, ...]
    stride: int = 1


def channel_axes(graph: ir.Graph) -> dict[str, int]:
    """For each activation, the axis along which the layers next to it have their channels."""
    axes: dict[str, int] = {}
    for value in activations(graph):
        producer, rank = value.producer(), len(shape_of(value))
        neighbours = [node.op_type for node in (*value.consumers(), producer) if node is not None]
        layer = next((op for op in neighbours if op in _CHANNELS_FIRST | _CHANNELS_LAST), None)
        computed = [each for each in (producer.inputs if producer else ()) if each and not is_constant(each)]
        alike = next((each for each in computed if len(shape_of(each)) == rank and each.name in axes), None)
        if layer is None and alike is not None:
            axes[name_of(value)] = axes[name_of(alike)]
        else:
            axes[name_of(value)] = 1 if rank > 2 and layer not in _CHANNELS_LAST else max(rank - 1, 0)
    return axes


def observe(
    model: ir.Model, tensors: Collection[str], samples: Sequence[Feed], progress: Progress = silent
) -> dict[str, Statistics]:
    """The statistics of these activations of a float model."""
    if not tensors:
        return {}
    found, non_finite = _observe(model, tensors, samples, progress, summarize=True)
    if non_finite:
        found |= _observe(model, non_finite, samples, progress, summarize=False)[0]
    return found


def tapped(model: ir.Model, tensors: Collection[str]) -> ir.Model:
    """A copy of the model that computes these activations and nothing else."""
    copy = model.clone()
    wanted = set(tensors)
    _set_outputs(copy.graph, [value for value in activations(copy.graph) if value.name in wanted])
    return copy


def _set_outputs(graph: ir.Graph, outputs: Sequence[ir.Value]) -> None:
    graph.outputs.clear()
    graph.outputs.extend(outputs)
    remove_unused(list(graph))


def _observe(
    model: ir.Model, tensors: Collection[str], samples: Sequence[Feed], progress: Progress, *, summarize: bool
) -> tuple[dict[str, Statistics], set[str]]:
    """The statistics, and the tensors whose summaries are spoilt by values that are not finite."""
    axes = channel_axes(model.graph)
    probed = tapped(model, tensors)
    picks = max(_PICKS // len(samples), _FEWEST_PICKS) if summarize else math.inf
    probes = _add_probes(probed.graph, axes, picks)
    found = {p.tensor: Statistics.empty(p.axis, p.shape[p.axis] if p.shape else 1) for p in probes}
    spoilt: set[str] = set()
    results = iter(progress(run_samples(Session(probed, optimized=True), samples), "measuring ranges", len(samples)))
    while chunk := list(itertools.islice(results, _SAMPLES_AT_ONCE if summarize else 1)):
        for probe in probes:
            columns = [[result[name] for result in chunk] for name in probe.outputs]
            if not _record(found[probe.tensor], probe, columns):
                spoilt.add(probe.tensor)
    return found, spoilt


def _record(statistics: Statistics, probe: _Probe, columns: list[list[Array]]) -> bool:
    if len(columns) == 1:
        for _, alike in itertools.groupby((each for each in columns[0] if each.size), np.shape):
            values = np.stack(list(alike))
            values = np.moveaxis(values, probe.axis + 1, -1) if probe.shape else values
            statistics.add_whole(values.reshape(len(values), -1, len(statistics.channel_sum)))
        return True
    lows, highs, sums, picks = map(np.stack, columns)
    if not is_finite(sums).all():
        return False
    per_channel = math.prod(probe.shape) // probe.shape[probe.axis]
    statistics.add_summary(lows, highs, sums, picks, probe.stride, len(sums) * per_channel)
    return True


def _add_probes(graph: ir.Graph, axes: dict[str, int], picks: float) -> list[_Probe]:
    names = Names(graph)
    probes, outputs = [], []
    for value in list(graph.outputs):
        name, static = name_of(value), value.shape is not None and value.shape.is_static()
        shape = shape_of(value) if static else ()
        if not static or size_of(value) <= 2 * picks or size_of(value) == shape[axes[name]]:
            stride, taps = 1, [value]
        else:
            # Coprime with every dimension, so that the picks visit all channels and positions alike.
            stride = next(n for n in itertools.count(int(size_of(value) // picks)) if math.gcd(n, size_of(value)) == 1)
            taps = list(_summaries(graph, names, value, axes[name], stride))
        probes.append(_Probe(name, shape, axes[name], tuple(map(name_of, taps)), stride))
        outputs += taps
    _set_outputs(graph, outputs)
    return probes


def _summaries(graph: ir.Graph, names: Names, value: ir.Value, axis: int, stride: int) -> Iterator[ir.Value]:
    def add(op_type: str, source: ir.Value, *lists: Sequence[int], **attributes: int) -> ir.Value:
        constants = [add_constant(graph, names.fresh("probe"), np.array(each, np.int64)) for each in lists]
        output = ir.val(names.fresh("probe"), ir.DataType.FLOAT)
        graph.append(ir.node(op_type, [source, *constants], attributes, outputs=[output], name=names.fresh("probe")))
        return output

    others = [each for each in range(len(shape_of(value))) if each != axis]
    for op_type in ("ReduceMin", "ReduceMax", "ReduceSum"):
        yield add(op_type, value, others, keepdims=0)
    yield add("Slice", add("Reshape", value, [-1]), [stride // 2], [size_of(value)], [0], [stride])
