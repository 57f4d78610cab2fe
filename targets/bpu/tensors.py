"""Where each tensor of the validated graph is on the sheet, and in which shape and encoding a node gets it."""

from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir

from targets.base.encoding import Array, Encoding
from targets.base.graph import array_of, input_at, is_constant, name_of, operand, shape_of, weight_axis
from targets.bpu.sheet import Sheet
from targets.plan import Plan

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Held:
    """A tensor on the sheet. It takes the shape that it has in the source only when a reader needs that."""

    value: ir.Value
    shape: Shape


def _fixed_point(encoding: Encoding | None) -> Encoding | None:
    return None if encoding is None or encoding.is_float else encoding


class Tensors:
    def __init__(self, sheet: Sheet, plan: Plan, largest_rank: int) -> None:
        self.held: dict[ir.Value, Held] = {}
        self._sheet, self._plan, self._largest_rank = sheet, plan, largest_rank

    def encoding(self, value: ir.Value | None) -> Encoding | None:
        return _fixed_point(self._plan.tensors.get(name_of(value)))

    def read_as(self, node: ir.Node, index: int) -> Encoding | None:
        return _fixed_point(self._plan.read_as(node, index)) if input_at(node, index) else None

    def data_encodings(self, node: ir.Node) -> tuple[Encoding, ...]:
        """Of every input but a layer's weights and bias."""
        count = len(node.inputs) if weight_axis(node) is None else 1
        return tuple(filter(None, (self.read_as(node, index) for index in range(count))))

    def is_fused(self, value: ir.Value | None) -> bool:
        return name_of(value) in self._plan.fused

    def fused_after(self, node: ir.Node) -> list[ir.Node]:
        """The node, and those that hb_mapper merges into it."""
        chain = [node]
        while self.is_fused(chain[-1].outputs[0]):
            chain += chain[-1].outputs[0].consumers()
        return chain

    def result_encoding(self, node: ir.Node) -> Encoding | None:
        """Of the node's result, once all that is fused into it has run."""
        return self.encoding(self._plan.after_fusion(node.outputs[0]))

    def stored(self, value: ir.Value | None) -> Array:
        """The real values of a constant's codes."""
        encoding = self.encoding(value)
        return array_of(value) if encoding is None else encoding.round_trip(array_of(value))

    def keep(self, source: ir.Value, value: ir.Value, shape: Shape | None = None) -> None:
        shape = shape_of(source) if shape is None else shape
        self.held[source] = Held(self._rounded(value, self.encoding(source), shape), shape)

    def converted(self, node: ir.Node, index: int) -> Held:
        """A computed input in the encoding that the node wants."""
        source, wanted = operand(node, index), self.read_as(node, index)
        held = self.held[source]
        return held if wanted == self.encoding(source) else replace(held, value=self._sheet.rounded(held.value, wanted))

    def read(self, node: ir.Node, index: int, shape: Shape | None = None) -> ir.Value:
        shape = shape_of(node.inputs[index]) if shape is None else shape
        if is_constant(node.inputs[index]):
            return self.constant(node, index, shape, shape)
        held = self.converted(node, index)
        if held.shape == shape:
            return held.value
        encoding = None if self._sheet.expected.on_cpu else self.read_as(node, index)
        return self._rounded(self._sheet.reshape(held.value, shape), encoding, shape)

    def constant(
        self, node: ir.Node, index: int, shape: Shape, enlarged: Shape, encoding: Encoding | None = None
    ) -> ir.Value:
        """A constant that the BPU reads as data needs a pair like any tensor."""
        data = np.broadcast_to(self.stored(node.inputs[index]).reshape(shape), enlarged)
        is_weights = index > 0 and weight_axis(node) is not None
        return self._sheet.rounded(
            self._sheet.const(data, data.dtype), None if is_weights else encoding or self.read_as(node, index)
        )

    def output(self, source: ir.Value) -> ir.Value:
        if is_constant(source):
            return self._sheet.const(array_of(source), array_of(source).dtype)
        held = self.held[source]
        return held.value if held.shape == shape_of(source) else self._sheet.reshape(held.value, shape_of(source))

    def _rounded(self, value: ir.Value, encoding: Encoding | None, shape: Shape) -> ir.Value:
        """The X3 has five axes only inside a channel shuffle, which a pair would hide from hb_mapper."""
        is_inside_shuffle = len(shape) > self._largest_rank and not self._sheet.expected.on_cpu and value.producer()
        return value if is_inside_shuffle else self._sheet.rounded(value, encoding)
