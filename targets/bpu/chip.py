"""The `chip` section of a BPU target file."""

from typing import Self

from pydantic import ValidationError

from targets.base.errors import InputError
from targets.base.yaml_file import Strict
from targets.schema import Target


class Chip(Strict):
    # hb_mapper's name for the chip.
    march: str
    largest_rank: int
    largest_kernel: int
    # Channels times height times width.
    largest_filter: int
    # A lone Add rounds the ratio of its operands' scales coarsely. A layer's accumulator does not.
    coarse_sums: bool = False
    # A residual is scaled to the accumulator by a whole number.
    whole_residual_factor: bool = False
    # The fewest and the most low bits that an int16 layer drops from its accumulator.
    int16_dropped_bits: tuple[int, int] | None = None

    @classmethod
    def of(cls, target: Target) -> Self:
        try:
            return cls.model_validate(target.chip)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"Target {target.name}: chip.{first['loc'][0]}: {first['msg']}.") from None

    def covers(self, shape: tuple[int, ...]) -> bool:
        """Whether one kernel can span a whole map."""
        _, channels, height, width = shape
        return max(height, width) <= self.largest_kernel and channels * height * width <= self.largest_filter
