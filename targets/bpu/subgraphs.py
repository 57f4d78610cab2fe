"""How hb_mapper cuts a graph: in node order, and with a subgraph for each connected piece of BPU work."""

from collections.abc import Mapping

import onnx_ir as ir

from targets.base.graph import name_of
from targets.plan import Placement


def turns(graph: ir.Graph, places: Mapping[str, Placement]) -> dict[ir.Node, int]:
    """The earliest turn of each node. The CPU has the even turns and the BPU the odd ones."""
    found: dict[ir.Node, int] = {}
    for node in graph:
        earliest = max((found[each] for each in node.predecessors()), default=0)
        found[node] = earliest + (earliest % 2 != (places[name_of(node)].place == "npu"))
    return found


def segments(subgraph_count: int, graph: ir.Graph, places: Mapping[str, Placement]) -> int:
    """The BPU's turns in a build. Unconnected pieces that the plan runs side by side count once."""
    unvisited = {node: turn for node, turn in turns(graph, places).items() if turn % 2}
    planned, pieces = len(set(unvisited.values())), 0
    while unvisited:
        start, turn = unvisited.popitem()
        piece, pieces = [start], pieces + 1
        for node in piece:
            for neighbour in (*node.predecessors(), *node.successors()):
                if unvisited.get(neighbour) == turn:
                    del unvisited[neighbour]
                    piece.append(neighbour)
    return min(subgraph_count, planned) + max(subgraph_count - pieces, 0)
