"""The one kind of graph rewrite: a rule looks at a node and builds what replaces its outputs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike

from targets.base.graph import OPSET, Names, inherit_origin, name_of, values_read

# Shape inference reads the data of shapes, axes and pads, never of weights.
_LARGEST_SHAPE_CONSTANT = 64
_MOST_ROUNDS = 32

Replacement = ir.Value | Sequence[ir.Value] | None


class Edit:
    """Builds nodes in front of the node that a rule matched, with names, origins, types and shapes."""

    def __init__(self, node: ir.Node, names: Names) -> None:
        assert node.graph is not None
        self.node = node
        self.graph = node.graph
        self.created: list[ir.Node] = []
        self.constants: list[ir.Value] = []
        self.ancestors = [node]
        self._names = names

    def absorb(self, *nodes: ir.Node) -> None:
        """Record the other nodes of the pattern as origins. The first one gives the replacement its name."""
        self.ancestors[:0] = nodes

    def const(self, data: ArrayLike, dtype: DTypeLike = np.float32) -> ir.Value:
        name = self._names.fresh(f"{self.node.name}_const")
        tensor = ir.Tensor(np.asarray(data, dtype), name=name)
        value = ir.val(name, tensor.dtype, tensor.shape, const_value=tensor)
        self.graph.register_initializer(value)
        self.constants.append(value)
        return value

    def ints(self, data: ArrayLike) -> ir.Value:
        return self.const(data, np.int64)

    def op(self, op_type: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        return self.multi_op(op_type, 1, *inputs, **attributes)[0]

    def multi_op(self, op_type: str, count: int, *inputs: ir.Value | None, **attributes: Any) -> Sequence[ir.Value]:
        """A node with `count` outputs. Attributes that are None are left out."""
        name = self._names.fresh(f"{self.node.name}_{op_type}")
        outputs = [ir.Value(name=self._names.fresh(f"{name}_out")) for _ in range(count)]
        given = {key: value for key, value in attributes.items() if value is not None}
        node = ir.node(op_type, inputs, given, outputs=outputs, name=name)
        infer_outputs(node)
        self.graph.insert_before(self.node, node)
        self.created.append(node)
        return outputs

    def like(self, node: ir.Node, *inputs: ir.Value | None, **changes: Any) -> ir.Value:
        """A copy of a one-output node on other inputs, with some attributes changed or, by None, dropped."""
        return self.op(node.op_type, *inputs, **{**node.attributes, **changes})

    def reshape(self, value: ir.Value, shape: Sequence[int]) -> ir.Value:
        return self.op("Reshape", value, self.ints(shape))

    def discard(self) -> None:
        """Take back everything that was built."""
        self.graph.remove(self.created, safe=True)
        for value in self.constants:
            del self.graph.initializers[name_of(value)]
        self.created, self.constants = [], []


@dataclass(frozen=True)
class Rule:
    """`rewrite` returns the new values of the node's outputs, or None to leave the node alone.

    A rule that changed the graph in place returns the node's own outputs.
    """

    name: str
    ops: frozenset[str]
    rewrite: Callable[[ir.Node, Edit], Replacement]


def rule(*ops: str) -> Callable[[Callable[[ir.Node, Edit], Replacement]], Rule]:
    """Make a rule, named after the function, that is tried on these op types (on all, if none is given)."""
    return lambda rewrite: Rule(rewrite.__name__, frozenset(ops), rewrite)


@dataclass(frozen=True)
class Applied:
    rule: str
    node: str


def apply_rules(model: ir.Model, rules: Sequence[Rule]) -> list[Applied]:
    """Apply the first fitting rule to each node, in place, until none fits."""
    names = Names(model.graph)
    applied: list[Applied] = []
    for _ in range(_MOST_ROUNDS):
        count = len(applied)
        for node in list(model.graph):
            candidates = (each for each in rules if not each.ops or node.op_type in each.ops)
            if node.graph is not None and not node.domain:
                fired = next((each for each in candidates if apply_rule(each, node, names)), None)
                if fired is not None:
                    applied.append(Applied(fired.name, name_of(node)))
        if len(applied) == count:
            return applied
    raise AssertionError(f"the rewrites never settle: {applied[-1]}")


def apply_rule(rule: Rule, node: ir.Node, names: Names) -> bool:
    edit = Edit(node, names)
    replacement = rule.rewrite(node, edit)
    if replacement is None:
        edit.discard()
        return False
    return commit(edit, [replacement] if isinstance(replacement, ir.Value) else replacement)


def commit(edit: Edit, replacement: Sequence[ir.Value]) -> bool:
    """Put `replacement` in place of the matched node's outputs, which hand their names on to new values."""
    node = edit.node
    fresh = {value for created in edit.created for value in created.outputs}
    if node.op_type == "Identity" and node.outputs[0].is_graph_output() and replacement[0] is node.inputs[0]:
        return False
    for old, new in zip(node.outputs, replacement):
        if new is old:
            continue
        if old.is_graph_output() and new not in fresh:
            new = edit.op("Identity", new)
            fresh.add(new)
        old.replace_all_uses_with(new, replace_graph_outputs=True)
        if new in fresh:
            fresh.remove(new)
            old.name, new.name = new.name, old.name
            new.type, new.shape = new.type or old.type, new.shape if _is_static(new) else old.shape
    for created in edit.created:
        inherit_origin(created, edit.ancestors)
    remove_unused([node, *edit.created, *edit.constants])
    heir = _heir(edit)
    if heir is not None and edit.ancestors[0].graph is None:
        heir.name = edit.ancestors[0].name
    return True


def _heir(edit: Edit) -> ir.Node | None:
    """The new node that carries on the old one's name: its like, or else the last one."""
    alive = [node for node in edit.created if node.graph is not None]
    alike = [node for node in alive if node.op_type == edit.ancestors[0].op_type]
    return (alike or alive or [None])[-1]


def _is_static(value: ir.Value) -> bool:
    return value.shape is not None and value.shape.is_static()


def remove_unused(suspects: Iterable[ir.Node | ir.Value]) -> None:
    """Remove these nodes and constants where nothing reads them, and then whatever only they read."""
    pending = list(suspects)
    while pending:
        item = pending.pop()
        if isinstance(item, ir.Value):
            if (producer := item.producer()) is not None:
                pending.append(producer)
            elif item.is_initializer() and not item.uses() and not item.is_graph_output():
                assert item.graph is not None
                del item.graph.initializers[name_of(item)]
        elif item.graph is not None and not any(v.uses() or v.is_graph_output() for v in item.outputs):
            pending += values_read(item)
            item.graph.remove(item, safe=True)


def infer_outputs(node: ir.Node) -> None:
    """Give a node's outputs their types and shapes, from those of its inputs."""
    inputs = {name_of(value): value for value in node.inputs if value is not None}
    types = {name: ir.serde.serialize_value(value).type for name, value in inputs.items()}
    data = {
        name: ir.serde.serialize_tensor(value.const_value)
        for name, value in inputs.items()
        if value.const_value is not None and value.const_value.size <= _LARGEST_SHAPE_CONSTANT
    }
    schema = onnx.defs.get_schema(node.op_type, OPSET)
    opsets = [onnx.OperatorSetIdProto(version=OPSET)]
    found = onnx.shape_inference.infer_node_outputs(schema, ir.to_proto(node), types, data, opset_imports=opsets)
    for value in node.outputs:
        if value.name in found:
            value.type = ir.serde.deserialize_type_proto_for_type(found[value.name])
            value.shape = ir.serde.deserialize_type_proto_for_shape(found[value.name])
