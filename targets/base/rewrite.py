"""The one kind of graph rewrite: a rule looks at a node and builds what replaces its outputs."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike

from targets.base.graph import (
    LINEAR_OPS,
    OPSET,
    Names,
    add_constant,
    constant,
    inherit_origin,
    is_constant,
    name_of,
    operand,
    shape_of,
    sources,
    subgraphs,
    values_read,
)

LAYOUT_OPS = frozenset({"Reshape", "Transpose"})
# Shape inference reads the data of shapes, axes and pads, never of weights.
_LARGEST_SHAPE_CONSTANT = 64
_MOST_ROUNDS = 32
_LONGEST_LINEAGE = 16
# Each merge copies the origins, so merging an endless chain into one node would take quadratic time.
_MOST_MERGED_ORIGINS = 128

Replacement = ir.Value | Sequence[ir.Value] | None


class Edit:
    """Builds nodes in front of the node that a rule matched, with names, origins, types and shapes."""

    def __init__(self, node: ir.Node, names: Names) -> None:
        assert node.graph is not None
        self.node = node
        self.graph = node.graph
        self.names = names
        self.created: list[ir.Node] = []
        self.constants: list[ir.Value] = []
        self.ancestors = [node]
        self.originals: dict[ir.Node, ir.Node] = {}

    def absorb(self, *nodes: ir.Node) -> None:
        """Record the other nodes of the pattern as origins. The first one gives the replacement its name."""
        self.ancestors[:0] = nodes

    def const(self, data: ArrayLike, dtype: DTypeLike = np.float32) -> ir.Value:
        value = add_constant(self.graph, self.names.fresh(f"{self.node.name}_const"), np.asarray(data, dtype))
        self.constants.append(value)
        return value

    def ints(self, data: ArrayLike) -> ir.Value:
        return self.const(data, np.int64)

    def op(self, op_type: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        return self.multi_op(op_type, 1, *inputs, **attributes)[0]

    def multi_op(self, op_type: str, count: int, *inputs: ir.Value | None, **attributes: Any) -> Sequence[ir.Value]:
        """A node with `count` outputs. Attributes that are None are left out, and so are trailing inputs."""
        name = self.names.fresh(f"{self.node.name}_{op_type}")
        outputs = [ir.Value(name=self.names.fresh(f"{name}_out")) for _ in range(count)]
        given = {key: value for key, value in attributes.items() if value is not None}
        while inputs and inputs[-1] is None:
            inputs = inputs[:-1]
        node = ir.node(op_type, inputs, given, outputs=outputs, name=name)
        infer_outputs(node)
        self.graph.insert_before(self.node, node)
        self.created.append(node)
        return outputs

    def like(self, node: ir.Node, *inputs: ir.Value | None, **changes: Any) -> ir.Value:
        """A copy of a one-output node on other inputs, with some attributes changed or, by None, dropped."""
        return self.op(node.op_type, *inputs, **{**node.attributes, **changes})

    def redo(self, node: ir.Node, *inputs: ir.Value | None, **changes: Any) -> ir.Value:
        """As `like`, for a node that the rule only passes through: the copy has that node's name and origin alone."""
        value = self.like(node, *inputs, **changes)
        self.originals[self.created[-1]] = node
        return value

    def reshape(self, value: ir.Value, shape: Sequence[int]) -> ir.Value:
        """`value` itself if it has this shape already."""
        if is_static(value) and shape_of(value) == tuple(shape):
            return value
        return self.op("Reshape", value, self.ints(shape))

    def transpose(self, value: ir.Value, perm: Sequence[int]) -> ir.Value:
        """`value` itself if no axis moves."""
        axes = [int(axis) for axis in perm]
        return value if axes == sorted(axes) else self.op("Transpose", value, perm=axes)

    def slice(self, value: ir.Value, axis: int, start: int, stop: int) -> ir.Value:
        """`value` itself if nothing is cut off."""
        if (start, stop) == (0, shape_of(value)[axis]):
            return value
        return self.op("Slice", value, self.ints([start]), self.ints([stop]), self.ints([axis]))

    def discard(self) -> None:
        """Take back everything that was built."""
        if self.created:
            self.graph.remove([node for node in self.created if node.graph is not None], safe=True)
        remove_unused(self.constants)
        self.created, self.constants, self.ancestors, self.originals = [], [], [self.node], {}


EditT = TypeVar("EditT", bound=Edit)


@dataclass(frozen=True)
class Rule:
    """`rewrite` returns the new values of the node's outputs, or None to leave the node alone.

    A rule that changed the graph in place returns the node's own outputs. Unless `any_shape` is set, it sees only
    nodes whose computed tensors have static shapes and are not empty. A lowering with `early` matches several
    nodes, and so sees the whole graph before other rules move them.
    """

    name: str
    ops: frozenset[str]
    rewrite: Callable[[ir.Node, Any], Replacement]
    any_shape: bool = False
    early: bool = False


def rule(
    *ops: str, any_shape: bool = False, early: bool = False
) -> Callable[[Callable[[ir.Node, EditT], Replacement]], Rule]:
    """Make a rule, named after the function, that is tried on these op types (on all, if none is given)."""
    return lambda rewrite: Rule(rewrite.__name__, frozenset(ops), rewrite, any_shape, early)


@dataclass(frozen=True)
class Applied:
    rule: str
    node: str


def by_op(rules: Sequence[Rule]) -> Callable[[str], list[Rule]]:
    """The rules to try on each op type, in their order."""
    return functools.cache(lambda op_type: [each for each in rules if not each.ops or op_type in each.ops])


def apply_rules(model: ir.Model, rules: Sequence[Rule]) -> list[Applied]:
    """Apply the first fitting rule to each node, in place, until none fits."""
    names, candidates = Names(model.graph), by_op(rules)
    applied: list[Applied] = []

    def rewrite(node: ir.Node) -> Edit | None:
        for each in candidates(node.op_type):
            edit = Edit(node, names)
            replacement = propose(each, edit)
            if replacement is not None and commit(edit, replacement):
                applied.append(Applied(each.name, name_of(node)))
                return edit
        return None

    settle(model.graph, rewrite)
    return applied


def settle(graph: ir.Graph, rewrite: Callable[[ir.Node], Edit | None]) -> None:
    """Offer every node to `rewrite` until it commits no more edits.

    New nodes are offered before the next old one, so a change can travel the whole graph in one round.
    """
    for _ in range(_MOST_ROUNDS):
        changed = None
        pending = [(node, 0) for node in reversed(graph)]
        while pending:
            node, lineage = pending.pop()
            if node.graph is not None and not node.domain and (edit := rewrite(node)) is not None:
                pending += [(created, lineage + 1) for created in reversed(edit.created) if lineage < _LONGEST_LINEAGE]
                changed = node
        if changed is None:
            return
    raise AssertionError(f"the rewrites never settle: {changed}")


def propose(rule: Rule, edit: Edit) -> Sequence[ir.Value] | None:
    """Let a rule build its replacement beside the node. Nothing reads it until `commit`."""
    node = edit.node
    if not rule.any_shape and not has_fixed_shapes(node):
        return None
    found = rule.rewrite(node, edit)
    replacement = [found] if isinstance(found, ir.Value) else found
    if replacement is None or any(map(is_used, node.outputs[len(replacement) :])) or _merges_too_many(edit):
        edit.discard()
        return None
    return replacement


def _merges_too_many(edit: Edit) -> bool:
    return len(edit.ancestors) > 1 and sum(len(sources(node)) for node in edit.ancestors) > _MOST_MERGED_ORIGINS


def commit(edit: Edit, replacement: Sequence[ir.Value]) -> bool:
    """Put `replacement` in place of the matched node's outputs, which hand their names on to new values."""
    node = edit.node
    if node.op_type == "Identity" and node.outputs[0].is_graph_output() and not _can_be_renamed(replacement[0]):
        edit.discard()
        return False
    fresh = {value for created in edit.created for value in created.outputs}
    for old, new in zip(node.outputs, replacement):
        if new is not old and is_used(old):
            _replace(edit, old, new, fresh)
    for created in edit.created:
        inherit_origin(created, [edit.originals[created]] if created in edit.originals else edit.ancestors)
    remove_unused([node, *edit.created, *edit.constants])
    for heir, ancestor in (*edit.originals.items(), (_heir(edit), edit.ancestors[0])):
        if heir is not None and ancestor.graph is None:
            heir.name = ancestor.name
    return True


def _can_be_renamed(value: ir.Value) -> bool:
    return value.producer() is not None and not value.is_graph_output()


def _replace(edit: Edit, old: ir.Value, new: ir.Value, fresh: set[ir.Value]) -> None:
    if is_static(old) and is_static(new):
        assert shape_of(old) == shape_of(new), f"a rewrite of {edit.node.name} turns {old.shape} into {new.shape}"
    takes_name = new in fresh or old.is_graph_output()
    if old.is_graph_output() and not _can_be_renamed(new):
        new = edit.op("Identity", new)
    old.replace_all_uses_with(new, replace_graph_outputs=True)
    _hand_on_notes(old, new)
    if takes_name:
        fresh.discard(new)
        old.name, new.name = new.name, old.name
        new.type, new.shape = new.type or old.type, new.shape if is_static(new) else old.shape


def _hand_on_notes(old: ir.Value, new: ir.Value) -> None:
    """`meta` describes a tensor's numbers, so it also holds for the same numbers in another layout."""
    while old.meta:
        new.meta.update({**old.meta, **new.meta})
        producer = new.producer()
        if producer is None or producer.op_type not in LAYOUT_OPS:
            return
        new = operand(producer)


def _heir(edit: Edit) -> ir.Node | None:
    """The new node that carries on the old one's name: its like, or else the last that does the main work."""
    alive = [node for node in edit.created if node.graph is not None and node not in edit.originals]
    op_type = edit.ancestors[0].op_type
    return max(
        reversed(alive),
        key=lambda node: (node.op_type == op_type, node.op_type in LINEAR_OPS, node.op_type not in LAYOUT_OPS),
        default=None,
    )


def is_static(value: ir.Value) -> bool:
    return value.shape is not None and value.shape.is_static()


def is_used(value: ir.Value) -> bool:
    return value.is_graph_output() or bool(value.uses())


def _is_fixed(shape: ir.Shape | None) -> bool:
    return shape is not None and all(isinstance(size, int) and size for size in shape.dims)


def has_fixed_shapes(node: ir.Node) -> bool:
    """Every tensor that the node reads or writes, constants aside, has a static shape and holds something."""
    return all(
        value is None or not value.name or is_constant(value) or _is_fixed(value.shape)
        for value in (*node.inputs, *node.outputs)
    )


def remove_unused(suspects: Iterable[ir.Node | ir.Value]) -> None:
    """Remove these nodes and constants where nothing reads them, and then whatever only they read."""
    pending = list(suspects)
    while pending:
        item = pending.pop()
        if isinstance(item, ir.Value):
            if (producer := item.producer()) is not None:
                pending.append(producer)
            elif item.is_initializer() and not is_used(item):
                assert item.graph is not None
                del item.graph.initializers[name_of(item)]
        elif item.graph is not None and not any(map(is_used, item.outputs)):
            pending += values_read(item)
            for inner in (child for body in subgraphs(item) for child in body.all_nodes()):
                inner.resize_inputs(0)
            item.graph.remove(item, safe=True)


def _shape_after_layout(node: ir.Node) -> list[int] | None:
    """A short cut for the plain Reshapes and Transposes that make up most of what rules build."""
    if node.op_type not in LAYOUT_OPS or not is_static(operand(node)):
        return None
    before = shape_of(node.inputs[0])
    if node.op_type == "Transpose":
        return [before[axis] for axis in node.attributes["perm"].as_ints()] if "perm" in node.attributes else None
    sizes = constant(node.inputs[1])
    return sizes.tolist() if sizes is not None and (sizes > 0).all() and sizes.prod() == math.prod(before) else None


def infer_outputs(node: ir.Node) -> None:
    """Give a node's outputs their types and shapes, from those of its inputs."""
    if (shape := _shape_after_layout(node)) is not None:
        node.outputs[0].dtype, node.outputs[0].shape = operand(node).dtype or ir.DataType.UNDEFINED, ir.Shape(shape)
        return
    inputs = {name_of(value): value for value in node.inputs if value is not None}
    types = {name: ir.serde.serialize_value(value).type for name, value in inputs.items()}
    data = {
        name: ir.serde.serialize_tensor(value.const_value)
        for name, value in inputs.items()
        if value.const_value is not None and value.const_value.size <= _LARGEST_SHAPE_CONSTANT
    }
    schema = onnx.defs.get_schema(node.op_type, OPSET)
    opsets = [onnx.OperatorSetIdProto(version=OPSET)]
    found = onnx.shape_inference.infer_node_outputs(
        schema, ir.serde.serialize_node(node), types, data, opset_imports=opsets
    )
    for value in node.outputs:
        if value.name in found:
            value.type = ir.serde.deserialize_type_proto_for_type(found[value.name])
            value.shape = ir.serde.deserialize_type_proto_for_shape(found[value.name])
