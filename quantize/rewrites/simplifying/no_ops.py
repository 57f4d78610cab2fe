"""Removing nodes that change nothing, or that repeat another node."""

import math
from collections.abc import Container, Hashable

import numpy as np
import onnx_ir as ir

from quantize.rewrites.match import operands, scalar
from quantize.rewrites.simplifying.constants import RANDOM_OPS
from quantize.rewrites.trained import trained_encoding
from targets.base.graph import constant, inherit_origin, input_at, name_of, operand, shape_of, size_of
from targets.base.rewrite import Applied, Edit, Replacement, is_static, remove_unused, rule

# For each op, the operand that does nothing, and the positions in which it does.
_NEUTRAL = {"Add": (0, (0, 1)), "Sub": (0, (1,)), "Mul": (1, (0, 1)), "Div": (1, (1,)), "Pow": (1, (1,))}
_NEUTRAL |= {"And": (1, (0, 1)), "Or": (0, (0, 1))}
_LARGEST_COMPARED_CONSTANT = 64


def _broadcast(edit: Edit, value: ir.Value) -> ir.Value:
    shape = shape_of(edit.node.outputs[0])
    if size_of(value) == math.prod(shape):
        return edit.reshape(value, shape)
    return edit.op("Expand", value, edit.ints(shape))


@rule("Identity", "Dropout", "Cast", any_shape=True)
def drop_identity(node: ir.Node, edit: Edit) -> Replacement:
    if node.op_type == "Cast" and operand(node).dtype != node.attributes["to"].as_int():
        return None
    training = input_at(node, 2)
    return operand(node) if training is None or scalar(training) == 0 else None


@rule("Expand", "Pad", "Slice", "Split", "Tile")
def drop_whole_copy(node: ir.Node, edit: Edit) -> Replacement:
    if shape_of(node.inputs[0]) != shape_of(node.outputs[0]):
        return None
    if node.op_type == "Pad" and ((pads := constant(node.inputs[1])) is None or pads.any()):
        return None
    if node.op_type == "Slice" and (steps := input_at(node, 4)) is not None:
        return operand(node) if (data := constant(steps)) is not None and (data > 0).all() else None
    return operand(node)


@rule(*_NEUTRAL)
def drop_neutral_operand(node: ir.Node, edit: Edit) -> Replacement:
    neutral, positions = _NEUTRAL[node.op_type]
    for index in positions:
        data, other = constant(node.inputs[index]), operand(node, 1 - index)
        if data is not None and np.all(data == neutral):
            return _broadcast(edit, other)
    return None


@rule("Where")
def drop_decided_where(node: ir.Node, edit: Edit) -> Replacement:
    condition = constant(node.inputs[0])
    if condition is None or condition.any() != condition.all():
        return None
    return _broadcast(edit, operand(node, 1 if condition.all() else 2))


@rule("Concat", any_shape=True)
def drop_empty_parts(node: ir.Node, edit: Edit) -> Replacement:
    parts = [value for value in operands(node) if not is_static(value) or size_of(value)]
    if len(parts) == 1:
        return parts[0]
    return edit.like(node, *parts) if 0 < len(parts) < len(node.inputs) else None


def drop_duplicates(graph: ir.Graph, ops: Container[str] | None = None) -> list[Applied]:
    """Let the readers of a node that repeats an earlier one read that one instead."""
    alike: dict[Hashable, list[ir.Node]] = {}
    for node in [each for each in graph if ops is None or each.op_type in ops]:
        if (key := _signature(node)) is not None:
            alike.setdefault(key, []).append(node)
            if (first := alike[key][0]) is not node:
                ir.convenience.replace_all_uses_with(node.outputs, first.outputs)
    groups = [nodes for nodes in alike.values() if len(nodes) > 1]
    for nodes in groups:
        inherit_origin(nodes[0], nodes)
        remove_unused(nodes[1:])
    return [Applied("drop_duplicate", name_of(node)) for nodes in groups for node in nodes[1:]]


def _signature(node: ir.Node) -> Hashable | None:
    """Equal for nodes that compute the same."""
    opaque = (ir.AttributeType.GRAPH, ir.AttributeType.TENSOR)
    if node.op_type in RANDOM_OPS or any(each.type in opaque for each in node.attributes.values()):
        return None
    if node.domain or any(value.is_graph_output() for value in node.outputs):
        return None
    attributes = tuple(sorted((name, repr(each.value)) for name, each in node.attributes.items()))
    outputs = tuple((bool(value.name), trained_encoding(value)) for value in node.outputs)
    return node.op_type, attributes, tuple(map(_identity, node.inputs)), outputs


def _identity(value: ir.Value | None) -> Hashable:
    tensor = None if value is None else value.const_value
    if tensor is None or tensor.size > _LARGEST_COMPARED_CONSTANT or tensor.dtype == ir.DataType.STRING:
        return value
    return tensor.dtype, shape_of(value), tensor.tobytes()


RULES = (drop_identity, drop_whole_copy, drop_neutral_operand, drop_decided_where, drop_empty_parts)
