"""The shape of a plan, before it has numbers: what is rounded to which type, and what shares a scale."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import onnx_ir as ir

from quantize.planning.fusion import fuse
from targets.base.graph import constant, data_ports, input_at, is_constant, is_float, name_of, operand, weight_axis
from targets.base.types import BITS, NumberType, is_fixed_point
from targets.limits import entry, holds, op_name
from targets.plan import Placement
from targets.schema import Condition, FixedEncoding, Grid, Op, Target

# Ops whose every output value is one of their input values, so that a shared encoding rounds nothing anew.
SELECTING_OPS = frozenset(
    {"Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "GatherND", "GlobalMaxPool"}
    | {"Identity", "Max", "MaxPool", "Min", "ReduceMax", "ReduceMin", "Reshape", "Slice", "SpaceToDepth", "Split"}
    | {"Squeeze", "Tile", "Transpose", "Unsqueeze"}
)


@dataclass(eq=False)
class Slot:
    """One tensor in one type: as it is produced or stored, or, with `ports`, as converted for those readers."""

    value: ir.Value
    grid: Grid
    ports: list[tuple[str, int]] = field(default_factory=list)
    # Its values are on the grid already, because an earlier slot of the group rounded them.
    is_copy: bool = False


@dataclass(eq=False)
class Group:
    """Slots that share a scale."""

    slots: list[Slot]
    fixed: tuple[NumberType, FixedEncoding] | None = None
    # The range must start at zero and end at or below this.
    clamp: float | None = None
    symmetric: bool = False
    smallest_scale: float = 0.0
    scale_step: float = 0.0

    @property
    def grid(self) -> Grid:
        return self.slots[0].grid

    def legal_scale(self, scale: float) -> float:
        """The finest scale that the chip computes correctly and that is no finer than this one."""
        scale = max(scale, self.smallest_scale)
        return math.ceil(scale / self.scale_step) * self.scale_step if self.scale_step else scale

    @property
    def rounded(self) -> list[ir.Value]:
        """The activations that lose something to this group's encoding."""
        return list(dict.fromkeys(s.value for s in self.slots if not s.is_copy and not is_constant(s.value)))


@dataclass(frozen=True)
class Weights:
    """The constant at input 1 of a node that multiplies by it, and the int32 bias that follows from it."""

    node: ir.Node
    grid: Grid
    axis: int | None
    bias: ir.Value | None


@dataclass
class Layout:
    placements: Mapping[str, Placement]
    fused: set[str]
    groups: list[Group]
    weights: list[Weights]


def lay_out(
    target: Target, graph: ir.Graph, placements: Mapping[str, Placement], weight_bits: Mapping[str, int]
) -> Layout:
    """`weight_bits` has an entry for each layer with weights."""
    return _Builder(target, graph, placements, weight_bits).layout()


class _Builder:
    def __init__(
        self, target: Target, graph: ir.Graph, placements: Mapping[str, Placement], weight_bits: Mapping[str, int]
    ) -> None:
        self.target, self.graph, self.placements, self.weight_bits = target, graph, placements, weight_bits
        self.fused = fuse(target, graph, placements)
        self.weights: list[Weights] = []
        self.produced: dict[ir.Value, Slot] = {}
        self.converted: dict[tuple[ir.Value, Grid], Slot] = {}
        self.group_of: dict[Slot, Group] = {}

    def layout(self) -> Layout:
        for node in self.graph:
            type_ = self._rounding_type(node)
            if type_ is not None:
                op = entry(self.target, node) or Op()
                inputs = self._read(node, op, type_)
                outputs = self._write(node, op, type_)
                if op.is_tied(type_) and is_fixed_point(type_):
                    self._tie(node, inputs, outputs)
        for (value, _), slot in self.converted.items():
            # A float tensor that all its readers want alike is simply produced that way.
            if value not in self.produced and len(slot.ports) == len(value.uses()) and not value.is_graph_output():
                slot.ports = []
        groups = list(dict.fromkeys(self.group_of.values()))
        for group in groups:
            group.symmetric = group.grid.symmetric and not self._may_have_zero_point(group)
        return Layout(self.placements, self.fused.inner, groups, self.weights)

    def _rounding_type(self, node: ir.Node) -> NumberType | None:
        placement = self.placements.get(name_of(node))
        if placement is None or placement.place == "cpu" or placement.type == "plain" or placement.type == "fp32":
            return None
        return placement.type

    def _read(self, node: ir.Node, op: Op, type_: NumberType) -> list[tuple[int, Slot]]:
        native = self.target.activation_grid(type_)
        stores: dict[int, Grid | str] = dict.fromkeys(data_ports(node), native)
        axis = weight_axis(node) if is_fixed_point(type_) else None
        if axis is not None:
            stores[1] = self.target.weight_grid(type_, self.weight_bits[name_of(node)])
            stores |= {2: "bias"} if is_constant(input_at(node, 2)) else {}
        for port in reversed(op.ports) if is_fixed_point(type_) else ():
            value = input_at(node, port.index)
            in_scope = (port.types is None or type_ in port.types) and port.constant in (None, is_constant(value))
            if is_float(value) and in_scope and holds(self.target, node, port.when):
                stores[port.index] = native if port.store == "data" else port.store
        bias = input_at(node, 2) if stores.get(2) == "bias" and is_constant(input_at(node, 2)) else None
        grid = stores.get(1)
        if isinstance(grid, Grid) and is_constant(node.inputs[1]) and (axis is not None or bias is not None):
            self.weights.append(Weights(node, grid, axis if grid.per_channel else None, bias))
            del stores[1]
        return [
            (index, self._slot_read(node, index, store))
            for index, store in stores.items()
            if isinstance(store, Grid) and name_of(node.inputs[index]) not in self.fused.inner
        ]

    def _slot_read(self, node: ir.Node, index: int, grid: Grid) -> Slot:
        value = operand(node, index)
        if is_constant(value):
            return self._new_slot(value, grid)
        source = self.produced.get(value)
        if source is not None and source.grid == grid:
            return source
        if (value, grid) not in self.converted:
            slot = self.converted[value, grid] = self._new_slot(value, grid)
            if source is not None and _differ_by_offset(source.grid, grid):
                slot.is_copy = True
                self._join(source, slot)
        self.converted[value, grid].ports.append((name_of(node), index))
        return self.converted[value, grid]

    def _write(self, node: ir.Node, op: Op, type_: NumberType) -> list[Slot]:
        slots = []
        in_scope = op.float_output_types is None or type_ in op.float_output_types
        may_stay_float = op.float_output and in_scope and holds(self.target, node, op.float_output_when)
        for value in filter(is_float, node.outputs):
            unread = not value.uses() and not value.is_graph_output()
            if unread or name_of(value) in self.fused.inner or (may_stay_float and self._leaves_npu(value)):
                continue
            slot = self.produced[value] = self._new_slot(value, self.target.activation_grid(type_))
            self.group_of[slot].clamp = self.fused.clamped.get(name_of(value))
            self.group_of[slot].fixed = (type_, op.fixed[type_]) if type_ in op.fixed else None
            self.group_of[slot].smallest_scale = op.smallest_scale.get(type_, 0.0)
            self.group_of[slot].scale_step = op.scale_step.get(type_, 0.0)
            slots.append(slot)
        return slots

    def _leaves_npu(self, value: ir.Value) -> bool:
        """A compiler carries a scale back through tied ops, also where the CPU runs them."""
        readers, seen = list(value.consumers()), set()
        for reader in readers:
            if self._rounding_type(reader):
                return False
            if reader not in seen and (entry(self.target, reader) or Op()).tied:
                seen.add(reader)
                readers += [each for result in filter(is_float, reader.outputs) for each in result.consumers()]
        return True

    def _tie(self, node: ir.Node, inputs: list[tuple[int, Slot]], outputs: list[Slot]) -> None:
        fill = constant(input_at(node, 2)) if node.op_type == "Pad" else None
        adds_values = len(inputs) > 1 or (fill is not None and bool(fill.any()))
        members = list(outputs)
        for index, slot in inputs:
            group = self.group_of[slot]
            if adds_values and (group.fixed is not None or group.clamp is not None):
                # Its range is not free to grow, so this reader gets a rescaled copy.
                port = (name_of(node), index)
                slot.ports = [each for each in slot.ports if each != port] or slot.ports
                slot = self._new_slot(slot.value, slot.grid)
                slot.ports.append(port)
            members.append(slot)
        for slot in members[1:]:
            self._join(members[0], slot)
        for slot in outputs:
            slot.is_copy = bool(inputs) and node.op_type in SELECTING_OPS

    def _new_slot(self, value: ir.Value, grid: Grid) -> Slot:
        slot = Slot(value, grid)
        self.group_of[slot] = Group([slot])
        return slot

    def _join(self, one: Slot, other: Slot) -> None:
        small, large = sorted((self.group_of[one], self.group_of[other]), key=lambda group: len(group.slots))
        if small is not large:
            large.slots += small.slots
            large.fixed, large.clamp = large.fixed or small.fixed, large.clamp or small.clamp
            large.smallest_scale = max(large.smallest_scale, small.smallest_scale)
            large.scale_step = max(large.scale_step, small.scale_step)
            self.group_of |= dict.fromkeys(small.slots, large)

    def _may_have_zero_point(self, group: Group) -> bool:
        allowed = self.target.zero_points

        def is_among(node: ir.Node | None, ops: tuple[str, ...], when: Sequence[Condition]) -> bool:
            if node is None or self._rounding_type(node) != group.grid.type:
                return False
            first = self.fused.first_of.get(node, node)
            return op_name(self.target, first) in ops and holds(self.target, first, when)

        return group.grid.type in allowed.types and all(
            not slot.ports
            and not slot.value.is_graph_output()
            and is_among(slot.value.producer(), allowed.producers, allowed.when)
            and all(
                is_among(reader, allowed.readers, allowed.when + allowed.when_read) for reader in slot.value.consumers()
            )
            for slot in group.slots
        )


def _differ_by_offset(one: Grid, other: Grid) -> bool:
    """Like int8 and uint8, between which a conversion loses nothing."""
    free = all(is_fixed_point(grid.type) and not grid.symmetric and not grid.largest_code for grid in (one, other))
    return free and BITS[one.type] == BITS[other.type]
