"""The validated model in the one form that hb_mapper's `load` route builds faithfully.

Nothing here changes a code of any tensor. `docs/vendors/bpu.md` lists the rules and what breaking each one does.
"""

from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir

from targets.base.encoding import Array, Encoding
from targets.base.errors import UnsupportedError
from targets.base.graph import (
    array_of,
    attribute,
    constant,
    input_at,
    is_constant,
    name_of,
    operand,
    shape_of,
    silu_parts,
)
from targets.base.rewrite import remove_unused
from targets.base.types import code_range
from targets.bpu import lookup, opset11
from targets.bpu.chip import Chip
from targets.bpu.layers import Layer, offset
from targets.bpu.measures import adds_equal_maps, keeps_zero_points
from targets.bpu.sheet import Expected, Sheet
from targets.measures import clip_bounds, padding, stride
from targets.plan import Plan

_ELEMENTWISE = {"Add", "Max", "Min", "Mul", "Sub"}
_RESHAPES = {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Spelt:
    model: ir.Model
    # By node name in `model`.
    expectations: dict[str, Expected]

    @property
    def cpu_nodes(self) -> list[str]:
        return [name for name, expected in self.expectations.items() if expected.on_cpu]


@dataclass(frozen=True)
class _Held:
    """A tensor on the sheet. It takes the shape that it has in the source only when a reader needs that."""

    value: ir.Value
    shape: Shape


def spell(model: ir.Model, plan: Plan, chip: Chip) -> Spelt:
    """With a plan that has places and no encodings, the result is the float model."""
    return _Speller(model.graph, plan, chip).run()


def _as_map(value: ir.Value | None) -> Shape:
    """The BPU computes on maps. A matrix that stays one between two layers would split the subgraph."""
    shape = shape_of(value)
    return (*shape, 1, 1) if len(shape) == 2 else shape


class _Speller:
    def __init__(self, graph: ir.Graph, plan: Plan, chip: Chip) -> None:
        self.graph, self.plan, self.chip = graph, plan, chip
        self.sheet = Sheet(graph)
        self.held: dict[ir.Value, _Held] = {}

    def run(self) -> Spelt:
        for source, value in zip(self.graph.inputs, self.sheet.graph.inputs):
            self.keep(source, value)
        for node in self.graph:
            on_cpu = self.plan.nodes[name_of(node)].place == "cpu"
            self.sheet.expected = Expected(name_of(node), on_cpu, self.first_encoding(node))
            if (parts := silu_parts(node)) and self.is_one_silu(*parts):
                if node is parts[1]:
                    self.unary(node, parts[0])
            elif on_cpu:
                self.plain(node)
            else:
                self.on_bpu(node)
        self.sheet.expected = Expected("output")
        model = self.sheet.model([self.result(value) for value in self.graph.outputs])
        remove_unused([*model.graph, *model.graph.initializers.values()])
        alive = {name_of(node) for node in model.graph}
        return Spelt(model, {name: each for name, each in self.sheet.expectations.items() if name in alive})

    def on_bpu(self, node: ir.Node) -> None:
        self.refuse_stray_zero_points(node)
        if node.op_type in ("Conv", "ConvTranspose", "Gemm"):
            self.linear(node)
        elif node.op_type in _RESHAPES:
            self.held[node.outputs[0]] = self.operand(node, 0)
        elif node.op_type in lookup.UNARY_OPS:
            (self.clamp if self.is_fused(node.inputs[0]) else self.unary)(node, node)
        elif node.op_type in _ELEMENTWISE:
            self.elementwise(node)
        elif node.op_type == "Pad":
            fill = constant(input_at(node, 2))
            padded = self.pad(self.read(node, 0), opset11.pad_widths(node), 0 if fill is None else fill.item(), node)
            self.held[node.outputs[0]] = _Held(padded, shape_of(node.outputs[0]))
        else:
            self.plain(node)

    # Tensors

    def encoding(self, value: ir.Value | None) -> Encoding | None:
        found = self.plan.tensors.get(name_of(value))
        return None if found is None or found.is_float else found

    def read_as(self, node: ir.Node, index: int) -> Encoding | None:
        found = self.plan.read_as(node, index) if input_at(node, index) else None
        return None if found is None or found.is_float else found

    def first_encoding(self, node: ir.Node) -> Encoding | None:
        return self.read_as((silu_parts(node) or [node])[0], 0)

    def is_fused(self, value: ir.Value | None) -> bool:
        return name_of(value) in self.plan.fused

    def is_one_silu(self, sigmoid: ir.Node, product: ir.Node) -> bool:
        places = {self.plan.nodes[name_of(node)].place for node in (sigmoid, product)}
        return len(places) == 1 and self.encoding(sigmoid.outputs[0]) is None

    def fused_after(self, node: ir.Node) -> list[ir.Node]:
        """The node, and those that hb_mapper merges into it."""
        chain = [node]
        while self.is_fused(chain[-1].outputs[0]):
            chain += chain[-1].outputs[0].consumers()
        return chain

    def keep(self, source: ir.Value, value: ir.Value, shape: Shape | None = None) -> None:
        shape = shape_of(source) if shape is None else shape
        # A pair inside a channel shuffle hides the pattern, which is the X3's only way to run it.
        inside_shuffle = len(shape) > self.chip.largest_rank and not self.sheet.expected.on_cpu and source.producer()
        self.held[source] = _Held(value if inside_shuffle else self.sheet.rounded(value, self.encoding(source)), shape)

    def stored(self, value: ir.Value | None) -> Array:
        """The real values of a constant's codes."""
        encoding = self.encoding(value)
        return array_of(value) if encoding is None else encoding.round_trip(array_of(value))

    def operand(self, node: ir.Node, index: int) -> _Held:
        source = operand(node, index)
        if is_constant(source):
            data = self.stored(source)
            return _Held(self.sheet.const(data, data.dtype), data.shape)
        held, wanted = self.held[source], self.read_as(node, index)
        return held if wanted == self.encoding(source) else replace(held, value=self.sheet.rounded(held.value, wanted))

    def read(self, node: ir.Node, index: int, shape: Shape | None = None) -> ir.Value:
        shape = shape_of(node.inputs[index]) if shape is None else shape
        encoding, source = self.read_as(node, index), node.inputs[index]
        on_bpu = not self.sheet.expected.on_cpu
        if is_constant(source):
            data = self.stored(source).reshape(shape)
            is_map = on_bpu and encoding is not None and node.op_type in (*_ELEMENTWISE, "Concat", "Gather")
            return self.sheet.rounded(self.sheet.const(data, data.dtype), encoding if is_map else None)
        held = self.operand(node, index)
        if held.shape == shape:
            return held.value
        reshaped = self.sheet.reshape(held.value, shape)
        return self.sheet.rounded(reshaped, encoding if on_bpu and len(shape) <= self.chip.largest_rank else None)

    def result(self, source: ir.Value) -> ir.Value:
        if is_constant(source):
            return self.sheet.const(array_of(source), array_of(source).dtype)
        held = self.held[source]
        return held.value if held.shape == shape_of(source) else self.sheet.reshape(held.value, shape_of(source))

    def refuse_stray_zero_points(self, node: ir.Node) -> None:
        """hb_mapper would drop them without a word."""
        computed = [index for index, value in enumerate(node.inputs) if value and not is_constant(value)]
        read = [self.read_as(node, index) for index in computed]
        converted = any(each != self.encoding(node.inputs[index]) for index, each in zip(computed, read))
        shifted = any(map(offset, [*read, *map(self.encoding, node.outputs)]))
        if (shifted and not keeps_zero_points(node)) or (node.op_type == "ConvTranspose" and offset(read[0])):
            raise UnsupportedError(f"{node.name}: the BPU cannot run {node.op_type} on a tensor with a zero point.")
        if converted and any(offset(self.encoding(node.inputs[index])) for index in computed):
            raise UnsupportedError(f"{node.name}: the BPU cannot convert a tensor with a zero point.")

    # Nodes

    def plain(self, node: ir.Node) -> None:
        inputs = [value and self.read(node, index) for index, value in enumerate(node.inputs)]
        for source, value in zip(node.outputs, opset11.spell(self.sheet, node, inputs)):
            self.keep(source, value)

    def unary(self, node: ir.Node, first: ir.Node) -> None:
        """`first` is the node itself, or the Sigmoid of a SiLU."""
        shape = shape_of(node.outputs[0]) if self.sheet.expected.on_cpu else _as_map(node.outputs[0])
        self.activate(node, self.read(first, 0, shape), self.read_as(first, 0), shape)

    def activate(self, node: ir.Node, x: ir.Value, before: Encoding | None, shape: Shape) -> None:
        after = self.encoding(node.outputs[0])
        if before and after and before.type == after.type == "int8" and not self.sheet.expected.on_cpu:
            y = self.sheet.looked_up(x, before, lookup.table(node, before, after), after)
        elif silu_parts(node):
            y = opset11.silu(self.sheet, x)
        else:
            rest = [value and self.read(node, index) for index, value in enumerate(node.inputs) if index]
            y = opset11.spell(self.sheet, node, [x, *rest])[0]
        self.keep(node.outputs[0], y, shape)

    def clamp(self, node: ir.Node, _: ir.Node) -> None:
        """A fused Relu or Clip. hb_mapper fuses either as a Relu, and leaves the top to the encoding."""
        held, encoding = self.held[operand(node)], self.encoding(node.outputs[0])
        assert encoding is not None
        low, high = encoding.quantize(np.array(clip_bounds(node), np.float32)).tolist()
        lowest, highest = code_range(encoding.type)
        if (low, high) == (lowest, highest):
            self.keep(node.outputs[0], held.value, held.shape)
        elif (low, high) == (0, highest):
            self.keep(node.outputs[0], self.sheet.op("Relu", held.value), held.shape)
        else:
            self.sheet.expected = replace(self.sheet.expected, reads=encoding)
            self.activate(node, self.sheet.rounded(held.value, encoding), encoding, held.shape)

    def elementwise(self, node: ir.Node) -> None:
        rank = len(shape_of(node.outputs[0]))
        shapes = [(1,) * (rank - len(shape_of(value))) + shape_of(value) for value in node.inputs]
        inputs = [self.read(node, index, shape + (1, 1) * (rank == 2)) for index, shape in enumerate(shapes)]
        if self.needs_a_layer(node):
            layer = Layer.identity(shapes[0][1]).reading_offset(offset(self.read_as(node, 0)))
            layer = self.with_offsets(layer, node, residual=self.read_as(node, 1))
            inputs[0] = self.emit("Conv", inputs[0], layer)
        elif any(map(self.is_fused, node.inputs)):
            self.sheet.expected = replace(self.sheet.expected, reads=None)
        self.keep(node.outputs[0], self.sheet.op(node.op_type, *inputs), _as_map(node.outputs[0]))

    def needs_a_layer(self, node: ir.Node) -> bool:
        """Whether a lone Add has to become the residual of a layer, for its bias or for its finer scaling."""
        if node.op_type != "Add" or not adds_equal_maps(node) or any(map(self.is_fused, node.inputs)):
            return False
        encodings = [self.read_as(node, 0), self.read_as(node, 1), self.encoding(self.fused_after(node)[-1].outputs[0])]
        return all(encodings) and (self.chip.coarse_sums or any(map(offset, encodings)))

    def linear(self, node: ir.Node) -> None:
        x, layer = self.dense(node) if node.op_type == "Gemm" else self.convolution(node)
        encoding = self.read_as(node, 0)
        if offset(encoding):
            layer = layer.reading_offset(offset(encoding))
            if node.op_type == "Conv" and any(padding(node)):
                top, left, bottom, right = padding(node)
                x, layer = self.pad(x, [0, 0, top, left, 0, 0, bottom, right], 0, node), layer.without_pads()
        is_depthwise = node.op_type == "Conv" and layer.weights.shape[1] == 1 and attribute(node, "group") > 1
        if is_depthwise and max(stride(node)) > 1 and encoding and encoding.type == "int16":
            layer = layer.in_wider_groups()  # hb_mapper would cut the input to int8
        added = next((each for each in self.fused_after(node) if each.op_type == "Add"), None)
        residual = added and self.read_as(added, 1 - added.inputs.index(node.outputs[0]))
        y = self.emit(node.op_type.replace("Gemm", "Conv"), x, self.with_offsets(layer, node, residual))
        self.keep(node.outputs[0], y, _as_map(node.outputs[0]))

    def convolution(self, node: ir.Node) -> tuple[ir.Value, Layer]:
        weights = self.stored(node.inputs[1])
        attributes = {name: attribute(node, name) for name in opset11.attributes(node) if name != "auto_pad"}
        return self.read(node, 0), Layer(weights, self.bias(node), attributes | {"kernel_shape": weights.shape[2:]})

    def dense(self, node: ir.Node) -> tuple[ir.Value, Layer]:
        """A Gemm as a Conv whose kernel covers the map that was flattened for it."""
        shape, (rows, _) = self.held[operand(node)].shape, shape_of(node.inputs[0])
        if len(shape) != 4 or shape[0] != rows or not self.chip.covers(shape):
            shape = _as_map(node.inputs[0])
        weights = self.stored(node.inputs[1])
        weights = (weights if attribute(node, "transB") else weights.T).reshape(-1, *shape[1:])
        return self.read(node, 0, shape), Layer(weights, self.bias(node), {"kernel_shape": shape[2:]})

    def bias(self, node: ir.Node) -> Array:
        filters = shape_of(node.outputs[0])[1]
        return np.broadcast_to(self.stored(node.inputs[2]).ravel() if input_at(node, 2) else 0.0, filters)

    def with_offsets(self, layer: Layer, node: ir.Node, residual: Encoding | None) -> Layer:
        """Take off the offset of the residual, and put on that of the fused operation's result."""
        reads = self.read_as(node, 0)
        if residual and reads and offset(residual):
            layer = layer.adding_offset(residual, reads.scale.item(), self.chip.coarse_sums)
        return layer.plus(offset(self.encoding(self.fused_after(node)[-1].outputs[0])))

    def emit(self, op_type: str, x: ir.Value, layer: Layer) -> ir.Value:
        return self.sheet.op(
            op_type, x, self.sheet.const(layer.weights), self.sheet.const(layer.bias), **layer.attributes
        )

    def pad(self, x: ir.Value, widths: list[int], fill: float, node: ir.Node) -> ir.Value:
        encoding = self.read_as(node, 0)
        if encoding:
            fill = encoding.round_trip(np.float32([fill])).item() + offset(encoding)
        padded = self.sheet.op("Pad", x, self.sheet.ints(widths), self.sheet.const(fill), mode="constant")
        return self.sheet.rounded(padded, encoding)
