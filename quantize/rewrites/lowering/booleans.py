"""Booleans for targets that cannot cast to them."""

import onnx_ir as ir

from targets.base.graph import attribute, operand
from targets.base.rewrite import Edit, Replacement, rule


@rule("Cast")
def cast_to_bool_as_compare(node: ir.Node, edit: Edit) -> Replacement:
    """bool(x) = not (x == 0)."""
    x = operand(node)
    if attribute(node, "to") != ir.DataType.BOOL or x.dtype is None:
        return None
    return edit.op("Not", edit.op("Equal", x, edit.const(0, x.dtype.numpy())))
