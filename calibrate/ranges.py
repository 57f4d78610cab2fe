"""Choosing the range of a tensor: what to clip, so that the rest is rounded more finely."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibrate.statistics import Statistics
from targets.base.encoding import Array

Range = tuple[float, float]
Function = Callable[[Array], Array]
# Also takes the number of steps of the type, and whether it is symmetric.
Method = Callable[[Statistics, int, bool], Range]

# Bounds that are tried, as fractions of the extreme that was seen.
FRACTIONS = np.geomspace(1 / 256, 1, 97)
# Clipping errors all point one way and add up, while rounding errors cancel.
_CLIPPING_WEIGHT = 2.0
_PERCENTILE = 99.999
_ENTROPY_BINS = 2048


@dataclass(frozen=True)
class Sensitivity:
    """What rounding and clipping one tensor cost: at the model's output where that is known, else locally."""

    seen: Range
    # The cost of clipping at `FRACTIONS` of the lowest value, and of the highest.
    below: Array
    above: Array
    # The cost of rounding noise of variance 1.
    rounding: float
    # The same by channel, where that is known.
    by_channel: Array | None = None
    may_clip_below: bool = True

    def cost(self, low: Array | float, high: Array | float, step: Array | float) -> Array:
        below = np.interp(np.negative(low), FRACTIONS * max(-self.seen[0], 0), self.below)
        above = np.interp(high, FRACTIONS * max(self.seen[1], 0), self.above)
        return np.asarray(below + above + self.rounding * np.square(step, dtype=np.float64) / 12)

    def scaled(self, factor: float) -> "Sensitivity":
        return replace(self, below=self.below * factor, above=self.above * factor, rounding=self.rounding * factor)


def clipping_errors(values: Array, seen: Range, effect: Function) -> tuple[Array, Array]:
    """How far `effect` of each value moves when it is clipped at each candidate bound, below and above."""
    lows, highs = FRACTIONS[:, None] * min(seen[0], 0), FRACTIONS[:, None] * max(seen[1], 0)
    exact = effect(values)
    return (effect(lows) - exact) * (values < lows), (effect(highs) - exact) * (values > highs)


def squared_error(
    statistics: Statistics, effect: Function = np.asarray, clipping_weight: float = _CLIPPING_WEIGHT
) -> Sensitivity:
    """The mean squared error of `effect`, the function through which alone the tensor is seen."""
    occupied = statistics.shares() > 0
    values, shares = statistics.values()[occupied], statistics.shares()[occupied]
    below, above = (clipping_weight * errors**2 @ shares for errors in clipping_errors(values, statistics.seen, effect))
    nudge = 1e-4 * max(*np.abs(statistics.seen), 1e-12)
    slopes = (effect(values + nudge) - effect(values - nudge)) / (2 * nudge)
    return Sensitivity(statistics.seen, below, above, float(slopes**2 @ (shares * (values != 0))))


def cheapest(members: Sequence[Sensitivity], steps: int, *, symmetric: bool, must_hold: Range = (0, 0)) -> Range:
    """The range of `steps` steps that costs least for all the tensors that share it."""
    lowest = min(must_hold[0], *(member.seen[0] for member in members))
    highest = max(must_hold[1], *(member.seen[1] for member in members))
    kept = (member.seen[0] for member in members if not member.may_clip_below)
    must_hold = (min([must_hold[0], *kept]), must_hold[1])
    widest_first = FRACTIONS[::-1]
    if symmetric:
        highs = np.maximum(widest_first * max(-lowest, highest), max(-must_hold[0], must_hold[1]))
        lows = -highs
    else:
        lows = np.minimum(widest_first[:, None] * lowest, must_hold[0])
        highs = np.maximum(widest_first[None, :] * highest, must_hold[1])
    costs = np.sum([member.cost(lows, highs, (highs - lows) / steps) for member in members], axis=0)
    low, high = (float(np.broadcast_to(bounds, costs.shape).flat[costs.argmin()]) for bounds in (lows, highs))
    return low, high


# By their names in --ranges. They look at one tensor alone; the default, "auto", is `cheapest` by sensitivity.
METHODS: dict[str, Method] = {}


def method(function: Method) -> Method:
    METHODS[function.__name__] = function
    return function


@method
def minmax(statistics: Statistics, steps: int, symmetric: bool) -> Range:
    return statistics.seen


@method
def percentile(statistics: Statistics, steps: int, symmetric: bool) -> Range:
    tail = 1 - _PERCENTILE / 100
    indices = np.searchsorted(np.cumsum(statistics.shares()), [tail, 1 - tail])
    low, high = statistics.values().take(indices, mode="clip")
    return float(low), float(high)


@method
def mse(statistics: Statistics, steps: int, symmetric: bool) -> Range:
    return cheapest([squared_error(statistics, clipping_weight=1)], steps, symmetric=symmetric)


@method
def entropy(statistics: Statistics, steps: int, symmetric: bool) -> Range:
    """The bound on magnitudes whose rounded distribution is nearest, by KL divergence, to the clipped one."""
    (low, high), magnitudes = statistics.seen, np.abs(statistics.values())
    levels = (steps + 1) // 2 if symmetric or low < 0 else steps + 1
    order = np.argsort(magnitudes)
    # Zeros are stored exactly, and their spike would hide the rest.
    cumulative = np.cumsum((statistics.shares() * (magnitudes > 0))[order])
    if levels >= _ENTROPY_BINS or not cumulative[-1]:
        return low, high
    edges = np.linspace(0, max(-low, high), _ENTROPY_BINS + 1)
    density = np.diff(np.interp(edges, magnitudes[order], cumulative))

    def divergence(kept: int) -> float:
        clipped = np.append(density[: kept - 1], density[kept - 1 :].sum()) + 1e-12
        level = np.arange(kept) * levels // kept
        rounded = (np.bincount(level, density[:kept]) / np.bincount(level))[level] + 1e-12
        return float(clipped @ np.log(clipped / clipped.sum() / (rounded / rounded.sum())))

    bound = float(edges[min(range(_ENTROPY_BINS, levels - 1, -16), key=divergence)])
    return max(low, -bound), min(high, bound)
