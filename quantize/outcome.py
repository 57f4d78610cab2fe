"""What the quantizer gives back."""

from dataclasses import dataclass

import onnx_ir as ir

from targets.base.rewrite import Applied
from targets.plan import Placement, Plan


@dataclass(frozen=True)
class Placed:
    """A graph lowered for a target, and where each of its nodes runs."""

    model: ir.Model
    nodes: dict[str, Placement]
    rewrites: tuple[Applied, ...]
    # Why the model cannot run at all, one line per node; such nodes are placed on the "cpu".
    refusals: tuple[str, ...]
    npu_share: float
    segments: int


@dataclass(frozen=True)
class TensorNoise:
    """One rounded activation, or one layer's weights, and what it costs. Measured on calibration samples."""

    tensor: str
    # The node that produces the activation or owns the weights; "" for a graph input.
    node: str
    is_weight: bool
    type: str
    # The estimated output error from this tensor alone, in the unit of `Quantized.error_unit`.
    damage: float
    # The tensor's own signal to noise ratio.
    sqnr_db: float
    # The rest is for activations only.
    bounds: tuple[float, float] | None = None
    seen: tuple[float, float] | None = None
    clipped_share: float = 0.0
    # Counts in equal bins over `seen`.
    histogram: tuple[int, ...] = ()


@dataclass(frozen=True)
class CurvePoint:
    """One step of the mixed-precision search. Shares are at 16 bits, from 0 to 1."""

    wide_multiplies: float
    wide_activations: float
    error: float
    measured: bool
    chosen: bool = False


@dataclass(frozen=True)
class Quantized:
    # The whole model, with the reference's inputs and outputs: `on_chip` and then `post`.
    model: ir.Model
    on_chip: ir.Model
    # A float tail that the chip should not get.
    post: ir.Model | None
    # The float graph of `on_chip` before tuning (`placed.model`) and after it.
    placed: Placed
    tuned: ir.Model
    plan: Plan
    noise: tuple[TensorNoise, ...]
    # "kl" for class scores, else "noise": the ratio of noise to signal power.
    error_unit: str
    # The damage in `noise` is then each tensor's own noise, not its effect on the output.
    damage_is_local: bool
    curve: tuple[CurvePoint, ...]
    # Nodes that `auto` moved to 16 bits.
    widened: tuple[str, ...]
    wide_multiplies: float
    wide_activations: float
    # What was skipped, changed from what was asked, or adds work: each a sentence for the user.
    notes: tuple[str, ...]
