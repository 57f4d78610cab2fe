"""From placements to a written model: lay out, choose ranges, tune the weights, write."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import onnx_ir as ir

from calibrate.ranges import Range, Sensitivity
from calibrate.statistics import Statistics
from quantize.outcome import CurvePoint
from quantize.planning.constants import record_weights
from quantize.planning.encodings import Encoder
from quantize.planning.layout import Layout, Weights, lay_out
from quantize.rewrites.trained import trained_encoding
from quantize.survey import Survey
from quantize.tuning.rounding import Fit, round_to_nearest
from quantize.writer import write
from targets.base.graph import activations, name_of, operand, set_constant, weight_axis
from targets.base.types import is_fixed_point
from targets.plan import Placement, Plan


@dataclass(frozen=True)
class Choices:
    placements: Mapping[str, Placement]
    weight_bits: Mapping[str, int]
    ranges: Mapping[str, Range] = field(default_factory=dict)


class Draft:
    """The plan of the activations for one set of choices, on the survey's untuned graph."""

    def __init__(self, survey: Survey, choices: Choices) -> None:
        request, graph = survey.request, survey.model.graph
        self.survey, self.choices = survey, choices
        self.layout: Layout = lay_out(request.target, graph, choices.placements, choices.weight_bits)
        values = [value for group in self.layout.groups if is_fixed_point(group.grid.type) for value in group.rounded]
        self.statistics: Mapping[str, Statistics]
        self.sensitivities: Mapping[str, Sensitivity]
        self.statistics, self.sensitivities = survey.measure(values) if values else ({}, {})
        self.trained = {name_of(value): each for value in activations(graph) if (each := trained_encoding(value))}
        ranges = {_after_fusion(graph, self.layout, name): bounds for name, bounds in choices.ranges.items()}
        self.encoder = Encoder(
            request.target, self.statistics, self.sensitivities, request.ranges, ranges, self.trained
        )
        self.plan = self.encoder.plan(self.layout)

    @property
    def tunable(self) -> list[Weights]:
        """Weights that were trained on a grid stay as they are."""
        layers = (each for each in self.layout.weights if weight_axis(each.node) is not None)
        return [each for each in layers if trained_encoding(each.node.inputs[1]) is None]


def _after_fusion(graph: ir.Graph, layout: Layout, name: str) -> str:
    """The tensor that is rounded in this one's place."""
    for value in activations(graph):
        if value.name == name and name in layout.fused:
            name = name_of(value.consumers()[0].outputs[0])
    return name


class Candidate:
    """A draft with weights. Layers without a fit are rounded to nearest."""

    def __init__(self, draft: Draft, fits: Mapping[str, Fit]) -> None:
        base, target = draft.plan, draft.survey.request.target
        self.draft, self.fits = draft, fits
        self.tuned = draft.survey.model.clone()
        self.plan = Plan(base.nodes, dict(base.tensors), base.ports, base.fused)
        nodes = {node.name: node for node in self.tuned.graph}
        for each in draft.layout.weights:
            node = nodes[each.node.name]
            weights = Weights(node, each.grid, each.axis, None if each.bias is None else operand(node, 2))
            fit = fits.get(name_of(node)) or round_to_nearest(target, self.plan, weights, draft.statistics)
            if fit.weights is not None:
                set_constant(operand(node, 1), fit.weights)
            if weights.bias is not None and fit.bias is not None:
                set_constant(weights.bias, fit.bias)
            record_weights(target, self.plan, weights, fit.encoding)

    @functools.cached_property
    def model(self) -> ir.Model:
        return write(self.tuned, self.plan)


@dataclass(frozen=True)
class Found:
    """A candidate, and what the search that led to it has to say."""

    candidate: Candidate
    curve: tuple[CurvePoint, ...] = ()
    widened: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # What an estimated damage is multiplied by to be in the objective's unit.
    damage_unit: float = 1.0
