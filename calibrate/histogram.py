"""A histogram of fixed size that needs no range in advance, and so streams exactly."""

from dataclasses import dataclass, field

import numpy as np

from targets.base.encoding import Array

# A magnitude's bin is the top bits of its float32 form: its exponent and this much of its mantissa.
_MANTISSA_BITS = 5
_DROPPED_BITS = 23 - _MANTISSA_BITS
_OCTAVES = 20
BINS = _OCTAVES << _MANTISSA_BITS


def _key(magnitudes: Array) -> Array:
    return magnitudes.view(np.int32) >> _DROPPED_BITS


@dataclass
class Histogram:
    """Counts by sign and magnitude, in bins about 2% wide, over the 20 octaves below the largest magnitude.

    The innermost bin of each sign also takes everything smaller, zero included.
    """

    # Row 0 counts values from zero up, row 1 values below zero.
    counts: Array = field(default_factory=lambda: np.zeros((2, BINS), np.int64))
    first_key: int = 0

    def add(self, values: Array, weight: int = 1) -> None:
        """Count finite values, each standing for `weight` of them."""
        if values.size:
            self.cover(float(np.abs(values).max()))
            self.counts += weight * np.bincount(self.bins_of(values).ravel(), minlength=2 * BINS).reshape(2, BINS)

    def cover(self, magnitude: float) -> None:
        """Make room for values up to this magnitude."""
        self._slide_to(int(_key(np.array(magnitude, np.float32))) - BINS + 1)

    def bins_of(self, values: Array) -> Array:
        """Each value's index in the flattened `counts`."""
        keys = _key(np.abs(values, dtype=np.float32))
        return np.asarray(np.clip(keys - self.first_key, 0, BINS - 1) + np.int32(BINS) * (values < 0))

    def centres(self) -> Array:
        """The value that each bin stands for, in the shape of `counts`."""
        keys = np.arange(self.first_key, self.first_key + BINS, dtype=np.int32)
        magnitudes = ((keys << _DROPPED_BITS) + (1 << (_DROPPED_BITS - 1))).view(np.float32).astype(np.float64)
        magnitudes[0] = 0.0
        return np.stack([magnitudes, -magnitudes])

    def _slide_to(self, first_key: int) -> None:
        shift = min(first_key - self.first_key, BINS - 1)
        if shift > 0:
            slid = np.zeros_like(self.counts)
            slid[:, : BINS - shift] = self.counts[:, shift:]
            slid[:, 0] += self.counts[:, :shift].sum(axis=1)
            self.counts, self.first_key = slid, first_key


def ascending(per_bin: Array) -> Array:
    """Anything in the shape of `Histogram.counts`, ordered from the lowest value to the highest."""
    return np.concatenate([per_bin[..., 1, ::-1], per_bin[..., 0, :]], axis=-1)
