"""One output's measurements, gathered over the samples and turned into scores."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from calibrate.metrics.basic import decibels
from calibrate.metrics.channels import Channels
from calibrate.metrics.detection import CONFIDENT, Matches, Ranking
from calibrate.metrics.intervals import bootstrap, wilson
from calibrate.metrics.kinds import OutputKind
from calibrate.metrics.tasks import Measured, Ratio
from convert.validation.records import Channel, OutputScores, Score, Unit, rounded
from targets.base.encoding import Array

# In the order in which they are shown.
_METRICS: dict[str, tuple[str, Unit]] = {
    "top1": ("top-1", "%"),
    "top5": ("top-5", "%"),
    "miou": ("mIoU", "%"),
    "agreement": ("agreement", "%"),
    "kl": ("KL", ""),
    "psnr_db": ("PSNR", "dB"),
    "embedding_cosine": ("embedding cosine", ""),
    "score_sqnr_db": ("SQNR of the scores", "dB"),
    "sqnr_db": ("SQNR", "dB"),
    "cosine": ("cosine", ""),
    "cross_entropy": ("cross-entropy", ""),
}
_AGREEMENT_LABELS = {
    "classes": "top-1 agreement",
    "tokens": "token agreement",
    "mask": "pixel agreement",
    "detections": "matched boxes",
}
_PIXEL_RANGES = (1.0, 2.0, 255.0)
_MOST_LISTED = 8


@dataclass(frozen=True)
class _Series:
    """One metric's numerators and denominators, with a row per sample."""

    tops: Array
    bottoms: Array
    present: Array
    finish: Callable[[Array, Array], float]

    def value(self, weights: Array) -> float:
        return self.finish(weights @ self.tops, weights @ self.bottoms) if weights @ self.present else math.nan

    def interval(self) -> tuple[float, float] | None:
        return bootstrap(self.value, len(self.present))

    def share_interval(self) -> tuple[float, float]:
        """The tokens or pixels of one sample are not independent, which the bootstrap allows for and Wilson not."""
        ends = [100 * end for end in wilson(self.tops.sum(), self.bottoms.sum())]
        ends += (self.interval() or ()) if self.bottoms.max() > 1 else ()
        return min(ends), max(ends)

    def each(self) -> tuple[float | None, ...]:
        rows = zip(self.tops, self.bottoms, self.present)
        return tuple(rounded(self.finish(top, bottom)) if present else None for top, bottom, present in rows)


class Tally:
    def __init__(self, name: str, kind: OutputKind) -> None:
        self.name, self.kind = name, kind
        self._ratios: list[dict[str, Ratio]] = []
        self._choices: list[tuple[int, int] | None] = []
        self._matches: list[Matches] = []
        self._channels: dict[int, Channels] = {}
        self._varying_axes: set[int] = set()
        self._largest_error = 0.0
        self._non_finite = self._fp32_nans = 0

    def add(self, measured: Measured, matches: Matches | None = None) -> None:
        ratios = measured.ratios
        if matches is not None:
            self._matches.append(matches)
            ratios = ratios | ({"agreement": (matches.matched, len(matches.truth))} if len(matches.truth) else {})
        self._ratios.append(ratios)
        self._choices.append(measured.choice)
        self._largest_error = max(self._largest_error, measured.largest_error)
        self._non_finite += measured.non_finite
        self._fp32_nans += measured.fp32_nans
        for axis, channels in measured.channels.items():
            before = self._channels.pop(axis, None)
            if before is not None and len(before.signal) != len(channels.signal):
                self._varying_axes.add(axis)
            if axis not in self._varying_axes:
                self._channels[axis] = channels if before is None else before + channels

    def scores(self, *, judged_by_boxes: bool) -> OutputScores:
        scores = {name: self._score(name) for name in _METRICS if self._has(name)}
        if self._matches and "agreement" in scores:
            scores = {"map": self._map()} | scores
        values = {name: score.value for name, score in scores.items()}
        drop_in, drop = self._drop(scores)
        return OutputScores(
            name=self.name,
            kind=self.kind,
            sqnr_db=values["sqnr_db"],
            cosine=values.get("cosine", 1.0),
            largest_error=rounded(min(self._largest_error, float(np.finfo(np.float32).max))),
            kl=values.get("kl"),
            agreement=values.get("agreement"),
            drop=drop,
            drop_in=drop_in,
            scores=tuple(scores.values()),
            weakest_channel=self._weakest_channel(),
            judged_by_boxes=judged_by_boxes,
        )

    def per_sample(self) -> dict[str, tuple[float | None, ...]]:
        columns = {name: self._series(name).each() for name in (*_METRICS, "fp32_top1") if self._has(name)}
        powers = self._series("sqnr_db")
        columns |= {"signal": tuple(map(rounded, powers.tops)), "noise": tuple(map(rounded, powers.bottoms))}
        if any(self._choices):
            for position, name in enumerate(("fp32_class", "class")):
                columns[name] = tuple(choice and choice[position] for choice in self._choices)
        return columns

    def faults(self) -> list[str]:
        """What is wrong with the values themselves, whatever the scores say."""
        output = f"Output {self.name!r}"
        if self._fp32_nans:
            return [f"{output} holds NaN in the fp32 model already. Check the samples and their preprocessing."]
        if self._non_finite:
            return [f"{output} holds {self._non_finite:,} values that are NaN or infinite."]
        if any(channels.all_dead for channels in self._channels.values()):
            return [f"{output} is dead: it is one constant, while it varies in fp32."]
        for axis, channels in self._channels.items():
            if dead := channels.dead(self.kind):
                listed = _listing(dead)
                return [f"{output} has dead channels, constant while they vary in fp32: {listed} on axis {axis}."]
        return []

    def notes(self) -> list[str]:
        notes = []
        if self._has("top1") and not self._labels_fit():
            notes.append(
                f"The fp32 model is hardly better than chance on the labels of {self.name!r}, so they may not be "
                "its class numbers. --max-drop counts changed predictions instead."
            )
        if self._matches and not self._has("agreement"):
            notes.append(f"The fp32 model finds no box with a score of {CONFIDENT} in the validation samples.")
        return notes

    def _has(self, name: str) -> bool:
        if name == "score_sqnr_db" and not any(len(sample.truth) for sample in self._matches):
            return False  # scores that are all near zero say nothing
        return any(name in ratios for ratios in self._ratios)

    def _series(self, name: str) -> _Series:
        absent = tuple(0 * part for part in next(ratios[name] for ratios in self._ratios if name in ratios))
        tops, bottoms = zip(*(ratios.get(name, absent) for ratios in self._ratios))
        present = np.array([name in ratios for ratios in self._ratios])
        return _Series(np.array(tops, np.float64), np.array(bottoms, np.float64), present, self._finish(name))

    def _finish(self, name: str) -> Callable[[Array, Array], float]:
        if name == "miou":
            return lambda shared, union: 100 * float((shared[union > 0] / union[union > 0]).mean())
        unit = _METRICS[name.removeprefix("fp32_")][1]
        if unit == "dB":
            gain = self._pixel_range() ** 2 if name == "psnr_db" else 1.0
            return lambda signal, noise: decibels(gain * float(signal), float(noise))
        return lambda top, bottom: float(top / bottom) * (100 if unit == "%" else 1)

    def _pixel_range(self) -> float:
        span = max((float(part.high.max() - part.low.min()) for part in self._channels.values()), default=0) or 1
        return min(_PIXEL_RANGES, key=lambda nominal: abs(math.log(span / nominal)))

    def _total(self, name: str) -> float:
        return rounded(self._series(name).value(np.ones(len(self._ratios))))

    def _score(self, name: str) -> Score:
        label, unit = _METRICS[name]
        series = self._series(name)
        return Score(
            name=name,
            label=_AGREEMENT_LABELS.get(self.kind.task, label) if name == "agreement" else label,
            unit=unit,
            value=self._total(name),
            interval=rounded_interval(series.share_interval() if unit == "%" and name != "miou" else series.interval()),
            fp32=self._total(f"fp32_{name}") if self._has(f"fp32_{name}") else None,
        )

    def _map(self) -> Score:
        statistic, count = Ranking(self._matches).mean_average_precision, len(self._matches)
        interval = rounded_interval(bootstrap(statistic, count))
        return Score(name="map", label="mAP@0.5", unit="%", value=rounded(statistic(np.ones(count))), interval=interval)

    def _labels_fit(self) -> bool:
        """With labels in another numbering both models score near zero, and no drop could ever show."""
        chance = 100 / max([2, *(len(channels.signal) for channels in self._channels.values())])
        return self._total("fp32_top1") > chance + 0.1 * (100 - chance)

    def _drop(self, scores: dict[str, Score]) -> tuple[str | None, float | None]:
        if "top1" in scores and self._labels_fit():
            return "top1", rounded(self._total("fp32_top1") - scores["top1"].value)
        for name, scale in (("map", 1), ("miou", 1), ("agreement", 1), ("embedding_cosine", 100)):
            if name in scores:
                return name, rounded(100 - scale * scores[name].value)
        return None, None

    def _weakest_channel(self) -> Channel | None:
        found = []
        for axis, channels in self._channels.items():
            if len(channels.signal) > 1 and len(indices := np.flatnonzero(channels.informative(self.kind))):
                index = int(indices[(channels.noise[indices] / channels.signal[indices]).argmax()])
                sqnr_db = rounded(decibels(channels.signal[index], channels.noise[index]))
                found.append(Channel(axis=axis, index=index, sqnr_db=sqnr_db))
        return min(found, key=lambda channel: channel.sqnr_db, default=None)


def rounded_interval(interval: tuple[float, float] | None) -> tuple[float, float] | None:
    return interval and (rounded(interval[0]), rounded(interval[1]))


def _listing(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - _MOST_LISTED} more" if len(numbers) > _MOST_LISTED else ""
    return ", ".join(map(str, numbers[:_MOST_LISTED])) + more
