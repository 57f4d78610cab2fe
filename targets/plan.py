"""Every decision about one graph on one target, as plain data keyed by node and value names."""

from dataclasses import dataclass, field
from typing import Literal

import onnx_ir as ir

from targets.base.encoding import Encoding
from targets.base.graph import name_of
from targets.base.types import NodeType

Place = Literal["npu", "cpu"]


@dataclass(frozen=True)
class Placement:
    """Where a node runs. "npu" is the target's own backend, whatever it is; "cpu" is the fallback beside it."""

    place: Place
    type: NodeType
    reason: str
    unchecked: tuple[str, ...] = ()


@dataclass
class Plan:
    nodes: dict[str, Placement] = field(default_factory=dict)
    # How each activation is produced and each constant is stored. Absent: fp32, not float at all, or in `fused`.
    # A stored constant has one reader.
    tensors: dict[str, Encoding] = field(default_factory=dict)
    # By (node, input position), where a node needs another encoding than the tensor has: an explicit conversion.
    ports: dict[tuple[str, int], Encoding] = field(default_factory=dict)
    # The tensors inside a fused operation, which are never rounded.
    fused: set[str] = field(default_factory=set)

    def read_as(self, node: ir.Node, index: int) -> Encoding | None:
        """The encoding in which a node sees one of its inputs."""
        return self.ports.get((name_of(node), index)) or self.tensors.get(name_of(node.inputs[index]))

    def after_fusion(self, value: ir.Value) -> ir.Value:
        """The tensor itself or, inside a fusion, the fusion's result."""
        while name_of(value) in self.fused:
            value = value.consumers()[0].outputs[0]
        return value

    def rounded_as(self, value: ir.Value) -> Encoding | None:
        return self.tensors.get(name_of(self.after_fusion(value)))
