"""One output of one sample, measured in the way that fits its task."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from calibrate.metrics.basic import cosine, kl_divergence, log_softmax, power
from calibrate.metrics.channels import Channels
from calibrate.metrics.kinds import OutputKind
from targets.base.encoding import Array
from targets.base.runtime import Feed

# A numerator and a denominator. Both add up over samples.
Ratio = tuple[float | Array, float | Array]
# A sample's class, or with a batch over 1 the class of each row.
Label = int | tuple[int, ...] | None


@dataclass(frozen=True)
class Measured:
    ratios: dict[str, Ratio]
    largest_error: float
    # Values that are not finite although fp32's are, and NaNs in fp32's own.
    non_finite: int
    fp32_nans: int
    # By axis.
    channels: dict[int, Channels]
    # The top class of both models, where the sample has one.
    choice: tuple[int, int] | None


def without_padding(output: Array, kind: OutputKind, feed: Feed) -> Array:
    """A per-token output at the real tokens only. Nobody reads the rest, and it is often most of the output."""
    mask = feed.get("attention_mask")
    if mask is None or output.ndim != 3 or kind.axis != -1 or mask.shape != output.shape[:2] or not mask.any():
        return output
    return output[mask != 0][None]


def measure(kind: OutputKind, expected: Array, actual: Array, label: Label = None) -> Measured:
    exact = np.float32 if expected.dtype.kind == "f" and expected.itemsize <= 4 else np.float64
    expected, actual = _same_shape(np.atleast_1d(expected).astype(exact), np.atleast_1d(actual).astype(exact))
    known, finite = np.isfinite(expected), np.isfinite(actual)
    non_finite, fp32_nans = int((known & ~finite).sum()), int(np.isnan(expected).sum())
    actual[~(known & finite)] = 0
    expected[~known] = 0
    error = expected - actual
    ratios: dict[str, Ratio] = {"sqnr_db": (power(expected), power(error))}
    if not expected.size:
        return Measured(ratios, 0.0, 0, 0, {}, None)
    ratios["cosine"] = float(cosine(expected.ravel(), actual.ravel())), 1
    channels = {axis: _channels(expected, actual, axis) for axis in _channel_axes(kind, expected.ndim)}
    choice = None
    if kind.task in ("classes", "tokens", "mask"):
        # A score of -inf rules its class out in both models.
        expected[~known] = actual[~known] = 0 if kind.probabilities else np.finfo(np.float32).min
        wanted, given = kind.logits(expected), kind.logits(actual)
        ratios |= _mask_ratios(wanted, given) if kind.task == "mask" else _class_ratios(wanted, given, label)
        choice = (int(wanted.argmax()), int(given.argmax())) if len(wanted) == 1 else None
    else:
        ratios |= _other_ratios(kind, expected, actual)
    return Measured(ratios, float(np.abs(error).max()), non_finite, fp32_nans, channels, choice)


def _same_shape(expected: Array, actual: Array) -> tuple[Array, Array]:
    """Where a size depends on the data, the missing elements count as zeros."""
    if expected.shape == actual.shape:
        return expected, actual
    shape = np.maximum(expected.shape, actual.shape)
    first, second = (np.pad(array, [(0, gap) for gap in shape - array.shape]) for array in (expected, actual))
    return first, second


def _channel_axes(kind: OutputKind, rank: int) -> list[int]:
    if kind.task == "labels":
        return []
    axes = [kind.axis, 1, -1] if kind.task == "regression" and rank > 2 else [kind.axis]
    return list(dict.fromkeys(axis % rank for axis in axes))


def _channels(expected: Array, actual: Array, axis: int) -> Channels:
    along = OutputKind("regression", axis=axis)
    return Channels.of(along.rows(expected), along.rows(actual))


def _class_ratios(expected: Array, actual: Array, label: Label) -> dict[str, Ratio]:
    rows, width = expected.shape
    ratios: dict[str, Ratio] = {
        "kl": (float(kl_divergence(expected, actual).sum()), rows),
        "agreement": (int((expected.argmax(1) == actual.argmax(1)).sum()), rows),
    }
    labels = np.atleast_1d(-1 if label is None else label)[:, None]
    if len(labels) == rows and ((labels >= 0) & (labels < width)).all():
        for prefix, scores in (("fp32_", expected), ("", actual)):
            right = np.take_along_axis(scores, labels, 1)
            # Of equal scores the first wins, as with argmax. Rounded scores are often equal.
            ranks = ((scores > right) | ((scores == right) & (np.arange(width) < labels))).sum(1)
            ratios |= {f"{prefix}top{count}": (int((ranks < count).sum()), rows) for count in (1, 5) if count < width}
            ratios[f"{prefix}cross_entropy"] = -float(np.take_along_axis(log_softmax(scores), labels, 1).sum()), rows
    return ratios


def _mask_ratios(expected: Array, actual: Array) -> dict[str, Ratio]:
    wanted, given = expected.argmax(1), actual.argmax(1)
    shared, first, second = (
        np.bincount(classes, minlength=expected.shape[1]) for classes in (wanted[wanted == given], wanted, given)
    )
    return {"agreement": (int(shared.sum()), len(wanted)), "miou": (shared, first + second - shared)}


def _other_ratios(kind: OutputKind, expected: Array, actual: Array) -> dict[str, Ratio]:
    if kind.task == "embedding":
        similarities = cosine(kind.rows(expected), kind.rows(actual))
        return {"embedding_cosine": (float(similarities.sum()), len(similarities))}
    if kind.task == "image":
        return {"psnr_db": (expected.size, power(expected - actual))}
    if kind.task == "labels" and kind.selected:
        return {"agreement": ((Counter(expected.flat) & Counter(actual.flat)).total(), expected.size)}
    if kind.task == "labels":
        return {"agreement": (int((expected == actual).sum()), expected.size)}
    if kind.task == "detections" and expected.shape[kind.axis] > 4 and not kind.selected:
        wanted, given = kind.rows(expected)[:, 4:], kind.rows(actual)[:, 4:]
        return {"score_sqnr_db": (power(wanted), power(wanted - given))}
    return {}
