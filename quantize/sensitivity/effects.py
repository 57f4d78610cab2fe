"""Tensors that the model sees only through an activation function, where an error matters as far as it gets through."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from targets.base.encoding import Array
from targets.base.graph import array_of, attribute, is_constant, size_of
from targets.measures import clip_bounds

_MOST_NODES = 8


def _sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(x / 2))


# Close enough to choose a range by. Each takes the node and then its inputs.
_POINTWISE: dict[str, Callable[..., Any]] = {
    "Add": lambda node, a, b: a + b,
    "Clip": lambda node, x, *_: np.clip(x, *(clip_bounds(node) or ())),
    "Elu": lambda node, x: np.where(x > 0, x, attribute(node, "alpha") * np.expm1(np.minimum(x, 0))),
    "Gelu": lambda node, x: x * _sigmoid(1.5958 * (x + 0.044715 * x**3)),
    "HardSigmoid": lambda node, x: np.clip(attribute(node, "alpha") * x + attribute(node, "beta"), 0, 1),
    "HardSwish": lambda node, x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu": lambda node, x: np.where(x > 0, x, attribute(node, "alpha") * x),
    "Mish": lambda node, x: x * np.tanh(np.logaddexp(0, x)),
    "Mul": lambda node, a, b: a * b,
    "Relu": lambda node, x: np.maximum(x, 0),
    "Sigmoid": lambda node, x: _sigmoid(x),
    "Softplus": lambda node, x: np.logaddexp(0, x),
    "Tanh": lambda node, x: np.tanh(x),
}


@dataclass(frozen=True)
class Effect:
    """`result` is a function of each value of `source` alone, and nothing else depends on `source`."""

    source: ir.Value
    result: ir.Value
    nodes: tuple[ir.Node, ...] = ()

    def __call__(self, values: Array) -> Array:
        known = {self.source: values}
        for node in self.nodes:
            inputs = (known[each] if each in known else array_of(each).item() for each in node.inputs if each)
            known[node.outputs[0]] = _POINTWISE[node.op_type](node, *inputs)
        return known[self.result]


def effect_of(source: ir.Value) -> Effect:
    """The longest such function; the identity where there is none."""
    effect, nodes, known = Effect(source, source), list[ir.Node](), [source]
    while len(nodes) < _MOST_NODES and not known[-1].is_graph_output():
        readers = (reader for value in known for reader in value.consumers() if reader not in nodes)
        node = next((reader for reader in readers if _is_pointwise(reader, known)), None)
        if node is None:
            break
        nodes.append(node)
        known.append(node.outputs[0])
        if all(reader in nodes for value in known[:-1] for reader in value.consumers()):
            effect = Effect(source, known[-1], tuple(nodes))
    return effect


def _is_pointwise(node: ir.Node, known: list[ir.Value]) -> bool:
    if node.op_type not in _POINTWISE or (node.op_type == "Clip" and clip_bounds(node) is None):
        return False
    return all(each is None or each in known or (is_constant(each) and size_of(each) == 1) for each in node.inputs)
