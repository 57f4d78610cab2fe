"""Where each ONNX value is in the Circle graph: in which tensor, encoding and order of axes.

A value stays in the order in which it was produced until a kernel needs another. An ONNX Transpose therefore costs
nothing by itself, and a network of convolutions is NHWC from end to end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import onnx_ir as ir

from targets.base.encoding import Encoding
from targets.base.graph import constant, name_of, only_reader, operand
from targets.measures import clip_bounds, is_relu_or_relu6
from targets.onert.circle.builder import NONE, RELU, RELU6, Builder
from targets.onert.circle.program import Shape, Tensor
from targets.plan import Plan


@dataclass(frozen=True)
class Held:
    """Axis i of `tensor` is axis `order[i]` of the ONNX value."""

    tensor: Tensor
    order: Shape

    @classmethod
    def in_order(cls, tensor: Tensor) -> "Held":
        return cls(tensor, tuple(range(len(tensor.shape))))

    def position(self, axis: int) -> int:
        """Of an ONNX axis, which may be negative."""
        return self.order.index(axis % len(self.order))

    def ending_with(self, axis: int) -> Shape:
        """The nearest order in which this ONNX axis is the last."""
        axis %= len(self.order)
        return (*(each for each in self.order if each != axis), axis)


class Context:
    def __init__(self, plan: Plan, backend: str) -> None:
        self.plan = plan
        self.build = Builder(backend)
        self.values: dict[ir.Value, Held] = {}

    def read(self, node: ir.Node, index: int = 0) -> Held:
        """An input as the node sees it."""
        encoding = _fixed_point(self.plan.read_as(node, index))
        held = self.held(operand(node, index))
        tensor = self.build.convert(held.tensor, encoding)
        return Held(self.build.convert(tensor, None) if self.in_float(node) else tensor, held.order)

    def held(self, value: ir.Value) -> Held:
        data = constant(value)
        if data is None:
            return self.values[value]
        encoding = self.encoding_of(value)
        return Held.in_order(self.build.constant(encoding.quantize(data) if encoding else data, encoding))

    def arrange(self, held: Held, order: Sequence[int] | None = None) -> Tensor:
        """The tensor with its axes in this order, by default ONNX's own."""
        return self.build.transpose(held.tensor, [held.position(axis) for axis in order or range(len(held.order))])

    def encoding_of(self, value: ir.Value) -> Encoding | None:
        return _fixed_point(self.plan.tensors.get(name_of(value)))

    def in_float(self, node: ir.Node) -> bool:
        return self.plan.nodes[name_of(node)].type == "fp32"

    def result(self, node: ir.Node) -> Encoding | None:
        """The encoding that the node's kernel writes, after any fused activation."""
        return None if self.in_float(node) else self.encoding_of(self.fused_end(node).outputs[0])

    def activation(self, node: ir.Node) -> int:
        """What a kernel that can fuse an activation has to apply."""
        end = self.fused_end(node)
        return NONE if end is node else activation_code(end)

    def fused_end(self, node: ir.Node) -> ir.Node:
        """The Relu or ReLU6 that gets the node's result unrounded, or else the node itself."""
        reader = only_reader(node.outputs[0])
        if node.op_type not in _FUSING or reader is None or not is_relu_or_relu6(reader):
            return node
        own, readers = (self.plan.nodes[name_of(each)] for each in (node, reader))
        alike = (own.place, own.type) == (readers.place, readers.type) and own.type != "plain"
        return reader if alike and self.encoding_of(node.outputs[0]) is None else node

    def bind(self, value: ir.Value, held: Held) -> None:
        """Record a computed value, in the encoding that the plan gives it."""
        self.values[value] = Held(self.build.convert(held.tensor, self.encoding_of(value)), held.order)


# Spells one node, and returns its output or outputs.
Spelling = Callable[[Context, ir.Node], Held | list[Held]]

_FUSING = ("Conv", "Gemm", "MatMul", "Add", "Sub", "Mul")


def activation_code(node: ir.Node) -> int:
    return RELU6 if clip_bounds(node) == (0, 6) else RELU


def channels_last(rank: int) -> Shape:
    return (0, *range(2, rank), 1)


def _fixed_point(encoding: Encoding | None) -> Encoding | None:
    return None if encoding is None or encoding.is_float else encoding
