"""What one run of a case leaves: for the baseline, for its sidecar, and for the cache."""

from typing import Any

from pydantic import Field

from targets.base.yaml_file import Strict


class Origin(Strict):
    """What a result depends on. Digests, but for the recipe and the libraries."""

    model: str
    calibration: str
    # Of `eval` and `labels`; empty where the validation samples are held out of `calib`.
    validation: str
    target: str
    # The options that are not at their defaults.
    recipe: dict[str, Any]
    libraries: str
    source: str


class Details(Strict):
    """Too long for a diff: what the noise test and the blame need."""

    samples: tuple[str, ...] = ()
    # By figure, one score per sample. Higher is better.
    scores: dict[str, tuple[float | None, ...]] = Field(default_factory=dict)
    # Per sample, a few sums over the float model's outputs. Only where there are no labels.
    sketches: tuple[tuple[float, ...], ...] = ()
    # The output error that each layer causes alone.
    damage: dict[str, float] = Field(default_factory=dict)
    # Why each node that runs off the NPU does.
    fallbacks: dict[str, str] = Field(default_factory=dict)
    # Of the float model: how often it has each op, and a digest of each weight.
    ops: dict[str, int] = Field(default_factory=dict)
    weights: dict[str, str] = Field(default_factory=dict)
    preprocessing: dict[str, Any] = Field(default_factory=dict)
    input_ranges: dict[str, str] = Field(default_factory=dict)


class Measurement(Strict):
    """Figures, a refusal or an error."""

    # Keyed as `metrics.figure_key` does.
    figures: dict[str, int | float] = Field(default_factory=dict)
    details: Details = Details()
    # The gates that failed.
    failures: tuple[str, ...] = ()
    # The target cannot run the model. This repeats on every run, so it can be cached and accepted.
    refusal: str | None = None
    # Anything else that stopped the case.
    error: str | None = None


class Outcome(Strict):
    measurement: Measurement
    # The case's own reports, by file name.
    files: dict[str, str] = Field(default_factory=dict)
    seconds: float = 0.0
