"""95% confidence intervals over samples."""

import math
from collections.abc import Callable

import numpy as np

from targets.base.encoding import Array

_Z = 1.96
_RESAMPLES = 200


def wilson(hits: float, count: float) -> tuple[float, float]:
    """For a share. Unlike the bootstrap it stays honest when every sample is a hit."""
    centre = hits + _Z**2 / 2
    reach = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4)
    return max((centre - reach) / (count + _Z**2), 0.0), min((centre + reach) / (count + _Z**2), 1.0)


def bootstrap(statistic: Callable[[Array], float], count: int) -> tuple[float, float] | None:
    """`statistic` takes a weight per sample, and gives NaN where it is undefined. One sample has no interval."""
    if count < 2:
        return None
    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES))
    values = sorted(filter(math.isfinite, map(statistic, draws)))
    tail = len(values) // 40
    return (values[tail], values[-1 - tail]) if values else None
