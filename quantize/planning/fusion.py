"""Which tensors stay inside one operation of the chip, and so are never rounded."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import onnx_ir as ir

from targets.base.graph import data_ports, is_constant, name_of, only_reader, operand, shape_of, silu_parts
from targets.base.types import is_fixed_point
from targets.limits import entry, holds, op_name
from targets.measures import clip_bounds
from targets.plan import Placement
from targets.schema import Fusion, Op, Target


@dataclass
class Fused:
    inner: set[str] = field(default_factory=set)
    # For each later node of a fused chain, the chain's first node.
    first_of: dict[ir.Node, ir.Node] = field(default_factory=dict)
    # Outputs whose encoding must span 0 to at most this, since it stands in for a Relu or Clip.
    clamped: dict[str, float] = field(default_factory=dict)


def fuse(target: Target, graph: ir.Graph, placements: Mapping[str, Placement]) -> Fused:
    fused = Fused()
    for node in graph:
        placement = placements[name_of(node)]
        if placement.place != "npu":
            continue
        if op_name(target, node) == "Silu" and (parts := silu_parts(node)):
            fused.inner.add(name_of(parts[0].outputs[0]))
            continue
        bounds = clip_bounds(node)
        if bounds and (entry(target, node) or Op()).by_clamping and _can_clamp(target, node, placement):
            fused.clamped[name_of(node.outputs[0])] = bounds[1]
        for value in (operand(node, index) for index in data_ports(node) if is_fixed_point(placement.type)):
            fusion = _fusion_over(target, value, node, placements)
            if fusion is not None:
                fused.inner.add(name_of(value))
                before = value.producer() or node
                fused.first_of[node] = fused.first_of.get(before, before)
                if fusion.by_clamping and bounds:
                    fused.clamped[name_of(node.outputs[0])] = bounds[1]
                break
    return fused


def _can_clamp(target: Target, node: ir.Node, placement: Placement) -> bool:
    """Whether an encoding can do a Relu's or Clip's work: its lowest code must be able to stand for zero."""
    asymmetric = [type_ for type_, each in target.arithmetic.items() if is_fixed_point(type_) and not each.symmetric]
    return (clip_bounds(node) or (None,))[0] == 0 and placement.type in asymmetric


def _fusion_over(target: Target, value: ir.Value, then: ir.Node, placements: Mapping[str, Placement]) -> Fusion | None:
    first, placement = value.producer(), placements[name_of(then)]
    if first is None or is_constant(value) or only_reader(value) is not then or len(value.uses()) > 1:
        return None
    before = placements[name_of(first)]
    if (before.place, before.type) != ("npu", placement.type) or shape_of(value) != shape_of(then.outputs[0]):
        return None
    return next(
        (
            fusion
            for fusion in target.fusions
            if op_name(target, first) in fusion.first
            and then.op_type in fusion.then
            and (fusion.types is None or placement.type in fusion.types)
            and (_can_clamp(target, then, placement) or not fusion.by_clamping)
            and holds(target, first, fusion.when_first)
            and holds(target, then, fusion.when)
        ),
        None,
    )
