"""What a vendor offers: `handover.write`, and `toolchain.require`, `.build` and `.run` where one runs on a PC."""

import importlib
import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, cast

import onnx_ir as ir

from targets.base.encoding import Array
from targets.base.runtime import Feed
from targets.plan import Plan
from targets.schema import Target


@dataclass(frozen=True)
class Pixels:
    """An image input: tensor = (pixel - mean) * scale, on pixels of 0..255, per channel in the model's order."""

    input: str
    order: str  # "rgb", "bgr" or "gray"
    mean: tuple[float, ...]
    scale: tuple[float, ...]


@dataclass(frozen=True)
class Handover:
    """The validated model, for a writer to respell. Clone a graph before changing it."""

    target: Target
    # Standard Q/DQ or Cast: `tuned` with `plan` written into it.
    quantized: ir.Model
    # Float, with no Q/DQ. `plan.tensors[name].quantize(data)` gives the validated codes of each constant.
    tuned: ir.Model
    # The same nodes before any tuning that depends on our scales: it computes what the user's model computes.
    untuned: ir.Model
    plan: Plan
    calibration: Sequence[Feed]
    input_type: str = "float"
    pixels: tuple[Pixels, ...] = ()


@dataclass(frozen=True)
class Written:
    # To be run in the hand-over folder.
    command: str
    notes: tuple[str, ...] = ()
    # The inputs that the chip takes as NHWC.
    channels_last: tuple[str, ...] = ()


@dataclass(frozen=True)
class Build:
    """What the vendor's compiler made of a hand-over."""

    toolchain: str
    # Where `run` finds what it needs.
    scratch: Path
    # Files that the user keeps, such as the `.bin`.
    artifacts: tuple[Path, ...] = ()
    segments: int = 1
    # Each way in which the build departs from the plan: a silent float node, a changed scale.
    departures: tuple[str, ...] = ()
    latency_us: float | None = None
    notes: tuple[str, ...] = ()


class Writer(Protocol):
    """A writer that needs an optional package also has `require(target)`, which raises `ToolchainError`."""

    def write(self, handover: Handover, folder: Path) -> Written: ...


class Toolchain(Protocol):
    """Each function raises `ToolchainError`, with the install command or the log lines that matter."""

    def covers(self, target: Target) -> bool:
        """Whether this target can be built on a PC at all."""

    def require(self, target: Target) -> None:
        """Check quickly that the toolchain is installed."""

    def build(self, handover: Handover, folder: Path, scratch: Path) -> Build:
        """Compile the files in `folder`, which stays as it is."""

    def run(self, handover: Handover, build: Build, feeds: Sequence[Feed]) -> list[dict[str, Array]]:
        """Feeds and results have the names, shapes and types of `handover.quantized`."""


def writer(target: Target) -> Writer:
    return cast(Writer, importlib.import_module(f"targets.{target.vendor}.handover"))


def toolchain(target: Target) -> Toolchain | None:
    """None for a target that can be checked against its table only."""
    name = f"targets.{target.vendor}.toolchain"
    if importlib.util.find_spec(name) is None:
        return None
    module = cast(Toolchain, importlib.import_module(name))
    return module if module.covers(target) else None
