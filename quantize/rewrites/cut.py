"""The part of a model that computes some of its tensors."""

from collections.abc import Sequence

import onnx_ir as ir

from targets.base.rewrite import remove_unused


def values_by_name(graph: ir.Graph) -> dict[str, ir.Value]:
    values = (*graph.inputs, *graph.initializers.values(), *(value for node in graph for value in node.outputs))
    return {value.name: value for value in values if value.name}


def cut_at(model: ir.Model, outputs: Sequence[str]) -> ir.Model:
    """A copy with the same inputs and these outputs. It shares the weights."""
    part = model.clone()
    values = values_by_name(part.graph)
    part.graph.outputs.clear()
    part.graph.outputs.extend(values[name] for name in outputs)
    remove_unused(list(part.graph))
    return part
