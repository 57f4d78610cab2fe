"""The indexing and casting with which transformers build their masks."""

import math

import numpy as np
import onnx_ir as ir

from targets.base.graph import attribute, constant, operand, shape_of
from targets.base.rewrite import Edit, Replacement, rule

_FIT_INT32 = (ir.DataType.BOOL, ir.DataType.UINT8)


@rule("GatherND")
def gather_nd_as_gather(node: ir.Node, edit: Edit) -> Replacement:
    """Merge the indexed axes, so that each constant tuple of indices is one number."""
    indices, shape = constant(node.inputs[1]), shape_of(node.inputs[0])
    if indices is None or attribute(node, "batch_dims"):
        return None
    indexed, rest = shape[: indices.shape[-1]], shape[indices.shape[-1] :]
    positions = np.ravel_multi_index(tuple(indices.reshape(-1, len(indexed)).T), indexed, mode="wrap")
    rows = edit.reshape(operand(node), (math.prod(indexed), math.prod(rest)))
    return edit.reshape(edit.op("Gather", rows, edit.ints(positions), axis=0), shape_of(node.outputs[0]))


@rule("Cast")
def cast_by_way_of_int32(node: ir.Node, edit: Edit) -> Replacement:
    """Booleans and bytes lose nothing on the way."""
    if operand(node).dtype not in _FIT_INT32 or attribute(node, "to") == ir.DataType.INT32:
        return None
    return edit.like(node, edit.op("Cast", operand(node), to=int(ir.DataType.INT32)))
