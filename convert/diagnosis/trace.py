"""The error accumulated along the graph: the same tensors in the float and the quantized model."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from calibrate.metrics.basic import decibels, power
from calibrate.observe import tapped
from calibrate.runner import parallel_map
from quantize.outcome import Quantized
from targets.base.graph import activations, name_of, size_of
from targets.base.runtime import Feed, Session

# Of one sample in each model. Past this, only every second or third tensor is traced.
_MOST_VALUES_HELD = 1 << 25
_VALUES_COMPARED = 1 << 14


def accumulated_sqnr(quantized: Quantized, tensors: Sequence[str], samples: Sequence[Feed]) -> dict[str, float]:
    """In dB, for each of these rounded activations, its own rounding included."""
    sizes = {name_of(value): size_of(value) for value in activations(quantized.placed.model.graph)}
    tensors = tensors[:: sum(sizes[name] for name in tensors) // _MOST_VALUES_HELD + 1]
    if not tensors or not samples:
        return {}
    models = (quantized.placed.model, quantized.on_chip)
    sessions = list(parallel_map(lambda model: Session(tapped(model, tensors)), models))
    powers = {name: np.zeros(2) for name in tensors}
    for feed in samples:
        expected, actual = parallel_map(functools.partial(Session.run, feed=feed), sessions)
        for name in tensors:
            if expected[name].shape == actual[name].shape:
                step = _stride(expected[name].size)
                wanted, given = expected[name].ravel()[::step], actual[name].ravel()[::step]
                if name in quantized.plan.tensors:
                    given = quantized.plan.tensors[name].round_trip(given)
                known = np.isfinite(wanted)
                powers[name] += power(wanted[known]), power(wanted[known] - given[known])
    return {name: decibels(signal, noise) for name, (signal, noise) in powers.items() if signal}


def _stride(size: int) -> int:
    """Coprime with every dimension, so that the picks visit all channels and positions alike."""
    stride = size // _VALUES_COMPARED + 1
    while size and math.gcd(stride, size) != 1:
        stride += 1
    return stride
