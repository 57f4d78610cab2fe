"""Taking QuantizeLinear and DequantizeLinear out of a model, while noting the encodings that they stood for."""

import math

import numpy as np
import onnx_ir as ir

from quantize.rewrites.evaluate import evaluate
from quantize.rewrites.match import made_by, operands, rank_of, scalar
from quantize.rewrites.signs import is_never_negative
from quantize.rewrites.trained import set_trained_encoding
from targets import measures
from targets.base.encoding import Encoding
from targets.base.graph import array_of, attribute, constant, input_at, is_constant, is_float, operand
from targets.base.rewrite import Edit, Replacement, rule
from targets.base.types import NumberType

_TYPES: dict[ir.DataType | None, NumberType] = {
    ir.DataType.INT4: "int4",
    ir.DataType.INT8: "int8",
    ir.DataType.UINT8: "uint8",
    ir.DataType.INT16: "int16",
    ir.DataType.UINT16: "uint16",
}
# These give the same on codes as on the real values.
_ON_CODES = ("DepthToSpace", "Flatten", "Gather", "MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
_RELU6_TOP = 6.0


def has_fake_quantization(model: ir.Model) -> bool:
    return any(node.op_type == "DequantizeLinear" for node in model.graph)


def _encoding(dequantize: ir.Node) -> Encoding | None:
    """None for what an `Encoding` cannot say: blocks, 8-bit floats, and a bias, whose scale follows from others."""
    type_ = _TYPES.get(operand(dequantize).dtype)
    if type_ is None or attribute(dequantize, "block_size"):
        return None
    scale, zero_point = array_of(dequantize.inputs[1]), constant(input_at(dequantize, 2))
    if not (np.isfinite(scale).all() and (scale > 0).all()):
        return None
    axis = None if scale.size == 1 else attribute(dequantize, "axis") % rank_of(dequantize.inputs[0])
    shape = () if axis is None else (-1,)
    return Encoding.of(type_, scale.reshape(shape), 0 if zero_point is None else zero_point.reshape(shape), axis)


def _noted(value: ir.Value, encoding: Encoding | None) -> ir.Value:
    if encoding is not None:
        set_trained_encoding(value, encoding)
    return value


@rule("DequantizeLinear", any_shape=True)
def strip_fake_quantization(node: ir.Node, edit: Edit) -> Replacement:
    """A weight becomes its real values, which lie on its grid. An activation is no longer rounded."""
    codes, result = operand(node), node.outputs[0]
    if not measures.constant_parameters(node) or not is_float(result):
        return None
    encoding, source = _encoding(node), codes.producer()
    if is_constant(codes):
        return _noted(edit.const(evaluate(node, *map(constant, node.inputs))[0]), encoding)
    if source is None or source.domain:
        return None
    if source.op_type == "QuantizeLinear" and _undoes(node, source):
        x = operand(source)
        if encoding is not None and is_constant(x):
            return _noted(edit.const(encoding.round_trip(array_of(x))), encoding)
        _noted(result, encoding)
        return _with_absorbed_activation(edit, x, encoding)
    if encoding is None or encoding.axis is not None:
        return None
    return _moved_up(edit, node, source, encoding)


def _undoes(dequantize: ir.Node, quantize: ir.Node) -> bool:
    if not is_float(quantize.inputs[0]) or not measures.constant_parameters(quantize):
        return False
    pairs = ([constant(input_at(node, index)) for node in (dequantize, quantize)] for index in (1, 2))
    numbers = (
        [np.zeros(1) if data is None else data.astype(np.float64).reshape(-1) for data in pair] for pair in pairs
    )
    return all(np.array_equal(a, b) or not (a.any() or b.any()) for a, b in numbers)


def _with_absorbed_activation(edit: Edit, x: ir.Value, encoding: Encoding | None) -> ir.Value:
    """Quantizers delete a Relu or Relu6 whose clamping the encoding does. Without the encoding it is needed again."""
    if encoding is None or encoding.bounds[0] != 0 or x.producer() is None or is_never_negative(x):
        return x
    if math.isclose(encoding.bounds[1], _RELU6_TOP, rel_tol=1e-4):
        return edit.op("Clip", x, edit.const(0), edit.const(_RELU6_TOP))
    return edit.op("Relu", x)


def _moved_up(edit: Edit, node: ir.Node, source: ir.Node, encoding: Encoding) -> ir.Value | None:
    """Dequantize ahead of an op that works on the codes, which brings it nearer to its QuantizeLinear."""
    clips = source.op_type == "Clip" and measures.constant_parameters(source)
    if len(source.outputs) > 1 or not (clips or made_by(operand(node), *_ON_CODES)):
        return None
    real = edit.like(node, operand(source), *operands(node)[1:])
    _noted(node.outputs[0], encoding)
    if not clips:
        return edit.redo(source, real, *source.inputs[1:])
    codes = (scalar(bound) for bound in source.inputs[1:])
    return edit.redo(
        source, real, *(None if c is None else edit.const(encoding.dequantize(np.array(c))) for c in codes)
    )
