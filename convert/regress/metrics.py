"""The figures that are watched: which way is worse, by how much they may move, and how they are shown."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from convert.options import without_unit
from convert.text import file_size
from targets.base.yaml_file import Strict

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Percent = Annotated[_Amount, without_unit("%")]
_Decibels = Annotated[_Amount, without_unit("db")]


class Tolerance(Strict):
    """How much worse than the baseline each figure may be. Described in docs/regression.md."""

    # In percentage points.
    task: _Percent = 1.0
    npu_share: _Percent = 0.0
    wide_share: _Percent = 10.0
    # In percent of the baseline's figure.
    kl: _Percent = 25.0
    cross_entropy: _Percent = 10.0
    metric: _Percent = 1.0
    size: _Percent = 5.0
    # In percent of how much the outputs vary between samples.
    float_outputs: _Percent = 5.0
    sqnr: _Decibels = 1.0
    segments: _Amount = 0
    # Noise, not a limit: the standard deviation of the error between two draws of calibration samples.
    calibration_noise: _Decibels = 1.0


@dataclass(frozen=True)
class Metric:
    label: str
    # The field of `Tolerance` that applies.
    tolerance: str
    show: Callable[[float], str]
    higher_is_better: bool = True
    # The tolerance is a percentage of the baseline's figure, or of this where that is smaller.
    relative_floor: float | None = None
    # What a decibel more of error is in the per-sample scores, where that is known.
    per_decibel: float = 0.0

    def allowed(self, tolerance: Tolerance, before: float) -> float:
        amount: float = getattr(tolerance, self.tolerance)
        return amount if self.relative_floor is None else amount / 100 * max(abs(before), self.relative_floor)


_POINTS, _DB, _NUMBER = "{:.4g}%".format, "{:.1f} dB".format, "{:.3g}".format

# Named as validation names its scores, the most telling first.
METRICS = {
    "custom": Metric("metric", "metric", "{:.4g}".format, relative_floor=0),
    "top1": Metric("top-1", "task", _POINTS),
    "map": Metric("mAP", "task", _POINTS),
    "miou": Metric("mIoU", "task", _POINTS),
    "agreement": Metric("agreement", "task", _POINTS),
    "embedding_cosine": Metric("cosine", "task", _POINTS),
    "kl": Metric("KL", "kl", _NUMBER, higher_is_better=False, relative_floor=1e-4, per_decibel=math.log(10) / 10),
    "sqnr_db": Metric("SQNR", "sqnr", _DB, per_decibel=1),
    "score_sqnr_db": Metric("SQNR of the scores", "sqnr", _DB, per_decibel=1),
    "cross_entropy": Metric("cross-entropy", "cross_entropy", _NUMBER, higher_is_better=False, relative_floor=0.1),
    "npu_share": Metric("NPU share", "npu_share", _POINTS),
    "segments": Metric("segments", "segments", "{:g}".format, higher_is_better=False),
    "wide_share": Metric("16-bit share", "wide_share", _POINTS, higher_is_better=False),
    "size": Metric("size", "size", lambda size: file_size(int(size)), higher_is_better=False, relative_floor=0),
}
TASK_METRICS = ("custom", "top1", "map", "miou", "agreement", "embedding_cosine")
ERROR_METRICS = ("kl", "sqnr_db")
_OF = " of "


def figure_key(metric: str, output: str | None = None) -> str:
    """`kl`, or in a model with several outputs `kl of logits`."""
    return metric if output is None else f"{metric}{_OF}{output}"


def metric_name(key: str) -> str:
    return key.partition(_OF)[0]


def label_of(key: str) -> str:
    name, of, output = key.partition(_OF)
    return f"{METRICS[name].label}{of}{output}"


def shown(key: str, value: float) -> str:
    return METRICS[metric_name(key)].show(value)


def leading(figures: Mapping[str, float], names: tuple[str, ...]) -> str | None:
    """The key of the first of these metrics that was measured, on its worst output."""
    for name in names:
        if keys := [key for key in figures if metric_name(key) == name]:
            return (min if METRICS[name].higher_is_better else max)(keys, key=figures.__getitem__)
    return None
