"""Constants of layers, respelt so that the HTP's kernels give the validated result.

At 16 bits the matrix unit drops the low bits of a layer's sum, of its bias and of its input's zero-point term, each
apart. That shifts every channel by about one input step, and a depthwise network can amplify the shifts to more than
all its rounding error. Before v73, multipliers have only the digits of fp16, which shifts 8-bit layers too. The shifts
are known in advance, so the bias takes them back.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from targets import measures
from targets.base.encoding import Array, Encoding
from targets.base.graph import array_of, input_at, is_constant, operand, set_constant, weight_axis
from targets.base.types import BITS, code_range
from targets.plan import Plan
from targets.vendor import Handover

# A depthwise Conv with stride 2 and one of these kernels runs on the vector unit, which keeps every bit.
_VECTOR_KERNELS = ((3, 3), (5, 5), (6, 6), (7, 7))
_LEAST_VECTOR_MULTIPLIER = 2.0**-16
_FP16_DIGITS = 11
# In output steps: before v73, an 8-bit result is on average this much under the nearest code.
_NARROW_ROUNDING_LOSS = 0.044
# From the middle of a step, in steps. The compiler's own rounding must not carry a bias into the next one.
_SAFE_REACH = 0.45


@dataclass(frozen=True)
class _Layer:
    """One node, in the Q/DQ model and in the float model."""

    quantized: ir.Node
    real: ir.Node
    data: Encoding
    weights: Encoding
    bias: Encoding
    result: Encoding

    @property
    def multipliers(self) -> Array:
        """For each channel, the output steps in one unit of the sum."""
        return self.bias.scale.astype(np.float64) / float(self.result.scale)

    def codes(self, index: int) -> Array:
        return array_of(self._stored(index))

    def store(self, index: int, codes: Array) -> None:
        set_constant(self._stored(index), codes)
        set_constant(operand(self.real, index), (self.weights if index == 1 else self.bias).dequantize(codes))
        operand(self.quantized, index).shape = ir.Shape(codes.shape)

    def _stored(self, index: int) -> ir.Value:
        decoding = operand(self.quantized, index).producer()
        assert decoding is not None
        return operand(decoding)


def respell(handover: Handover, quantized: ir.Graph, real: ir.Graph) -> None:
    fp16_multipliers = handover.target.chip["fp16_multipliers"]
    for layer in _layers(handover.plan, quantized, real):
        is_wide = BITS[layer.data.type] > 8
        if _runs_on_vector_unit(layer):
            if is_wide and _is_padded_wrongly(layer):
                _grow_kernel(layer)
        elif is_wide:
            layer.store(2, _wide_bias(layer, fp16_multipliers=fp16_multipliers))
        elif fp16_multipliers:
            layer.store(2, _narrow_bias(layer))


def _layers(plan: Plan, quantized: ir.Graph, real: ir.Graph) -> Iterator[_Layer]:
    twins = {node.name: node for node in quantized}
    for node in real:
        if weight_axis(node) is not None and is_constant(input_at(node, 2)):
            data, weights, bias = (plan.read_as(node, index) for index in range(3))
            result = plan.rounded_as(node.outputs[0])
            if data and weights and result and bias and bias.type == "int32":
                yield _Layer(twins[node.name], node, data, weights, bias, result)


def _runs_on_vector_unit(layer: _Layer) -> bool:
    node = layer.real
    return (
        node.op_type == "Conv"
        and measures.depthwise(node)
        and measures.input_channels(node) != 1
        and measures.stride(node) == (2, 2)
        and measures.kernel(node) in _VECTOR_KERNELS
        and BITS[layer.weights.type] <= 8
        and layer.multipliers.min() >= _LEAST_VECTOR_MULTIPLIER
    )


def _is_padded_wrongly(layer: _Layer) -> bool:
    """In every other row, the 5x5 kernel pads on the left with one byte of the zero point in place of the other."""
    high, low = divmod(_unsigned_zero_point(layer.data), 256)
    return measures.kernel(layer.real) == (5, 5) and measures.padding(layer.real)[1] > 0 and high != low


def _grow_kernel(layer: _Layer) -> None:
    """To 6x6, with zeros."""
    top, left, bottom, right = measures.padding(layer.real)
    layer.store(1, np.pad(layer.codes(1), ((0, 0), (0, 0), (0, 1), (0, 1))))
    for node in (layer.quantized, layer.real):
        node.attributes["kernel_shape"] = ir.AttrInt64s("kernel_shape", [6, 6])
        node.attributes["pads"] = ir.AttrInt64s("pads", [top, left, bottom + 1, right + 1])


def _narrow_bias(layer: _Layer) -> Array:
    """The output's zero point joins the sum by the exact multiplier, and leaves it by the rounded one."""
    zero_point, multipliers = _unsigned_zero_point(layer.result), layer.multipliers
    shift = (zero_point + _NARROW_ROUNDING_LOSS) / _in_fp16_digits(multipliers) - zero_point / multipliers
    return np.rint(layer.codes(2) + shift).astype(np.int32)


def _wide_bias(layer: _Layer, *, fp16_multipliers: bool) -> Array:
    """The codes nearest to the validated ones with which each channel's mean comes out most nearly right."""
    step = 2.0 ** max(BITS[layer.weights.type], 8)
    bias = layer.codes(2).astype(np.float64)
    wanted = bias + (step - 1) / 2 + _lost_with_zero_point(layer, step)
    if fp16_multipliers:
        # The output's zero point joins the bias, by the exact multiplier, and the total is rounded down.
        zero_point = _unsigned_zero_point(layer.result)
        steps = np.rint((wanted + zero_point / _in_fp16_digits(layer.multipliers)) / step)
        middle = (steps + 0.5) * step - zero_point / layer.multipliers
    else:
        # The bias is rounded to nearest beside 16-bit weights, and towards zero beside narrower ones.
        steps = np.rint(wanted / step)
        middle = (steps if BITS[layer.weights.type] > 8 else steps + np.sign(steps) / 2) * step
    return np.rint(np.clip(bias, middle - _SAFE_REACH * step, middle + _SAFE_REACH * step)).astype(np.int32)


def _lost_with_zero_point(layer: _Layer, step: float) -> Array | float:
    """How much too much is subtracted for the input's zero point. In a ConvTranspose it differs from cell to cell."""
    if layer.real.op_type == "ConvTranspose":
        return 0.0
    weights = np.moveaxis(layer.codes(1).astype(np.int32), weight_axis(layer.real) or 0, 0)
    term = _unsigned_zero_point(layer.data) * weights.reshape(len(weights), -1).sum(1, dtype=np.float64)
    return np.asarray(np.floor(term / step + 0.5) * step - term)


def _unsigned_zero_point(encoding: Encoding) -> int:
    return int(encoding.zero_point) - code_range(encoding.type)[0]


def _in_fp16_digits(values: Array) -> Array:
    fraction, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(np.ldexp(fraction, _FP16_DIGITS)), exponent - _FP16_DIGITS))
