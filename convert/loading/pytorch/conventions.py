"""The preprocessing that a model carries with it, or that its library uses for its class."""

from collections.abc import Mapping
from typing import Any

import torch

from calibrate.samples.preprocessing import PRESETS, Preprocessing
from convert.loading.base import Metadata
from convert.loading.pytorch import hugging_face

_IMAGENET_CLASSES = 1000
_IMAGENET_VALUES = {key: PRESETS["imagenet"][key] for key in ("mean", "std")}


def metadata_of(module: torch.nn.Module) -> Metadata:
    if hugging_face.is_model(module):
        return hugging_face.metadata(module)
    config = getattr(module, "pretrained_cfg", None)
    if isinstance(config, Mapping) and {"input_size", "mean", "std"} <= config.keys():
        return _from_timm(module, config)
    package = type(module).__module__.split(".")
    if package[:2] == ["torchvision", "models"] and package[2] not in ("video", "optical_flow", "_utils"):
        return _from_torchvision(module, package[2])
    return Metadata()


def _takes_colour(module: torch.nn.Module) -> bool:
    """A first layer that was replaced for grey or multispectral pictures voids the library's convention."""
    first = next((layer for layer in module.modules() if isinstance(layer, torch.nn.Conv2d)), None)
    return first is None or first.in_channels not in (1, 2, 4)


def _from_timm(module: Any, config: Mapping[str, Any]) -> Metadata:
    if not _takes_colour(module):
        return Metadata()
    built_for = getattr(getattr(module, "patch_embed", None), "img_size", None)
    size = tuple(built_for or config["input_size"][1:])
    fraction = config.get("crop_pct") or 0.875
    squashed = {"resize": tuple(int(side / fraction) for side in size)}
    steps = Preprocessing.model_validate(
        {
            **(squashed if config.get("crop_mode") == "squash" else {"crop_fraction": fraction}),
            "crop": size,
            "interpolation": config.get("interpolation", "bicubic"),
            "mean": config["mean"],
            "std": config["std"],
        }
    )
    name = ".".join(filter(None, (config.get("architecture"), config.get("tag"))))
    labels: list[tuple[str, ...]] = [(label,) for label in config.get("label_names") or ()]
    if not labels and config.get("num_classes") == _IMAGENET_CLASSES:
        labels = _imagenet_names()
    return Metadata(steps, f"timm's settings for {name}", (1, 3, *size), labels)


def _from_torchvision(module: Any, family: str) -> Metadata:
    source = f"torchvision's convention for {type(module).__name__}"
    if not _takes_colour(module):
        return Metadata()
    if family == "detection":  # these normalize and resize inside
        return Metadata(Preprocessing(mean=(0.0,)), source)
    if family == "segmentation":
        return Metadata(Preprocessing(resize=(520, 520), **_IMAGENET_VALUES), source, (1, 3, 520, 520))
    side = getattr(module, "image_size", 299 if family == "inception" else 224)
    steps = Preprocessing(resize=round(side / 0.875), crop=(side, side), **_IMAGENET_VALUES)
    if (known := getattr(module, "transforms_of_weights", None)) and not hasattr(module, "image_size"):
        side = known.crop_size[0]
        geometry = {"resize": known.resize_size[0], "crop": side, "interpolation": known.interpolation.value}
        steps = Preprocessing.model_validate({**geometry, "mean": known.mean, "std": known.std})
    return Metadata(steps, source, (1, 3, side, side), _imagenet_names())


def _imagenet_names() -> list[tuple[str, ...]]:
    from timm.data import ImageNetInfo

    info = ImageNetInfo()
    lemmas = (info.index_to_description(index).split(", ") for index in range(_IMAGENET_CLASSES))
    return [(*names, synset) for names, synset in zip(lemmas, info.label_names())]
