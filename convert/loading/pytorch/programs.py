"""Programs from `torch.export`, as modules."""

from collections.abc import Sequence
from typing import Any

import onnx_ir as ir
import torch

from convert.loading.pytorch.exporters import capture
from convert.loading.pytorch.model import Exporter, TorchModel
from convert.loading.pytorch.recorded_mode import require_evaluation
from convert.loading.pytorch.signature import Flat, ports_of_program
from convert.loading.pytorch.working_copy import working_copy
from targets.base.graph import MODULE_KEY


def from_program(program: torch.export.ExportedProgram, name: str) -> TorchModel:
    require_evaluation(program, name)
    return _Program(_Unflattened(program), name, ports=ports_of_program(program))


class _Program(TorchModel):
    def _exporters(self) -> Sequence[Exporter]:
        return (_capture_with_paths,)


def _capture_with_paths(flat: Flat, example: Sequence[torch.Tensor]) -> ir.Model:
    """The program runs as one module. Its layers can still be told by the names of their weights."""
    model = capture(flat, example)
    for node in model.graph.all_nodes():
        node.metadata_props.pop(MODULE_KEY, None)
        names = (value.name or "" for value in node.inputs if value is not None and value.is_initializer())
        paths = (name.removeprefix("program.").rpartition(".")[0] for name in names if name.startswith("program."))
        if path := next(paths, None):
            node.metadata_props[MODULE_KEY] = path
    return model


class _Unflattened(torch.nn.Module):
    """Calls an exported program with its tensors in a row, whatever arguments it was exported with."""

    def __init__(self, program: torch.export.ExportedProgram) -> None:
        super().__init__()
        self.program = working_copy(program.module(check_guards=False))
        self._arguments = program.call_spec.in_spec
        names = program.graph_signature.user_inputs
        self._constants = {place: value for place, value in enumerate(names) if not isinstance(value, str)}
        for part in self.modules():
            part.training = False

    def forward(self, *tensors: torch.Tensor) -> Any:
        leaves: list[Any] = list(tensors)
        for place, value in self._constants.items():
            leaves.insert(place, value)
        args, kwargs = self._arguments.unflatten(leaves)
        return self.program(*args, **kwargs)
