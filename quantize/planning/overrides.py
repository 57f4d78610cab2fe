"""The user's per-layer settings, followed from their model through every rewrite."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import onnx_ir as ir

from calibrate.ranges import Range
from quantize.planning.placement import on_cpu
from quantize.request import Override
from targets.base.errors import InputError, UnsupportedError, suggestion
from targets.base.graph import is_float, modules, name_of, sources, weight_axis
from targets.base.rewrite import LAYOUT_OPS
from targets.base.types import NumberType
from targets.limits import fallback_refusal, is_plain, refusal, unchecked
from targets.plan import Placement
from targets.schema import Target

_FLOATS: tuple[NumberType, ...] = ("fp32", "fp16")


@dataclass
class Resolved:
    """Overrides by the names of the lowered graph."""

    placements: dict[str, Placement] = field(default_factory=dict)
    weight_bits: dict[str, int] = field(default_factory=dict)
    ranges: dict[str, Range] = field(default_factory=dict)
    effects: list[str] = field(default_factory=list)


def resolve(
    overrides: Sequence[Override], target: Target, original: ir.Graph, lowered: ir.Graph, precision: str = "auto"
) -> Resolved:
    resolved = Resolved()
    for override in overrides:
        nodes = _select(override, original, lowered)
        if override.precision is not None:
            resolved.placements |= {name_of(node): _forced(override, target, node, precision) for node in nodes}
        if override.weight_bits is not None:
            layers = [name_of(node) for node in nodes if weight_axis(node) is not None]
            if not layers:
                raise InputError(f"The override ({override}) sets weight_bits, but matches no layer with weights.")
            resolved.weight_bits |= dict.fromkeys(layers, override.weight_bits)
        if override.range is not None:
            resolved.ranges |= dict.fromkeys(_results(nodes), override.range)
        resolved.effects.append(f"The override ({override}) applies to {len(nodes)} node(s), first {nodes[0].name}.")
    return resolved


def _select(override: Override, original: ir.Graph, lowered: ir.Graph) -> list[ir.Node]:
    """An op type means what it does in the user's model: a pool that became a Conv is still a pool."""
    of_type = {
        name for node in original if node.op_type.lower() == (override.op or "").lower() for name in sources(node)
    }

    def matches(node: ir.Node) -> bool:
        if override.op is not None and not (
            of_type.intersection(sources(node)) if of_type else node.op_type == override.op
        ):
            return False
        if override.node is not None and not _any_match([name_of(node), *sources(node)], override.node):
            return False
        return override.module is None or _any_match(_module_paths(node), override.module)

    nodes = [node for node in lowered if matches(node) and not is_plain(node)]
    if nodes:
        return nodes
    if override.node is not None:
        hint = suggestion(override.node, (name_of(node) for node in lowered))
    elif override.module is not None:
        hint = suggestion(override.module, sorted({path for node in lowered for path in _module_paths(node)}))
    else:
        hint = suggestion(override.op or "", sorted({node.op_type for node in original}))
    raise InputError(f"The override ({override}) matches no layer.{hint} `convert check` lists the nodes.")


def _any_match(names: Sequence[str], pattern: str) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


def _module_paths(node: ir.Node) -> list[str]:
    """A node also belongs to every module above its own."""
    parts = (path.split(".") for path in modules(node))
    return [".".join(path[:depth]) for path in parts for depth in range(1, len(path) + 1)]


def _results(nodes: Sequence[ir.Node]) -> list[str]:
    """The outputs of these nodes, but for those inside a layer that was lowered into several."""
    selected = set(nodes)

    def is_inner(node: ir.Node, value: ir.Value) -> bool:
        alike = (reader in selected and _is_same_layer(node, reader) for reader in value.consumers())
        return not value.is_graph_output() and all(alike)

    return [name_of(value) for node in nodes for value in node.outputs if is_float(value) and not is_inner(node, value)]


def _is_same_layer(node: ir.Node, reader: ir.Node) -> bool:
    """A Reshape in front of a layer is often merged with one from the layer before, and then has both origins."""
    return sources(node) == sources(reader) or (node.op_type in LAYOUT_OPS and reader.op_type not in LAYOUT_OPS)


def _forced(override: Override, target: Target, node: ir.Node, precision: str) -> Placement:
    reason = f"override ({override})"
    types = _FLOATS if override.precision == "float" else (target.activation_type(override.precision or ""),)
    for type_ in types:
        if refusal(target, node, type_) is None and target.mixes(type_, target.activation_type(precision)):
            return Placement("npu", type_, reason, unchecked(target, node, type_))
    if override.precision != "float":
        why_not = refusal(target, node, types[0]) or f"{target.name} cannot mix {types[0]} with {precision}"
    elif (why_not := fallback_refusal(target, node) or "") == "":
        return on_cpu(node, reason)
    raise UnsupportedError(f"The {reason} cannot apply to {node.name}: {why_not}.")
