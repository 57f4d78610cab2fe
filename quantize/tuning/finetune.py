"""Quantization-aware fine-tuning of weights, biases and scales, with the float model as the teacher."""

import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from torch import Tensor

from quantize.drafts import Candidate, Draft
from quantize.planning.constants import reach_largest_code
from quantize.planning.layout import Group, Weights
from quantize.torch_view.losses import loss
from quantize.torch_view.rounding import code_offsets, round_trip
from quantize.torch_view.view import Tensors, View
from quantize.tuning.augment import augmented
from quantize.tuning.rounding import Fit
from targets.base.encoding import Encoding
from targets.base.graph import array_of, name_of, operand
from targets.base.types import BITS, code_range
from targets.plan import Plan

_STEPS = 200
_SAMPLES_PER_STEP = 8
# Each in its own unit: weight steps, a share of a scale, a share of the bias's natural size.
_CODE_RATE, _GAIN_RATE, _SCALE_RATE, _BIAS_RATE = 0.02, 3e-5, 1e-4, 0.002


class _Round(torch.autograd.Function):
    """Rounding that gradients pass straight through, and that says how its scale matters."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, low: int, high: int) -> Tensor:
        exact = x / scale
        codes = exact.round().clamp_(low, high)
        inside = (exact - codes).abs_() <= 0.5
        ctx.save_for_backward(inside, exact.mul_(inside).neg_().add_(codes))
        return codes.mul_(scale)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        inside, by_scale = ctx.saved_tensors
        return gradient * inside, (gradient * by_scale).sum(), None, None


class _Layer:
    """One layer's constants as parameters."""

    def __init__(self, view: View, weights: Weights, fit: Fit, plan: Plan) -> None:
        self.weights, self.encoding = weights, fit.encoding
        data = array_of(weights.node.inputs[1]) if fit.weights is None else fit.weights
        shape = [-1 if axis == fit.encoding.axis else 1 for axis in range(data.ndim)]
        self.scale, zero = (
            view.tensor(np.float32(each).reshape(shape)) for each in (fit.encoding.scale, fit.encoding.zero_point)
        )
        low, high = code_range(fit.encoding.type)
        high = weights.grid.largest_code or high
        self.bounds = (2 * zero - high if weights.grid.symmetric else low) - zero, high - zero
        self.codes = (view.tensor(data) / self.scale).requires_grad_()
        self.gain = torch.zeros_like(self.scale, requires_grad=True)
        self.bias = None if fit.bias is None else view.tensor(fit.bias)
        source = plan.read_as(weights.node, 0)
        # The noise that rounding the input leaves in the output.
        size = self.codes.detach().mul(self.scale).square().sum().div(1 if fit.bias is None else fit.bias.size).sqrt()
        self.bias_unit = float(size) * (0.0 if source is None else np.ptp(source.bounds) / 255)
        self.shift = torch.zeros(() if self.bias is None else self.bias.shape, device=view.device, requires_grad=True)

    def constants(self) -> Tensors:
        rounded = self.codes + (self.codes.detach().round().clamp(*self.bounds) - self.codes.detach())
        found = {operand(self.weights.node, 1): (rounded * (self.scale * self.gain.exp()))[None]}
        if self.weights.bias is not None and self.bias is not None:
            found[self.weights.bias] = (self.bias + self.bias_unit * self.shift)[None]
        return found

    def fit(self, derives_scales: bool) -> Fit:
        data, *bias = (each[0].detach().cpu().numpy() for each in self.constants().values())
        scale = (self.scale * self.gain.exp()).detach().cpu().numpy().reshape(self.encoding.scale.shape)
        encoding = replace(self.encoding, scale=scale)
        return Fit(encoding, reach_largest_code(data, encoding) if derives_scales else data, *bias)


def finetune(candidate: Candidate) -> Candidate:
    draft, survey = candidate.draft, candidate.draft.survey
    request, objective = survey.request, survey.calibration.objective
    teacher, student = View(survey.model, request.device), View(survey.model, request.device)
    for name, value in survey.model.graph.initializers.items():
        if name in candidate.plan.tensors:
            student.set_constant(
                value, candidate.plan.tensors[name].round_trip(array_of(candidate.tuned.graph.initializers[name]))
            )
    fitted = (each for each in draft.layout.weights if each.node.name in candidate.fits)
    layers = [_Layer(student, each, candidate.fits[name_of(each.node)], draft.plan) for each in fitted]
    stretches = {
        group: torch.zeros((), device=student.device, requires_grad=True)
        for group in draft.layout.groups
        if _is_free(draft, group)
    }
    by_tensor = {slot.value: stretch for group, stretch in stretches.items() for slot in group.slots}

    def rounded(x: Tensor, encoding: Encoding | None, stretch: Tensor | None = None) -> Tensor:
        if encoding is None or encoding.is_float:
            return x if encoding is None else x + (round_trip(x.detach(), encoding) - x.detach())
        scale = x.new_tensor(float(encoding.scale))
        return _Round.apply(x, scale if stretch is None else scale * stretch.exp(), *code_offsets(encoding))  # type: ignore[no-any-return]

    def tensor(value: ir.Value, x: Tensor) -> Tensor:
        return rounded(x, draft.plan.tensors.get(value.name or ""), by_tensor.get(value))

    def port(node: ir.Node, index: int, x: Tensor) -> Tensor:
        return rounded(x, draft.plan.ports.get((name_of(node), index)))

    optimizer = torch.optim.Adam(
        [
            {"params": [layer.codes for layer in layers], "lr": _CODE_RATE},
            {"params": [layer.gain for layer in layers], "lr": _GAIN_RATE},
            {"params": [layer.shift for layer in layers], "lr": _BIAS_RATE},
            {"params": list(stretches.values()), "lr": _SCALE_RATE},
        ],
        eps=1e-15,
        fused=True,
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 10, math.cos(step / _STEPS * math.pi / 2))
    )
    generator, samples = torch.Generator().manual_seed(request.seed), survey.calibration.tuning
    teacher.batch_size = min(teacher.batch_size, _SAMPLES_PER_STEP)
    epochs = (samples.take(torch.randperm(len(samples), generator=generator).tolist()) for _ in itertools.count())
    batches = (augmented(batch, generator) for epoch in epochs for batch in teacher.batches(epoch))
    for batch in survey.progress(itertools.islice(batches, _STEPS), "fine-tuning", _STEPS):
        with torch.no_grad():
            expected = teacher.run(dict(batch), lambda value, x: x)
        with torch.enable_grad():
            student.constants |= {value: x for layer in layers for value, x in layer.constants().items()}
            actual = student.run({value: tensor(value, x) for value, x in batch.items()}, tensor, port=port)
            outputs = (value for value in survey.model.graph.outputs if value.name in objective.powers)
            total = torch.stack(
                [loss(objective, name_of(each), expected[each], actual[each]) for each in outputs]
            ).sum()
            if not total.requires_grad or not total.isfinite():
                return candidate
            (total + 1e-20).sqrt().backward()  # so that one sample near a tie does not set the direction
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    fits = {name_of(layer.weights.node): layer.fit(request.target.derives_weight_scales) for layer in layers}
    ranges = {
        name_of(group.slots[0].value): (low * math.exp(stretch.item()), high * math.exp(stretch.item()))
        for group, stretch in stretches.items()
        for low, high in [draft.plan.tensors[name_of(group.slots[0].value)].bounds]
    }
    return Candidate(Draft(survey, replace(draft.choices, ranges=ranges)), {**candidate.fits, **fits})


def _is_free(draft: Draft, group: Group) -> bool:
    """Whether a group's scale is ours to train."""
    plain = all(
        not slot.ports and slot.value.name not in draft.trained and slot.value.const_value is None
        for slot in group.slots
    )
    return plain and group.fixed is None and group.clamp in (None, math.inf) and BITS[group.grid.type] == 8
