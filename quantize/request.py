"""What the caller asks of the quantizer."""

from dataclasses import dataclass, field
from typing import Literal, Self

from pydantic import model_validator

from targets.base.yaml_file import Strict
from targets.schema import Target

Effort = Literal["fast", "normal", "best"]


class Override(Strict):
    """A setting for some layers. `node` and `module` are shell patterns; where several match, the last wins."""

    node: str | None = None
    op: str | None = None
    module: str | None = None
    # A precision of the target, or "float".
    precision: str | None = None
    weight_bits: Literal[4, 8, 16] | None = None
    # Of the layer's output.
    range: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _selects_and_sets(self) -> Self:
        if self.node is None and self.op is None and self.module is None:
            raise ValueError("an override selects layers by `node`, `op` or `module`")
        if self.precision is None and self.weight_bits is None and self.range is None:
            raise ValueError("an override sets `precision`, `weight_bits` or `range`")
        if self.range is not None and not float("-inf") < self.range[0] < self.range[1] < float("inf"):
            raise ValueError("`range` is [low, high], both finite, with low below high")
        return self

    def __str__(self) -> str:
        return ", ".join(f"{key}: {value}" for key, value in self.model_dump(exclude_none=True).items())


@dataclass(frozen=True)
class Budget:
    """The error that `auto` may leave. With nothing set: KL 0.01 for class scores, 25 dB for other outputs."""

    min_sqnr: float | None = None
    # Both in percent.
    min_agreement: float | None = None
    max_drop: float | None = None


@dataclass(frozen=True)
class Request:
    target: Target
    precision: str = "auto"
    # None: 8 bits, which `auto` may widen.
    weight_bits: int | None = None
    effort: Effort = "normal"
    # Or one of `calibrate.ranges.METHODS`.
    ranges: str = "auto"
    overrides: tuple[Override, ...] = ()
    budget: Budget = field(default_factory=Budget)
    strict: bool = False
    device: str = "cpu"
    seed: int = 0
