"""What a plan costs on the chip."""

import onnx_ir as ir

from targets.base.graph import activations, is_constant, multiplies, name_of, operand, size_of
from targets.base.types import BITS
from targets.plan import Plan


def wide_shares(graph: ir.Graph, plan: Plan) -> tuple[float, float]:
    """The share of the multiplies, and of the rounded values, that has more than 8 bits. Conversions count."""
    nodes = {name_of(node): node for node in graph if plan.nodes[name_of(node)].place == "npu"}
    work = [(multiplies(node), BITS.get(plan.nodes[name].type, 0)) for name, node in nodes.items()]
    rounded = {(value, plan.tensors[name_of(value)]) for value in activations(graph) if value.name in plan.tensors}
    rounded |= {(operand(nodes[name], index), encoding) for (name, index), encoding in plan.ports.items()}
    traffic = [(size_of(value), BITS[encoding.type]) for value, encoding in rounded if not is_constant(value)]
    return _wide_share(work), _wide_share(traffic)


def _wide_share(amounts: list[tuple[int, int]]) -> float:
    return sum(amount for amount, bits in amounts if bits > 8) / max(sum(amount for amount, _ in amounts), 1)
