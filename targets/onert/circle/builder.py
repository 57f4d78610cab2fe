"""Emits Circle operators, and steers round the kernels that onert lacks or gets wrong."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from targets.base.encoding import Array, Encoding, encode_range, numpy_type
from targets.onert.circle.program import Operator, Program, Shape, Tensor
from targets.onert.kernels import kernel

# Fused activations, as the schema numbers them.
NONE, RELU, RELU6 = 0, 1, 3
# Beyond this rank several kernels refuse to run or return wrong values.
SAFE_RANK = 4


class Builder:
    """Constants are reshaped, transposed and converted on the spot, and nothing else is done twice."""

    def __init__(self, backend: str) -> None:
        self.program = Program()
        self.backend = backend
        # Of the ONNX node that is being spelt.
        self.node_name = ""
        self.fallback = False
        self._count = 0
        self._converted: dict[tuple[Tensor, Encoding | None], Tensor] = {}
        self._transposed: dict[tuple[Tensor, Shape], Tensor] = {}
        self._unflipped: dict[Tensor, Tensor] = {}
        self._unshaped: dict[Tensor, Tensor] = {}

    def constant(self, data: Array, encoding: Encoding | None = None) -> Tensor:
        """`data` is what gets stored: the codes, if there is an encoding."""
        return Tensor(self._name("constant"), data.shape, data.dtype, encoding, data)

    def ints(self, values: ArrayLike) -> Tensor:
        return self.constant(np.asarray(values, np.int32))

    def number(self, value: float, like: Tensor) -> Tensor:
        """A constant to combine with `like`: in its type, and in an encoding that holds the value exactly."""
        data = np.full((1,), value)
        if like.encoding is None:
            return self.constant(data.astype(like.dtype))
        encoding = encode_range(like.encoding.type, value, value) if value else like.encoding
        return self.constant(encoding.quantize(data), encoding)

    def op(
        self,
        kind: str,
        inputs: Sequence[Tensor],
        shape: Sequence[int],
        encoding: Encoding | None = None,
        dtype: DTypeLike | None = None,
        **options: Any,
    ) -> Tensor:
        """The result has the type of `encoding`, else `dtype`, else that of the first input."""
        dtype = numpy_type(encoding.type) if encoding else np.dtype(dtype or inputs[0].dtype)
        output = Tensor(self._name(kind.lower()), tuple(shape), dtype, encoding)
        self.program.operators.append(Operator(kind, tuple(inputs), output, options, self.fallback))
        return output

    def move(self, kind: str, x: Tensor, parameters: Sequence[Tensor], shape: Sequence[int], **options: Any) -> Tensor:
        """An operator that only copies values. Where it lacks int8 it runs in uint8, and on plain integers in int32."""
        if kind != "RESHAPE" and x.is_plain and x.dtype != np.int32:
            return self.cast(self.move(kind, self.cast(x, np.int32), parameters, shape, **options), x.dtype)
        if x.encoding and x.encoding.type == "int8" and "int8" not in kernel(self.backend, kind).types:
            return self._flip(self.move(kind, self._flip(x), parameters, shape, **options))
        return self.op(kind, [x, *parameters], shape, x.encoding, **options)

    def binary(
        self, kind: str, left: Tensor, right: Tensor, encoding: Encoding | None = None, **options: Any
    ) -> Tensor:
        return self.op(kind, [left, right], np.broadcast_shapes(left.shape, right.shape), encoding, **options)

    def unary(self, kind: str, x: Tensor, encoding: Encoding | None = None, **options: Any) -> Tensor:
        return self.op(kind, [x], x.shape, encoding, **options)

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        if x.dtype == dtype:
            return x
        return self.unary("CAST", x, dtype=dtype) if x.data is None else self.constant(x.data.astype(dtype))

    def convert(self, x: Tensor, encoding: Encoding | None) -> Tensor:
        """The same values in another encoding, or for None in float."""
        if x.encoding == encoding:
            return x
        if (x, encoding) not in self._converted:
            self._converted[x, encoding] = self._convert(x, encoding)
        return self._converted[x, encoding]

    def requantize(self, x: Tensor, encoding: Encoding | None, activation: int = NONE) -> Tensor:
        """Add zero: QUANTIZE refuses to change an encoding within a type, and RELU has no 8-bit kernel on cpu."""
        return self.binary("ADD", x, self.number(0, x), encoding, fusedActivationFunction=activation)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        if x.data is not None:
            return x if x.shape == tuple(shape) else self.constant(x.data.reshape(shape), x.encoding)
        source = x if x.shape == tuple(shape) else self._unshaped.get(x, x)
        if source.shape == tuple(shape):
            return source
        result = self.move("RESHAPE", source, [self.ints(shape)], shape)
        self._unshaped[result] = source
        return result

    def transpose(self, x: Tensor, perm: Sequence[int]) -> Tensor:
        shape, moving = [x.shape[axis] for axis in perm], [axis for axis in perm if x.shape[axis] > 1]
        if x.data is not None:
            encoding = x.encoding
            if encoding and encoding.axis is not None:
                encoding = replace(encoding, axis=list(perm).index(encoding.axis))
            return self.constant(x.data.transpose(perm), encoding)
        if moving == sorted(moving):
            return self.reshape(x, shape)
        key = x, tuple(perm)
        if key not in self._transposed:
            if len(perm) > SAFE_RANK and len(moving) < len(perm):
                kept = sorted(moving)
                squeezed = self.reshape(x, [x.shape[axis] for axis in kept])
                return self.reshape(self.transpose(squeezed, [kept.index(axis) for axis in moving]), shape)
            self._transposed[key] = self.move("TRANSPOSE", x, [self.ints(perm)], shape)
        return self._transposed[key]

    def pad(self, x: Tensor, pads: Sequence[Sequence[int]], fill: float = 0.0) -> Tensor:
        shape = [size + sum(both) for size, both in zip(x.shape, pads)]
        values = np.array([fill, 0], np.float32)
        stored, zero = x.encoding.quantize(values) if x.encoding else values
        if stored == zero:
            return self.move("PAD", x, [self.ints(pads)], shape)
        filling = self.constant(np.full((1,), stored, x.dtype), x.encoding)
        return self.op("PADV2", [x, self.ints(pads), filling], shape, x.encoding)

    def gather(self, x: Tensor, indices: Tensor, axis: int) -> Tensor:
        before, after = x.shape[:axis], x.shape[axis + 1 :]
        shape = (*before, *indices.shape, *after)
        if max(len(x.shape), len(shape)) <= SAFE_RANK and 0 < len(indices.shape) < SAFE_RANK:
            return self.move("GATHER", x, [indices], shape, axis=axis)
        rows = self.reshape(x, (math.prod(before), x.shape[axis], math.prod(after)))
        return self.reshape(self.gather(rows, self.reshape(indices, (math.prod(indices.shape),)), 1), shape)

    def slice(self, x: Tensor, ranges: Sequence[range]) -> Tensor:
        """One range per axis. SLICE has no steps and no integers, and is wrong beyond rank 4; GATHER does those."""
        cut = {axis: each for axis, each in enumerate(ranges) if each != range(x.shape[axis])}
        if cut and len(ranges) <= SAFE_RANK and not x.is_plain and all(each.step == 1 for each in cut.values()):
            shape = [len(each) for each in ranges]
            return self.move("SLICE", x, [self.ints([each.start for each in ranges]), self.ints(shape)], shape)
        for axis, each in cut.items():
            x = self.gather(x, self.ints(each), axis)
        return x

    def concatenate(self, parts: Sequence[Tensor], axis: int, encoding: Encoding | None) -> Tensor:
        if parts[0].dtype == bool:
            return self.cast(self.concatenate([self.cast(part, np.int32) for part in parts], axis, None), bool)
        if encoding and encoding.type == "int8":  # only the uint8 kernel rescales its inputs
            parts = [self.convert(part, encoding) for part in parts]
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        return self.op("CONCATENATION", parts, shape, encoding, axis=axis)

    def _convert(self, x: Tensor, encoding: Encoding | None) -> Tensor:
        if x.data is not None:
            values = x.encoding.dequantize(x.data) if x.encoding else x.data
            return self.constant(encoding.quantize(values) if encoding else values, encoding)
        if encoding is None:
            return self.op("DEQUANTIZE", [self._unflipped.get(x, x)], x.shape, dtype=np.float32)
        if x.encoding is None and encoding.type == "int8":  # float to int8 loses every negative code
            return self._flip(self.convert(x, _other_sign(encoding)))
        if x.encoding is None:
            return self.unary("QUANTIZE", x, encoding)
        if x.encoding.type != encoding.type:
            return self.convert(self._flip(x), encoding)
        return self.requantize(x, encoding)

    def _flip(self, x: Tensor) -> Tensor:
        """From int8 to uint8 or back, which changes no value. Flipping the result again costs nothing."""
        assert x.encoding is not None
        other = _other_sign(x.encoding)
        if x.data is not None:
            return self.convert(x, other)
        if x in self._unflipped:
            return self._unflipped[x]
        if (x, other) not in self._converted:
            self._converted[x, other] = self.unary("QUANTIZE", x, other)
            self._unflipped[self._converted[x, other]] = x
        return self._converted[x, other]

    def _name(self, role: str) -> str:
        self._count += 1
        return f"{self.node_name}/{role}_{self._count}"


def _other_sign(encoding: Encoding) -> Encoding:
    if encoding.type == "int8":
        return Encoding.of("uint8", encoding.scale, encoding.zero_point + 128)
    return Encoding.of("int8", encoding.scale, encoding.zero_point - 128)
