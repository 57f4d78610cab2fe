"""What validation found, as stored in report.json."""

from typing import Literal

from calibrate.metrics.kinds import LEAST_SQNR_DB, MOST_KL, OutputKind
from targets.base.yaml_file import Strict

Unit = Literal["dB", "%", ""]


def rounded(value: float) -> float:
    """Six digits, which keeps report.json short."""
    return float(f"{value:.6g}")


def figure(value: float, unit: Unit) -> str:
    """A score as it is shown."""
    if unit:
        return f"{value:.1f}{' dB' if unit == 'dB' else unit}"
    # A cosine is told by its distance from 1.
    return f"{value:.5f}" if 0.99 < value < 1 else f"{value:.3g}"


class Score(Strict):
    """One metric over all validation samples."""

    name: str
    label: str
    unit: Unit
    value: float
    # The 95% confidence interval. One sample has none.
    interval: tuple[float, float] | None = None
    # The fp32 model's own score, for a metric against labels and for the user's function.
    fp32: float | None = None

    def __str__(self) -> str:
        beside = "" if self.fp32 is None else f" (fp32 {figure(self.fp32, self.unit)})"
        return f"{self.label} {figure(self.value, self.unit)}{beside}"


class Channel(Strict):
    axis: int
    index: int
    sqnr_db: float


class OutputScores(Strict):
    name: str
    kind: OutputKind
    sqnr_db: float
    cosine: float
    largest_error: float
    kl: float | None
    # The share of fp32's decisions that are unchanged, in percent: top classes, pixels, whole numbers or boxes.
    agreement: float | None
    # The points lost in the task's metric, which is the score called `drop_in`.
    drop: float | None
    drop_in: str | None
    # Every metric with its interval, the most telling first.
    scores: tuple[Score, ...]
    # Among the channels that vary in fp32.
    weakest_channel: Channel | None
    # Its rows may come in any order and the detector's boxes stand for it, so its own error is not judged.
    judged_by_boxes: bool = False

    def score(self, name: str) -> Score | None:
        return next((score for score in self.scores if score.name == name), None)

    @property
    def least_sqnr_db(self) -> float:
        """The SQNR that is judged: a detector's scores count apart from its boxes."""
        return min(score.value for score in self.scores if score.name.endswith("sqnr_db"))


class Gate(Strict):
    """A limit that the user set, against the worst output."""

    option: Literal["max_drop", "min_sqnr", "min_agreement"]
    limit: float
    value: float | None
    passed: bool
    message: str


class Validation(Strict):
    outputs: tuple[OutputScores, ...]
    # The user's function.
    custom: Score | None = None
    custom_per_sample: tuple[float, ...] = ()
    # Sentences: why the model is plainly broken, and, where no gate is set, how it misses the default budget.
    broken: tuple[str, ...] = ()
    over_budget: tuple[str, ...] = ()
    gates: tuple[Gate, ...] = ()
    notes: tuple[str, ...] = ()
    sample_names: tuple[str, ...]
    # By output and metric, with None where a sample has no such score. Each output also has "signal" and "noise",
    # the powers behind its SQNR, and a classifier "fp32_class" and "class".
    per_sample: dict[str, dict[str, tuple[float | None, ...]]]

    @property
    def failures(self) -> tuple[str, ...]:
        """Why the exit code is 1."""
        return (*self.broken, *(gate.message for gate in self.gates if not gate.passed))

    @property
    def worst(self) -> OutputScores:
        """The output that is furthest from the default budget."""
        return max(self.outputs, key=lambda output: (not output.judged_by_boxes, budget_use(output)))


def budget_use(output: OutputScores) -> float:
    """The output's error as a multiple of what the default budget allows."""
    if output.kind.task == "labels":
        return 0.0
    if output.kind.is_scores and output.kl is not None:
        return output.kl / MOST_KL
    return 10 ** ((LEAST_SQNR_DB - output.least_sqnr_db) / 10)
