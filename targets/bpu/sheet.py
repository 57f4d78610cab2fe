"""The opset 11 graph that is being written for hb_mapper."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike

from targets.base.encoding import Array, Encoding
from targets.base.graph import Names, add_constant, name_of
from targets.bpu.custom_ops import DOMAIN, EVERY_RESULT, definitions
from targets.bpu.interpolation import Interpolation

OPSET = 11
_IR_VERSION = 8  # the first with functions
# hb_mapper's log cuts names at 50 characters, and it adds to some.
_LONGEST_NAME = 36


@dataclass(frozen=True)
class Expected:
    """What hb_mapper should make of a node."""

    # The node's name in the validated model.
    node: str
    on_cpu: bool = False
    # The encodings of its inputs, without a layer's weights and bias.
    reads: tuple[Encoding, ...] = ()


class Sheet:
    """Appends nodes. Each takes its name, and what is expected of it, from `expected`."""

    def __init__(self, source: ir.Graph) -> None:
        inputs = [ir.val(name_of(value), value.dtype, value.shape) for value in source.inputs]
        self.graph = ir.Graph(inputs, [], nodes=[], opset_imports={"": OPSET}, name="model")
        self.expected = Expected("input")
        self.expectations: dict[str, Expected] = {}
        self._source = source
        self._names = Names(self.graph)
        for value in source.outputs:
            self._names.fresh(name_of(value))

    def const(self, data: ArrayLike, dtype: DTypeLike = np.float32) -> ir.Value:
        return add_constant(self.graph, self._fresh("_const"), np.asarray(data, dtype, order="C"))

    def ints(self, data: ArrayLike) -> ir.Value:
        return self.const(data, np.int64)

    def op(self, op_type: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        return self.multi_op(op_type, 1, *inputs, **attributes)[0]

    def multi_op(self, op_type: str, count: int, *inputs: ir.Value | None, **attributes: Any) -> Sequence[ir.Value]:
        node = self._append(op_type, count, inputs, attributes, "")
        self.expectations[name_of(node)] = self.expected
        return node.outputs

    def reshape(self, value: ir.Value, shape: Sequence[int]) -> ir.Value:
        return self.op("Reshape", value, self.ints(shape))

    def rounded(self, value: ir.Value, encoding: Encoding | None) -> ir.Value:
        """A quantize and dequantize pair. Its zero point is always 0: hb_mapper ignores any other."""
        if encoding is None or encoding.is_float:
            return value
        grid = self._grid(encoding)
        if encoding.type == "int16":
            return self._marker("HzDequantize", self._marker("HzQuantize", value, *grid, bits=16), *grid)
        return self._marker("DequantizeLinear", self._marker("QuantizeLinear", value, *grid), *grid)

    def looked_up(self, value: ir.Value, before: Encoding, table: Array, after: Encoding) -> ir.Value:
        """Map the 256 codes of `before` to codes of `after`."""
        codes = self._marker("QuantizeLinear", value, *self._grid(before))
        # `lut_type` is required, but the compiler reads only the table.
        found = self.op("HzLut", codes, self.const(table, np.int8), lut_type="sigmoid")
        return self._marker("DequantizeLinear", found, *self._grid(after))

    def interpolated(self, value: ir.Value, before: Encoding, tables: Interpolation, after: Encoding) -> ir.Value:
        """Map the int16 codes of `before` to codes of `after`."""
        codes = self._marker("HzQuantize", value, *self._grid(before), bits=16)
        attributes = tables.attributes() | {"lut_type": "sigmoid", EVERY_RESULT: ir.Tensor(tables.results())}
        return self._marker("HzDequantize", self.op("HzLut2Layer", codes, **attributes), *self._grid(after))

    def model(self, results: Sequence[ir.Value]) -> ir.Model:
        """The finished model, whose outputs are `results` under the names of the source's."""
        for source, result in zip(self._source.outputs, results):
            if result.name != source.name and (result.producer() is None or result in self.graph.outputs):
                result = self._marker("Identity", result)
            result.name, result.type, result.shape = source.name, source.type, source.shape
            self.graph.outputs.append(result)
        functions = definitions({node.op_type for node in self.graph if node.domain == DOMAIN})
        if functions:
            self.graph.opset_imports[DOMAIN] = 1
        return ir.Model(self.graph, ir_version=_IR_VERSION, producer_name="npu-convert", functions=functions)

    def _grid(self, encoding: Encoding) -> tuple[ir.Value, ir.Value]:
        return self.const(encoding.scale.item()), self.const(0, np.int8)

    def _marker(self, op_type: str, *inputs: ir.Value, **attributes: Any) -> ir.Value:
        """A node that leaves no operation of its own in the build."""
        return self._append(op_type, 1, inputs, attributes, "_mark").outputs[0]

    def _append(
        self, op_type: str, count: int, inputs: Sequence[ir.Value | None], attributes: dict[str, Any], suffix: str
    ) -> ir.Node:
        outputs = [ir.Value(name=self._fresh("_out")) for _ in range(count)]
        domain = DOMAIN if op_type.startswith("Hz") else ""
        node = ir.node(op_type, inputs, attributes, domain=domain, outputs=outputs, name=self._fresh(suffix))
        self.graph.append(node)
        return node

    def _fresh(self, suffix: str) -> str:
        return self._names.fresh(re.sub(r"[^\w./]", "_", self.expected.node, flags=re.ASCII)[-_LONGEST_NAME:] + suffix)
