"""Refitting each layer, in graph order, from its quantized inputs to the float model's outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor

from quantize.lab import K
from quantize.planning.constants import (
    input_scale,
    leave_room_for_bias,
    reach_largest_code,
    record_weights,
    weight_encoding,
)
from quantize.planning.layout import Weights
from quantize.torch_view.rounding import Packed, Rounding
from quantize.torch_view.view import Tensors, View
from quantize.tuning.layers import Layer
from quantize.tuning.solver import Solver
from targets.base.graph import array_of, is_constant, name_of, only_reader, operand, set_constant, shape_of
from targets.base.progress import Progress
from targets.base.runtime import Feed
from targets.base.types import code_range
from targets.plan import Plan
from targets.schema import Target

_ROWS_PER_INPUT = 32
_FEWEST_ROWS, _MOST_ROWS = 4096, 12_000
_MOST_VALUES = 40_000_000


@dataclass
class _Job:
    weights: Weights
    layer: Layer
    # (samples, count): the output positions that are fitted.
    positions: Tensor
    # The tensor to match. After a residual Add, the layer also makes up for the error of `skip`.
    goal: ir.Value
    skip: ir.Value | None
    targets: list[Tensor] = field(default_factory=list)


def refit(
    view: View,
    target: Target,
    plan: Plan,
    layers: Sequence[Weights],
    samples: Sequence[Feed],
    seed: int,
    progress: Progress,
) -> None:
    """Change these layers' weights and biases in the view's graph, and enter them in the plan."""
    order = {node: index for index, node in enumerate(view.nodes)}
    generator = torch.Generator().manual_seed(seed)
    jobs = [_job(weights, order, len(samples), generator, view.device) for weights in layers]
    rounding = Rounding(plan)
    with torch.no_grad():
        stream = _record_targets(view, jobs, samples, rounding)
        _round_other_constants(view, plan, jobs)
        done = 0
        for job in progress(jobs, "refit", len(jobs)):
            stage, done = view.nodes[done : order[job.weights.node]], order[job.weights.node]
            rows, targets = _advance(view, stream, stage, job, rounding)
            _fit(view, target, plan, job, rows, targets)


def _job(
    weights: Weights, order: dict[ir.Node, int], samples: int, generator: torch.Generator, device: torch.device
) -> _Job:
    node, layer = weights.node, Layer(weights.node)
    rows = np.clip(K("rpi", _ROWS_PER_INPUT) * layer.inputs, K("rows0", _FEWEST_ROWS), K("rows1", _MOST_ROWS))
    rows = min(rows, _MOST_VALUES // max(layer.channels, layer.groups * layer.inputs))
    count = int(np.clip(rows // samples, 1, layer.positions))
    positions = torch.stack([torch.randperm(layer.positions, generator=generator)[:count] for _ in range(samples)])
    goal, skip, reader = node.outputs[0], None, only_reader(node.outputs[0])
    if reader is not None and reader.op_type == "Add" and K("skip", 1):
        other = operand(reader, int(reader.inputs[0] is goal))
        ready = not is_constant(other) and order.get(other.producer() or node, -1) < order[node]
        if ready and shape_of(other) == shape_of(goal):
            goal, skip = reader.outputs[0], other
    return _Job(weights, layer, positions.sort().values.to(device), goal, skip)


def _record_targets(
    view: View, jobs: Sequence[_Job], samples: Sequence[Feed], rounding: Rounding
) -> list[dict[ir.Value, Packed]]:
    """Run the float model once. Returns the start of the quantized stream: each batch's inputs."""
    by_goal: dict[ir.Value, list[_Job]] = {}
    for job in jobs:
        by_goal.setdefault(job.goal, []).append(job)
    stream: list[dict[ir.Value, Packed]] = []

    def record(value: ir.Value, y: Tensor) -> Tensor:
        for job in by_goal.get(value, ()):
            job.targets.append(job.layer.output_rows(y, job.positions.split(view.batch_size)[len(stream)]).half())
        return y

    for batch in view.batches(samples):
        view.run(dict(batch), record)
        stream.append(_pack({value: rounding.tensor(value, x) for value, x in batch.items()}, rounding.plan))
    return stream


def _pack(tensors: Tensors, plan: Plan) -> dict[ir.Value, Packed]:
    return {value: Packed(x, plan.tensors.get(value.name or "")) for value, x in tensors.items() if value.uses()}


def _round_other_constants(view: View, plan: Plan, jobs: Sequence[_Job]) -> None:
    for name, value in view.graph.initializers.items():
        if name in plan.tensors:
            view.constants[value] = view.tensor(np.asarray(plan.tensors[name].round_trip(array_of(value))))[None]


def _advance(
    view: View, stream: list[dict[ir.Value, Packed]], stage: Sequence[ir.Node], job: _Job, rounding: Rounding
) -> tuple[Tensor, Tensor]:
    """Run each batch through `stage`, which ends before the job's layer, and gather the layer's rows."""
    node, layer = job.weights.node, job.layer
    needed = {*(value for each in stage for value in view.reads[each]), node.inputs[0], job.skip}
    rows, targets = [], []
    for packed, positions, wanted in zip(stream, job.positions.split(view.batch_size), job.targets):
        tensors = {value: each.unpack() for value, each in packed.items() if value in needed}
        before = set(tensors)
        view.run(tensors, rounding.tensor, stage, rounding.port)
        rows.append(layer.input_rows(rounding.port(node, 0, tensors[operand(node)]), positions))
        targets.append(wanted.float() - (0 if job.skip is None else layer.output_rows(tensors[job.skip], positions)))
        for value in before - tensors.keys():
            del packed[value]
        packed |= _pack({value: x for value, x in tensors.items() if value not in before}, rounding.plan)
    job.targets.clear()
    return torch.cat(rows, 1), torch.cat(targets).unflatten(1, (layer.groups, -1)).transpose(0, 1).contiguous()


def _fit(view: View, target: Target, plan: Plan, job: _Job, rows: Tensor, targets: Tensor) -> None:
    weights, layer = job.weights, job.layer
    value = operand(weights.node, 1)
    solver = Solver(layer.matrix(view.tensor(array_of(value))), rows, targets, has_bias=weights.bias is not None)
    solver.refit()
    encoding = weight_encoding(weights, layer.weights(solver.weights).cpu().numpy(), input_scale(plan, weights))
    step, zero = (
        view.tensor(np.resize(each, layer.channels).astype(np.float32)).reshape(layer.groups, -1)
        for each in (encoding.scale, encoding.zero_point)
    )
    low, high = code_range(encoding.type)
    high = weights.grid.largest_code or high
    solver.round(step, (2 * zero - high if weights.grid.symmetric else low) - zero, high - zero)
    data = layer.weights(solver.weights).cpu().numpy()
    if target.derives_weight_scales:
        data = reach_largest_code(data, encoding)
        solver.weights = layer.matrix(view.tensor(data))
    set_constant(value, data)
    if weights.bias is not None:
        set_constant(weights.bias, solver.bias.cpu().numpy())
    record_weights(plan, weights, leave_room_for_bias(weights, encoding, input_scale(plan, weights)))
    for each in filter(None, (value, weights.bias)):
        view.constants[each] = view.tensor(plan.tensors[name_of(each)].round_trip(array_of(each)))[None]
