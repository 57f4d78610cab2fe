"""Shows that every limit of a target has a case on either side of it."""

from dataclasses import dataclass

import onnx_ir as ir

from targets.limits import entry, op_name, refusal


@dataclass(frozen=True)
class Edge:
    """Two graphs whose last nodes lie just inside and just outside a limit. `type` is None for the target's first."""

    inside: ir.Model
    outside: ir.Model
    type: str | None = None


def assert_both_sides(target, edges):
    """The target takes each inside and refuses each outside, and no limit that can be checked goes without a case."""
    broken = set()
    for index, edge in enumerate(edges):
        inside, outside, type_ = edge.inside.graph[-1], edge.outside.graph[-1], edge.type or target.auto[0]
        assert refusal(target, inside, type_) is None, f"edge {index}: {refusal(target, inside, type_)}"
        found = _limits_broken(target, outside, type_)
        assert found, f"edge {index}: this {outside.op_type} breaks no limit of {target.name}"
        broken |= found
    stated = {(name, limit) for name, op in target.ops.items() if op.types for limit in op.limits}
    stated |= {("any op", limit) for limit in target.limits}
    missing = sorted(f"{name}: {limit.of or limit.message}" for name, limit in stated - broken if not limit.unchecked)
    assert not missing, f"no case breaks these limits of {target.name}: {missing}"


def _limits_broken(target, node, type_):
    name, op = op_name(target, node), entry(target, node)
    assert op is not None and type_ in op.types, f"{target.name} has no {name} in {type_} at all"

    def breaks(limit):
        alone = target.model_copy(update={"limits": (), "ops": {name: op.model_copy(update={"limits": (limit,)})}})
        return refusal(alone, node, type_) is not None

    rows = ((name, op.limits), ("any op", target.limits))
    return {(row, limit) for row, limits in rows for limit in limits if breaks(limit)}
