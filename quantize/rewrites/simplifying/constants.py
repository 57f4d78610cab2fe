"""Computing now what does not depend on the model's inputs."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
import onnx_ir as ir

from quantize.rewrites.evaluate import evaluate
from quantize.rewrites.match import operands, permutation, scalar
from quantize.rewrites.trained import derived
from targets.base.encoding import Array
from targets.base.graph import (
    OPSET,
    array_of,
    attribute,
    constant,
    inherit_origin,
    is_constant,
    operand,
    shape_of,
    size_of,
    subgraphs,
)
from targets.base.rewrite import Edit, Replacement, infer_outputs, is_static, rule

RANDOM_OPS = frozenset(
    {"Bernoulli", "Dropout", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
)
# Folding may add this many elements to the file. Beyond it, an Expand or a Tile is better left to run.
_MOST_GROWTH = 1 << 24
# Exporters emit these by the thousand or on the largest weights, where a session for each would be slow.
_IN_NUMPY: dict[str, Callable[..., Array]] = {
    "Add": lambda _, a, b: a + b,
    "Concat": lambda node, *parts: np.concatenate(parts, attribute(node, "axis")),
    "Gather": lambda node, data, indices: np.take(data, indices, attribute(node, "axis")),
    "Mul": lambda _, a, b: a * b,
}


@rule(any_shape=True)
def fold_constant(node: ir.Node, edit: Edit) -> Replacement:
    _sharpen_shapes(node)
    inputs = operands(node)
    if not all(map(is_constant, inputs)) or node.op_type in RANDOM_OPS or node.op_type == "Identity" or subgraphs(node):
        return None
    if sum(map(size_of, node.outputs)) > sum(map(size_of, inputs)) + _MOST_GROWTH and inputs:
        return None
    if node.op_type == "Transpose":
        return derived(edit, inputs[0], lambda data: data.transpose(permutation(node)))
    if node.op_type in ("Flatten", "Reshape", "Squeeze", "Unsqueeze") and is_static(node.outputs[0]):
        return derived(edit, inputs[0], lambda data: data.reshape(shape_of(node.outputs[0])))
    results = _evaluate(node)
    return None if results is None else [edit.const(data, data.dtype) for data in results]


def _sharpen_shapes(node: ir.Node) -> None:
    """A shape that was unknown may follow from inputs that have been folded since."""
    unknown = any(value.name and not is_static(value) for value in node.outputs)
    if unknown and not subgraphs(node) and all(map(is_static, operands(node))) and onnx.defs.has(node.op_type, OPSET):
        known = [(value, value.shape) for value in node.outputs]
        infer_outputs(node)
        for value, shape in known:
            value.shape = value.shape if is_static(value) else shape


def _evaluate(node: ir.Node) -> Sequence[Array] | None:
    """None where the result is no plain tensor or cannot be computed; the node then stays for placement to judge."""
    if node.op_type == "Constant" and "value" in node.attributes:
        return [node.attributes["value"].as_tensor().numpy()]
    try:
        if node.op_type in _IN_NUMPY:
            with np.errstate(all="ignore"):
                return [np.asarray(_IN_NUMPY[node.op_type](node, *map(array_of, node.inputs)))]
        results = evaluate(node, *map(constant, node.inputs))
    except Exception:  # ONNX Runtime's errors share no base class
        return None
    return results if all(isinstance(each, np.ndarray) and each.dtype != object for each in results) else None


@rule("Shape", "Size", any_shape=True)
def fold_shape(node: ir.Node, edit: Edit) -> Replacement:
    shape = operand(node).shape
    if shape is None:
        return None
    sizes = list(shape)[attribute(node, "start", 0) : attribute(node, "end")]
    known = [size for size in sizes if isinstance(size, int)]
    if len(known) < len(sizes):
        return None
    return edit.ints(known if node.op_type == "Shape" else np.prod(known))


@rule("If", any_shape=True)
def inline_constant_if(node: ir.Node, edit: Edit) -> Replacement:
    if (condition := scalar(node.inputs[0])) is None:
        return None
    branch = node.attributes["then_branch" if condition else "else_branch"].as_graph()
    for value in list(branch.initializers.values()):
        data = array_of(value)
        value.replace_all_uses_with(edit.const(data, data.dtype), replace_graph_outputs=False)
    results = [edit.const(array_of(v), array_of(v).dtype) if is_constant(v) else v for v in branch.outputs]
    branch.outputs.clear()
    for inner in list(branch):
        branch.remove(inner)
        inherit_origin(inner, [inner, node])
        # Names need only be unique within a branch.
        inner.name = edit.names.fresh(f"{node.name}_{inner.name}")
        for value in (each for each in inner.outputs if each.name):
            value.name = edit.names.fresh(f"{node.name}_{value.name}")
        edit.graph.insert_before(node, inner)
        edit.created.append(inner)
        edit.originals[inner] = inner
    return results


RULES = (fold_constant, fold_shape, inline_constant_if)
