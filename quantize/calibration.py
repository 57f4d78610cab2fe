"""A model and its samples, with what has been measured on them so far."""

import functools
from collections.abc import Collection, Mapping

import onnx_ir as ir

from calibrate.metrics.kinds import OutputKind
from calibrate.metrics.recognize import EXAMPLES_WANTED, output_kinds
from calibrate.observe import observe
from calibrate.runner import run_samples
from calibrate.samples.dataset import Samples
from calibrate.statistics import Statistics
from targets.base.graph import activations, name_of
from targets.base.progress import Progress, silent
from targets.base.runtime import Session


class Calibration:
    """One of these serves every target and precision, and measures nothing twice. It never changes `model`."""

    def __init__(
        self,
        model: ir.Model,
        samples: Samples,
        progress: Progress = silent,
        task: str | Mapping[str, str] | None = None,
    ) -> None:
        self.model = model
        self.samples = samples
        self.progress = progress
        self._task = task
        self._statistics: dict[str, Statistics] = {}

    @functools.cached_property
    def kinds(self) -> dict[str, OutputKind]:
        examples = run_samples(Session(self.model), self.samples[:EXAMPLES_WANTED])
        return output_kinds(self.model, list(examples), self._task)

    def observe_all(self) -> None:
        """Measure now what every target will need."""
        self.statistics(self.model, [name_of(value) for value in activations(self.model.graph)])

    def statistics(self, lowered: ir.Model, tensors: Collection[str]) -> dict[str, Statistics]:
        """Of tensors of a lowering of the model. Those that kept their name and shape kept their values."""
        shapes = {value.name: value.shape for value in activations(self.model.graph)}
        kept = {value.name for value in activations(lowered.graph) if shapes.get(value.name) == value.shape}
        known = {name: self._statistics[name] for name in tensors if name in kept and name in self._statistics}
        found = observe(lowered, [name for name in tensors if name not in known], self.samples, self.progress)
        self._statistics |= {name: each for name, each in found.items() if name in kept}
        return known | found
