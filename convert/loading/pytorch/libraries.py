"""Architectures by name, from torchvision, timm, Hugging Face or the user's own file."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from calibrate.samples.user_code import describe, importable, load_callable, names_code, split_spec
from convert.loading.pytorch import hugging_face
from convert.loading.pytorch.checkpoints import State, aligned, head_size, tensors_of
from targets.base.errors import InputError, suggestion, unknown

ARCH_FORMS = "torchvision:NAME, timm:NAME, hf:NAME or path/to/file.py:Factory"


def build(arch: str, arguments: Mapping[str, Any], *, pretrained: bool = False) -> torch.nn.Module:
    library, _, name = arch.strip().partition(":")
    builders = {"timm": _timm, "torchvision": _torchvision, "hf": hugging_face.build}
    if names_code(arch):
        return _from_file(arch, arguments)
    if library.lower() not in builders or not name:
        raise InputError(f"--arch {arch!r} is not understood. Give {ARCH_FORMS}.")
    with _building(arch, None):
        return builders[library.lower()](name.strip(), dict(arguments), pretrained)


def build_for(arch: str, arguments: Mapping[str, Any], state: State) -> tuple[torch.nn.Module, list[str]]:
    """The architecture, with as many classes as the weights have."""
    library = "" if names_code(arch) else arch.strip().partition(":")[0].lower()
    if library == "torchvision" and any("aux_classifier." in key for key in state):
        arguments = {"aux_loss": True, **arguments}
    module = build(arch, arguments)
    wanted = tensors_of(module)
    classes = head_size(aligned(state, wanted)[0], wanted)
    key = {"timm": "num_classes", "torchvision": "num_classes", "hf": "num_labels"}.get(library)
    if classes is None or key is None or key in arguments:
        return module, []
    return build(arch, {**arguments, key: classes}), [f"Built {arch} with {key}={classes}, as the weights have."]


@contextmanager
def _building(arch: str, path: Path | None) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        fix = ". Check --arch-args." if isinstance(error, TypeError) else ""
        raise InputError(f"Cannot build {arch}: {describe(error, path)}{fix}") from error


def _from_file(arch: str, arguments: Mapping[str, Any]) -> torch.nn.Module:
    path, factory = split_spec(arch)[0], load_callable(arch)
    with _building(arch, path), importable(path.parent):
        module = factory if isinstance(factory, torch.nn.Module) else factory(**arguments)
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"{arch} returned a {type(module).__name__}, not a torch.nn.Module.")
    return module


def _timm(name: str, arguments: dict[str, Any], pretrained: bool) -> torch.nn.Module:
    import timm

    if ":" not in name and not timm.is_model(name):
        raise unknown("timm model", name, timm.list_models())
    tags = timm.list_pretrained(f"{name.partition('.')[0]}.*")
    if "." in name and ":" not in name and name not in tags:
        raise InputError(f"timm has no weights called {name!r}.{suggestion(name, tags)}")
    return timm.create_model(name, **{"pretrained": pretrained, **arguments})


def _torchvision(name: str, arguments: dict[str, Any], pretrained: bool) -> torch.nn.Module:
    from torchvision import models

    if name.lower() not in models.list_models():
        raise unknown("torchvision model", name, models.list_models())
    builder = models.get_model_builder(name)
    defaults: dict[str, Any] = {"weights": "DEFAULT" if pretrained else None}
    if "weights_backbone" in inspect.signature(builder).parameters:
        defaults["weights_backbone"] = None  # else it would be downloaded, only to be overwritten
    if name.lower() in ("googlenet", "inception_v3") and not pretrained:
        defaults["init_weights"] = False
    module = builder(**defaults | arguments)
    weights = models.get_model_weights(name)
    chosen = weights.verify((defaults | arguments)["weights"]) or next(iter(weights))
    vars(module)["transforms_of_weights"] = chosen.transforms()  # for `conventions`; not a submodule
    return module
