"""Leaving a detector's decoding to the host.

Boxes of 0 to 640 and scores of 0 to 1 in one tensor share one scale, on which every score rounds to zero. The raw
heads that they are decoded from have no such problem, and the decoding holds next to none of the model's work.
"""

from collections.abc import Collection, Sequence

import numpy as np
import onnx_ir as ir

from quantize.rewrites.cut import cut_at, values_by_name
from quantize.rewrites.match import ELEMENTWISE_OPS, REDUCE_OPS, made_by, operands, with_constant
from quantize.rewrites.simplifying.layouts import layout_chain
from targets.base.graph import (
    LINEAR_OPS,
    Names,
    is_constant,
    is_float,
    name_of,
    operand,
    shape_of,
    silu_parts,
    weight_axis,
)
from targets.base.rewrite import remove_unused
from targets.base.runtime import Feed, Session

# On a scale this much too large, a part keeps 16 of its 256 codes.
MIXED_RATIO = 16.0

_JOINING_OPS = frozenset({"Concat", "ScatterElements", "ScatterND"})
_COPYING_OPS = _JOINING_OPS | {"Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity", "Pad"}
_COPYING_OPS |= {"Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"}
_DECODING_OPS = _COPYING_OPS | ELEMENTWISE_OPS | REDUCE_OPS
_DECODING_OPS |= {"ArgMax", "ConstantOfShape", "NonMaxSuppression", "NonZero", "Range", "Shape", "Softmax", "TopK"}
_LAYER_ACTIVATIONS = frozenset({"Clip", "Gelu", "HardSwish", "LeakyRelu", "Mish", "PRelu", "Relu"})


def split_mixed_outputs(model: ir.Model, feeds: Sequence[Feed]) -> tuple[ir.Model, ir.Model] | None:
    """A body that ends at the raw heads and the float tail that decodes them; None if no output mixes ranges.

    The body has the model's inputs. The tail takes every output of the body, and any input of the model that it
    needs, and has the model's outputs. `feeds` are a few real samples, which run only if an output joins tensors.
    """
    mixed = mixed_outputs(model, feeds)
    if not mixed:
        return None
    for ops in (_DECODING_OPS, _COPYING_OPS):
        tail = _tail(model.graph, mixed, ops)
        heads = _heads(model.graph, tail)
        if tail and any(map(is_float, heads)):
            names = [name_of(value) for value in heads]
            return cut_at(model, names), _post(model, names)
    return None


def mixed_outputs(model: ir.Model, feeds: Sequence[Feed]) -> list[ir.Value]:
    """The outputs that are put together from parts of very different sizes."""
    parts = {output: _parts(output) for output in model.graph.outputs if is_float(output)}
    joined = {output: found for output, found in parts.items() if len(found) > 1}
    peaks = _peaks(model, [value for found in joined.values() for value in found], feeds) if joined else {}
    return [
        output
        for output, found in parts.items()
        if (output in joined and _is_uneven([peaks[name_of(value)] for value in found])) or any(map(_stretches, found))
    ]


def _is_uneven(sizes: Sequence[float]) -> bool:
    live = [size for size in sizes if size > 0]
    return bool(live) and max(live) > MIXED_RATIO * min(live)


def _parts(output: ir.Value) -> list[ir.Value]:
    """The computed tensors whose values are copied into an output."""
    found: dict[ir.Value, bool] = {}
    pending = [output]
    while pending:
        value = pending.pop()
        if value not in found and is_float(value) and not is_constant(value):
            node = value.producer()
            copies = node is not None and node.op_type in _COPYING_OPS
            # A slice may hold just the small part of its source.
            cuts = node is not None and node.op_type in ("Slice", "Split") and value is not output
            found[value] = cuts or not copies
            pending += operands(node) if node is not None and copies else []
    return [value for value, is_part in found.items() if is_part]


def _stretches(value: ir.Value) -> bool:
    """Whether a tensor is a bounded activation times constants of very different sizes, one for each column."""
    node = made_by(value, "Mul")
    found = None if node is None else with_constant(node)
    if found is None or made_by(_before_layouts(found[0]), "Sigmoid", "Softmax", "Tanh") is None:
        return False
    return found[1].size in shape_of(value) and _is_uneven(np.abs(found[1]).reshape(-1).tolist())


def _before_layouts(value: ir.Value) -> ir.Value:
    chain = layout_chain(value)
    return operand(chain[0]) if chain else value


def _peaks(model: ir.Model, values: Sequence[ir.Value], feeds: Sequence[Feed]) -> dict[str, float]:
    peaks = dict.fromkeys(map(name_of, values), 0.0)
    session = Session(cut_at(model, list(peaks)))
    for feed in feeds:
        for name, data in session.run(feed).items():
            peaks[name] = max(peaks[name], float(np.abs(data[np.isfinite(data)]).max(initial=0.0)))
    return peaks


def _tail(graph: ir.Graph, mixed: Collection[ir.Value], ops: Collection[str]) -> set[ir.Node]:
    """The nodes that only decode, and that nothing but the mixed outputs depends on."""
    tail: set[ir.Node] = set()
    for node in reversed(graph):
        decodes = (node.op_type in ops and not _ends_a_layer(node)) or ("Softmax" in ops and _is_expectation(node))
        outputs_fit = all(value in mixed for value in node.outputs if value.is_graph_output())
        if decodes and not node.domain and outputs_fit and all(reader in tail for reader in node.successors()):
            tail.add(node)
    return tail


def _ends_a_layer(node: ir.Node) -> bool:
    """An activation function that the NPU runs with the layer before it."""
    if (silu := silu_parts(node)) is None and node.op_type not in _LAYER_ACTIVATIONS:
        return False
    return made_by(operand(node if silu is None else silu[0]), *LINEAR_OPS) is not None


def _is_expectation(node: ir.Node) -> bool:
    """The layer with one output that turns a distribution over bins into a distance, as YOLOv8's DFL does."""
    if node.op_type not in LINEAR_OPS or not is_constant(node.inputs[1]):
        return False
    axis = weight_axis(node)
    single = len(shape_of(node.inputs[1])) == 1 if axis is None else shape_of(node.inputs[1])[axis] == 1
    return single and made_by(_before_layouts(operand(node)), "Softmax") is not None


def _heads(graph: ir.Graph, tail: Collection[ir.Node]) -> list[ir.Value]:
    """What the body has to deliver: the outputs that it computes, and what the tail reads of it."""
    read = {value for node in tail for value in operands(node)}
    computed = (value for node in graph if node not in tail for value in node.outputs)
    return [value for value in computed if value in read or value.is_graph_output()]


def _post(model: ir.Model, heads: Sequence[str]) -> ir.Model:
    post = model.clone()
    graph = post.graph
    by_name = values_by_name(graph)
    inputs = [ir.Value(name=name, type=by_name[name].type, shape=by_name[name].shape) for name in heads]
    for name, value in zip(heads, inputs):
        by_name[name].replace_all_uses_with(value, replace_graph_outputs=True)
    remove_unused(list(graph))
    needed = [value for value in graph.inputs if value.uses() or value.is_graph_output()]
    graph.inputs.clear()
    graph.inputs.extend([*inputs, *needed])
    return post


def compose(body: ir.Model, post: ir.Model) -> ir.Model:
    """One model with the body's inputs and the tail's outputs. The body may have been quantized since the split."""
    whole, tail = body.clone(), post.clone().graph
    graph, names = whole.graph, Names(whole.graph)
    given = {value.name: value for value in (*graph.inputs, *graph.outputs)}
    outputs = [given[value.name] if value.is_graph_input() else value for value in tail.outputs]
    promised = {name_of(value) for value in outputs}
    tail.outputs.clear()
    for value in tail.inputs:
        value.replace_all_uses_with(given[value.name])
    for value in [each for each in values_by_name(graph).values() if each.name in promised and each not in outputs]:
        value.name = names.fresh(f"{value.name}_inner")
    nodes, constants = list(tail), list(tail.initializers.values())
    tail.remove(nodes)
    tail.initializers.clear()
    named: list[ir.Node | ir.Value] = [*nodes, *constants, *(v for node in nodes for v in node.outputs if v.name)]
    for item in named:
        item.name = item.name if item in outputs else names.fresh(name_of(item))
    for value in constants:
        graph.register_initializer(value)
    graph.extend(nodes)
    graph.outputs.clear()
    graph.outputs.extend(outputs)
    return whole
