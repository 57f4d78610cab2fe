"""The cheap estimate: a tensor costs as much as it is noisy, seen through the activation function that reads it."""

import numpy as np
import onnx_ir as ir

from calibrate.ranges import Sensitivity, squared_error
from calibrate.statistics import Statistics
from quantize.sensitivity.effects import effect_of


def local_sensitivity(value: ir.Value, statistics: Statistics) -> Sensitivity:
    """In units of noise power over the signal power of a typical channel, which a few outliers do not raise."""
    effect, peaks = effect_of(value), statistics.channel_peak_power
    power = float(statistics.shares() @ effect(statistics.values()) ** 2)
    power *= float(np.median(peaks[peaks > 0]) / peaks[peaks > 0].mean()) if peaks.any() else 0.0
    return squared_error(statistics, effect).scaled(1 / power if power > 0 else 0.0)
