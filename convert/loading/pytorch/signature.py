"""A module's arguments and results, as flat lists of named tensors."""

import dataclasses
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from calibrate.samples.ports import Port

_MOST_UNNAMED = 8
_KINDS = inspect.Parameter


def ports_of(module: torch.nn.Module) -> tuple[list[Port], bool]:
    """The arguments that could be tensors, and whether they can be passed by name."""
    if isinstance(module, torch.jit.ScriptModule):
        arguments = module._c._get_method("forward").schema.arguments[1:]
        tensors = [argument for argument in arguments if "Tensor" in str(argument.type)]
        return [Port(argument.name, required=not argument.has_default_value()) for argument in tensors], True
    parameters = inspect.signature(module.forward).parameters.values()
    named = [p for p in parameters if p.kind not in (_KINDS.VAR_POSITIONAL, _KINDS.VAR_KEYWORD)]
    ports = [Port(p.name, required=p.default is p.empty) for p in named if p.default is p.empty or p.default is None]
    if not ports:
        return [
            Port(f"input_{index}" if index else "input", required=not index) for index in range(_MOST_UNNAMED)
        ], False
    return ports, not any(p.kind is _KINDS.POSITIONAL_ONLY for p in named)


def ports_of_program(program: torch.export.ExportedProgram) -> list[Port]:
    names = program.graph_signature.user_inputs
    examples = {node.name: node.meta.get("val") for node in program.graph.nodes if node.name in names}
    return [
        Port(name, tuple(size if isinstance(size, int) else None for size in value.shape), _numpy_type(value.dtype))
        for name, value in examples.items()
        if isinstance(value, torch.Tensor)
    ]


def _numpy_type(dtype: torch.dtype) -> np.dtype[Any]:
    return np.dtype(np.float32) if dtype.is_floating_point else torch.empty(0, dtype=dtype).numpy().dtype


def named_tensors(result: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, torch.Tensor]]:
    """In the order returned. Keys and field names become names; what is not a tensor is left out."""
    parts: Mapping[Any, Any] = {}
    if isinstance(result, torch.Tensor):
        yield "_".join(path if path and not path[0].isdecimal() else ("output", *path)), result
    elif isinstance(result, Mapping):
        parts = result
    elif dataclasses.is_dataclass(result):
        parts = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    elif isinstance(result, list | tuple):
        if len(result) == 1 and not hasattr(result, "_fields"):
            yield from named_tensors(result[0], path)
        else:
            parts = dict(zip(getattr(result, "_fields", range(len(result))), result))
    for key, part in parts.items():
        yield from named_tensors(part, (*path, str(key)))


def _nested(tensors: Mapping[str, torch.Tensor]) -> dict[str, Any]:
    """`batch.image` is an item of the dict `batch`, and `maps.0` one of the list `maps`."""
    arguments: dict[str, Any] = {}
    for name, tensor in tensors.items():
        argument, dot, key = name.partition(".")
        arguments[argument] = {**arguments.get(argument, {}), key: tensor} if dot else tensor
    for argument, parts in arguments.items():
        if isinstance(parts, dict) and parts.keys() == set(places := list(map(str, range(len(parts))))):
            arguments[argument] = [parts[place] for place in places]
    return arguments


class Flat(torch.nn.Module):
    """Takes and returns plain tensors in a fixed order, which is all that exporters get right."""

    def __init__(self, inner: torch.nn.Module, inputs: Sequence[str], by_name: bool) -> None:
        super().__init__()
        self.inner = inner
        self.training = False
        self.inputs, self.by_name = list(inputs), by_name
        self.outputs: list[str] = []

    def train(self, mode: bool = True) -> "Flat":
        """The tracer calls this, and exported graphs refuse it. `inner` is in evaluation mode already."""
        return self

    def named(self, *tensors: torch.Tensor) -> dict[str, torch.Tensor]:
        arguments = _nested(dict(zip(self.inputs, tensors)))
        result = self.inner(**arguments) if self.by_name else self.inner(*arguments.values())
        found: dict[str, torch.Tensor] = {}
        for name, tensor in named_tensors(result):
            while name in found or name in self.inputs:
                name += "_out"
            found[name] = tensor
        return found

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        found = self.named(*tensors)
        return tuple(found[name] for name in self.outputs)
