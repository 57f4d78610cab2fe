"""A plan's rounding, applied to PyTorch tensors."""

import onnx_ir as ir
import torch
from torch import Tensor

from targets.base.encoding import Encoding
from targets.base.graph import name_of
from targets.base.types import BITS, code_range
from targets.plan import Plan

_FLOAT_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


def code_offsets(encoding: Encoding) -> tuple[int, int]:
    """The lowest and the highest code, counted from the zero point."""
    low, high = code_range(encoding.type)
    return low - int(encoding.zero_point), high - int(encoding.zero_point)


def round_trip(x: Tensor, encoding: Encoding | None) -> Tensor:
    if encoding is None:
        return x
    if encoding.is_float:
        return x.clamp(*encoding.bounds).to(_FLOAT_TYPES[encoding.type]).float()
    scale = float(encoding.scale)
    return (x / scale).round_().clamp_(*code_offsets(encoding)).mul_(scale)


class Packed:
    """A tensor that has been rounded, kept in as few bytes as its encoding has."""

    def __init__(self, x: Tensor, encoding: Encoding | None) -> None:
        self._scale = None if encoding is None or encoding.is_float else float(encoding.scale)
        if encoding is None or self._scale is None:
            self._data = x
        else:
            self._middle = code_offsets(encoding)[0] + 2 ** (BITS[encoding.type] - 1)
            stored = torch.int8 if BITS[encoding.type] <= 8 else torch.int16
            self._data = (x / self._scale).round_().sub_(self._middle).to(stored)

    def unpack(self) -> Tensor:
        return self._data if self._scale is None else self._data.float().add_(self._middle).mul_(self._scale)


class Rows:
    """A matrix that is filled a few rows at a time, in half its bytes and 66 dB from the original.

    One allocation up front, since many small ones among the large activations would fragment the heap.
    """

    def __init__(self, count: int, width: int, device: torch.device) -> None:
        self._data = torch.empty(count, width, dtype=torch.float16, device=device)
        self._scales = torch.empty(count, 1, device=device)
        self._filled = 0

    def append(self, rows: Tensor) -> None:
        part = slice(self._filled, self._filled + len(rows))
        self._scales[part] = scale = float(rows.abs().max()) / 1024 or 1.0
        self._data[part] = rows / scale
        self._filled = part.stop

    def take(self) -> Tensor:
        """Only once: it frees the store."""
        rows = self._data.float().mul_(self._scales)
        del self._data
        return rows


class Rounding:
    """The hooks that make a view compute what a plan says."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def tensor(self, value: ir.Value, x: Tensor) -> Tensor:
        return round_trip(x, self.plan.tensors.get(value.name or ""))

    def port(self, node: ir.Node, index: int, x: Tensor) -> Tensor:
        return round_trip(x, self.plan.ports.get((name_of(node), index)))
