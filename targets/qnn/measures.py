"""What only the QNN backends' limits ask about a node."""

import onnx_ir as ir

from targets.base.graph import shape_of


def channels_in_32s(node: ir.Node) -> bool:
    """Every input has a multiple of 32 channels."""
    return all(size % 32 == 0 for value in node.inputs for size in shape_of(value)[1:2])
