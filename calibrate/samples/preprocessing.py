"""The one description of how a picture, a text or a sound becomes a model's input."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, ValidationError, model_validator

from calibrate.samples.user_code import names_code
from targets.base.errors import InputError, suggestion, unknown
from targets.base.yaml_file import Strict, read_yaml

LARGEST_SIDE = 16_384

PRESETS: dict[str, dict[str, Any]] = {
    "imagenet": {"crop_fraction": 0.875, "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)},
    "inception": {"crop_fraction": 0.875, "mean": 0.5, "std": 0.5},
    "clip": {
        "crop_fraction": 1.0,
        "interpolation": "bicubic",
        "mean": (0.48145466, 0.4578275, 0.40821073),
        "std": (0.26862954, 0.26130258, 0.27577711),
    },
    "caffe": {"crop_fraction": 0.875, "order": "bgr", "divide": 1, "mean": (103.939, 116.779, 123.68)},
    "yolo": {"letterbox": True, "mean": 0},
    "unit": {"mean": 0},
    "raw": {"divide": 1},
    "none": {},
}
_GEOMETRY = frozenset({"resize", "crop_fraction", "letterbox"})
_VALUES = frozenset({"mean", "std", "divide"})


def _several(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value,)


def _pair(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Side = Annotated[int, Field(gt=0, le=LARGEST_SIDE)]
Positive = Annotated[FiniteFloat, Field(gt=0)]
Interpolation = Literal["nearest", "bilinear", "bicubic", "lanczos", "box", "hamming"]


class Preprocessing(Strict):
    """A picture is resized, cropped at its centre, and becomes `(pixel / divide - mean) / std`."""

    # The short side, or height and width. With no geometry at all, a picture is stretched to the input's size.
    resize: Side | tuple[Side, Side] | None = None
    crop: Annotated[tuple[Side, Side], BeforeValidator(_pair)] | None = None
    # In place of `resize`: the share of the resized picture that the crop keeps.
    crop_fraction: Annotated[float, Field(ge=0.1, le=2)] | None = None
    letterbox: bool = False
    fill: Annotated[int, Field(ge=0, le=255)] = 114
    interpolation: Annotated[Interpolation, BeforeValidator(_lower)] = "bilinear"
    order: Annotated[Literal["rgb", "bgr", "gray"], BeforeValidator(_lower)] | None = None
    divide: Positive = 255.0
    # In the model's channel order.
    mean: Annotated[tuple[FiniteFloat, ...], BeforeValidator(_several)] = (0.0,)
    std: Annotated[tuple[Positive, ...], BeforeValidator(_several)] = (1.0,)
    # A Hugging Face name or folder.
    tokenizer: str | None = None
    feature_extractor: str | None = None
    # `path/to/file.py:name`, which does everything.
    function: str | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not {len(self.mean), len(self.std)} <= {1, 3}:
            raise ValueError("mean and std take one number, or three")
        if self.divide == 255 and max(*self.mean, *self.std) > 2 and "divide" not in self.model_fields_set:
            raise ValueError("mean and std apply to pixels of 0..1; for pixels of 0..255 add divide=1")
        if self.crop_fraction and (self.resize or self.letterbox):
            raise ValueError("crop_fraction goes with neither resize nor letterbox")
        return self

    @property
    def scales_pixels(self) -> bool:
        """Whether anything was said about pixel values. The defaults are never assumed."""
        return bool(_VALUES & self.model_fields_set)

    def for_any_size(self) -> Self:
        """The same steps, ending at whatever size the input has."""
        settings = {key: value for key, value in self.settings().items() if key not in ("resize", "crop")}
        if isinstance(self.resize, int):
            settings["crop_fraction"] = min(self.crop) / self.resize if self.crop else 1.0
        return self.model_validate(settings)

    def settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True)


def parse_preprocessing(given: str | Path | Mapping[str, Any] | None, known: Preprocessing | None) -> Preprocessing:
    """What the user gave, on top of what the model says. A preset replaces all that it says of pictures."""
    settings = _settings(given) if given else {}
    base = known.settings() if known else {}
    if (preset := settings.pop("preset", None)) is not None:
        if str(preset).lower() not in PRESETS:
            raise unknown("--preprocess preset", str(preset), PRESETS)
        kept = {key: base[key] for key in ("crop", "tokenizer", "feature_extractor") if key in base}
        base = kept | PRESETS[str(preset).lower()]
    if _GEOMETRY & set(settings):
        base = {key: value for key, value in base.items() if key not in _GEOMETRY}
        if isinstance(settings.get("resize"), list | tuple):
            base.pop("crop", None)
    elif "crop" in settings and "crop" in base:
        base.pop("resize", None)
    if {"mean", "divide"} & set(settings) and preset is None:  # halves of two normalizations make no sense together
        base = {key: value for key, value in base.items() if key not in _VALUES}
    try:
        return Preprocessing.model_validate(base | settings)
    except ValidationError as error:
        raise _explain(error) from None


def _settings(given: str | Path | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    text = str(given).strip()
    if names_code(text):
        return {"function": text}
    if text.lower().endswith((".yaml", ".yml", ".json")) and "=" not in text:
        settings = read_yaml(Path(text))
    else:
        preset, *pairs = re.split(r"(?:^|[,;\s]+)(\w+)\s*=\s*", text)
        settings = {key.lower(): _value(key.lower(), value) for key, value in zip(pairs[::2], pairs[1::2])}
        settings |= {"preset": preset} if preset else {}
    if "function" in settings:  # a settings file must not be a way to run code unseen
        raise InputError("Give a preprocessing function on its own: --preprocess path/to/file.py:name.")
    return settings


def _value(key: str, text: str) -> str | list[str]:
    if key in ("tokenizer", "feature_extractor"):
        return text
    parts = re.split(r"[,;:/\s]+|(?<=\d)[xX](?=\d)", text.strip("[](),; "))
    return parts if len(parts) > 1 else parts[0]


def _explain(error: ValidationError) -> InputError:
    first = error.errors()[0]
    key = str(first["loc"][0]) if first["loc"] else ""
    if first["type"] == "extra_forbidden":
        return InputError(f"--preprocess has no setting {key!r}.{suggestion(key, Preprocessing.model_fields)}")
    problem = first["msg"].removeprefix("Value error, ")
    return InputError(f"--preprocess {key}={first['input']}: {problem}." if key else f"--preprocess: {problem}.")
