"""Naming the torchvision and timm architectures that a bare state dict fits."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook

from convert.loading.pytorch.checkpoints import State, aligned, head_size, misfits, tensors_of
from convert.loading.pytorch.libraries import build
from targets.base.errors import InputError

# The heads may have any number of classes.
_MOST_STRANGERS = 4


def fitting_architectures(state: State) -> list[str]:
    return [arch for arch in _candidates(state) if _fits(arch, state)]


def _candidates(state: State) -> Iterator[str]:
    import timm
    from torchvision import models

    yield from (f"torchvision:{name}" for name in models.list_models(exclude="quantized_*"))
    endings = {".".join(key.split(".")[start:]) for key in state for start in range(4)}
    for name in timm.list_models():
        config = timm.models.get_pretrained_cfg(name)
        first = config.first_conv if config else None
        if not isinstance(first, str) or f"{first}.weight" in endings:
            yield f"timm:{name}"


def _fits(arch: str, state: State) -> bool:
    try:
        wanted = tensors_of(_build_if_alike(arch, state))
    except InputError:
        return False
    weights = aligned(state, wanted)[0]
    return not any(misfits(weights, wanted)) or head_size(weights, wanted) is not None


def _build_if_alike(arch: str, state: State) -> torch.nn.Module:
    """Without storage, and given up after a few layers that the weights lack: there are over a thousand to try."""
    shapes = {tuple(value.shape) for value in state.values()}
    strangers = 0

    def count(_module: Any, _name: str, parameter: torch.Tensor | None) -> None:
        nonlocal strangers
        strangers += parameter is not None and tuple(parameter.shape) not in shapes
        if strangers > _MOST_STRANGERS:
            raise InputError(f"{arch} has other layers.")

    # torchvision's RegNets compute their widths with tensors, which needs storage.
    device = "cpu" if arch.startswith("torchvision:regnet") else "meta"
    with register_module_parameter_registration_hook(count), torch.device(device):
        return build(arch, {})
