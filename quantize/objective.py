"""The one number that every choice minimizes: KL for class scores, noise over signal for other outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calibrate.metrics.basic import kl_divergence
from calibrate.metrics.kinds import LEAST_SQNR_DB, MOST_KL, OutputKind
from targets.base.runtime import Feed

MOST_NOISE = 10 ** (-LEAST_SQNR_DB / 10)
# Class scores also count a little as plain numbers, so that KL is not bought by distorting the low ones.
_SCORES_AS_NUMBERS = 0.1


@dataclass(frozen=True)
class Objective:
    """Outputs of both kinds add up in proportion to their default budgets."""

    kinds: Mapping[str, OutputKind]
    # The mean square of each float output.
    powers: Mapping[str, float]

    @classmethod
    def of(cls, kinds: Mapping[str, OutputKind], examples: Sequence[Feed]) -> "Objective":
        floats = [name for name, output in examples[0].items() if output.dtype.kind == "f"]
        flat = {name: np.nan_to_num(np.concatenate([each[name].ravel() for each in examples])) for name in floats}
        return cls(
            kinds, {name: float(np.mean(np.square(v, dtype=float))) or 1.0 for name, v in flat.items() if v.size}
        )

    @property
    def unit(self) -> str:
        return "kl" if any(self.kinds[name].is_scores for name in self.powers) else "noise"

    def noise_weight(self, name: str) -> float:
        """What the output's mean squared error is multiplied by."""
        if self.kinds[name].is_scores:
            return _SCORES_AS_NUMBERS / self.powers[name]
        return (MOST_KL / MOST_NOISE if self.unit == "kl" else 1.0) / self.powers[name]

    def error(self, expected: Feed, actual: Feed) -> float:
        """Of one sample."""
        total = 0.0
        for name in self.powers:
            kind, want, got = self.kinds[name], expected[name], actual[name]
            if want.shape == got.shape and want.size:
                total += self.noise_weight(name) * float(np.mean(np.nan_to_num(got - want) ** 2, dtype=float))
                total += float(kl_divergence(kind.logits(want), kind.logits(got)).mean()) if kind.is_scores else 0.0
        return total
