"""The `--outputs` option: ending the graph at named tensors."""

from collections.abc import Sequence

import onnx_ir as ir

from targets.base.errors import InputError, suggestion
from targets.base.graph import modules, name_of


def cut(model: ir.Model, outputs: Sequence[str]) -> None:
    """A name is that of a tensor, of a node, or of a PyTorch module. What is no longer needed stays in the graph."""
    choices: dict[str, Sequence[ir.Value]] = {}
    for node in model.graph:
        for path in modules(node):
            parts = path.split(".")
            choices |= {".".join(parts[: end + 1]): node.outputs[:1] for end in range(len(parts))}  # the last one wins
    choices |= {name_of(node): [value for value in node.outputs if value.name] for node in model.graph}
    choices |= {value.name: [value] for node in model.graph for value in node.outputs if value.name}
    for name in outputs:
        if name not in choices:
            present = ", ".join(map(name_of, model.graph.outputs))
            raise InputError(
                f"--outputs: the model has no tensor, node or module {name!r}.{suggestion(name, choices)} "
                f"Its own outputs are: {present}."
            )
    values = list(dict.fromkeys(value for name in outputs for value in choices[name]))
    model.graph.outputs.clear()
    model.graph.outputs.extend(values)
