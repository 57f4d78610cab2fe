"""Errors between an expected and an actual array."""

import math

import numpy as np

from targets.base.encoding import Array

# Equal arrays score this instead of infinity, which JSON cannot hold. float32 itself ends near 150 dB.
MOST_DB = 200.0


def power(values: Array) -> float:
    """The sum of squares."""
    flat = np.asarray(values, np.float64).ravel()
    return float(np.einsum("i,i", flat, flat))


def decibels(signal: float, noise: float) -> float:
    """The ratio of two powers, within +-`MOST_DB`. Noise that is not finite scores lowest."""
    if noise == 0:
        return MOST_DB
    if not (signal > 0 and math.isfinite(noise)):
        return -MOST_DB
    return min(max(10 * (math.log10(signal) - math.log10(noise)), -MOST_DB), MOST_DB)


def sqnr_db(expected: Array, actual: Array) -> float:
    """The signal to quantization noise ratio over all elements."""
    return decibels(power(expected), power(np.subtract(expected, actual, dtype=np.float64)))


def cosine(expected: Array, actual: Array) -> Array:
    """The cosine between rows, over the last axis. Two rows of zeros score 1."""
    left, right = np.asarray(expected, np.float64), np.asarray(actual, np.float64)
    lengths = np.linalg.norm(left, axis=-1) * np.linalg.norm(right, axis=-1)
    equal = np.array((left == right).all(-1), np.float64)
    return np.clip(np.divide((left * right).sum(-1), lengths, out=equal, where=lengths > 0), -1, 1)


def log_softmax(logits: Array) -> Array:
    shifted = np.subtract(logits, logits.max(-1, keepdims=True), dtype=np.float64)
    shifted -= np.log(np.exp(shifted).sum(-1, keepdims=True))
    return shifted


def kl_divergence(expected_logits: Array, actual_logits: Array) -> Array:
    """KL(softmax(expected) || softmax(actual)) in nats, for each row over the last axis."""
    expected, actual = log_softmax(expected_logits), log_softmax(actual_logits)
    weights = np.exp(expected)
    # A class that is masked with -inf has no weight, and must not turn the sum into NaN.
    gaps = np.subtract(expected, actual, out=np.zeros_like(expected), where=weights > 0)
    return np.maximum((weights * gaps).sum(-1), 0.0)
