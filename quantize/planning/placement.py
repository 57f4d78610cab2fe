"""Where each node runs, in which type, and the rule that decided it."""

from collections.abc import Iterator, Mapping

import onnx_ir as ir

from targets.base.graph import multiplies, name_of, silu_parts, values_read
from targets.base.types import BITS, FLOAT_TYPES, NodeType, NumberType
from targets.limits import entry, fallback_refusal, is_plain, op_name, refusal, unchecked
from targets.plan import Placement
from targets.schema import Target


def place_node(target: Target, node: ir.Node, wanted: NumberType) -> Placement:
    """On the NPU in the wanted type or the nearest legal one, or else on the CPU."""
    if op_name(target, node) == "Silu":
        node = (silu_parts(node) or (node,))[0]
    first: NodeType = "plain" if is_plain(node) else wanted
    why_not = refusal(target, node, first)
    if why_not is None:
        return Placement("npu", first, f"{target.name} runs {op_name(target, node)}", unchecked(target, node, first))
    for type_ in () if first == "plain" else _nearest_types(target, node, wanted):
        if refusal(target, node, type_) is None:
            return Placement("npu", type_, why_not, unchecked(target, node, type_))
    op = entry(target, node)
    if (
        first != "plain"
        and op is not None
        and first not in op.types
        and (others := _nearest_types(target, node, wanted))
    ):
        why_not = refusal(target, node, others[0]) or why_not  # the type is then not what stands in the way
    return on_cpu(node, why_not)


def on_cpu(node: ir.Node, reason: str) -> Placement:
    return Placement("cpu", "plain" if is_plain(node) else "fp32", reason)


def _nearest_types(target: Target, node: ir.Node, wanted: NumberType) -> list[NumberType]:
    """Of the same kind before any other; then the same width, wider, narrower."""
    op = entry(target, node)
    offered = [type_ for type_ in target.arithmetic if op is not None and type_ in op.types and type_ != wanted]
    return sorted(
        (type_ for type_ in offered if target.mixes(type_, wanted)),
        key=lambda type_: (
            (type_ in FLOAT_TYPES) != (wanted in FLOAT_TYPES),
            BITS[type_] < BITS[wanted],
            abs(BITS[type_] - BITS[wanted]),
        ),
    )


def place(target: Target, graph: ir.Graph, wanted: NumberType, forced: Mapping[str, Placement]) -> dict[str, Placement]:
    placements = {name_of(node): forced.get(name_of(node)) or place_node(target, node, wanted) for node in graph}
    for island in _tiny_islands(graph, placements):
        if all(node.name not in forced and fallback_refusal(target, node) is None for node in island):
            reason = "too little work between two CPU runs to be worth the trip to the NPU"
            placements |= {name_of(node): on_cpu(node, reason) for node in island}
    return placements


def refusals(target: Target, graph: ir.Graph, placements: Mapping[str, Placement]) -> tuple[str, ...]:
    """A line for each node that neither the NPU nor its CPU can run."""
    off_npu = (node for node in graph if placements[name_of(node)].place == "cpu")
    return tuple(
        f"{node.name}: {placements[name_of(node)].reason}, and {why_not}"
        for node in off_npu
        if (why_not := fallback_refusal(target, node))
    )


def _producers(node: ir.Node) -> list[ir.Node]:
    return [producer for value in values_read(node) if (producer := value.producer()) is not None]


def _tiny_islands(graph: ir.Graph, placements: Mapping[str, Placement]) -> Iterator[list[ir.Node]]:
    """Connected NPU nodes without a multiply that the CPU both feeds and reads."""
    off_npu = {node for node in graph if placements[name_of(node)].place == "cpu"}
    visited = set(off_npu)
    for start in graph if off_npu else ():
        if start in visited:
            continue
        island = [start]
        visited.add(start)
        for node in island:
            reached = [each for each in (*_producers(node), *node.successors()) if each.graph is graph]
            island += [each for each in dict.fromkeys(reached) if each not in visited]
            visited.update(reached)
        fed = any(each in off_npu for node in island for each in _producers(node))
        read = any(each in off_npu for node in island for each in node.successors())
        if fed and read and not any(map(multiplies, island)):
            yield island


def npu_share(graph: ir.Graph, placements: Mapping[str, Placement]) -> float:
    """Of the multiplies, or of the nodes in a graph that has none."""
    weights = [multiplies(node) for node in graph]
    weights = weights if any(weights) else [1] * len(weights)
    on_npu = sum(weight for node, weight in zip(graph, weights) if placements[name_of(node)].place == "npu")
    return on_npu / sum(weights) if weights else 1.0


def segments(graph: ir.Graph, placements: Mapping[str, Placement]) -> int:
    """The fewest separate runs on the NPU that compute the graph."""
    on_npu = {node: placements[name_of(node)].place == "npu" for node in graph}
    runs: dict[ir.Node, int] = {}
    for node in graph:
        after = (runs[each] + (on_npu[node] and not on_npu[each]) for each in _producers(node))
        runs[node] = max(int(on_npu[node]), *after, 0)
    return max(runs.values(), default=0)
