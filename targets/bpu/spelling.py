"""The validated model in the one form that hb_mapper's `load` route builds faithfully.

On the chip, nothing here changes a code of any tensor. `docs/vendors/bpu.md` lists the rules.
"""

from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from targets.base.encoding import Array, Encoding
from targets.base.errors import UnsupportedError
from targets.base.graph import attribute, constant, input_at, is_constant, name_of, operand, shape_of, silu_parts
from targets.base.rewrite import remove_unused
from targets.base.types import code_range
from targets.bpu import lookup, opset11
from targets.bpu.chip import Chip
from targets.bpu.layers import Layer, offset
from targets.bpu.measures import keeps_zero_points
from targets.bpu.sheet import Expected, Sheet
from targets.bpu.subgraphs import turns
from targets.bpu.tensors import Held, Shape, Tensors
from targets.measures import axis, clip_bounds, padding, stride
from targets.plan import Plan


@dataclass(frozen=True)
class Spelt:
    model: ir.Model
    # By node name in `model`.
    expectations: dict[str, Expected]

    @property
    def cpu_nodes(self) -> list[str]:
        return [name for name, expected in self.expectations.items() if expected.on_cpu]


def spell(model: ir.Model, plan: Plan, chip: Chip) -> Spelt:
    """With a plan that has places and no encodings, the result is the float model."""
    return _Speller(model.graph, plan, chip).run()


def _as_map(shape: Shape) -> Shape:
    """The BPU computes on maps. A matrix that stays one between two layers would split the subgraph."""
    return (*shape, 1, 1) if len(shape) == 2 else shape


def _result_map(node: ir.Node) -> Shape:
    return _as_map(shape_of(node.outputs[0]))


class _Speller:
    def __init__(self, graph: ir.Graph, plan: Plan, chip: Chip) -> None:
        self.graph, self.places, self.chip = graph, plan.nodes, chip
        self.sheet = Sheet(graph)
        self.tensors = Tensors(self.sheet, plan, chip.largest_rank)

    def run(self) -> Spelt:
        for source, value in zip(self.graph.inputs, self.sheet.graph.inputs):
            self.tensors.keep(source, value)
        for node in sorted(self.graph, key=turns(self.graph, self.places).__getitem__):
            silu = self.whole_silu(node)
            first = silu[0] if silu else node
            reads = self.tensors.data_encodings(first)
            self.sheet.expected = Expected(name_of(node), self.places[name_of(node)].place == "cpu", reads)
            if silu is None:
                (self.plain if self.sheet.expected.on_cpu else self.on_bpu)(node)
            elif node is not first:
                self.unary(node, first)
        self.sheet.expected = Expected("output")
        model = self.sheet.model([self.tensors.output(value) for value in self.graph.outputs])
        remove_unused([*model.graph, *model.graph.initializers.values()])
        alive = {name_of(node) for node in model.graph}
        return Spelt(model, {name: each for name, each in self.sheet.expectations.items() if name in alive})

    def whole_silu(self, node: ir.Node) -> tuple[ir.Node, ir.Node] | None:
        """The two nodes of a SiLU that runs in one place, with no rounding between them."""
        parts = silu_parts(node)
        if parts is None or self.tensors.encoding(parts[0].outputs[0]):
            return None
        return parts if len({self.places[name_of(part)].place for part in parts}) == 1 else None

    def on_bpu(self, node: ir.Node) -> None:
        self.refuse_stray_zero_points(node)
        match node.op_type:
            case "Conv" | "ConvTranspose" | "Gemm":
                self.linear(node)
            case "Flatten" | "Reshape" | "Squeeze" | "Unsqueeze":
                self.tensors.held[node.outputs[0]] = self.tensors.converted(node, 0)
            case "Clip" | "HardSigmoid" | "Relu" if self.tensors.is_fused(node.inputs[0]):
                self.clamp(node)
            case op_type if op_type in lookup.UNARY_OPS:
                self.unary(node, node)
            case "Add" | "Max" | "Mul" | "Sub":
                self.elementwise(node)
            case "Concat":
                maps = [self.tensors.read(node, i, _as_map(shape_of(each))) for i, each in enumerate(node.inputs)]
                self.tensors.keep(node.outputs[0], self.sheet.op("Concat", *maps, axis=axis(node)), _result_map(node))
            case "Pad":
                fill = constant(input_at(node, 2))
                x = self.tensors.read(node, 0)
                padded = self.pad(node, x, opset11.pad_widths(node), 0 if fill is None else fill.item())
                self.tensors.held[node.outputs[0]] = Held(padded, shape_of(node.outputs[0]))
            case _:
                self.plain(node)

    def refuse_stray_zero_points(self, node: ir.Node) -> None:
        """Only a user's target file can ask for these, and hb_mapper would drop them without a word."""
        reads_one = any(map(offset, self.sheet.expected.reads))
        gives_one = any(offset(self.tensors.encoding(value)) for value in node.outputs)
        if ((reads_one or gives_one) and not keeps_zero_points(node)) or (
            reads_one and node.op_type == "ConvTranspose"
        ):
            raise UnsupportedError(
                f"{node.name}: the BPU cannot run this {node.op_type} on a tensor with a zero point. "
                "Take the op out of the target's `zero_points`."
            )

    def plain(self, node: ir.Node) -> None:
        inputs = [value and self.tensors.read(node, index) for index, value in enumerate(node.inputs)]
        for source, value in zip(node.outputs, opset11.spell(self.sheet, node, inputs)):
            self.tensors.keep(source, value)

    def unary(self, node: ir.Node, first: ir.Node) -> None:
        """`first` is the node itself, or the Sigmoid of a SiLU."""
        shape = shape_of(node.outputs[0]) if self.sheet.expected.on_cpu else _result_map(node)
        self.activate(node, self.tensors.read(first, 0, shape), self.tensors.read_as(first, 0), shape)

    def activate(self, node: ir.Node, x: ir.Value, before: Encoding | None, shape: Shape) -> None:
        after = self.tensors.encoding(node.outputs[0])
        if before and after and not self.sheet.expected.on_cpu:
            if before.type == "int8":
                y = self.sheet.looked_up(x, before, lookup.table(node, before, after), after)
            else:
                y = self.sheet.interpolated(x, before, lookup.interpolated(node, before, after), after)
        elif node.op_type == "Mul":
            y = opset11.silu(self.sheet, x)
        else:
            rest = [value and self.tensors.read(node, index) for index, value in enumerate(node.inputs) if index]
            y = opset11.spell(self.sheet, node, [x, *rest])[0]
        self.tensors.keep(node.outputs[0], y, shape)

    def clamp(self, node: ir.Node) -> None:
        """A fused Relu, Clip or HardSigmoid. hb_mapper fuses a Relu, and leaves the top to the encoding."""
        held, encoding = self.tensors.held[operand(node)], self.tensors.encoding(node.outputs[0])
        assert encoding is not None
        low, high = encoding.quantize(np.array(clip_bounds(node) or (0, 1), np.float32)).tolist()
        lowest, highest = code_range(encoding.type)
        if (low, high) == (lowest, highest):
            self.tensors.keep(node.outputs[0], held.value, held.shape)
        elif (low, high) == (0, highest) and not offset(encoding):
            self.tensors.keep(node.outputs[0], self.sheet.op("Relu", held.value), held.shape)
        elif encoding.type == "int8":
            clamped = self.sheet.looked_up(held.value, encoding, np.arange(-128, 128).clip(low, high), encoding)
            self.tensors.keep(node.outputs[0], clamped, held.shape)
        else:
            self.activate(node, self.sheet.rounded(held.value, encoding), encoding, held.shape)

    def elementwise(self, node: ir.Node) -> None:
        inputs = [self.broadcast_operand(node, index) for index in (0, 1)]
        if self.needs_a_layer(node):
            index = int(is_constant(node.inputs[0]))
            own, residual = self.tensors.read_as(node, index), self.tensors.read_as(node, 1 - index)
            layer = Layer.identity(_result_map(node)[1]).reading_offset(offset(own))
            if own and residual and self.chip.whole_residual_factor and is_constant(node.inputs[1 - index]):
                exact = layer.exactly_scaled(residual, own.scale.item())
                inputs[1 - index] = self.broadcast_operand(node, 1 - index, exact)
            inputs[index] = self.emit("Conv", inputs[index], self.with_offsets(layer, node, own, residual))
        self.tensors.keep(node.outputs[0], self.sheet.op(node.op_type, *inputs), _result_map(node))

    def broadcast_operand(self, node: ir.Node, index: int, encoding: Encoding | None = None) -> ir.Value:
        """An operand at the result's rank.

        A constant is repeated along the axes that the chip cannot broadcast, and may be given another encoding.
        """
        own, result = shape_of(node.inputs[index]), _result_map(node)
        shape = _as_map((1,) * (len(shape_of(node.outputs[0])) - len(own)) + own)
        if not is_constant(node.inputs[index]):
            return self.tensors.read(node, index, shape)
        enlarged = result if self.chip.coarse_sums else (*result[:1], *shape[1:])
        return self.tensors.constant(node, index, shape, enlarged, encoding)

    def needs_a_layer(self, node: ir.Node) -> bool:
        """Whether a lone Add has to become the residual of a layer, for its bias or for its finer scaling."""
        result = self.tensors.result_encoding(node)
        if node.op_type != "Add" or result is None or any(map(self.tensors.is_fused, node.inputs)):
            return False
        return self.chip.coarse_sums or any(map(offset, (*self.sheet.expected.reads, result)))

    def linear(self, node: ir.Node) -> None:
        x, layer = self.dense(node) if node.op_type == "Gemm" else self.convolution(node)
        own, last = self.tensors.read_as(node, 0), self.tensors.fused_after(node)[-1]
        if last.op_type == "HardSigmoid":
            layer = layer.times(attribute(last, "alpha")).plus(attribute(last, "beta"))
        if offset(own):
            layer = layer.reading_offset(offset(own))
            if node.op_type == "Conv" and any(padding(node)):
                top, left, bottom, right = padding(node)
                x, layer = self.pad(node, x, [0, 0, top, left, 0, 0, bottom, right], 0), layer.without_pads()
        if own and own.type == "int16":
            x, layer = self.in_int16(node, x, layer, own)
        added = next((each for each in self.tensors.fused_after(node) if each.op_type == "Add"), None)
        residual = self.tensors.read_as(added, 1 - added.inputs.index(node.outputs[0])) if added else None
        y = self.emit(node.op_type.replace("Gemm", "Conv"), x, self.with_offsets(layer, node, own, residual))
        self.tensors.keep(node.outputs[0], y, _result_map(node))

    def in_int16(self, node: ir.Node, x: ir.Value, layer: Layer, own: Encoding) -> tuple[ir.Value, Layer]:
        """hb_mapper would cut the input of a strided layer to int8 where each filter reads a single channel."""
        if node.op_type == "Conv" and layer.weights.shape[1] == 1 and max(stride(node)) > 1:
            if attribute(node, "group") > 1:
                layer = layer.in_wider_groups()
            else:
                x, layer = self.pad(node, x, [0, 0, 0, 0, 0, 1, 0, 0], 0), layer.with_an_idle_channel()
        if (result := self.tensors.result_encoding(node)) and (bits := self.chip.int16_dropped_bits):
            layer = layer.rounding_to_nearest(own.scale.item(), result.scale.item(), bits)
        return x, layer

    def convolution(self, node: ir.Node) -> tuple[ir.Value, Layer]:
        weights = self.tensors.stored(node.inputs[1])
        attributes = {name: attribute(node, name) for name in opset11.attributes(node) if name != "auto_pad"}
        return self.tensors.read(node, 0), Layer(weights, self.bias(node), attributes)

    def dense(self, node: ir.Node) -> tuple[ir.Value, Layer]:
        """A Gemm as a Conv whose kernel covers the map that was flattened for it."""
        shape, matrix = self.tensors.held[operand(node)].shape, shape_of(node.inputs[0])
        if len(shape) != 4 or shape[0] != matrix[0] or not self.chip.covers(shape):
            shape = _as_map(matrix)
        weights = self.tensors.stored(node.inputs[1])
        weights = (weights if attribute(node, "transB") else weights.T).reshape(-1, *shape[1:])
        return self.tensors.read(node, 0, shape), Layer(weights, self.bias(node), {})

    def bias(self, node: ir.Node) -> Array:
        filters = shape_of(node.outputs[0])[1]
        return np.broadcast_to(self.tensors.stored(node.inputs[2]).ravel() if input_at(node, 2) else 0.0, filters)

    def with_offsets(self, layer: Layer, node: ir.Node, own: Encoding | None, residual: Encoding | None) -> Layer:
        """Take off the offset of the residual, and put on that of the fused operation's result."""
        layer = layer.plus(offset(self.tensors.result_encoding(node)))
        if own and residual and self.chip.whole_residual_factor:
            return layer.adding_offset(residual, own.scale.item())
        return layer.plus(-offset(residual))

    def emit(self, op_type: str, x: ir.Value, layer: Layer) -> ir.Value:
        """Some of hb_mapper's passes stop at an attribute that is left to its default."""
        defaults = {"dilations": (1, 1), "group": 1, "pads": (0, 0, 0, 0), "strides": (1, 1)}
        attributes = defaults | layer.attributes | {"kernel_shape": layer.weights.shape[2:]}
        return self.sheet.op(op_type, x, *map(self.sheet.const, (layer.weights, layer.bias)), **attributes)

    def pad(self, node: ir.Node, x: ir.Value, widths: list[int], fill: float) -> ir.Value:
        """Pad the first input of a node with what stands for `fill` in its encoding."""
        encoding = self.tensors.read_as(node, 0)
        if encoding:
            fill = encoding.round_trip(np.array([fill], np.float32)).item() + offset(encoding)
        padded = self.sheet.op("Pad", x, self.sheet.ints(widths), self.sheet.const(fill), mode="constant")
        return self.sheet.rounded(padded, encoding)
