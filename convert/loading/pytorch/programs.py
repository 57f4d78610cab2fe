"""Programs from `torch.export`, as modules."""

from typing import Any

import torch

from convert.loading.pytorch.model import TorchModel
from convert.loading.pytorch.recorded_mode import require_evaluation
from convert.loading.pytorch.signature import ports_of_program
from convert.loading.pytorch.working_copy import working_copy


def from_program(program: torch.export.ExportedProgram, name: str) -> TorchModel:
    require_evaluation(program, name)
    return TorchModel(_Unflattened(program), name, ports=ports_of_program(program))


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

    def train(self, mode: bool = True) -> "_Unflattened":
        return self

    def forward(self, *tensors: torch.Tensor) -> Any:
        leaves: list[Any] = list(tensors)
        for place, value in self._constants.items():
            leaves.insert(place, value)
        args, kwargs = self._arguments.unflatten(leaves)
        return self.program(*args, **kwargs)
