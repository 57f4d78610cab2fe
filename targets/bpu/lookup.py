"""Any function of one int8 tensor as the 256-entry table that the BPU runs."""

import numpy as np
import onnx_ir as ir

from targets.base.encoding import Array, Encoding
from targets.base.graph import IR_VERSION, OPSET, constant, name_of, silu_parts
from targets.base.runtime import Session

UNARY_OPS = frozenset(
    {"Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Celu", "Clip", "Cos", "Cosh", "Elu", "Erf"}
    | {"Exp", "Floor", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Log", "Mish", "Neg", "Pow", "Reciprocal"}
    | {"Relu", "Round", "Selu", "Sigmoid", "Sign", "Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Tan"}
    | {"Tanh", "ThresholdedRelu"}
)


def table(node: ir.Node, before: Encoding, after: Encoding) -> Array:
    """The output code of each input code, lowest first. ONNX Runtime works it out, as it did in validation."""
    reals = before.dequantize(np.arange(-128, 128))
    results = Session(_alone(node)).run({"x": reals})["y"].ravel()
    if silu_parts(node):
        results = results * reals
    # Codes outside the function's domain give NaN, which QuantizeLinear stores as the lowest code.
    with np.errstate(over="ignore"):
        return after.quantize(np.where(np.isnan(results), -np.inf, results))


def _alone(node: ir.Node) -> ir.Model:
    """The node as a model from "x" to "y". Of a SiLU, only the Sigmoid."""
    node = (silu_parts(node) or [node])[0]
    x, y = ir.val("x", ir.DataType.FLOAT, [256]), ir.val("y", ir.DataType.FLOAT)
    parameters = [value and _copy(value, f"p{index}") for index, value in enumerate(node.inputs[1:])]
    copy = ir.node(node.op_type, [x, *parameters], dict(node.attributes), outputs=[y], name=name_of(node))
    graph = ir.Graph([x], [y], nodes=[copy], initializers=list(filter(None, parameters)), opset_imports={"": OPSET})
    graph.name = "table"
    return ir.Model(graph, ir_version=IR_VERSION)


def _copy(value: ir.Value, name: str) -> ir.Value:
    tensor = ir.Tensor(np.asarray(constant(value)).reshape(()), name=name)
    return ir.val(name, tensor.dtype, tensor.shape, const_value=tensor)
