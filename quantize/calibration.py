"""A model and its samples, with what has been measured on them so far."""

import functools
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, TypeVar

import numpy as np
import onnx_ir as ir

from calibrate.metrics.kinds import OutputKind
from calibrate.metrics.recognize import EXAMPLES_WANTED, output_kinds
from calibrate.observe import observe
from calibrate.runner import run_samples
from calibrate.samples.dataset import Samples
from calibrate.samples.splice import spliced
from calibrate.statistics import Statistics
from quantize.judge import Judge
from quantize.objective import Objective
from quantize.rewrites.conditioning.masks import size_masks, softmax_floors, with_sized_masks
from quantize.rewrites.heads import split_mixed_outputs
from targets.base.graph import activations, name_of
from targets.base.progress import Progress, silent
from targets.base.runtime import Feed, Session

T = TypeVar("T")

MOST_TUNING_SAMPLES = 128
_MOST_HELD_BACK = 32
_FEWEST_TO_HOLD_BACK = 4
_SPLICES_PER_PROBE = 4
_LEAST_DOUBT = 0.01
_HEAD_SAMPLES = 4
_MOST_KEPT = 4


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
        self.samples = samples = with_sized_masks(model, samples)
        self.progress = progress
        self._task = task
        self._statistics: dict[str, Statistics] = {}
        self._kept: dict[Hashable, Any] = {}
        # A folder is often sorted by class, so neither part may be a run of neighbours.
        order = np.random.default_rng(0).permutation(len(samples)).tolist()
        held = min(max(len(order) // 8, 1), _MOST_HELD_BACK) if len(order) >= _FEWEST_TO_HOLD_BACK else 0
        self.tuning = samples.take(order[held : held + MOST_TUNING_SAMPLES])
        self.held_back = samples.take(order[:held] or order)

    @functools.cached_property
    def _examples(self) -> list[Feed]:
        return list(run_samples(Session(self.model), self.tuning[:EXAMPLES_WANTED]))

    @functools.cached_property
    def kinds(self) -> dict[str, OutputKind]:
        return output_kinds(self.model, self._examples, self._task)

    @functools.cached_property
    def body(self) -> "Body":
        return Body(self)

    @functools.cached_property
    def objective(self) -> Objective:
        if self.body.post is None:
            return Objective.of(self.kinds, self._examples)
        examples = list(run_samples(Session(self.body.model), self.tuning[:EXAMPLES_WANTED]))
        return Objective.of({name: self.kinds.get(name, OutputKind("regression")) for name in examples[0]}, examples)

    @functools.cached_property
    def _is_overconfident(self) -> bool:
        """On its own training data a classifier may never hesitate, and then no error shows in its choices."""
        doubts = [self._doubt(example) for example in self._examples]
        return any(kind.is_scores for kind in self.kinds.values()) and bool(np.mean(doubts) < _LEAST_DOUBT)

    def _doubt(self, outputs: Feed) -> float:
        """The probability that the scores leave to all but the first choice."""
        rows = [
            kind.logits(outputs[name]) for name, kind in self.kinds.items() if kind.is_scores and outputs[name].size
        ]
        return max((1 - float(np.mean(1 / np.exp(each - each.max(1)[:, None]).sum(1))) for each in rows), default=0.0)

    def probing(self, samples: Samples, count: int) -> Samples:
        """Up to `count` samples on which to price errors."""
        if not self._is_overconfident:
            return samples[:count]
        pool = spliced(samples, _SPLICES_PER_PROBE * count)
        doubts = [self._doubt(outputs) for outputs in run_samples(Session(self.model, optimized=True), pool)]
        return pool.take(np.argsort(doubts, kind="stable")[-count:].tolist())

    @functools.cached_property
    def judge(self) -> Judge:
        return self._judge_on(self.held_back)

    @functools.cached_property
    def judge_of_untuned(self) -> Judge:
        """Where no weights are tuned, no samples need holding back, and more of them give a steadier figure."""
        return self._judge_on(self.tuning)

    def _judge_on(self, samples: Samples) -> Judge:
        return Judge(self.body.model, self.objective, self.probing(samples, _MOST_HELD_BACK), len(samples))

    def observe_all(self) -> None:
        """Measure now what every target will need."""
        self.statistics(self.body.model, [name_of(value) for value in activations(self.body.model.graph)])

    def statistics(self, lowered: ir.Model, tensors: Collection[str]) -> dict[str, Statistics]:
        """Of tensors of a lowering of the body. Those that kept their name and shape kept their values."""
        shapes = {value.name: value.shape for value in activations(self.body.model.graph)}
        kept = {value.name for value in activations(lowered.graph) if shapes.get(value.name) == value.shape}
        known = {name: self._statistics[name] for name in tensors if name in kept and name in self._statistics}
        found = observe(lowered, [name for name in tensors if name not in known], self.samples, self.progress)
        self._statistics |= {name: each for name, each in found.items() if name in kept}
        return known | found

    def keep(self, key: Hashable, make: Callable[[], T]) -> T:
        """The result of `make`, which the next few calls with this key get without the work."""
        result: T = self._kept.pop(key) if key in self._kept else make()
        self._kept[key] = result
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return result


class Body:
    """The part of a model that goes to the chip, with its attention masks made finite."""

    def __init__(self, calibration: Calibration) -> None:
        split = split_mixed_outputs(calibration.model, calibration.tuning[:_HEAD_SAMPLES])
        self.model = calibration.model.clone() if split is None else split[0]
        self.post = None if split is None else split[1]
        self.rewrites = size_masks(self.model, calibration.tuning)
        self._samples = calibration.tuning

    @functools.cached_property
    def softmax_floors(self) -> dict[str, float]:
        return softmax_floors(self.model, self._samples)
