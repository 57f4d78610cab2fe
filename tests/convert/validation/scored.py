import numpy as np

from calibrate.metrics.kinds import OutputKind
from calibrate.samples.dataset import Samples
from convert.validation import score
from quantize.request import Budget
from targets.base.encoding import encode_range

CLASSES = OutputKind("classes")


def scored(kind, expected, actual, labels=None, feeds=None, budget=None):
    """The validation of one output, `y`, with samples along the first axis."""
    dtype = np.int64 if kind.task == "labels" else np.float32
    fp32, quantized = ([{"y": np.asarray(each, dtype)} for each in arrays] for arrays in (expected, actual))
    return score(fp32, quantized, {"y": kind}, Samples.of(feeds or [{}] * len(fp32), labels), budget or Budget())


def at_8_bits(values):
    return encode_range("uint8", values.min(), values.max()).round_trip(np.float32(values))
