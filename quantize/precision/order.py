"""The order in which to move things to 16 bits: the most error removed for the least cost first."""

import heapq
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import onnx_ir as ir

from quantize.planning.layout import Group, Layout
from targets.base.graph import activations, data_ports, is_constant, multiplies, name_of, operand, size_of

# The error that is left after widening, as a share: the step is 256 times finer, less some headroom.
_LEFT_WHEN_WIDE = 1e-4


@dataclass(frozen=True)
class Step:
    """One more tensor or layer at 16 bits. The figures hold once this step and all before it are taken."""

    nodes: tuple[str, ...]
    # The layer whose weights get 16 bits, if the step is that.
    weights: str | None
    error: float
    wide_multiplies: float
    wide_activations: float


@dataclass(frozen=True, eq=False)
class _Item:
    nodes: frozenset[ir.Node]
    gain: float
    weights: ir.Node | None = None


def widening_order(
    graph: ir.Graph,
    layout: Layout,
    group_damage: Mapping[Group, float],
    weight_damage: Mapping[ir.Node, float],
    can_widen: Callable[[ir.Node], bool],
    *,
    widen_weights: bool,
) -> list[Step]:
    """The first step takes nothing. A tensor loses its 8-bit rounding once all the nodes at it are wide."""
    chains = _fused_chains(graph, layout)
    items = [_Item(_nodes_at(group, chains), damage) for group, damage in group_damage.items()]
    items += [_Item(chains[node], damage, node) for node, damage in weight_damage.items() if widen_weights]
    items = [item for item in items if item.gain > 0 and all(map(can_widen, item.nodes))]
    ledger = _Ledger(graph, layout)
    near: dict[ir.Value, list[int]] = {}
    for index, item in enumerate(items):
        for value in ledger.tensors(item.nodes):
            near.setdefault(value, []).append(index)
    queue = [(ledger.cost(item) / item.gain, index) for index, item in enumerate(items)]
    heapq.heapify(queue)
    steps, taken = [Step((), None, sum(group_damage.values()) + sum(weight_damage.values()), 0.0, 0.0)], set()
    while queue:
        index = heapq.heappop(queue)[1]
        if index in taken:
            continue
        taken.add(index)
        item = items[index]
        ledger.take(item)
        error = max(steps[-1].error - item.gain * (1 - _LEFT_WHEN_WIDE), 0.0)
        nodes = tuple(sorted(map(name_of, item.nodes)))
        steps.append(Step(nodes, None if item.weights is None else name_of(item.weights), error, *ledger.shares))
        for other in {each for value in ledger.tensors(item.nodes) for each in near[value]} - taken:
            heapq.heappush(queue, (ledger.cost(items[other]) / items[other].gain, other))
    return steps


def _fused_chains(graph: ir.Graph, layout: Layout) -> dict[ir.Node, frozenset[ir.Node]]:
    """Nodes that the chip runs as one have one type."""
    chains = {node: frozenset([node]) for node in graph}
    for node in graph:
        for value in node.inputs:
            if value is not None and value.name in layout.fused and (producer := value.producer()) is not None:
                chain = chains[producer] | chains[node]
                chains |= dict.fromkeys(chain, chain)
    return chains


def _nodes_at(group: Group, chains: Mapping[ir.Node, frozenset[ir.Node]]) -> frozenset[ir.Node]:
    around = (node for slot in group.slots for node in (slot.value.producer(), *slot.value.consumers()))
    return frozenset(each for node in around if node in chains and node is not None for each in chains[node])


class _Ledger:
    """Costs are shares of the whole model: of its multiplies, its activation values and its weights."""

    def __init__(self, graph: ir.Graph, layout: Layout) -> None:
        self._fused = layout.fused
        self._multiplies = max(sum(map(multiplies, graph)), 1)
        self._values = max(sum(size_of(value) for value in activations(graph) if value.name not in layout.fused), 1)
        self._weights = max(sum(size_of(each.node.inputs[1]) for each in layout.weights), 1)
        self._wide_nodes: set[ir.Node] = set()
        self._wide_tensors: set[ir.Value] = set()
        self.shares = (0.0, 0.0)

    def tensors(self, nodes: frozenset[ir.Node]) -> set[ir.Value]:
        """What these nodes read and write. Each is held at 16 bits, as it is made or by a conversion."""
        around = (each for node in nodes for each in (*(operand(node, at) for at in data_ports(node)), *node.outputs))
        return {value for value in around if not is_constant(value) and value.name not in self._fused}

    def _added(self, item: _Item) -> tuple[float, float]:
        return (
            sum(map(multiplies, item.nodes - self._wide_nodes)) / self._multiplies,
            sum(map(size_of, self.tensors(item.nodes) - self._wide_tensors)) / self._values,
        )

    def cost(self, item: _Item) -> float:
        work, values = self._added(item)
        if item.weights is not None:
            work += multiplies(item.weights) / self._multiplies + size_of(item.weights.inputs[1]) / self._weights
        return 1.5 * work + values

    def take(self, item: _Item) -> None:
        work, values = self._added(item)
        self.shares = (self.shares[0] + work, self.shares[1] + values)
        self._wide_nodes |= item.nodes
        self._wide_tensors |= self.tensors(item.nodes)
