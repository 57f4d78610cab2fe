"""What every kind of model offers, before and after the shapes of its inputs are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import onnx_ir as ir

from calibrate.samples.dataset import Samples
from calibrate.samples.fitting import Trial
from calibrate.samples.ports import Port
from calibrate.samples.preprocessing import Preprocessing


@dataclass(frozen=True)
class Metadata:
    """What a model, or the library that it comes from, says about its input and its classes."""

    preprocessing: Preprocessing | None = None
    source: str = ""
    # The usual shape of the first input. Samples and --input-shape override it.
    usual_shape: tuple[int, ...] | None = None
    class_names: Sequence[Sequence[str]] = ()


@dataclass(frozen=True)
class Reference:
    model: ir.Model
    # How closely it follows PyTorch on the worst output. None where nothing was exported.
    sqnr_db: float | None = None
    notes: Sequence[str] = ()


class Loaded(Protocol):
    name: str
    ports: Sequence[Port]
    metadata: Metadata
    notes: Sequence[str]

    @property
    def trial(self) -> Trial | None:
        """A way to run the model, where it does not state the ranks of its inputs."""

    def reference(self, feeds: Samples, outputs: Sequence[str]) -> Reference:
        """The internal graph for inputs shaped like `feeds`, checked on them, and cut at `outputs` if any."""
