"""Programs from `torch.export`, as modules."""

from typing import Any

import torch

from convert.loading.pytorch.model import TorchModel
from convert.loading.pytorch.signature import ports_of_program
from convert.loading.pytorch.working_copy import working_copy
from targets.base.errors import InputError


def from_program(program: torch.export.ExportedProgram, name: str) -> TorchModel:
    if any(_is_training(node) for node in program.graph.nodes):
        raise InputError(
            f"{name} was exported in training mode, which is now part of its graph. "
            "Call model.eval() before torch.export.export."
        )
    return TorchModel(_Unflattened(program), name, ports=ports_of_program(program))


def _is_training(node: torch.fx.Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    if schema is None or not any(word in schema.name for word in ("batch_norm", "dropout")):
        return False
    given = dict(zip((argument.name for argument in schema.arguments), node.args)) | dict(node.kwargs)
    has_effect = given.get("p") or given.get("running_mean") is not None
    return bool(has_effect and (given.get("training") or given.get("train")))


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
