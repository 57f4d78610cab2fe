"""A convolution's constants, changed in ways that leave every output code as it was.

hb_mapper has no zero points. A tensor with zero point z and scale s is therefore handed over as the tensor plus
z * s, which has the same codes on the symmetric grid. The layers around it make up for that offset.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from targets.base.encoding import Array, Encoding
from targets.base.types import code_range


def offset(encoding: Encoding | None) -> float:
    """What a tensor in the hand-over has over the same tensor in the validated model."""
    return 0.0 if encoding is None else float(encoding.zero_point.item()) * float(encoding.scale.item())


@dataclass(frozen=True)
class Layer:
    weights: Array
    bias: Array
    attributes: dict[str, Any]

    @classmethod
    def identity(cls, channels: int) -> Self:
        return cls(np.ones((channels, 1, 1, 1)), np.zeros(channels), {"group": channels})

    def plus(self, amount: float | Array) -> Self:
        return replace(self, bias=self.bias.astype(np.float64) + amount)

    def times(self, factor: float) -> Self:
        return replace(self, weights=self.weights * factor, bias=self.bias * factor)

    def reading_offset(self, amount: float) -> Self:
        """For an input that is `amount` too high everywhere, its padding included."""
        return self.plus(-amount * self.weights.sum(axis=(1, 2, 3), dtype=np.float64))

    def adding_offset(self, residual: Encoding, input_scale: float) -> Self:
        """For a residual with an offset, which the X3 scales to the accumulator by a whole number.

        Taking off what that number makes of the offset keeps the error in proportion to the residual's real value,
        which is mostly near zero.
        """
        step, scale = self._accumulator_step(input_scale), float(residual.scale.item())
        applied = np.where(step > 0, np.rint(scale / np.where(step > 0, step, 1)) * step, scale)
        return self.plus(-residual.zero_point.item() * applied)

    def exactly_scaled(self, residual: Encoding, input_scale: float) -> Encoding:
        """For a constant residual of an identity layer: the next coarser encoding whose factor is a whole number."""
        step = self._accumulator_step(input_scale).max()
        return Encoding.of(residual.type, np.ceil(residual.scale / step) * step)

    def rounding_to_nearest(self, input_scale: float, output_scale: float, dropped_bits: tuple[int, int]) -> Self:
        """For a chip that drops the accumulator's low bits: as many as the output cannot hold, within these bounds.

        That rounds down, by many output codes where the weights are large. Half of what it drops is added first.
        """
        step = self._accumulator_step(input_scale)
        bits = np.clip(np.ceil(np.log2(output_scale / np.where(step > 0, step, 1))), *dropped_bits)
        return self.plus(step * 2 ** (bits - 1))

    def without_pads(self) -> Self:
        return replace(self, attributes={key: value for key, value in self.attributes.items() if key != "pads"})

    def in_wider_groups(self) -> Self:
        """A depthwise layer as the narrowest grouped one, with zeros for the weights that this adds."""
        channels = self.attributes["group"]
        width = next(each for each in range(2, channels + 1) if channels % each == 0)
        filters = np.arange(len(self.weights))
        weights = np.zeros((len(filters), width, *self.weights.shape[2:]), self.weights.dtype)
        weights[filters, filters // (len(filters) // channels) % width] = self.weights[:, 0]
        return replace(self, weights=weights, attributes=self.attributes | {"group": channels // width})

    def with_an_idle_channel(self) -> Self:
        return replace(self, weights=np.pad(self.weights, [(0, 0), (0, 1), (0, 0), (0, 0)]))

    def _accumulator_step(self, input_scale: float) -> Array:
        largest = np.abs(self.weights).max(axis=(1, 2, 3)).astype(np.float64)
        return np.asarray(input_scale * largest / code_range("int8")[1])
