"""What a target's limits can ask about a node, besides its ONNX attributes.

A measure returns a value, a tuple of values, or None where it does not apply. A vendor adds its own in the same
way in `targets/VENDOR/measures.py`. Messages call a measure by its name, with spaces for underscores.
"""

import math
from collections.abc import Callable
from typing import Any

import onnx_ir as ir

from targets.base.graph import attribute, constant, data_ports, input_at, is_constant, shape_of, size_of

Measure = Callable[[ir.Node], Any]


def _tensors(node: ir.Node) -> list[ir.Value]:
    return [value for value in (*node.inputs, *node.outputs) if value is not None and value.name]


def _spatial_rank(node: ir.Node) -> int:
    return len(shape_of(node.inputs[0])) - 2


def rank(node: ir.Node) -> int:
    """Of the first input."""
    return len(shape_of(input_at(node, 0)))


def largest_rank(node: ir.Node) -> int:
    return max(len(shape_of(value)) for value in _tensors(node))


def static_shapes(node: ir.Node) -> bool:
    return all(value.shape is not None and value.shape.is_static() for value in _tensors(node))


def input_count(node: ir.Node) -> int:
    return sum(value is not None for value in node.inputs)


def output_count(node: ir.Node) -> int:
    return sum(bool(value.uses()) or value.is_graph_output() for value in node.outputs)


def constant_operands(node: ir.Node) -> int:
    return sum(is_constant(node.inputs[index]) for index in data_ports(node))


def constant_second_input(node: ir.Node) -> bool:
    return is_constant(input_at(node, 1))


def constant_parameters(node: ir.Node) -> bool:
    """Every input after the first is a constant."""
    return all(value is None or is_constant(value) for value in node.inputs[1:])


def second_input_rank(node: ir.Node) -> int:
    return len(shape_of(input_at(node, 1)))


def second_input_size(node: ir.Node) -> int:
    return size_of(input_at(node, 1))


def batch(node: ir.Node) -> int | None:
    return next(iter(shape_of(input_at(node, 0))), None)


def input_channels(node: ir.Node) -> int | None:
    return shape_of(node.inputs[0])[1] if rank(node) > 1 else None


def output_channels(node: ir.Node) -> int | None:
    shape = shape_of(node.outputs[0])
    return shape[1] if len(shape) > 1 else None


def map_size(node: ir.Node) -> tuple[int, ...]:
    """Height and width of the first input."""
    return shape_of(node.inputs[0])[2:]


def kernel(node: ir.Node) -> tuple[int, ...]:
    if node.op_type in ("Conv", "ConvTranspose"):
        return shape_of(node.inputs[1])[2:]
    return tuple(attribute(node, "kernel_shape") or map_size(node))


def stride(node: ir.Node) -> tuple[int, ...]:
    return tuple(attribute(node, "strides") or (1,) * _spatial_rank(node))


def dilation(node: ir.Node) -> tuple[int, ...]:
    return tuple(attribute(node, "dilations") or (1,) * _spatial_rank(node))


def padding(node: ir.Node) -> tuple[int, ...]:
    """All the leading pads, then all the trailing ones."""
    if node.op_type == "Pad":
        pads = constant(node.inputs[1])
        return () if pads is None else tuple(pads.tolist())
    return tuple(attribute(node, "pads") or (0, 0) * _spatial_rank(node))


def depthwise(node: ir.Node) -> bool:
    return bool(attribute(node, "group", 1) == input_channels(node) == output_channels(node))


def axis(node: ir.Node) -> int | None:
    """Counted from the front."""
    found = attribute(node, "axis")
    return None if found is None else int(found % max(rank(node), 1))


def on_last_axis(node: ir.Node) -> bool:
    return axis(node) == rank(node) - 1


def reduced_axes(node: ir.Node) -> tuple[int, ...]:
    axes = constant(input_at(node, 1))
    if axes is None or not axes.size:
        return () if attribute(node, "noop_with_empty_axes") else tuple(range(rank(node)))
    return tuple(sorted(int(each) % rank(node) for each in axes))


def resize_factors(node: ir.Node) -> tuple[float, ...]:
    """Per axis, batch and channels included."""
    return tuple(after / max(before, 1) for before, after in zip(shape_of(node.inputs[0]), shape_of(node.outputs[0])))


def clip_bounds(node: ir.Node) -> tuple[float, float] | None:
    """Of a Relu, or of a Clip whose bounds are constants."""
    if node.op_type == "Relu":
        return 0.0, math.inf
    if node.op_type != "Clip" or not constant_parameters(node):
        return None
    low, high = (constant(input_at(node, index)) for index in (1, 2))
    return -math.inf if low is None else float(low.item()), math.inf if high is None else float(high.item())


def is_relu_or_relu6(node: ir.Node) -> bool:
    return clip_bounds(node) in ((0.0, math.inf), (0.0, 6.0))
