"""The estimate from gradients: one backward pass per batch prices the error of every tensor at the model's output."""

import functools
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor

from calibrate.ranges import Sensitivity, clipping_errors, squared_error
from calibrate.statistics import Statistics
from quantize.objective import Objective
from quantize.request import Request
from quantize.sensitivity.effects import effect_of
from quantize.torch_view.losses import random_projection
from quantize.torch_view.view import Tensors, View
from targets.base.graph import is_float, name_of, size_of
from targets.base.memory import release_freed_memory
from targets.base.progress import Progress
from targets.base.runtime import Feed

_BINS = 512
_PRIOR_COUNT = 0.3


class _Meter:
    """Sums one tensor's gradients. Clipping moves many values the same way, so their signs are kept."""

    def __init__(self, value: ir.Value, statistics: Statistics, samples: int) -> None:
        self.effect, self.statistics = effect_of(value), statistics
        low, high = statistics.seen
        self.low, self.width = low, max(high - low, 1e-30) / _BINS
        self.by_channel = np.zeros(len(statistics.channel_sum))
        # Allocated up front: small arrays that outlive a batch would pin the heap between its large ones.
        self.signed, self.filled = np.zeros((samples, _BINS)), 0
        self.squared, self.counts = np.zeros((2, _BINS))

    def at_source(self, x: Tensor, gradient: Tensor) -> None:
        squares = (gradient * x.sign()).square_()  # zeros are stored exactly
        others = [axis for axis in range(x.ndim) if axis != self.statistics.channel_axis + 1]
        self.by_channel += squares.sum(others).cpu().numpy()

    def at_result(self, x: Tensor, gradient: Tensor) -> None:
        order = sorted(range(1, x.ndim), key=x.stride, reverse=True)  # as it lies in memory, to spare a copy
        x, gradient = (each.permute(0, *order).reshape(len(x), -1) for each in (x, gradient))
        bins = (x - self.low).div_(self.width).nan_to_num_().clamp_(0, _BINS - 1).long()
        signed = x.new_zeros(len(x), _BINS).scatter_add_(1, bins, gradient)
        self.signed[self.filled : self.filled + len(x)] = signed.cpu().numpy()
        self.filled += len(x)
        self.counts += bins.flatten().bincount(minlength=_BINS).cpu().numpy()
        self.squared += x.new_zeros(len(x), _BINS).scatter_add_(1, bins, gradient.square()).sum(0).cpu().numpy()

    def sensitivity(self) -> Sensitivity:
        values = self.low + (np.arange(_BINS) + 0.5) * self.width
        signed, count = self.signed[: self.filled], len(self.signed)
        rounding = float(self.by_channel.sum()) / count
        local = squared_error(self.statistics, self.effect, clipping_weight=1)
        average = rounding / local.rounding if local.rounding > 0 else 0.0
        costs = []
        for errors, unweighted in zip(
            clipping_errors(values, self.statistics.seen, self.effect), (local.below, local.above)
        ):
            # The largest values of all the samples are priced like those that the gradients have met, or if these
            # are few, like the average value.
            met = (errors != 0) @ self.counts
            own = errors**2 @ self.squared / np.maximum(errors**2 @ self.counts, 1e-300) * size_of(self.effect.source)
            price = (met * own + _PRIOR_COUNT * average) / (met + _PRIOR_COUNT)
            cost = np.mean((errors @ signed.T) ** 2, axis=1) + price * unweighted
            costs.append(np.maximum.accumulate(cost[::-1])[::-1])
        below, above = costs
        return Sensitivity(self.statistics.seen, below, above, rounding, self.by_channel / count)


def measure_gradients(
    model: ir.Model,
    values: Collection[ir.Value],
    statistics: Mapping[str, Statistics],
    objective: Objective,
    samples: Sequence[Feed],
    request: Request,
    progress: Progress,
) -> dict[str, Sensitivity]:
    """For those of `values` that gradients reach, in the objective's unit."""
    view = View(model, request.device)
    hidden = view.hidden_from_gradients()
    meters = {v: _Meter(v, statistics[name_of(v)], len(samples)) for v in values if v not in hidden and size_of(v)}
    sources: dict[ir.Value, list[ir.Value]] = {}
    for value, meter in meters.items():
        sources.setdefault(meter.effect.result, []).append(value)
    waiting: dict[ir.Value, Tensor] = {}
    leaves: list[Tensor] = []

    def watch(value: ir.Value, x: Tensor) -> Tensor:
        if is_float(value) and not x.requires_grad:
            leaves.append(x := x.detach().requires_grad_())
        if value in meters:
            waiting[value] = x.detach()
            x.register_hook(functools.partial(meters[value].at_source, x.detach()))
        for source in sources.get(value, ()):
            x.register_hook(functools.partial(meters[source].at_result, waiting.pop(source)))
        return x

    @torch.enable_grad()
    def price(batch: Tensors) -> None:
        results = view.run({value: watch(value, x) for value, x in batch.items()}, watch)
        outputs = {name_of(v): x for v, x in results.items() if v.is_graph_output() and v.name in objective.powers}
        if outputs:
            total = torch.stack([random_projection(objective, *each, generator) for each in outputs.items()]).sum()
            torch.autograd.grad(total, leaves, allow_unused=True)
        leaves.clear()

    generator = torch.Generator().manual_seed(request.seed)
    for batch in progress(view.batches(samples), "pricing errors", -(-len(samples) // view.batch_size)):
        price(batch)
    release_freed_memory()
    found = {name_of(value): meter.sensitivity() for value, meter in meters.items() if meter.filled}
    return {name: each for name, each in found.items() if np.isfinite(each.cost(0, 0, 1))}
