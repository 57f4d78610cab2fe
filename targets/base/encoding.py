"""The arithmetic of quantization: plain functions over arrays that know nothing of graphs."""

from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from targets.base.types import FLOAT_TYPES, NumberType, code_range

Array = NDArray[Any]

# Products of two scales must stay normal float32 numbers.
SMALLEST_SCALE = 1e-15
_NUMPY_TYPES = {"int4": ml_dtypes.int4, "bf16": ml_dtypes.bfloat16, "fp16": np.float16, "fp32": np.float32}


def numpy_type(type_: str) -> np.dtype[Any]:
    return np.dtype(_NUMPY_TYPES.get(type_, type_))


@dataclass(frozen=True, eq=False)
class Encoding:
    """real = (code - zero_point) * scale, per tensor or along `axis`. A float type has only its `type`."""

    type: NumberType
    scale: Array = field(default_factory=lambda: np.ones((), np.float32))
    zero_point: Array = field(default_factory=lambda: np.zeros((), np.int64))
    axis: int | None = None

    @classmethod
    def of(cls, type_: NumberType, scale: ArrayLike, zero_point: ArrayLike = 0, axis: int | None = None) -> "Encoding":
        scales = np.asarray(scale, np.float32)
        return cls(type_, scales, np.broadcast_to(zero_point, scales.shape).astype(np.int64), axis)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Encoding)
            and (self.type, self.axis) == (other.type, other.axis)
            and np.array_equal(self.scale, other.scale)
            and np.array_equal(self.zero_point, other.zero_point)
        )

    def __hash__(self) -> int:
        return hash((self.type, self.axis, self.scale.tobytes(), self.zero_point.tobytes()))

    @property
    def is_float(self) -> bool:
        return self.type in FLOAT_TYPES

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest real value that can be stored."""
        if self.is_float:
            largest = float(ml_dtypes.finfo(numpy_type(self.type)).max)
            return -largest, largest
        low, high = ((code - self.zero_point) * self.scale for code in code_range(self.type))
        return float(low.min()), float(high.max())

    def quantize(self, values: Array) -> Array:
        """The stored codes, rounded half to even and saturated as QuantizeLinear does."""
        if self.is_float:
            return np.clip(values, *self.bounds).astype(numpy_type(self.type))
        exact = np.float64 if self.type == "int32" else np.float32
        with np.errstate(over="ignore"):  # it saturates below
            codes = np.asarray(np.divide(values, self._along(self.scale, values), dtype=exact))
        np.rint(codes, out=codes)
        codes += self._along(self.zero_point, values).astype(exact)
        return np.clip(codes, *code_range(self.type), out=codes).astype(numpy_type(self.type))

    def dequantize(self, codes: Array) -> Array:
        values = codes.astype(np.float32)
        if not self.is_float:
            values -= self._along(self.zero_point, codes).astype(np.float32)
            values *= self._along(self.scale, codes)
        return values

    def round_trip(self, values: Array) -> Array:
        return self.dequantize(self.quantize(values))

    def _along(self, parameter: Array, values: Array) -> Array:
        if self.axis is None:
            return parameter
        return parameter.reshape([-1 if axis == self.axis else 1 for axis in range(values.ndim)])


def encode_range(
    type_: NumberType,
    low: ArrayLike,
    high: ArrayLike,
    *,
    symmetric: bool = False,
    largest_code: int | None = None,
    axis: int | None = None,
) -> Encoding:
    """The finest encoding that holds `low`..`high` and stores zero exactly."""
    if type_ in FLOAT_TYPES:
        return Encoding(type_)
    bottom, top = code_range(type_)
    top = largest_code or top
    low, high = np.minimum(low, 0.0, dtype=np.float64), np.maximum(high, 0.0, dtype=np.float64)
    if symmetric:
        middle = 0 if bottom else (code_range(type_)[1] + 1) // 2
        return Encoding.of(type_, _usable(np.maximum(-low, high), top - middle), middle, axis)
    scale = _usable(high - low, top - bottom)
    return Encoding.of(type_, scale, np.clip(bottom - np.rint(low / scale), bottom, top), axis)


def _usable(span: Array, steps: int) -> Array:
    """A tensor or channel that is always zero still needs a scale above zero."""
    spans = np.asarray(span)
    fallback = spans.max() if spans.any() else 1.0
    return np.maximum(np.where(spans > 0, spans, fallback) / steps, SMALLEST_SCALE)
