"""What is known about one tensor's values. Its size does not depend on the number of samples."""

from dataclasses import dataclass, field, replace

import numpy as np

from calibrate.histogram import Histogram, ascending
from targets.base.encoding import Array

# Masks use the lowest float for minus infinity, and no range should stretch to hold it.
LARGEST_FINITE = 1e30


def is_finite(values: Array) -> Array:
    return np.asarray(np.abs(values) < LARGEST_FINITE)


@dataclass
class Statistics:
    channel_axis: int
    channel_low: Array
    channel_high: Array
    channel_sum: Array
    # The sum, over the samples, of the square of the channel's largest magnitude in each.
    channel_peak_power: Array
    samples: int = 0
    # Per channel.
    count: int = 0
    non_finite: int = 0
    histogram: Histogram = field(default_factory=Histogram)

    @classmethod
    def empty(cls, channel_axis: int, channels: int) -> "Statistics":
        return cls(channel_axis, np.full(channels, np.inf), np.full(channels, -np.inf), *np.zeros((2, channels)))

    def add_whole(self, values: Array) -> None:
        """Take every value of an array of shape (samples, rows, channels)."""
        finite = is_finite(values)
        self.non_finite += values.size - int(finite.sum())
        self.histogram.add(values[finite])
        lows, highs = values.min(1, initial=np.inf, where=finite), values.max(1, initial=-np.inf, where=finite)
        self._add_channels(lows, highs, values.sum(1, np.float64, where=finite), values.shape[0] * values.shape[1])

    def add_summary(self, lows: Array, highs: Array, sums: Array, picks: Array, stride: int, count: int) -> None:
        """Take each sample's extremes and sums by channel, and every `stride`th of its values.

        The extremes are counted too: they are the rare values that a range may clip, and the picks miss them.
        """
        self.histogram.add(picks, stride)
        self.histogram.add(np.concatenate([lows, highs]))
        self._add_channels(lows, highs, sums, count)

    def _add_channels(self, lows: Array, highs: Array, sums: Array, count: int) -> None:
        self.channel_low = np.minimum(self.channel_low, lows.min(0))
        self.channel_high = np.maximum(self.channel_high, highs.max(0))
        self.channel_sum = self.channel_sum + sums.sum(0, np.float64)
        peaks = np.maximum(np.maximum(-lows, highs), 0)
        self.channel_peak_power = self.channel_peak_power + np.square(peaks, dtype=np.float64).sum(0)
        self.samples += len(lows)
        self.count += count

    def floored(self, lowest: float) -> "Statistics":
        """As if the tensor were clipped from below."""
        return replace(self, channel_low=np.maximum(self.channel_low, min(lowest, self.seen[1])))

    @property
    def has_values(self) -> bool:
        return bool(self.histogram.counts.any())

    @property
    def seen(self) -> tuple[float, float]:
        """The lowest and the highest finite value."""
        return (float(self.channel_low.min()), float(self.channel_high.max())) if self.has_values else (0.0, 0.0)

    @property
    def channel_mean(self) -> Array:
        return self.channel_sum / max(self.count, 1)

    @property
    def channel_rarity(self) -> Array:
        """A channel's largest magnitude over that of a typical sample. The higher, the less is known of its range."""
        typical = np.sqrt(self.channel_peak_power / max(self.samples, 1))
        peaks = np.maximum(-self.channel_low, self.channel_high)
        return np.asarray(np.divide(peaks, typical, out=np.full(peaks.shape, self.samples**0.5), where=typical > 0))

    def values(self) -> Array:
        """What each bin stands for, ascending."""
        return np.clip(ascending(self.histogram.centres()), *self.seen)

    def shares(self) -> Array:
        """The share of the values that lies in each bin, ascending."""
        counts = ascending(self.histogram.counts)
        return np.asarray(counts / max(counts.sum(), 1))

    @property
    def power(self) -> float:
        return float(self.shares() @ self.values() ** 2)
