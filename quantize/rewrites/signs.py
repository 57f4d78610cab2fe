"""What the graph alone tells about the sign of a tensor."""

import onnx_ir as ir

from quantize.rewrites.match import made_by, operands
from quantize.rewrites.trained import trained_encoding
from targets import measures
from targets.base.graph import constant

_DEEPEST = 6
_NEVER_NEGATIVE = frozenset({"Abs", "Exp", "HardSigmoid", "Relu", "Sigmoid", "Softmax", "Softplus", "Sqrt"})
_AS_FIRST_INPUT = frozenset(
    {"AveragePool", "DepthToSpace", "Expand", "Flatten", "Gather", "GlobalAveragePool", "GlobalMaxPool", "MaxPool"}
    | {"ReduceMax", "ReduceMean", "ReduceSum", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"}
)
_AS_ALL_INPUTS = frozenset({"Add", "Concat", "Max", "Min", "Mul"})


def is_never_negative(value: ir.Value, depth: int = _DEEPEST) -> bool:
    if (data := constant(value)) is not None:
        return bool(data.min(initial=0) >= 0)
    if (encoding := trained_encoding(value)) is not None and encoding.bounds[0] == 0:
        return True
    if not depth or (node := made_by(value)) is None:
        return False
    if node.op_type == "Clip":
        return min(measures.clip_bounds(node) or (-1,)) >= 0
    keeps_sign = node.op_type in _AS_FIRST_INPUT or (
        node.op_type == "Resize" and node.attributes.get_string("mode") != "cubic"
    )
    inputs = operands(node)[:1] if keeps_sign else operands(node) if node.op_type in _AS_ALL_INPUTS else []
    return node.op_type in _NEVER_NEGATIVE or (bool(inputs) and all(is_never_negative(v, depth - 1) for v in inputs))
