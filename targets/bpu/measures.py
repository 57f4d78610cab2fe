"""What the BPU's limits ask about a node, beyond `targets.measures`."""

import onnx_ir as ir

from targets.base.graph import is_constant, shape_of


def adds_equal_maps(node: ir.Node) -> bool:
    """Both operands are computed and have one shape."""
    left, right = node.inputs
    return shape_of(left) == shape_of(right) and not is_constant(left) and not is_constant(right)
