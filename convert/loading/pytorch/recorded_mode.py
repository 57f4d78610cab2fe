"""Graphs that were recorded in training mode. `eval()` does nothing to them."""

from collections.abc import Iterator
from typing import Any

import torch

from targets.base.errors import InputError

_MODAL = ("batch_norm", "dropout")


def require_evaluation(recorded: torch.export.ExportedProgram | torch.jit.ScriptModule, name: str) -> None:
    for arguments in _modal_calls(recorded):
        has_effect = arguments.get("p") or arguments.get("running_mean") is not None
        if has_effect and (arguments.get("training") is True or arguments.get("train") is True):
            raise InputError(
                f"{name} was recorded in training mode, which is now part of its graph. "
                "Call model.eval() before tracing or exporting it."
            )


def _modal_calls(recorded: Any) -> Iterator[dict[str, Any]]:
    """The arguments of each operation that behaves differently in training."""
    if isinstance(recorded, torch.export.ExportedProgram):
        for node in recorded.graph.nodes:
            schema = getattr(node.target, "_schema", None)
            if schema is not None and any(word in schema.name for word in _MODAL):
                yield dict(zip((argument.name for argument in schema.arguments), node.args)) | dict(node.kwargs)
        return
    graph = recorded.inlined_graph  # its nodes are valid only while it lives
    for node in graph.nodes():
        if node.kind().startswith("aten::") and any(word in node.kind() for word in _MODAL):
            values = (value.toIValue() if value.node().kind() == "prim::Constant" else value for value in node.inputs())
            yield dict(zip((argument.name for argument in torch._C.parse_schema(node.schema()).arguments), values))
