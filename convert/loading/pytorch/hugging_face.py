"""Models of the transformers library, from the hub or a folder. Their repositories' own code never runs."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image

from calibrate.samples.ports import Port
from calibrate.samples.preprocessing import Preprocessing
from calibrate.samples.pretrained import import_transformers
from convert.loading.base import Metadata
from targets.base.errors import InputError, unknown

_TOKEN_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
_RESULTS = ("logits", "start_logits", "predicted_depth", "reconstruction")


def is_model(module: torch.nn.Module) -> bool:
    library = sys.modules.get("transformers.modeling_utils")
    return library is not None and isinstance(module, library.PreTrainedModel)


def build(name: str, arguments: dict[str, Any], pretrained: bool) -> torch.nn.Module:
    """The argument `class` picks a head other than the one that the model was saved with."""
    transformers = import_transformers()
    wanted = arguments.pop("class", None)
    if "trust_remote_code" in arguments or "attn_implementation" in arguments:
        raise InputError("--arch-args cannot load a repository's code. Build the model in a file.py:Factory instead.")
    revision = {"revision": arguments.pop("revision")} if "revision" in arguments else {}
    config, unused = transformers.AutoConfig.from_pretrained(
        name, trust_remote_code=False, return_unused_kwargs=True, **revision, **arguments
    )
    if strays := sorted(unused.keys() & arguments.keys()):
        raise unknown("--arch-args setting", strays[0], config.to_dict())
    class_name = wanted or (config.architectures or ["AutoModel"])[0]
    kind = getattr(transformers, class_name, None)
    if not hasattr(kind, "from_pretrained") or kind is None:
        raise InputError(f"transformers has no model class {class_name!r}. Name one with --arch-args class=AutoModel.")
    _plain_computation(config)
    if not pretrained:
        return kind.from_config(config) if hasattr(kind, "from_config") else kind(config)
    module, report = kind.from_pretrained(
        name, config=config, dtype=torch.float32, attn_implementation="eager", output_loading_info=True, **revision
    )
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{name} has no weights for {len(missing)} tensor(s) of {class_name}, such as {missing[0]}. "
            "Name the class that it was saved from with --arch-args class=NAME."
        )
    return module


def _plain_computation(config: Any) -> None:
    """Other attention implementations do not export, and a config may name one that is fetched from the hub."""
    config._attn_implementation = "eager"
    config.use_cache = False
    config.return_dict = True


def ready(module: Any) -> tuple[torch.nn.Module, list[str]]:
    """Changes `module`. Of an encoder-decoder for speech, only the encoder is a fixed computation."""
    for part in filter(is_model, module.modules()):
        _plain_computation(part.config)
    if is_model(module) and module.config.is_encoder_decoder and module.main_input_name == "input_features":
        return module.get_encoder(), [
            f"Took the encoder of {type(module).__name__}; its decoder is a loop for the host."
        ]
    return module, []


def typed_ports(module: Any, ports: Sequence[Port]) -> Iterator[Port]:
    main = module.main_input_name
    for port in ports:
        if main == "input_ids" and port.name in _TOKEN_INPUTS:
            port = replace(port, shape=(None, None), dtype=np.dtype(np.int64))
        yield replace(port, required=port.name == main)


def main_outputs(names: Sequence[str]) -> list[str]:
    """A model with a head also returns the states that lead up to it, which nobody deploys."""
    if not set(_RESULTS) & set(names):
        return list(names)
    return [name for name in names if "hidden_state" not in name and "attentions" not in name]


def metadata(module: Any) -> Metadata:
    config, name = module.config, module.config.name_or_path
    labels = getattr(config, "id2label", None) or {}
    named = not all(str(label).startswith("LABEL_") for label in labels.values())
    classes = [(str(labels.get(index, index)), *str(labels.get(index, "")).split(",")) for index in range(len(labels))]
    found = Metadata(class_names=classes if named else ())
    if not name:
        return found
    if module.main_input_name == "input_ids":
        return replace(found, preprocessing=Preprocessing(tokenizer=name), source=f"the tokenizer of {name}")
    if module.main_input_name != "pixel_values":
        frames = 2 * getattr(config, "max_source_positions", 0)
        shape = (1, config.num_mel_bins, frames) if frames and hasattr(config, "num_mel_bins") else None
        steps = Preprocessing(feature_extractor=name)
        return replace(found, preprocessing=steps, source=f"the feature extractor of {name}", usual_shape=shape)
    try:
        processor = import_transformers().AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        steps, size = _picture_steps(processor)
    except (OSError, ValueError, AttributeError, TypeError):  # then --preprocess is asked for, if pictures come
        return found
    return replace(found, preprocessing=steps, source=f"the image processor of {name}", usual_shape=(1, 3, *size))


def _picture_steps(processor: Any) -> tuple[Preprocessing, tuple[int, int]]:
    def sides(size: Any) -> tuple[int, int]:
        return (size.get("height") or size.get("shortest_edge"), size.get("width") or size.get("shortest_edge"))

    size, short = sides(processor.size), processor.size.get("shortest_edge")
    settings: dict[str, Any] = {"resize": size}
    if getattr(processor, "do_center_crop", False):
        settings = {"resize": short or size, "crop": (size := sides(processor.crop_size))}
    elif short and short < 384 and getattr(processor, "crop_pct", None):  # ConvNeXt's rule, which ResNet shares
        settings = {"crop_fraction": processor.crop_pct, "crop": size}
    if getattr(processor, "do_normalize", False):
        settings |= {"mean": processor.image_mean, "std": processor.image_std}
    if getattr(processor, "do_flip_channel_order", False):
        settings["order"] = "bgr"
    settings["divide"] = round(1 / processor.rescale_factor, 6) if processor.do_rescale else 1
    settings["interpolation"] = Image.Resampling(processor.resample).name
    return Preprocessing.model_validate(settings), size
