"""Refitting each layer, in graph order, from its quantized inputs to the float model's outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor

from quantize.drafts import Draft
from quantize.planning.constants import (
    input_scale,
    reach_largest_code,
    step_bounds,
)
from quantize.planning.layout import Weights
from quantize.torch_view.rounding import Packed, Rounding, Rows
from quantize.torch_view.view import Tensors, View
from quantize.tuning.augment import enlarged
from quantize.tuning.layers import Layer
from quantize.tuning.rounding import Fit, best_encoding, round_to_nearest
from quantize.tuning.solver import Solver
from targets.base.graph import array_of, name_of, operand
from targets.base.memory import release_freed_memory
from targets.base.runtime import Feed
from targets.plan import Plan
from targets.schema import Target

_ROWS_PER_INPUT = 32
_FEWEST_ROWS, _MOST_ROWS = 4096, 8000
_MOST_VALUES = 40_000_000
# All samples pass each layer before the next is fitted, so large inputs leave room for fewer of them.
_MOST_STREAM_VALUES = 400_000_000
_FEWEST_SAMPLES = 8
_COPIES_AT_BEST = 2


@dataclass
class _Job:
    weights: Weights
    layer: Layer
    # (samples, count): the output positions that are fitted.
    positions: Tensor
    targets: Rows


def refit(draft: Draft, layers: Sequence[Weights], kept: Mapping[str, Fit], samples: Sequence[Feed]) -> dict[str, Fit]:
    """Fits for these layers, in a model whose other layers have the fits in `kept` or are rounded to nearest."""
    survey, request = draft.survey, draft.survey.request
    layers = [each for each in layers if Layer.covers(each.node)]
    if not layers:
        return {}
    view, rounding = View(survey.model, request.device), Rounding(draft.plan)
    copies = _COPIES_AT_BEST if request.effort == "best" else 0
    most_samples = max(_MOST_STREAM_VALUES // view.most_live_values(), _FEWEST_SAMPLES)
    samples = enlarged(samples, copies, request.seed)[:most_samples]
    order = {node: index for index, node in enumerate(view.nodes)}
    generator = torch.Generator().manual_seed(request.seed)
    jobs = [_job(weights, len(samples), 1 + copies, generator, view.device) for weights in layers]
    fits, done = {}, 0
    with torch.no_grad():
        stream = _record_targets(view, jobs, samples, rounding)
        _round_other_constants(view, draft, layers, kept)
        for job in survey.progress(jobs, "refitting layers", len(jobs)):
            node = job.weights.node
            stage, done = view.nodes[done : order[node]], order[node]
            fit = _fit(view, request.target, draft.plan, job, *_advance(view, stream, stage, job, rounding))
            _use(view, job.weights, fit)
            fits[name_of(node)] = fit
    release_freed_memory()
    return fits


def _job(weights: Weights, samples: int, thoroughness: int, generator: torch.Generator, device: torch.device) -> _Job:
    layer = Layer(weights.node)
    rows = thoroughness * np.clip(_ROWS_PER_INPUT * layer.inputs, _FEWEST_ROWS, _MOST_ROWS)
    rows = min(rows, _MOST_VALUES // max(layer.channels, layer.groups * layer.inputs))
    count = int(np.clip(rows // samples, 1, layer.positions))
    positions = torch.stack([torch.randperm(layer.positions, generator=generator)[:count] for _ in range(samples)])
    return _Job(weights, layer, positions.sort().values.to(device), Rows(positions.numel(), layer.channels, device))


def _record_targets(
    view: View, jobs: Sequence[_Job], samples: Sequence[Feed], rounding: Rounding
) -> list[dict[ir.Value, Packed]]:
    """Run the float model once. Returns the start of the quantized stream: each batch's inputs."""
    by_result = {job.weights.node.outputs[0]: job for job in jobs}
    stream: list[dict[ir.Value, Packed]] = []

    def record(value: ir.Value, y: Tensor) -> Tensor:
        if job := by_result.get(value):
            job.targets.append(job.layer.output_rows(y, job.positions.split(view.batch_size)[len(stream)]))
        return y

    last = view.nodes.index(jobs[-1].weights.node)
    for batch in view.batches(samples):
        view.run(dict(batch), record, view.nodes[: last + 1])
        stream.append(_pack({value: rounding.tensor(value, x) for value, x in batch.items()}, rounding.plan))
    return stream


def _pack(tensors: Tensors, plan: Plan) -> dict[ir.Value, Packed]:
    return {value: Packed(x, plan.tensors.get(value.name or "")) for value, x in tensors.items() if value.uses()}


def _round_other_constants(view: View, draft: Draft, layers: Sequence[Weights], kept: Mapping[str, Fit]) -> None:
    for name, value in view.graph.initializers.items():
        if name in draft.plan.tensors:
            view.set_constant(value, draft.plan.tensors[name].round_trip(array_of(value)))
    for weights in set(draft.layout.weights) - set(layers):
        fit = kept.get(name_of(weights.node))
        _use(view, weights, fit or round_to_nearest(draft.survey.request.target, draft.plan, weights, draft.statistics))
    release_freed_memory()


def _use(view: View, weights: Weights, fit: Fit) -> None:
    value = operand(weights.node, 1)
    view.set_constant(value, fit.encoding.round_trip(array_of(value)) if fit.weights is None else fit.weights)
    if weights.bias is not None and fit.bias is not None:
        view.set_constant(weights.bias, fit.bias)


def _advance(
    view: View, stream: list[dict[ir.Value, Packed]], stage: Sequence[ir.Node], job: _Job, rounding: Rounding
) -> tuple[Tensor, Tensor]:
    """Run each batch through `stage`, which ends before the job's layer, and gather the layer's rows."""
    node, layer = job.weights.node, job.layer
    needed = {*(value for each in stage for value in view.reads[each]), node.inputs[0]}
    rows = torch.empty(layer.groups, job.positions.numel(), layer.inputs, device=view.device)
    parts = rows.split(view.batch_size * job.positions.shape[1], 1)
    for packed, positions, part in zip(stream, job.positions.split(view.batch_size), parts):
        tensors = {value: each.unpack() for value, each in packed.items() if value in needed}
        before = set(tensors)
        view.run(tensors, rounding.tensor, stage, rounding.port)
        part.copy_(layer.input_rows(rounding.port(node, 0, tensors[operand(node)]), positions))
        for value in before - tensors.keys():
            del packed[value]
        packed |= _pack({value: x for value, x in tensors.items() if value not in before}, rounding.plan)
    return rows, job.targets.take().unflatten(1, (layer.groups, -1)).transpose(0, 1).contiguous()


def _fit(view: View, target: Target, plan: Plan, job: _Job, rows: Tensor, targets: Tensor) -> Fit:
    weights, layer = job.weights, job.layer
    value = operand(weights.node, 1)
    solver = Solver(layer.matrix(view.tensor(array_of(value))), rows, targets, has_bias=weights.bias is not None)
    solver.refit()
    encoding = best_encoding(weights, layer.weights(solver.weights).cpu().numpy(), input_scale(plan, weights))
    per_channel = (np.resize(each, layer.channels) for each in (encoding.scale, *step_bounds(weights, encoding)))
    solver.round(*(view.tensor(each.astype(np.float32)).reshape(layer.groups, -1) for each in per_channel))
    data = layer.weights(solver.weights).cpu().numpy()
    if target.derives_weight_scales:
        data = reach_largest_code(data, encoding)
        solver.weights = layer.matrix(view.tensor(data))
    return Fit(encoding, data, None if weights.bias is None else solver.bias.cpu().numpy())
