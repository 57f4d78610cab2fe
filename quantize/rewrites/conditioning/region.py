"""A set of tensors whose channels can be changed together, because the constants around it can undo the change."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np
import onnx_ir as ir

from quantize.rewrites.match import at_rank, permutation, rank_of
from quantize.rewrites.trained import trained_encoding
from targets import measures
from targets.base.encoding import Array
from targets.base.graph import (
    array_of,
    attribute,
    constant,
    data_ports,
    input_at,
    is_constant,
    operand,
    producer_past,
    set_constant,
    shape_of,
    size_of,
    weight_axis,
)

# Linear, and alike for every channel.
LINEAR_MOVES = frozenset(
    {"Add", "AveragePool", "Concat", "Gather", "GlobalAveragePool", "Identity", "Pad", "ReduceMean", "ReduceSum"}
    | {"Reshape", "Resize", "Slice", "Split", "Sub", "Transpose"}
)
_ON_MAPS = frozenset({"AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool"})
# Takes an array and the axis of its channels.
Change = Callable[[Array, int], Array]


@dataclass
class Region:
    channels: int
    # Each computed tensor, with the axis of its channels.
    tensors: dict[ir.Value, int] = field(default_factory=dict)
    # Constants that are added to, or joined with, the tensors.
    constants: dict[ir.Value, int] = field(default_factory=dict)
    writers: list[ir.Node] = field(default_factory=list)
    readers: list[ir.Node] = field(default_factory=list)
    inner: list[ir.Node] = field(default_factory=list)

    def change_written(self, change: Change) -> None:
        """Change every constant that decides what the tensors hold."""
        written = [pair for node in self.writers for pair in written_constants(node)]
        for value, axis in (*self.constants.items(), *written):
            self.change_constant(value, axis, change)

    def change_read(self, change: Change) -> None:
        """Change every constant that multiplies the tensors."""
        for node in self.readers:
            self.change_constant(*_read_constant(node, self), change)

    def change_constant(self, value: ir.Value, axis: int, change: Change) -> None:
        """`axis` counts from the end where the constant may need broadcasting."""
        data = array_of(value)
        shape = list(at_rank(data.shape, max(data.ndim, -axis)))
        shape[axis] = self.channels
        changed = change(np.broadcast_to(data, shape), axis % len(shape))
        set_constant(value, np.ascontiguousarray(changed, np.float32))


def is_depthwise(node: ir.Node) -> bool:
    return node.op_type == "Conv" and weight_axis(node) is not None and measures.depthwise(node)


def layer_axis(node: ir.Node) -> int | None:
    """The channel axis of a dense or depthwise layer's input and output, where its constants are free to change."""
    if weight_axis(node) is None or not measures.constant_parameters(node) or attribute(node, "transA"):
        return None
    if trained_encoding(node.inputs[1]) is not None or (attribute(node, "group", 1) > 1 and not is_depthwise(node)):
        return None
    return 1 if node.op_type.startswith("Conv") else rank_of(node.outputs[0]) - 1


def is_last_axis_norm(node: ir.Node) -> bool:
    simple = len(node.outputs) == 1 and measures.constant_parameters(node)
    return node.op_type == "LayerNormalization" and simple and measures.on_last_axis(node)


def written_constants(node: ir.Node) -> list[tuple[ir.Value, int]]:
    axes = {1: -1 if node.op_type == "LayerNormalization" else weight_axis(node) or 0, 2: -1}
    return [(value, axis) for index, axis in axes.items() if (value := input_at(node, index)) is not None]


def _read_constant(node: ir.Node, region: Region) -> tuple[ir.Value, int]:
    return operand(node, 1), 0 if is_depthwise(node) else 1 - (weight_axis(node) or 0)


def find_region(
    start: ir.Value,
    axis: int,
    passes: Callable[[ir.Node], bool],
    *,
    writes: Callable[[ir.Node], bool] = lambda node: False,
    reads: Callable[[ir.Node], bool] = lambda node: False,
    gates: Collection[str] = (),
    seen: set[ir.Value] | None = None,
) -> Region | None:
    """Spread through the nodes that `passes` takes, up to layers, and to norms that `writes` or `reads` takes.

    Of a Mul whose operand comes from one of `gates`, only the other operand belongs. None if anything else is met.
    `seen` gains the tensors that were visited either way, from which a search would only end the same.
    """
    region = Region(shape_of(start)[axis], {start: axis})
    pending = [start]
    for value in pending:
        if seen is not None:
            seen.add(value)
        producer = value.producer()
        if producer is None or value.is_graph_output() or trained_encoding(value) is not None:
            return None
        last = region.tensors[value] == rank_of(value) - 1
        sides = [(producer, region.writers, writes), *((node, region.readers, reads) for node in value.consumers())]
        for node, ends, takes_norm in sides:
            if node.domain or node.graph is not producer.graph or not measures.static_shapes(node):
                return None
            if passes(node):
                linked = _linked(node, value, region.tensors[value], gates)
                if linked is None or any(region.tensors.get(each, at) != at for each, at in linked.items()):
                    return None
                region.inner.append(node)
                pending += [each for each in linked if each not in region.tensors and not is_constant(each)]
                for each, at in linked.items():
                    (region.constants if is_constant(each) else region.tensors)[each] = at
            elif layer_axis(node) == region.tensors[value] or (last and takes_norm(node)):
                ends.append(node)
            else:
                return None
    region.inner = list(dict.fromkeys(region.inner))
    return region


def _linked(node: ir.Node, known: ir.Value, axis: int, gates: Collection[str]) -> dict[ir.Value, int] | None:
    """The node's tensors that have the channels of `known`, and on which axis."""
    if node.op_type in ("Add", "Mul", "Sub"):
        return _broadcast(node, known, axis - rank_of(known), gates)
    inputs = [operand(node, index) for index in data_ports(node)]
    inputs = inputs if node.op_type == "Concat" else inputs[:1]
    pairs = ((before, _axis_after(node, before)) for before in range(rank_of(inputs[0])))
    before, after = next(
        (pair for pair in pairs if pair[1] is not None and pair[known in node.outputs] == axis), (None, None)
    )
    if before is None or after is None or known not in (*inputs, *node.outputs):
        return None
    return dict.fromkeys(inputs, before) | dict.fromkeys(node.outputs, after)


def _broadcast(node: ir.Node, known: ir.Value, from_end: int, gates: Collection[str]) -> dict[ir.Value, int] | None:
    result = node.outputs[0]
    channels = shape_of(result)[from_end]
    operands = [operand(node, index) for index in (0, 1)]
    varying = [each for each in operands if at_rank(shape_of(each), rank_of(result))[from_end] == channels]
    if node.op_type != "Mul":
        members = operands if all(each in varying or is_constant(each) for each in operands) else []
    elif gates:
        members = [each for each in varying if not is_constant(each) and _op_of(each) not in gates]
        members = members if len(members) == 1 else []
    else:
        members = varying
    if not members or known not in (*members, result) or shape_of(known)[from_end] != channels:
        return None
    return {each: from_end if is_constant(each) else rank_of(each) + from_end for each in (*members, result)}


def _op_of(value: ir.Value) -> str:
    """What made a value, seen through reshapes."""
    node = producer_past(value, {"Reshape"})
    return "" if node is None else node.op_type


def _axis_after(node: ir.Node, axis: int) -> int | None:
    """Where an axis of the input is in the output; None if the node mixes or drops values along it."""
    before, after = shape_of(node.inputs[0]), shape_of(node.outputs[0])
    found: int | None = axis
    if node.op_type == "Transpose":
        found = permutation(node).index(axis)
    elif node.op_type == "Reshape":
        alike = (at for at in range(len(after)) if math.prod(after[:at]) == math.prod(before[:axis]))
        found = next((at for at in alike if after[at] == before[axis]), None)
    elif node.op_type in _ON_MAPS or node.op_type == "Conv":
        found = axis if axis == 1 and len(node.outputs) == 1 else None
    elif node.op_type.startswith("Reduce"):
        reduced = measures.reduced_axes(node)
        dropped = 0 if attribute(node, "keepdims") else sum(each < axis for each in reduced)
        found = axis - dropped if axis not in reduced and measures.constant_parameters(node) else None
    elif node.op_type in ("Concat", "Gather", "Split"):
        at = measures.axis(node) or 0
        found = None if axis == at else axis + (len(after) - len(before)) * (axis > at)
    elif node.op_type == "Slice":
        steps = constant(input_at(node, 4))
        found = axis if measures.constant_parameters(node) and (steps is None or (steps > 0).all()) else None
    elif node.op_type == "Pad":
        plain = measures.constant_parameters(node) and input_at(node, 3) is None
        zeros = input_at(node, 2) is None or (plain and not array_of(node.inputs[2]).any())
        found = axis if plain and zeros and not any(measures.padding(node)[axis :: len(before)]) else None
    elif node.op_type == "Resize" and attribute(node, "coordinate_transformation_mode") == "tf_crop_and_resize":
        found = None
    return found if found is not None and after[found] == before[axis] and size_of(node.outputs[0]) else None
