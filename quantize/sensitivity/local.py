"""The cheap estimate: a tensor costs as much as it is noisy, seen through the activation function that reads it."""

import onnx_ir as ir

from calibrate.ranges import Sensitivity, squared_error
from calibrate.statistics import Statistics
from quantize.sensitivity.effects import effect_of


def local_sensitivity(value: ir.Value, statistics: Statistics) -> Sensitivity:
    """In units of noise power over signal power."""
    effect = effect_of(value)
    power = float(statistics.shares() @ effect(statistics.values()) ** 2)
    return squared_error(statistics, effect).scaled(1 / power if power > 0 else 0.0)
