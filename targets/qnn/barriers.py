"""A node that changes nothing, wherever the HTP compiler would otherwise merge two steps and get the result wrong.

It is a Mul by one, which the compiler keeps; an Add of zero would be dropped. A float Mul is folded into the layer
before it, so there it is the Max of a tensor and itself. The checks are on the Q/DQ graph, so they hold whatever
chose a node's type or range.
"""

from collections.abc import Callable, Iterator

import numpy as np
import onnx_ir as ir

from targets.base.encoding import Array
from targets.base.graph import (
    LINEAR_OPS,
    Names,
    add_constant,
    array_of,
    input_at,
    is_constant,
    is_float,
    name_of,
    operand,
    producer_past,
    shape_of,
)
from targets.base.rewrite import LAYOUT_OPS
from targets.measures import rank

Port = tuple[ir.Node, int]

# Ops with no arithmetic of their own, through which the compiler is free to move an encoding.
_MOVING_OPS = frozenset({"Concat", "Gather", "MaxPool", "Pad", "Relu", "Reshape", "Slice", "Split", "Transpose"})
_CONVOLUTIONS = frozenset({"Conv", "ConvTranspose"})
_AVERAGES = frozenset({"AveragePool", "GlobalAveragePool", "ReduceMean"})
_CURVES = frozenset({"Gelu", "Sigmoid", "Tanh"})
_WIDE_TYPES = frozenset({ir.DataType.INT16, ir.DataType.UINT16})
_CODE_OF_ONE = 64
_LARGEST_MAX_RANK = 4


def insert(graph: ir.Graph, *, has_fp16: bool) -> None:
    names = Names(graph)
    finders = (
        _biased_after_conversions,
        _coarser_after_clips,
        _offsets_after_upsampling,
        _windows_after_shifts,
        _pads_after_pads,
        _wide_silus,
    )
    for port in dict.fromkeys(port for find in finders for port in find(graph)):
        _Builder(graph, port, names).multiply_by_one()
    for port in list(_curves_after_float_layers(graph)) if has_fp16 else ():
        _Builder(graph, port, names).max_of_itself()


def _biased_after_conversions(graph: ir.Graph) -> Iterator[Port]:
    """In front of a layer, the compiler drops a conversion between uint16 and sfixed16, either way.

    It then goes on reading a bias per channel as if at the dropped scale.
    """
    converted = _moved_from(graph, _changes_signedness)
    for node in graph:
        if node.op_type in LINEAR_OPS and input_at(node, 2) is not None and operand(node) in converted:
            yield node, 0


def _coarser_after_clips(graph: ir.Graph) -> Iterator[Port]:
    """The compiler gives a Concat's inputs the output's scale, at which they no longer clamp at a Clip's top."""
    clipped = _moved_from(graph, lambda node: node.op_type == "Clip")
    for node in (node for node in graph if node.op_type == "Concat"):
        scales = [_scale(reader) for reader in node.successors() if reader.op_type == "QuantizeLinear"]
        for index, value in enumerate(node.inputs):
            decoding = _decoding(value) if value in clipped else None
            if decoding is not None and max(scales, default=0.0) > _scale(decoding):
                yield node, index


def _offsets_after_upsampling(graph: ir.Graph) -> Iterator[Port]:
    """In fixed point, the compiler gets the sum of a ConvTranspose's result and a constant wrong."""
    upsampled = _moved_from(graph, lambda node: node.op_type == "ConvTranspose")
    for node in graph:
        if node.op_type == "Add" and _reads_constant(node):
            ports = enumerate(node.inputs)
            yield from ((node, index) for index, value in ports if value in upsampled and _decoding(value) is not None)


def _windows_after_shifts(graph: ir.Graph) -> Iterator[Port]:
    """The compiler folds a crop, a padding or a join of maps into the convolution or average after it, often wrongly.

    A Slice of channels is safe, unless the map was reshaped since the last convolution.
    """
    reshaped: set[ir.Value] = set()
    for node in graph:
        if node.op_type not in _CONVOLUTIONS and (node.op_type in LAYOUT_OPS or not reshaped.isdisjoint(node.inputs)):
            reshaped.update(node.outputs)

    def shifts(node: ir.Node) -> bool:
        if node.op_type not in ("Pad", "Slice", "Split") and not _pads_by_concat(node):
            return node.op_type == "Concat" and _changes_map_size(node)
        return any(value in reshaped for value in node.inputs) or _changes_map_size(node)

    shifted = _moved_from(graph, shifts)
    for node in graph:
        if node.op_type in _CONVOLUTIONS | _AVERAGES and operand(node) in shifted and is_float(operand(node)):
            yield node, 0


def _pads_after_pads(graph: ir.Graph) -> Iterator[Port]:
    """The compiler reads a Concat with zeros as a Pad, and merges two Pads without the change of scale between them."""
    padded = _moved_from(graph, lambda node: node.op_type == "Pad" or _pads_by_concat(node))
    for node in filter(_pads_by_concat, graph):
        yield from ((node, index) for index, value in enumerate(node.inputs) if value in padded)


def _pads_by_concat(node: ir.Node) -> bool:
    return node.op_type == "Concat" and is_float(node.outputs[0]) and _reads_constant(node)


def _reads_constant(node: ir.Node) -> bool:
    stored = (value if (decoding := _decoding(value)) is None else operand(decoding) for value in node.inputs)
    return any(map(is_constant, stored))


def _changes_map_size(node: ir.Node) -> bool:
    return shape_of(operand(node))[2:] != shape_of(node.outputs[0])[2:]


def _wide_silus(graph: ir.Graph) -> Iterator[Port]:
    """The compiler fuses a 16-bit SiLU, and on maps of many shapes then applies it twice to some of the rows."""
    for node in (node for node in graph if node.op_type == "Mul"):
        for index, decoding in enumerate(map(_decoding, node.inputs)):
            if decoding is None or operand(decoding).dtype not in _WIDE_TYPES:
                continue
            rounding = operand(decoding).producer()
            gate = None if rounding is None else operand(rounding).producer()
            if gate is not None and gate.op_type == "Sigmoid" and operand(gate) in node.inputs:
                yield node, index


def _curves_after_float_layers(graph: ir.Graph) -> Iterator[Port]:
    """Fused into an fp16 layer, a curve comes from a table that is about 20 dB less exact than the op on its own."""
    for node in (node for node in graph if node.op_type in _CURVES):
        source = producer_past(operand(node), LAYOUT_OPS)
        if source is not None and source.op_type in LINEAR_OPS and rank(node) <= _LARGEST_MAX_RANK:
            yield node, 0


def _moved_from(graph: ir.Graph, is_source: Callable[[ir.Node], bool]) -> set[ir.Value]:
    """The outputs of some nodes, and every tensor that their values reach with no arithmetic."""
    passing = _MOVING_OPS | {"QuantizeLinear", "DequantizeLinear"}
    reached: set[ir.Value] = set()
    for node in graph:
        if is_source(node) or (node.op_type in passing and not reached.isdisjoint(node.inputs)):
            reached.update(node.outputs)
    return reached


def _changes_signedness(node: ir.Node) -> bool:
    decoding = _decoding(operand(node)) if node.op_type == "QuantizeLinear" else None
    return decoding is not None and {operand(decoding).dtype, node.outputs[0].dtype} == _WIDE_TYPES


def _decoding(value: ir.Value | None) -> ir.Node | None:
    source = None if value is None else value.producer()
    return source if source is not None and source.op_type == "DequantizeLinear" else None


def _scale(node: ir.Node) -> float:
    return float(array_of(node.inputs[1]).item())


class _Builder:
    """Adds nodes in front of one input of a reader."""

    def __init__(self, graph: ir.Graph, port: Port, names: Names) -> None:
        self.graph, self.names, (self.reader, self.index) = graph, names, port
        self.data = operand(*port)

    def max_of_itself(self) -> None:
        self.reader.replace_input_with(self.index, self._node("Max", self.data, self.data))

    def multiply_by_one(self) -> None:
        decoding = _decoding(self.data)
        product = self._in_float() if decoding is None else self._in_fixed_point(decoding)
        self.reader.replace_input_with(self.index, product)

    def _in_float(self) -> ir.Value:
        """ONNX Runtime would remove a float Mul by one."""
        minus_one = self._constant("minus_one", np.array([-1], np.float32))
        return self._node("Mul", self._node("Mul", self.data, minus_one), minus_one)

    def _in_fixed_point(self, decoding: ir.Node) -> ir.Value:
        scale, zero_point = operand(decoding, 1), operand(decoding, 2)
        stored = array_of(zero_point).dtype
        one = self._node(
            "DequantizeLinear",
            self._constant("one", np.array([_CODE_OF_ONE], stored)),
            self._constant("one_scale", np.array(1 / _CODE_OF_ONE, np.float32)),
            self._constant("one_zero_point", np.array(0, stored)),
        )
        product = self._node("Mul", self.data, one)
        codes = self._node("QuantizeLinear", product, scale, zero_point, dtype=zero_point.dtype)
        return self._node("DequantizeLinear", codes, scale, zero_point)

    def _constant(self, hint: str, array: Array) -> ir.Value:
        return add_constant(self.graph, self.names.fresh(f"{name_of(self.reader)}_{hint}"), array)

    def _node(self, op_type: str, *inputs: ir.Value, dtype: ir.DataType | None = ir.DataType.FLOAT) -> ir.Value:
        output = ir.val(self.names.fresh(f"{name_of(self.reader)}_input_{op_type}"), dtype, inputs[0].shape)
        node = ir.node(op_type, inputs, outputs=[output], name=self.names.fresh(f"{output.name}_op"))
        self.graph.insert_before(self.reader, node)
        return output
