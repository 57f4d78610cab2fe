"""Measuring candidates in ONNX Runtime, on calibration samples that were held back from their tuning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from calibrate.metrics.basic import kl_divergence
from calibrate.metrics.kinds import MOST_KL, OutputKind
from calibrate.runner import run_samples
from quantize.objective import MOST_NOISE, Objective
from quantize.request import Budget
from targets.base.encoding import Array
from targets.base.runtime import Feed, Session

# A few dozen samples cannot show a disagreement of 1%, but KL can: across classifiers, the share of top-1 choices
# that change is at most about this times the root of KL, and at most half of those changes lose a right answer.
_FLIPS_PER_ROOT_KL = 0.5
# The next token is far more often a near tie: this much of the KL keeps about 98% of the choices.
_TOKEN_STRICTNESS = 0.02
_STANDARD_ERRORS = 2.0
# A classifier's KL comes mostly from its few near ties, which fewer samples than this tend to miss.
_ENOUGH_FOR_CLASSES = 12


@dataclass(frozen=True)
class Verdict:
    # The objective, by sample.
    errors: Array
    # The error as a multiple of the budget.
    excess: float

    @property
    def error(self) -> float:
        return float(self.errors.mean())

    def is_worse_than(self, other: "Verdict") -> bool:
        """Beyond chance, sample by sample: one sample near a tie can swing a mean of a dozen on its own."""
        ratios = np.log((self.errors + 1e-20) / (other.errors + 1e-20))
        chance = _STANDARD_ERRORS * ratios.std() / len(ratios) ** 0.5
        return not np.isfinite(self.error) or (self.error > other.error and bool(ratios.mean() > chance))


class Judge:
    def __init__(self, reference: ir.Model, objective: Objective, samples: Sequence[Feed], originals: int) -> None:
        """`samples` are made from `originals` of the user's samples."""
        self.objective, self._originals = objective, originals
        self._samples = list(samples)
        self._expected = list(run_samples(Session(reference, optimized=True), self._samples))

    def measure(self, model: ir.Model, budget: Budget) -> Verdict:
        actual = list(run_samples(Session(model), self._samples))
        errors = np.array([self.objective.error(*pair) for pair in zip(self._expected, actual)])
        return Verdict(errors, max((self._excess(name, actual, budget) for name in self.objective.powers), default=0))

    def allowed_error(self, budget: Budget) -> float | None:
        """The budget in the objective's unit, where it can be put that way."""
        kinds = sorted(
            (self.objective.kinds[name] for name in self.objective.powers), key=lambda kind: not kind.is_scores
        )
        return _allowed(budget, kinds[0], self._originals)[not kinds[0].is_scores] if kinds else None

    def _excess(self, name: str, actual: Sequence[Feed], budget: Budget) -> float:
        kind = self.objective.kinds[name]
        pairs = [(want[name], got[name]) for want, got in zip(self._expected, actual)]
        pairs = [(want, got) for want, got in pairs if want.shape == got.shape and want.size]
        most_kl, most_noise = _allowed(budget, kind, self._originals)
        excesses = [0.0]
        if most_kl is not None and pairs:
            kl = np.mean([kl_divergence(kind.logits(want), kind.logits(got)).mean() for want, got in pairs])
            excesses.append(kl / most_kl)
        if most_noise is not None and pairs:
            noise = sum(np.square(np.nan_to_num(got - want), dtype=float).sum() for want, got in pairs)
            signal = sum(np.square(np.nan_to_num(want), dtype=float).sum() for want, _ in pairs)
            excesses.append(noise / (signal or 1.0) / most_noise)
        return float(max(excesses))


def _allowed(budget: Budget, kind: OutputKind, samples: int) -> tuple[float | None, float | None]:
    """The most KL and the most noise over signal for one output. The user's gates replace the defaults."""
    flips = [] if budget.min_agreement is None else [1 - budget.min_agreement / 100]
    flips += [] if budget.max_drop is None else [2 * budget.max_drop / 100]
    kl = max(min(flips) / _FLIPS_PER_ROOT_KL, 1e-4) ** 2 if flips else None
    noise = None if budget.min_sqnr is None else 10 ** (-budget.min_sqnr / 10)
    if kind.is_scores:
        kl = MOST_KL if kl is None and noise is None else kl
        strictness = {"tokens": _TOKEN_STRICTNESS, "classes": min(samples / _ENOUGH_FOR_CLASSES, 1) ** 0.5}
        return kl and kl * strictness.get(kind.task, 1), noise
    return None, noise or MOST_NOISE * (1.0 if kl is None else min(kl / MOST_KL, 1.0))
