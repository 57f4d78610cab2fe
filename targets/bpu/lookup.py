"""Any function of one tensor as the results that the BPU's lookup tables have to give."""

import numpy as np
import onnx_ir as ir

from targets.base.encoding import Array, Encoding
from targets.base.errors import UnsupportedError
from targets.base.graph import IR_VERSION, OPSET, constant, name_of, silu_parts
from targets.base.runtime import Session
from targets.bpu.interpolation import SAMPLED_CODES, Interpolation, interpolation

UNARY_OPS = frozenset(
    {"Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Celu", "Clip", "Cos", "Cosh", "Elu", "Erf"}
    | {"Exp", "Floor", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Log", "Mish", "Neg", "Pow", "Reciprocal"}
    | {"Relu", "Round", "Selu", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Tan"}
    | {"Tanh", "ThresholdedRelu"}
)


def table(node: ir.Node, before: Encoding, after: Encoding) -> Array:
    """Of an int8 function: the output code of each input code, lowest first."""
    return _results(node, before, np.arange(-128, 128), after)


def interpolated(node: ir.Node, before: Encoding, after: Encoding) -> Interpolation:
    """Of an int16 function."""
    found = interpolation(_results(node, before, SAMPLED_CODES, after))
    if found is None:
        raise UnsupportedError(
            f"{node.name}: the BPU's int16 tables cannot follow this {node.op_type} up to {before.bounds[1]:.4g}. "
            "Give the node an override with `precision: float` or `precision: int8`."
        )
    return found


def _results(node: ir.Node, before: Encoding, codes: Array, after: Encoding) -> Array:
    """ONNX Runtime works them out, as it did in validation."""
    reals = before.dequantize(codes)
    results = Session(_alone(node, len(codes))).run({"x": reals})["y"].ravel()
    if silu_parts(node):
        results = results * reals
    with np.errstate(over="ignore"):
        return after.quantize(_continued(results))


def _continued(results: Array) -> Array:
    """The chip's rounding can step just outside a function's domain. There it gets the result at the edge."""
    defined = np.flatnonzero(~np.isnan(results))
    if not defined.size:
        return np.zeros_like(results)
    return results[defined.take(np.searchsorted(defined, np.arange(len(results))), mode="clip")]


def _alone(node: ir.Node, size: int) -> ir.Model:
    """The node as a model from "x" to "y". Of a SiLU, only the Sigmoid."""
    node = (silu_parts(node) or [node])[0]
    x, y = ir.val("x", ir.DataType.FLOAT, [size]), ir.val("y", ir.DataType.FLOAT)
    parameters = [value and _copy(value, f"p{index}") for index, value in enumerate(node.inputs[1:])]
    copy = ir.node(node.op_type, [x, *parameters], dict(node.attributes), outputs=[y], name=name_of(node))
    graph = ir.Graph([x], [y], nodes=[copy], initializers=list(filter(None, parameters)), opset_imports={"": OPSET})
    graph.name = "table"
    return ir.Model(graph, ir_version=IR_VERSION)


def _copy(value: ir.Value, name: str) -> ir.Value:
    tensor = ir.Tensor(np.asarray(constant(value)).reshape(()), name=name)
    return ir.val(name, tensor.dtype, tensor.shape, const_value=tensor)
