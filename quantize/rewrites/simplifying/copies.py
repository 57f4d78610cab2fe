"""Sparing the copies that exporters make with Expand, Gather and GatherND."""

import math

import numpy as np
import onnx_ir as ir

from quantize.rewrites.match import ELEMENTWISE_OPS, made_by, operands, rank_of
from targets.base.graph import attribute, constant, operand, shape_of, size_of
from targets.base.rewrite import Edit, Replacement, rule


@rule(*ELEMENTWISE_OPS - {"Clip", "PRelu"})
def expand_late(node: ir.Node, edit: Edit) -> Replacement:
    """Elementwise ops broadcast by themselves, so an Expand can wait, and often is then not needed at all."""
    expands = [made_by(value, "Expand") for value in operands(node)]
    if not any(expands):
        return None
    edit.ancestors += filter(None, expands)
    result = edit.like(node, *(value if each is None else operand(each) for value, each in zip(node.inputs, expands)))
    shape = shape_of(node.outputs[0])
    return result if shape_of(result) == shape else edit.op("Expand", result, edit.ints(shape))


@rule("GatherND")
def gather_nd_as_gather(node: ir.Node, edit: Edit) -> Replacement:
    """Constant coordinates are positions in the flattened axes."""
    indices, shape = constant(node.inputs[1]), shape_of(node.inputs[0])
    if indices is None or attribute(node, "batch_dims"):
        return None
    indexed, rest = shape[: indices.shape[-1]], shape[indices.shape[-1] :]
    positions = np.ravel_multi_index(tuple(indices.reshape(-1, len(indexed)).T), indexed, mode="wrap")
    rows = edit.reshape(operand(node), (math.prod(indexed), *rest))
    return edit.reshape(edit.op("Gather", rows, edit.ints(positions), axis=0), shape_of(node.outputs[0]))


@rule("Gather")
def whole_gather_as_reshape(node: ir.Node, edit: Edit) -> Replacement:
    indices, x = constant(node.inputs[1]), operand(node)
    if indices is None or size_of(x) != size_of(node.outputs[0]) or not rank_of(x):
        return None
    in_order = np.array_equal(indices.reshape(-1) % indices.size, np.arange(indices.size))
    return edit.reshape(x, shape_of(node.outputs[0])) if in_order else None


RULES = (expand_late, gather_nd_as_gather, whole_gather_as_reshape)
