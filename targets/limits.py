"""Whether a target takes a node, and if not, the rule that it breaks."""

import functools
import importlib
import importlib.util
import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import onnx
import onnx_ir as ir

from targets.base.errors import suggestion
from targets.base.graph import OPSET, attribute, data_ports, is_float, silu_parts
from targets.base.types import NodeType
from targets.base.yaml_file import Location
from targets.measures import Measure
from targets.schema import Condition, Limit, Op, Target


@functools.cache
def measures(vendor: str) -> dict[str, Measure]:
    names = ("targets.measures", f"targets.{vendor}.measures")
    loaded = [importlib.import_module(name) for name in names if importlib.util.find_spec(name)]
    return {
        name: function
        for module in loaded
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    }


def op_name(target: Target, node: ir.Node) -> str:
    """The row of the target's table that a node falls under."""
    if node.domain:
        return f"{node.domain}.{node.op_type}"
    return "Silu" if "Silu" in target.ops and silu_parts(node) else node.op_type


def entry(target: Target, node: ir.Node) -> Op | None:
    return target.ops.get(op_name(target, node))


def is_plain(node: ir.Node) -> bool:
    """The node has no float port."""
    return not data_ports(node) and not any(map(is_float, node.outputs))


def measure(target: Target, node: ir.Node, name: str) -> Any:
    function = measures(target.vendor).get(name)
    return function(node) if function else attribute(node, name)


def holds(target: Target, node: ir.Node, conditions: Sequence[Condition]) -> bool:
    return all(each.of is None or _within(each, measure(target, node, each.of)) for each in conditions)


def refusal(target: Target, node: ir.Node, type_: NodeType) -> str | None:
    """Why the NPU does not run this node in this type; None if it does."""
    op, name = entry(target, node), op_name(target, node)
    if op is None:
        return f"{target.name} has no {name}"
    if not op.types:
        return f"{target.name} does not run {name} on the NPU"
    if type_ not in op.types or not target.has(type_):
        return f"{target.name} has no {name} {'on plain integers' if type_ == 'plain' else f'in {type_}'}"
    return _first_broken(target, node, type_, (*op.limits, *target.limits), target.name)


def fallback_refusal(target: Target, node: ir.Node) -> str | None:
    """Why the CPU beside the NPU does not run this node; None if it does."""
    op = entry(target, node) or Op()
    if not (target.fallback if op.fallback is None else op.fallback):
        return f"{target.name} has no CPU fallback for {op_name(target, node)}"
    return _first_broken(target, node, "fp32", op.fallback_limits, "its CPU fallback")


def unchecked(target: Target, node: ir.Node, type_: NodeType) -> tuple[str, ...]:
    """The limits on this node that the vendor states and that cannot be checked here."""
    limits = (*(entry(target, node) or Op()).limits, *target.limits)
    return tuple(limit.unchecked for limit in limits if limit.unchecked and _in_scope(target, node, type_, limit))


def _in_scope(target: Target, node: ir.Node, type_: NodeType, limit: Limit) -> bool:
    if limit.before_sdk and not target.sdk_is_before(limit.before_sdk):
        return False
    return (limit.types is None or type_ in limit.types) and holds(target, node, limit.when)


def _first_broken(target: Target, node: ir.Node, type_: NodeType, limits: Sequence[Limit], who: str) -> str | None:
    for limit in limits:
        if limit.unchecked or not _in_scope(target, node, type_, limit):
            continue
        lifted = f" before SDK {limit.before_sdk}" if limit.before_sdk else ""
        if limit.of is None:
            return (limit.message or f"{who} has no such {op_name(target, node)} in {type_}") + lifted
        value = measure(target, node, limit.of)
        if not _within(limit, value):
            return (limit.message or _complaint(limit, value, who)) + lifted
    return None


def _items(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else () if value is None else (value,)


def _within(condition: Condition, value: Any) -> bool:
    return all(
        (condition.min is None or item >= condition.min)
        and (condition.max is None or item <= condition.max)
        and (condition.one_of is None or item in condition.one_of)
        for item in _items(value)
    )


def _complaint(limit: Limit, value: Any, who: str) -> str:
    """For example "kernel 9x9, bpu-x3 allows at most 7x7"."""
    subject, items = (limit.of or "").replace("_", " "), _items(value)
    if isinstance(value, bool):
        return f"{who} {'does not allow' if value else 'needs'} {subject}"
    if limit.min is not None and min(items) < limit.min:
        allowed = f"at least {_spell([limit.min] * len(items))}"
    elif limit.max is not None and max(items) > limit.max:
        allowed = f"at most {_spell([limit.max] * len(items))}"
    else:
        allowed = "only " + ", ".join(_spell([choice]) for choice in limit.one_of or ())
    return f"{subject} {_spell(items)}, {who} allows {allowed}"


def _spell(items: Sequence[Any]) -> str:
    return "x".join(f"{item:.10g}" if isinstance(item, float) else str(item) for item in items)


def find_mistakes(target: Target) -> Iterator[tuple[Location, str]]:
    """Names in a target that mean nothing: a misspelt op or measure would otherwise never apply."""
    known_ops = {"Silu"} | {schema.name for schema in onnx.defs.get_all_schemas()}
    for name, op in target.ops.items():
        if name not in known_ops and op.types and "." not in name:
            yield ("ops", name), f"ONNX has no such op.{suggestion(name, known_ops)}"
        attributes = onnx.defs.get_schema(name, OPSET).attributes if onnx.defs.has(name, OPSET) else None
        for key in ("limits", "fallback_limits") if attributes is not None else ():
            yield from _unknown_measures(target, ("ops", name, key), getattr(op, key), list(attributes or ()))
    yield from _unknown_measures(target, ("limits",), target.limits, [])


def _unknown_measures(
    target: Target, location: Location, limits: Sequence[Limit], attributes: list[str]
) -> Iterator[tuple[Location, str]]:
    known = [*measures(target.vendor), *attributes]
    for index, limit in enumerate(limits):
        for condition in (limit, *limit.when):
            if condition.of is not None and condition.of not in known:
                yield (*location, index), f"no measure or attribute {condition.of!r}.{suggestion(condition.of, known)}"
