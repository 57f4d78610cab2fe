"""A Circle graph as plain data."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from targets.base.encoding import Array, Encoding

Shape = tuple[int, ...]


@dataclass(eq=False)
class Tensor:
    name: str
    shape: Shape
    dtype: np.dtype[Any]
    # None for floats, and for integers that stand for themselves.
    encoding: Encoding | None = None
    data: Array | None = None

    @property
    def is_plain(self) -> bool:
        return self.encoding is None and self.dtype.kind != "f"

    @property
    def kernel_type(self) -> str:
        """The column of the kernel table that the tensor falls under."""
        return self.dtype.name if self.dtype in (np.uint8, np.int8) else "fp32"


@dataclass(frozen=True)
class Operator:
    kind: str
    inputs: tuple[Tensor, ...]
    output: Tensor
    # By the field names of the schema's object API.
    options: dict[str, Any]
    # The plan has put the node that this operator spells on the cpu backend beside ACL.
    fallback: bool


@dataclass
class Program:
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    # The inputs that are NHWC where the ONNX model's are NCHW.
    channels_last: tuple[str, ...] = ()

    def prune(self, results: list[Tensor]) -> None:
        """Drop the operators that none of these tensors depends on."""
        needed, kept = set(results), []
        for operator in reversed(self.operators):
            if operator.output in needed:
                needed.update(operator.inputs)
                kept.append(operator)
        self.operators = kept[::-1]

    def tensors(self) -> list[Tensor]:
        used = (tensor for operator in self.operators for tensor in (*operator.inputs, operator.output))
        return list(dict.fromkeys([*self.inputs, *used]))
