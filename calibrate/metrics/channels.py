"""An output's error channel by channel, so that a large channel cannot hide a dead one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from calibrate.metrics.kinds import OutputKind
from targets.base.encoding import Array

_FEWEST_WINS = 3
# A channel counts if it spans this share of the output's peak.
_SHARE_OF_PEAK = 0.1
# A channel with a unit of its own counts if it spans this much, both as a number and as a share of its own peak.
_OWN_SPAN = 0.25
_MOST_OWN_UNITS = 32


@dataclass(frozen=True)
class Channels:
    """Sums and extremes per channel. Their size does not depend on the number of samples."""

    signal: Array
    noise: Array
    low: Array
    high: Array
    actual_low: Array
    actual_high: Array
    # How often the channel is the largest in its row.
    wins: Array

    @classmethod
    def of(cls, expected: Array, actual: Array) -> Self:
        """From two matrices with a column per channel."""
        error = expected - actual
        return cls(
            np.einsum("ij,ij->j", expected, expected, dtype=np.float64),
            np.einsum("ij,ij->j", error, error, dtype=np.float64),
            expected.min(0),
            expected.max(0),
            actual.min(0),
            actual.max(0),
            np.bincount(expected.argmax(1), minlength=expected.shape[1]),
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.signal + other.signal,
            self.noise + other.noise,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            np.minimum(self.actual_low, other.actual_low),
            np.maximum(self.actual_high, other.actual_high),
            self.wins + other.wins,
        )

    def informative(self, kind: OutputKind) -> Array:
        """Which channels vary enough in fp32 that losing one loses information."""
        span, peak = self.high - self.low, np.maximum(self.high, -self.low)
        counts = span > _SHARE_OF_PEAK * peak.max()
        if kind.is_scores or kind.task == "mask":
            counts &= self.wins >= _FEWEST_WINS
        elif kind.task not in ("embedding", "image"):
            # A ReLU that seldom fires starts at exactly 0; a probability does not.
            own_unit = (len(span) <= _MOST_OWN_UNITS) | ((self.low > 0) & (self.high <= 1))
            counts |= (own_unit | (kind.task == "detections")) & (span >= _OWN_SPAN * np.maximum(peak, 1))
        return counts

    def dead(self, kind: OutputKind) -> list[int]:
        """The informative channels that have become constant."""
        return np.flatnonzero(self.informative(kind) & (self.actual_low == self.actual_high)).tolist()

    @property
    def all_dead(self) -> bool:
        """Whether the whole output has become one number."""
        low, high = self.low.min(), self.high.max()
        return bool(self.actual_low.min() == self.actual_high.max() and high - low > _SHARE_OF_PEAK * max(high, -low))
