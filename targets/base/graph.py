"""Questions about, and small edits to, the internal graph.

The internal graph is an `onnx_ir.Model` at `OPSET` in topological order. Every node and value has a unique name,
every value a type and a static shape, and every constant is an initializer.
"""

import functools
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import onnx
import onnx_ir as ir

from targets.base.encoding import Array

OPSET = 21
IR_VERSION = 10
SOURCE_KEY = "npu_convert.source"
MODULE_KEY = "npu_convert.module"

LINEAR_OPS = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul"})
# Float inputs that configure an op instead of carrying data.
_PARAMETER_PORTS = {
    "Clip": (1, 2),
    "Dropout": (1,),
    "NonMaxSuppression": (3, 4),
    "OneHot": (1, 2),
    "Pad": (2,),
    "Pow": (1,),
    "Resize": (1, 2),
}


def name_of(item: ir.Node | ir.Value | None) -> str:
    assert item is not None and item.name, "every node and value of the internal graph has a name"
    return item.name


def shape_of(value: ir.Value | None) -> tuple[int, ...]:
    """The static shape. A dimension that depends on the data counts as 1, and an unknown rank as 0."""
    if value is None or value.shape is None:
        return ()
    return tuple(size if isinstance(size, int) else 1 for size in value.shape)


def size_of(value: ir.Value | None) -> int:
    return math.prod(shape_of(value))


def is_float(value: ir.Value | None) -> bool:
    return value is not None and value.dtype == ir.DataType.FLOAT


def input_at(node: ir.Node, index: int) -> ir.Value | None:
    """An optional input, or None where it is left out."""
    return node.inputs[index] if index < len(node.inputs) else None


def operand(node: ir.Node, index: int = 0) -> ir.Value:
    """A required input."""
    value = node.inputs[index]
    assert value is not None
    return value


def is_constant(value: ir.Value | None) -> bool:
    return value is not None and value.const_value is not None


def constant(value: ir.Value | None) -> Array | None:
    """The data of a constant. Other graphs may share it: never change it in place."""
    return None if value is None or value.const_value is None else value.const_value.numpy()


def array_of(value: ir.Value | None) -> Array:
    """The data of a value that is known to be a constant."""
    data = constant(value)
    assert data is not None
    return data


def add_constant(graph: ir.Graph, name: str, data: Array) -> ir.Value:
    tensor = ir.Tensor(data, name=name)
    value = ir.val(name, tensor.dtype, tensor.shape, const_value=tensor)
    graph.register_initializer(value)
    return value


def set_constant(value: ir.Value, data: Array) -> None:
    value.const_value = ir.Tensor(data, name=value.name)
    value.shape = ir.Shape(data.shape)


def attribute(node: ir.Node, name: str, default: Any = None) -> Any:
    """An attribute's value (lists as tuples), else ONNX's default for it, else `default`."""
    if name in node.attributes:
        found = node.attributes[name].value
    else:
        found = _default_attributes(node.op_type).get(name, default)
    return tuple(found) if isinstance(found, list) else found


@functools.cache
def _default_attributes(op_type: str) -> dict[str, Any]:
    if not onnx.defs.has(op_type, OPSET):
        return {}
    declared = onnx.defs.get_schema(op_type, OPSET).attributes.values()
    return {a.name: ir.serde.deserialize_attribute(a.default_value).value for a in declared if a.default_value.name}


def data_ports(node: ir.Node) -> list[int]:
    """The positions of the float inputs that carry data, constant or not."""
    parameters = _PARAMETER_PORTS.get(node.op_type, ())
    return [
        index
        for index, value in enumerate(node.inputs)
        if is_float(value) and not (index in parameters and is_constant(value))
    ]


def only_reader(value: ir.Value) -> ir.Node | None:
    """The one node that sees this value, if nothing else does."""
    readers = value.consumers()
    return readers[0] if len(readers) == 1 and not value.is_graph_output() else None


def producer_past(value: ir.Value, ops: Collection[str]) -> ir.Node | None:
    """What made a value, seen through these ops."""
    while (node := value.producer()) is not None and node.op_type in ops:
        value = operand(node)
    return node


def subgraphs(node: ir.Node) -> list[ir.Graph]:
    return [a.as_graph() for a in node.attributes.values() if a.type == ir.AttributeType.GRAPH]


def values_read(node: ir.Node) -> list[ir.Value]:
    """The node's inputs, and the outer values that its If or Loop bodies capture."""
    inner = (value for body in subgraphs(node) for child in body.all_nodes() for value in child.inputs)
    captured = (value for value in inner if value is not None and value.graph is node.graph)
    return list(dict.fromkeys([*(value for value in node.inputs if value is not None), *captured]))


def activations(graph: ir.Graph) -> Iterator[ir.Value]:
    """Every computed float tensor, graph inputs first."""
    yield from filter(is_float, graph.inputs)
    for node in graph:
        yield from (value for value in node.outputs if is_float(value) and value.name)


def silu_parts(node: ir.Node) -> tuple[ir.Node, ir.Node] | None:
    """The Sigmoid and the Mul of `x * Sigmoid(x)`, given either. This opset has no one op for SiLU."""
    if node.op_type == "Mul":
        producers = (value.producer() for value in node.inputs if value is not None)
        found = (silu_parts(gate) for gate in producers if gate is not None and gate.op_type == "Sigmoid")
        return next((parts for parts in found if parts is not None and parts[1] is node), None)
    if node.op_type == "Sigmoid":
        product = only_reader(node.outputs[0])
        if product is not None and product.op_type == "Mul" and node.inputs[0] in product.inputs:
            return node, product
    return None


def weight_axis(node: ir.Node) -> int | None:
    """The output-channel axis of the constant weight at input 1; None if the node is no layer with one."""
    if node.op_type not in LINEAR_OPS or not is_constant(node.inputs[1]) or not is_float(node.inputs[1]):
        return None
    if node.op_type == "MatMul":
        return 1 if len(shape_of(node.inputs[1])) == 2 else None
    if node.op_type == "Gemm":
        return 0 if attribute(node, "transB") else 1
    return 0 if node.op_type == "Conv" else 1


def multiplies(node: ir.Node) -> int:
    """Multiply-accumulates per run, for the ops that hold nearly all of them."""
    if node.op_type in ("GRU", "LSTM", "RNN"):
        return math.prod(shape_of(node.inputs[0])[:2]) * (size_of(node.inputs[1]) + size_of(node.inputs[2]))
    if node.op_type not in LINEAR_OPS:
        return sum(multiplies(inner) for body in subgraphs(node) for inner in body)
    left, right = shape_of(node.inputs[0]), shape_of(node.inputs[1])
    if node.op_type == "ConvTranspose":
        return math.prod(left) * math.prod(right[1:])
    if node.op_type == "Conv":
        return size_of(node.outputs[0]) * math.prod(right[1:])
    return size_of(node.outputs[0]) * math.prod(left[:1] if attribute(node, "transA") else left[-1:])


def sources(node: ir.Node) -> list[str]:
    """The names, in the user's model, of the nodes that this one came from."""
    return node.metadata_props.get(SOURCE_KEY, node.name or "").split("\n")


def modules(node: ir.Node) -> list[str]:
    """The PyTorch module paths that this node came from, where known."""
    return [path for path in node.metadata_props.get(MODULE_KEY, "").split("\n") if path]


def inherit_origin(node: ir.Node, ancestors: Sequence[ir.Node]) -> None:
    for key, read in ((SOURCE_KEY, sources), (MODULE_KEY, modules)):
        if names := dict.fromkeys(name for ancestor in ancestors for name in read(ancestor)):
            node.metadata_props[key] = "\n".join(names)


class Names:
    """Hands out names that nothing in a graph has yet."""

    def __init__(self, graph: ir.Graph) -> None:
        self._taken = {item.name for item in _named_items(graph)}
        self._next: dict[str, int] = {}

    def fresh(self, hint: str) -> str:
        name = hint
        while name in self._taken:
            self._next[hint] = self._next.get(hint, 0) + 1
            name = f"{hint}_{self._next[hint]}"
        self._taken.add(name)
        return name


def _named_items(graph: ir.Graph) -> Iterable[ir.Node | ir.Value]:
    for part in (graph, *graph.subgraphs()):
        yield from (*part.inputs, *part.initializers.values())
        for node in part:
            yield node
            yield from node.outputs
