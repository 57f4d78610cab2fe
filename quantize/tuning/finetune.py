"""Quantization-aware fine-tuning of weights, biases and scales, with the float model as the teacher."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from quantize.drafts import Candidate, Draft
from quantize.planning.constants import reach_largest_code, step_bounds
from quantize.planning.layout import Group, Weights
from quantize.survey import Survey
from quantize.torch_view.losses import loss
from quantize.torch_view.trainable import TrainableRounding
from quantize.torch_view.view import Tensors, View
from quantize.tuning.augment import augmented
from quantize.tuning.rounding import Fit
from targets.base.graph import array_of, name_of, operand
from targets.base.types import BITS
from targets.plan import Plan

_STEPS = 200
_WARM_UP_STEPS = 10
_SAMPLES_PER_STEP = 8
# Each in its own unit: weight steps, a share of a scale, a share of the bias's natural size.
_CODE_RATE, _GAIN_RATE, _SCALE_RATE, _BIAS_RATE = 0.02, 3e-5, 1e-4, 0.002


class _Layer:
    """One layer's constants as parameters."""

    def __init__(self, view: View, weights: Weights, fit: Fit, plan: Plan) -> None:
        self.weights, self.encoding = weights, fit.encoding
        data = array_of(weights.node.inputs[1]) if fit.weights is None else fit.weights
        shape = [-1 if axis == fit.encoding.axis else 1 for axis in range(data.ndim)]
        per_channel = (fit.encoding.scale, *step_bounds(weights, fit.encoding))
        self.scale, *self.bounds = (view.tensor(each.astype(np.float32).reshape(shape)) for each in per_channel)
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
    student = View(survey.model, survey.request.device)
    for name, value in survey.model.graph.initializers.items():
        if name in candidate.plan.tensors:
            tuned = array_of(candidate.tuned.graph.initializers[name])
            student.set_constant(value, candidate.plan.tensors[name].round_trip(tuned))
    fitted = (each for each in draft.layout.weights if each.node.name in candidate.fits)
    layers = [_Layer(student, each, candidate.fits[name_of(each.node)], draft.plan) for each in fitted]
    free = (group for group in draft.layout.groups if _is_free(draft, group))
    stretches = {group: torch.zeros((), device=student.device, requires_grad=True) for group in free}
    if not _train(draft, student, layers, stretches):
        return candidate
    derives_scales = survey.request.target.derives_weight_scales
    fits = {name_of(layer.weights.node): layer.fit(derives_scales) for layer in layers}
    ranges = {}
    for group, stretch in stretches.items():
        name, factor = name_of(group.slots[0].value), math.exp(stretch.item())
        low, high = draft.plan.tensors[name].bounds
        ranges[name] = low * factor, high * factor
    return Candidate(Draft(survey, replace(draft.choices, ranges=ranges)), {**candidate.fits, **fits})


def _train(draft: Draft, student: View, layers: Sequence[_Layer], stretches: Mapping[Group, Tensor]) -> bool:
    """False if gradients do not reach the outputs, or are not finite."""
    survey, objective = draft.survey, draft.survey.calibration.objective
    by_tensor = {slot.value: stretch for group, stretch in stretches.items() for slot in group.slots}
    rounding, teacher = TrainableRounding(draft.plan, by_tensor), View(survey.model, survey.request.device)
    outputs = [value for value in survey.model.graph.outputs if value.name in objective.powers]
    parameters = [
        {"params": [layer.codes for layer in layers], "lr": _CODE_RATE},
        {"params": [layer.gain for layer in layers], "lr": _GAIN_RATE},
        {"params": [layer.shift for layer in layers], "lr": _BIAS_RATE},
        {"params": list(stretches.values()), "lr": _SCALE_RATE},
    ]
    optimizer = torch.optim.Adam(parameters, eps=1e-15, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, _rate)
    for batch in survey.progress(itertools.islice(_batches(teacher, survey), _STEPS), "fine-tuning", _STEPS):
        with torch.no_grad():
            expected = teacher.run(dict(batch), lambda value, x: x)
        with torch.enable_grad():
            student.constants |= {value: x for layer in layers for value, x in layer.constants().items()}
            inputs = {value: rounding.tensor(value, x) for value, x in batch.items()}
            actual = student.run(inputs, rounding.tensor, port=rounding.port)
            losses = (loss(objective, name_of(each), expected[each], actual[each]) for each in outputs)
            total = sum(losses, torch.full((), 1e-20, device=student.device))
            if not total.requires_grad or not total.isfinite():
                return False
            total.abs().sqrt().backward()  # the root, so that one sample near a tie does not set the direction
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return True


def _rate(step: int) -> float:
    return min((step + 1) / _WARM_UP_STEPS, math.cos(step / _STEPS * math.pi / 2))


def _batches(view: View, survey: Survey) -> Iterator[Tensors]:
    generator, samples = torch.Generator().manual_seed(survey.request.seed), survey.calibration.tuning
    view.batch_size = min(view.batch_size, _SAMPLES_PER_STEP)
    while True:
        for batch in view.batches(samples.take(torch.randperm(len(samples), generator=generator).tolist())):
            yield augmented(batch, generator)


def _is_free(draft: Draft, group: Group) -> bool:
    """Whether a group's scale is ours to train."""
    plain = all(
        not slot.ports and slot.value.name not in draft.trained and slot.value.const_value is None
        for slot in group.slots
    )
    return plain and group.fixed is None and group.clamp in (None, math.inf) and BITS[group.grid.type] == 8
