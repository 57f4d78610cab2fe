"""From each form in which a PyTorch model comes to a module that is ready to export."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from calibrate.samples.user_code import names_code, run_file, split_spec
from convert.loading.formats import ACCEPTED, Format
from convert.loading.pytorch import archives
from convert.loading.pytorch.checkpoints import State, find_weights, load_strictly
from convert.loading.pytorch.identify import fitting_architectures
from convert.loading.pytorch.libraries import ARCH_FORMS, build, build_for
from convert.loading.pytorch.model import TorchModel
from convert.loading.pytorch.pickles import load_pickle
from convert.loading.pytorch.programs import from_program
from convert.loading.pytorch.quiet import quiet
from convert.loading.pytorch.working_copy import unwrapped, working_copy
from targets.base.errors import InputError

_MOST_NAMED = 8


def from_object(model: Any, arch: str | None, arguments: Mapping[str, Any]) -> TorchModel:
    with quiet():
        if isinstance(model, torch.export.ExportedProgram):
            return from_program(model, "model")
        if isinstance(model, torch.nn.Module):
            module = unwrapped(model)
            return TorchModel(working_copy(module), getattr(module, "original_name", type(module).__name__))
        if isinstance(model, Mapping):
            return _from_content(model, "model", "The dict", arch, arguments)
    raise InputError(
        f"The model is a {type(model).__name__}, not a torch.nn.Module, a state dict or a path. {ACCEPTED}"
    )


def from_library(library: str, name: str, arguments: Mapping[str, Any]) -> TorchModel:
    with quiet():
        module = build(f"{library}:{name}", arguments, pretrained=True).eval()
        return TorchModel(module, Path(name).resolve().name)


def from_file(path: Path, kind: Format, arch: str | None, arguments: Mapping[str, Any], trust: bool) -> TorchModel:
    with quiet():
        if kind == "torchscript":
            return TorchModel(archives.load_torchscript(path, trust), path.stem)
        if kind == "exported":
            return from_program(archives.load_exported(path, trust), path.stem)
        if kind == "safetensors":
            return _from_content(_load_safetensors(path), path.stem, str(path), arch, arguments)
        definitions = run_file(split_spec(arch)[0]) if trust and arch and names_code(arch) else None
        return _from_content(load_pickle(path, trust, definitions), path.stem, str(path), arch, arguments)


def _load_safetensors(path: Path) -> State:
    try:
        return safetensors.torch.load_file(path)
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is cut short or damaged ({error}). Copy or save it again.") from error


def _from_content(content: Any, name: str, where: str, arch: str | None, arguments: Mapping[str, Any]) -> TorchModel:
    found, key = find_weights(content, where)
    notes = [f"Took the weights under {key!r} in {where}."] if key else []
    if isinstance(found, torch.nn.Module):
        if arch and not names_code(arch):
            notes.append(f"--arch was not needed: {where} holds its own architecture.")
        return TorchModel(working_copy(unwrapped(found)), name, notes)
    if not arch:
        raise _needs_architecture(found, where)
    module, built = build_for(arch, arguments, found)
    return TorchModel(module.eval(), name, [*notes, *built, *load_strictly(module, found, where, arch)])


def _needs_architecture(state: State, where: str) -> InputError:
    fitting = fitting_architectures(state)
    if fitting:
        hint = f"They fit {', '.join(fitting[:_MOST_NAMED])}: add, for example, --arch {fitting[0]}."
    elif Path(where).with_name("config.json").is_file():
        hint = f"There is a config.json beside it: try --model {Path(where).parent}."
    else:
        hint = f"No torchvision or timm architecture fits them. Add --arch {ARCH_FORMS}."
    return InputError(f"{where} holds weights (a state dict) but no architecture. {hint}")
