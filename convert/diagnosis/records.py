"""Where the accuracy went, as stored in report.json."""

from typing import Any, Literal

from targets.base.yaml_file import Strict


class LossSplit(Strict):
    # The exported model against PyTorch. None for a model that came as ONNX.
    export_sqnr_db: float | None
    # Shares of the estimated error, from 0 to 1.
    weights: float
    activations: float


class Layer(Strict):
    """A node and those fused into it, or a model input. In graph order."""

    name: str
    op: str
    nodes: tuple[str, ...]
    # Its PyTorch module, or "".
    module: str
    # The estimated output error if only this layer were quantized, in the unit of `Diagnosis.unit`.
    damage: float
    weight_damage: float
    # `damage` as a share of all layers', from 0 to 1.
    share: float
    type: str | None
    weight_type: str | None
    # Of rounding its output alone, and of its output in the quantized model against fp32.
    own_sqnr_db: float | None
    accumulated_sqnr_db: float | None
    clipped_share: float

    @property
    def label(self) -> str:
        return self.module or self.name


class Histogram(Strict):
    """The calibration values of one layer's output, in equal bins over `seen`, and the range that is stored."""

    layer: str
    seen: tuple[float, float]
    bounds: tuple[float, float]
    counts: tuple[int, ...]


class WorstSample(Strict):
    # Its position among the validation samples.
    index: int
    name: str
    sqnr_db: float
    kl: float | None
    # The top class in fp32 and quantized.
    classes: tuple[int, int] | None


class CurvePoint(Strict):
    """One step of the mixed-precision search. Shares are at 16 bits, from 0 to 1."""

    wide_multiplies: float
    wide_activations: float
    error: float
    measured: bool
    chosen: bool


class Step(Strict):
    """Something to try: `convert.run(..., **settings)`, or `snippet` on the command line or in the recipe."""

    title: str
    why: str
    settings: dict[str, Any]
    snippet: str
    # The estimated share of the error that it removes, from 0 to 1. None where only trying tells.
    gain: float | None


class Diagnosis(Strict):
    # KL divergence, or the ratio of noise to signal power.
    unit: Literal["kl", "noise"]
    # Without gradients, a layer's damage is only its own noise over its own signal, whatever that does to the output.
    damage_is_local: bool
    split: LossSplit
    layers: tuple[Layer, ...]
    # Of the layers that do most damage.
    histograms: tuple[Histogram, ...]
    # How many calibration samples the accumulated error was measured on.
    traced_samples: int
    worst_samples: tuple[WorstSample, ...]
    curve: tuple[CurvePoint, ...]
    steps: tuple[Step, ...]

    def ranked(self) -> list[Layer]:
        """The layers, most damaging first."""
        return sorted(self.layers, key=lambda layer: -layer.damage)
