"""Everything that is learnt about a graph before it is rounded: its conditioned form, statistics, sensitivities."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from calibrate.observe import observe
from calibrate.ranges import Sensitivity
from calibrate.statistics import Statistics
from quantize.calibration import Calibration
from quantize.planning.constants import prepare_constants
from quantize.planning.fusion import fuse
from quantize.planning.placement import place
from quantize.request import Request
from quantize.rewrites.checker import RewriteError, assert_equivalent
from quantize.rewrites.conditioning.attention import condition_attention
from quantize.rewrites.conditioning.equalize import equalize
from quantize.rewrites.conditioning.masks import softmax_floors
from quantize.rewrites.conditioning.region import is_last_axis_norm
from quantize.rewrites.conditioning.rotate import rotate_streams
from quantize.rewrites.conditioning.split import split_quiet_channels, splittable_chains
from quantize.rewrites.lower import lower
from quantize.sensitivity.local import local_sensitivity
from targets.base.graph import activations, name_of, size_of
from targets.base.progress import Progress
from targets.base.rewrite import Applied
from targets.base.types import BITS, is_fixed_point
from targets.measures import static_shapes
from targets.schema import Lowerings

_GRADIENT_SAMPLES = {"normal": 32, "best": 96}
_SPLIT_SAMPLES = 12
_CHECK_SAMPLES = 2
# One lowering, GELU as tanh, is an approximation, and its error adds up over the layers.
_LOWERING_TOLERANCE = 1e-2
# Of the activation values.
_MOST_ADDED = {"normal": 0.05, "best": 0.12}
# A hundredth of the default budget.
_LEAST_SPLIT_GAIN = 1e-4
# Rotation moves a norm's offset into the layers after it.
_GIVES_BIASES = "matmul_as_gemm"


class Survey:
    """Depends on the target, the precision and the effort, but on no override and no budget."""

    def __init__(self, calibration: Calibration, request: Request, progress: Progress) -> None:
        self.calibration, self.request, self.progress = calibration, request, progress
        self.type = request.target.activation_type(request.precision)
        self.model = calibration.body.model.clone()
        self._lowerings = lower(self.model, request.target, self.type)
        self.rewrites = [*calibration.body.rewrites, *self._lowerings]
        prepare_constants(self.model.graph)
        self.notes: list[str] = []
        # Samples are stacked for PyTorch, which needs every shape to be fixed.
        self.uses_gradients = (
            request.effort != "fast" and is_fixed_point(self.type) and all(map(static_shapes, self.model.graph))
        )
        self._is_conditioned = False
        self._local_unit = 1.0
        self._statistics: dict[str, Statistics] = {}
        self._sensitivities: dict[str, Sensitivity] = {}

    def check_lowering(self) -> None:
        if self._lowerings:
            assert_equivalent(self.calibration.body.model, self.model, self.calibration.tuning[:1], _LOWERING_TOLERANCE)

    def condition(self) -> None:
        if not is_fixed_point(self.type):
            return
        original, self.model = self.model, self.model.clone()
        applied = self._changed(rotate_streams(self.model.graph, self.request.seed) or self._rotate_before_lowering())
        if self.request.effort != "fast":
            applied += self._changed(self._balance_channels())
        try:
            if applied:
                assert_equivalent(original, self.model, self.calibration.tuning[:_CHECK_SAMPLES])
            self.rewrites += applied
        except RewriteError:
            self.model, self._is_conditioned, self._statistics = original, False, {}
            self.notes = ["Equalizing and rotating channels changed the float result, so they were left out."]

    def _rotate_before_lowering(self) -> list[Applied]:
        """A stream is found by its LayerNorms, which some targets take only in parts."""
        target, body = self.request.target, self.calibration.body.model
        lost_norms = any(map(is_last_axis_norm, body.graph)) and not any(map(is_last_axis_norm, self.model.graph))
        if not lost_norms or _GIVES_BIASES not in target.lowerings.always:
            return []
        model = body.clone()
        lower(model, target.model_copy(update={"lowerings": Lowerings(always=(_GIVES_BIASES,))}), self.type)
        prepare_constants(model.graph)
        if applied := rotate_streams(model.graph, self.request.seed):
            lower(model, target, self.type)
            prepare_constants(model.graph)
            self.model = model
        return applied

    def _balance_channels(self) -> list[Applied]:
        graph = self.model.graph
        statistics = self.statistics([name_of(value) for value in activations(graph)])
        chains = list(splittable_chains(graph)) if self.uses_gradients and BITS[self.type] == 8 else []
        priced = self._gradients([value for chain in chains for value in chain.rounded], statistics, _SPLIT_SAMPLES)
        applied = [*condition_attention(graph, statistics), *equalize(graph, statistics)]
        if priced:
            target = self.request.target
            fused = fuse(target, graph, place(target, graph, self.type, {})).inner
            values = sum(size_of(value) for value in activations(graph) if value.name not in fused)
            splits, added = split_quiet_channels(
                chains,
                statistics,
                priced,
                most_values=_MOST_ADDED[self.request.effort] * values,
                least_gain=_LEAST_SPLIT_GAIN,
                slow_up_to=target.slow_activations_up_to,
            )
            if splits:
                self.notes.append(
                    f"The quiet channels of {len(splits)} layer(s) got their own scale, "
                    f"which adds {added / values:.1%} to the activation bytes and no multiplies."
                )
            applied += splits
        return applied

    def _gradients(
        self, values: Sequence[ir.Value], statistics: Mapping[str, Statistics], count: int
    ) -> dict[str, Sensitivity]:
        if not values:
            return {}
        from quantize.sensitivity.gradient import measure_gradients

        objective, samples = self.calibration.objective, self.calibration.probing(self.calibration.tuning, count)
        return measure_gradients(self.model, values, statistics, objective, samples, self.request, self.progress)

    def _changed(self, applied: list[Applied]) -> list[Applied]:
        if applied:
            self._is_conditioned, self._statistics = True, {}
        return applied

    @functools.cached_property
    def _floors(self) -> dict[str, float]:
        if self._is_conditioned:
            return softmax_floors(self.model, self.calibration.tuning)
        return self.calibration.body.softmax_floors

    def statistics(self, tensors: Collection[str]) -> dict[str, Statistics]:
        missing = [name for name in tensors if name not in self._statistics]
        if self._is_conditioned:
            self._statistics |= observe(self.model, missing, self.calibration.samples, self.progress)
        else:
            self._statistics |= self.calibration.statistics(self.model, missing)
        return self._statistics

    def measure(self, values: Collection[ir.Value]) -> tuple[dict[str, Statistics], dict[str, Sensitivity]]:
        """The statistics and sensitivities of at least these tensors, which may be of a copy of the model."""
        names = {name_of(value) for value in values}
        statistics = self.statistics(names)
        statistics = statistics | {n: statistics[n].floored(f) for n, f in self._floors.items() if n in statistics}
        missing = [v for v in activations(self.model.graph) if v.name in names and v.name not in self._sensitivities]
        if missing:
            self._sensitivities |= self._estimate(missing, statistics)
        return statistics, self._sensitivities

    def _estimate(self, values: list[ir.Value], statistics: dict[str, Statistics]) -> dict[str, Sensitivity]:
        found: dict[str, Sensitivity] = {}
        if self.uses_gradients and not self._sensitivities:
            found = self._gradients(values, statistics, _GRADIENT_SAMPLES[self.request.effort])
        local = {name_of(value): local_sensitivity(value, statistics[name_of(value)]) for value in values}
        # Where gradients do not reach, a tensor is taken to matter as much, for its noise, as the typical one.
        ratios = [found[name].rounding / local[name].rounding for name in found if local[name].rounding > 0]
        self._local_unit = float(np.median(ratios)) if ratios else self._local_unit
        found = {name: each.scaled(self._local_unit) for name, each in local.items()} | found
        return {name_of(v): replace(found[name_of(v)], may_clip_below=not _feeds_softmax(v)) for v in values}


def _feeds_softmax(value: ir.Value) -> bool:
    """Directly, or as its logits or mask. Clipping these from below lifts entries that no estimate sees."""
    joining = (reader for reader in value.consumers() if reader.op_type in ("Add", "Reshape", "Where"))
    nearby = [*value.consumers(), *(each for reader in joining for each in reader.successors())]
    return any(node.op_type in ("Softmax", "LogSoftmax") for node in nearby)
