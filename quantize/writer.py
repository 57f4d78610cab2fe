"""The one place where a plan becomes a graph: standard Q/DQ pairs, or Cast pairs for the float types."""

import numpy as np
import onnx_ir as ir

from targets.base.encoding import Array, Encoding, numpy_type
from targets.base.graph import Names, activations, add_constant, array_of, input_at, name_of, operand
from targets.base.rewrite import remove_unused
from targets.plan import Plan

_LARGEST_BIAS_CODE = 2**31 - 1


def write(model: ir.Model, plan: Plan) -> ir.Model:
    """A copy of the float model that computes what the plan says.

    Each rounded activation keeps its name on the float tensor before its Q, but for the graph's outputs.
    """
    written = model.clone()
    _check_biases(written.graph, plan)
    writer = _Writer(written.graph)
    nodes = {name_of(node): node for node in written.graph}
    for value in list(written.graph.initializers.values()):
        if value.name in plan.tensors:
            writer.store(value, plan.tensors[name_of(value)])
    for value in list(activations(written.graph)):
        if value.name in plan.tensors:
            writer.round(value, plan.tensors[name_of(value)])
    for (name, index), encoding in plan.ports.items():
        writer.convert(nodes[name], index, encoding)
    written.graph.sort()
    return written


def _check_biases(graph: ir.Graph, plan: Plan) -> None:
    """Float simulation hides a bias at the wrong scale, and the chip does not."""
    for node in graph:
        bias = input_at(node, 2)
        encoding = plan.tensors.get(name_of(bias)) if bias is not None and bias.name else None
        if encoding is not None and encoding.type == "int32":
            data, weights = plan.read_as(node, 0), plan.read_as(node, 1)
            assert data is not None and weights is not None, f"{node.name} has an int32 bias beside a float input"
            product = np.resize(data.scale * weights.scale, encoding.scale.shape)
            assert np.allclose(encoding.scale, product, rtol=1e-6, atol=0), f"{node.name} has a wrong bias scale"
            assert (np.abs(array_of(bias)) / product < _LARGEST_BIAS_CODE).all(), f"{node.name}'s bias overflows"


class _Writer:
    def __init__(self, graph: ir.Graph) -> None:
        self.graph = graph
        self.names = Names(graph)
        self.conversions: dict[tuple[ir.Value, Encoding], ir.Value] = {}

    def store(self, value: ir.Value, encoding: Encoding) -> None:
        codes = self._constant(f"{value.name}_codes", encoding.quantize(array_of(value)))
        real = self._decode(codes, encoding, self._parameters(name_of(value), encoding), name_of(value))
        value.replace_all_uses_with(real)
        remove_unused([value])

    def round(self, value: ir.Value, encoding: Encoding) -> None:
        readers = list(value.uses())
        rounded = self._pair(value, encoding)
        for node, index in readers:
            node.replace_input_with(index, rounded)
        if value.is_graph_output():
            for position in [position for position, output in enumerate(self.graph.outputs) if output is value]:
                self.graph.outputs[position] = rounded
            value.name, rounded.name = self.names.fresh(f"{value.name}_unrounded"), value.name

    def convert(self, node: ir.Node, index: int, encoding: Encoding) -> None:
        value = operand(node, index)
        if (value, encoding) not in self.conversions:
            self.conversions[value, encoding] = self._pair(value, encoding)
        node.replace_input_with(index, self.conversions[value, encoding])

    def _pair(self, value: ir.Value, encoding: Encoding) -> ir.Value:
        name, stored = name_of(value), ir.DataType.from_numpy(numpy_type(encoding.type))
        parameters = self._parameters(name, encoding)
        if encoding.is_float:
            codes = self._node("Cast", [value], f"{name}_{encoding.type}", stored, to=stored.value)
        else:
            codes = self._node("QuantizeLinear", [value, *parameters], f"{name}_q", stored)
        return self._decode(codes, encoding, parameters, name)

    def _decode(self, codes: ir.Value, encoding: Encoding, parameters: list[ir.Value], name: str) -> ir.Value:
        real = ir.DataType.FLOAT
        if encoding.is_float:
            return self._node("Cast", [codes], f"{name}_fp32", real, to=real.value)
        axis = {} if encoding.axis is None else {"axis": encoding.axis}
        return self._node("DequantizeLinear", [codes, *parameters], f"{name}_dq", real, **axis)

    def _parameters(self, name: str, encoding: Encoding) -> list[ir.Value]:
        if encoding.is_float:
            return []
        assert np.isfinite(encoding.scale).all() and (encoding.scale > 0).all(), f"{name} has no usable scale"
        zero_point = encoding.zero_point.astype(numpy_type(encoding.type))
        return [self._constant(f"{name}_scale", encoding.scale), self._constant(f"{name}_zero_point", zero_point)]

    def _constant(self, hint: str, data: Array) -> ir.Value:
        return add_constant(self.graph, self.names.fresh(hint), np.asarray(data))

    def _node(self, op_type: str, inputs: list[ir.Value], hint: str, dtype: ir.DataType, **attributes: int) -> ir.Value:
        output = ir.val(self.names.fresh(hint), dtype, inputs[0].shape)
        self.graph.append(ir.node(op_type, inputs, attributes, outputs=[output], name=self.names.fresh(f"{hint}_op")))
        return output
