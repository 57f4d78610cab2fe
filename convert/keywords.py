"""The keywords of the Python API, for editors and type checkers. `Options` checks their values."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from convert.options import InputType, Options, parse_options
from convert.recipe import read_recipe, refuse_code
from quantize.request import Effort, Override

PathLike = str | os.PathLike[str]
# These take a path, or a live object such as an nn.Module, a DataLoader or an array.
_MAY_BE_LIVE = ("model", "calib", "eval", "labels", "metric")


class QuantizeKeywords(TypedDict, total=False):
    """What may change from one `Job.quantize` to the next."""

    target: PathLike | Sequence[PathLike]
    soc: str | int | None
    sdk: str | None
    input_type: InputType
    precision: str | Sequence[str]
    weight_bits: int | None
    effort: Effort
    ranges: str
    device: str
    overrides: Sequence[Override | Mapping[str, Any]]
    max_drop: float | None
    min_sqnr: float | None
    min_agreement: float | None
    strict: bool
    verify: bool
    out: PathLike | None


class Keywords(QuantizeKeywords, total=False):
    recipe: PathLike | None
    arch: str | None
    arch_args: Mapping[str, Any] | None
    input_shape: Any
    outputs: str | Sequence[str]
    task: str | Mapping[str, str] | None
    calib: Any
    eval: Any
    labels: Any
    preprocess: Any
    metric: str | Callable[[Any, Any, Any], float] | None
    max_samples: int | None
    seed: int


def resolve_keywords(keywords: Mapping[str, Any], trust_pickle: bool) -> tuple[Options, dict[str, Any]]:
    """The options, with keywords winning over their `recipe`, and the live objects among the keywords."""
    given = {key: value for key, value in keywords.items() if value is not None}
    recipe: dict[str, Any] = {}
    if "recipe" in given:
        path = Path(given.pop("recipe")).expanduser()
        recipe = {key: value for key, value in read_recipe(path).items() if key not in given}
        if not trust_pickle:
            refuse_code(recipe, path)
    live = {key: given[key] for key in _MAY_BE_LIVE if not isinstance(given.get(key, ""), str | os.PathLike)}
    if callable(given.get("preprocess")):
        live["preprocess"] = given["preprocess"]
    return parse_options(recipe | given | dict.fromkeys(live)), live
