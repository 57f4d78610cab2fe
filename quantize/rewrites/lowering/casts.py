"""Casts between types for which a target has no direct one."""

import onnx_ir as ir

from targets.base.graph import attribute, operand
from targets.base.rewrite import Edit, Replacement, rule

_FIT_INT32 = (ir.DataType.BOOL, ir.DataType.UINT8)


@rule("Cast")
def cast_by_way_of_int32(node: ir.Node, edit: Edit) -> Replacement:
    """Booleans and bytes lose nothing on the way."""
    if operand(node).dtype not in _FIT_INT32 or attribute(node, "to") == ir.DataType.INT32:
        return None
    return edit.like(node, edit.op("Cast", operand(node), to=int(ir.DataType.INT32)))
