"""Selecting parts of a tensor, in the forms that targets take."""

import itertools

import numpy as np
import onnx_ir as ir

from quantize.rewrites.match import REDUCE_OPS, rank_of
from targets import measures
from targets.base.graph import attribute, constant, input_at, operand, shape_of, size_of
from targets.base.rewrite import Edit, Replacement, rule


@rule("Gather")
def gather_with_flat_indices(node: ir.Node, edit: Edit) -> Replacement:
    """Indices as a vector, counted from the front where they are constant."""
    indices, known = operand(node, 1), constant(node.inputs[1])
    if rank_of(indices) == 1 and (known is None or known.min() >= 0):
        return None
    if known is None:
        flat = edit.reshape(indices, (size_of(indices),))
    else:
        flat = edit.const(known.reshape(-1) % shape_of(node.inputs[0])[attribute(node, "axis")], known.dtype)
    return edit.reshape(edit.like(node, operand(node), flat), shape_of(node.outputs[0]))


@rule("Gather")
def gather_as_slice(node: ir.Node, edit: Edit) -> Replacement:
    """Constant indices that count up by one."""
    if (known := constant(node.inputs[1])) is None:
        return None
    axis = attribute(node, "axis") % rank_of(node.inputs[0])
    indices = known.reshape(-1) % shape_of(node.inputs[0])[axis]
    if np.any(np.diff(indices) != 1):
        return None
    return edit.reshape(edit.slice(operand(node), axis, indices[0], indices[-1] + 1), shape_of(node.outputs[0]))


@rule("Split")
def split_as_slices(node: ir.Node, edit: Edit) -> Replacement:
    axis = attribute(node, "axis") % rank_of(node.inputs[0])
    ends = itertools.accumulate((shape_of(value)[axis] for value in node.outputs), initial=0)
    return [edit.slice(operand(node), axis, start, stop) for start, stop in itertools.pairwise(ends)]


@rule(*REDUCE_OPS)
def explicit_axes(node: ir.Node, edit: Edit) -> Replacement:
    """A reduction that lists its axes, with no `noop_with_empty_axes`."""
    axes = measures.reduced_axes(node)
    listed = input_at(node, 1) is not None and size_of(node.inputs[1]) and not attribute(node, "noop_with_empty_axes")
    if listed or not axes or not measures.constant_parameters(node):
        return None
    return edit.like(node, operand(node), edit.ints(axes), noop_with_empty_axes=None)
