"""Every setting of a conversion: the same model checks flags, recipe keys, API keywords and suite cases."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError

from calibrate.metrics.kinds import Task
from calibrate.ranges import METHODS
from quantize.request import Effort, Override
from targets.base.errors import InputError, suggestion
from targets.base.yaml_file import Location, Strict

InputType = Literal["float", "rgb", "bgr", "nv12"]
ALL = "all"
_PRECISION_ALIASES = {"int16": "sfixed16", "float16": "fp16", "bfloat16": "bf16", "float32": "fp32"}


class OptionError(InputError):
    """One option is at fault. Whoever read it from a file adds the line."""

    def __init__(self, location: Location, problem: str) -> None:
        super().__init__(location, problem)
        self.location, self.problem = location, problem

    def __str__(self) -> str:
        name, *inner = map(str, self.location if self.location[0] == "overrides" else self.location[:1])
        return f"--{'.'.join([name.replace('_', '-'), *inner])}: {self.problem}"


def _text(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError("is empty")
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _names(value: Any) -> Any:
    """A list, or one text with commas. A path that exists is one name, whatever it holds."""
    items = value if isinstance(value, list | tuple) else [value]
    names: list[Any] = []
    for item in map(_text, items):
        whole = not isinstance(item, str) or os.path.isfile(item)  # noqa: PTH113 - Path raises on a long name
        names += [item] if whole else [part.strip() for part in item.split(",") if part.strip()]
    return tuple(names)


def _precision(value: Any) -> Any:
    return _PRECISION_ALIASES.get(_word(value), _word(value)) if isinstance(value, str) else value


def _precisions(value: Any) -> Any:
    return tuple(map(_precision, _names(value)))


def _overrides(value: Any) -> Any:
    """Their values may be typed as those of the options are."""
    readers = {"precision": _precision, "weight_bits": _whole, "module": _number_as_text, "node": _number_as_text}

    def respelled(item: Any) -> Any:
        if not isinstance(item, Mapping):
            return item
        return {key: readers[key](part) if key in readers else part for key, part in item.items()}

    return list(map(respelled, value)) if isinstance(value, list | tuple) else value


def _without_arrays(value: Any) -> Any:
    """NumPy's and PyTorch's numbers as Python's, which a recipe can hold."""
    if getattr(value, "ndim", 0) > 1:
        raise ValueError(f"takes a few numbers, not an array of shape {list(value.shape)}")
    if isinstance(value, Mapping):
        return {key: _without_arrays(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_arrays, value))
    return value.tolist() if hasattr(value, "tolist") else value


def _not_a_share(percent: float) -> float:
    """As a percentage, 0.99 would let anything pass."""
    if 0 < percent <= 1:
        raise ValueError(f"is in percent: for {100 * percent:g}%, give {100 * percent:g}")
    return percent


def _range_method(value: Any) -> Any:
    if _word(value) not in (offered := ("auto", *METHODS)):
        raise ValueError(f"{value!r} is not offered.{suggestion(str(value), offered)}")
    return _word(value)


def _sdk(value: Any) -> Any:
    if isinstance(value, float) and not re.fullmatch(r"\d+\.\d\d", str(value)):
        raise ValueError(f'as a number, {value} and {value}0 are the same: put the version in quotes, "{value}0"')
    return str(value) if isinstance(value, float) else value


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.strip().isdecimal() else value


def _pairs(value: Any) -> Any:
    """`a=1,b=[2,3]`, or a list of such texts, as a mapping with the values read as YAML."""
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        return value
    parts = [part.partition("=") for text in texts for part in re.split(r"[,\s]\s*(?=[^\s,=]+=)", text.strip())]
    if not all(equals for _, equals, _ in parts):
        raise ValueError(f"write NAME=VALUE, not {value!r}")
    try:
        return {name.strip(): None if text == "None" else YAML(typ="safe").load(text) for name, _, text in parts}
    except YAMLError:
        raise ValueError(f"cannot read the values in {value!r}") from None


def _task(value: Any) -> Any:
    named = _word(value) if isinstance(value, str) and "=" not in value else _pairs(value)
    if not isinstance(named, str | dict):
        raise ValueError("give one kind of output, or NAME=KIND for each")
    for word in named.values() if isinstance(named, dict) else [named]:
        if word not in get_args(Task):
            raise ValueError(f"{word!r} is no kind of output.{suggestion(str(word), get_args(Task))}")
    return named


def without_unit(unit: str) -> BeforeValidator:
    """For a number that people write with its unit."""

    def number(value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError("must be a number")
        return _word(value).removesuffix(unit).strip() if isinstance(value, str) else value

    return BeforeValidator(number)


Text = Annotated[str, BeforeValidator(_text)]
Percent = Annotated[float, Field(ge=0, le=100), without_unit("%")]


class Options(Strict):
    """Described in docs/options.md. Consent to run a pickle's code is no option: no file can give it."""

    model_config = ConfigDict(allow_inf_nan=False)

    # A setting is None, too, where the Python API was given a live object.
    model: Text | None = None
    arch: Text | None = None
    arch_args: Annotated[dict[str, Any] | None, BeforeValidator(_pairs)] = None
    input_shape: Annotated[Any, BeforeValidator(_without_arrays)] = None
    outputs: Annotated[tuple[str, ...], BeforeValidator(_names)] = ()
    task: Annotated[str | dict[str, str] | None, BeforeValidator(_task)] = None

    calib: Text | None = None
    eval: Text | None = None
    labels: Text | None = None
    preprocess: Annotated[Any, BeforeValidator(_text), BeforeValidator(_without_arrays)] = None
    max_samples: int | None = Field(None, ge=2)
    seed: int = Field(0, ge=0, lt=2**32)

    target: Annotated[tuple[str, ...], BeforeValidator(_names)] = ()
    soc: Annotated[str | None, BeforeValidator(_number_as_text)] = None
    sdk: Annotated[str | None, BeforeValidator(_sdk)] = None
    input_type: Annotated[InputType, BeforeValidator(_word)] = "float"

    precision: Annotated[tuple[str, ...], BeforeValidator(_precisions), Field(min_length=1)] = ("auto",)
    weight_bits: Annotated[Literal[4, 8, 16] | None, BeforeValidator(_whole)] = None
    effort: Annotated[Effort, BeforeValidator(_word)] = "normal"
    ranges: Annotated[str, BeforeValidator(_range_method)] = "auto"
    device: Annotated[str, BeforeValidator(lambda device: _word(str(device)))] = "cpu"
    overrides: Annotated[tuple[Override, ...], BeforeValidator(_overrides)] = ()

    max_drop: Percent | None = None
    min_sqnr: Annotated[float | None, without_unit("db")] = None
    min_agreement: Annotated[Percent, AfterValidator(_not_a_share)] | None = None
    metric: Text | None = None
    strict: bool = False
    verify: bool = False
    out: Text | None = None

    @model_validator(mode="after")
    def _device_is_known(self) -> Self:
        if not re.fullmatch(r"cpu|cuda(:\d+)?", self.device):
            raise OptionError(("device",), f"no device {self.device!r}.{suggestion(self.device, ['cpu', 'cuda'])}")
        return self


_CHOICES: dict[str, tuple[Any, ...]] = {
    "effort": get_args(Effort),
    "input_type": get_args(InputType),
    "weight_bits": (4, 8, 16),
}


def parse_options(settings: Mapping[str, Any]) -> Options:
    """Checked options. A setting that is None keeps its default."""
    try:
        return Options.model_validate({key: value for key, value in settings.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        location, given = first["loc"], first["input"]
        key = str(location[-1]) if location else ""
        if key == "trust_pickle":
            problem = "no file can give this consent. Pass --trust-pickle on the command line."
        elif first["type"] == "extra_forbidden":
            problem = f"unknown option.{suggestion(key, (Override if len(location) > 1 else Options).model_fields)}"
        elif first["type"] == "literal_error" and key in _CHOICES:
            problem = f"{given!r} is not offered.{suggestion(str(given), map(str, _CHOICES[key]))}"
        elif first["type"] == "value_error":
            problem = first["msg"].removeprefix("Value error, ")
            problem += "" if problem.endswith(".") else "."
        else:
            rule = first["msg"].partition(",")[0].replace("Input should", "must").replace("tuple", "list")
            problem = f"{rule}, not {given!r:.80}."
        raise OptionError(location, problem) from None
