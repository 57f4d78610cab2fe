"""The suite file: from its entries to cases, with the line at fault in every error."""

import fnmatch
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, ValidationError

from convert.choices import Choice, choose
from convert.options import ALL, OptionError, Options
from convert.recipe import file_settings, option_name, read_recipe, refuse_code
from convert.regress.metrics import Tolerance
from convert.regress.sources import absolute, named_paths, with_paths
from targets.base.errors import ConvertError, InputError, UnsupportedError, suggestion
from targets.base.yaml_file import Location, Strict, error_at, line_of, read_yaml
from targets.registry import load_target
from targets.schema import Target

SUITE_VERSION = 1
MOST_CASES = 2_000
_TOP_KEYS = ("version", "defaults", "cases")


class Limits(Strict):
    """For each case, and once more for the work that the cases of a model share."""

    model_config = ConfigDict(allow_inf_nan=False)

    seconds: float = Field(3600, gt=0)
    # None: most of the memory of the machine that runs the case.
    memory_gb: float | None = Field(None, gt=0)


_SECTIONS: dict[str, type[Strict]] = {"tolerance": Tolerance, "limits": Limits}
_OWN_KEYS = ("name", "recipe", *_SECTIONS)


@dataclass(frozen=True)
class Case:
    """One model on one target at one precision, named `MODEL/TARGET/PRECISION`."""

    name: str
    options: Options
    target: Target
    tolerance: Tolerance
    limits: Limits
    trust_pickle: bool
    # Why this target cannot take these options, whatever the model.
    refusal: str | None = None


def read_suite(path: Path, *, trust_pickle: bool = False) -> list[Case]:
    data = _keyed(read_yaml(path), path, (), _TOP_KEYS)
    if str(data.get("version", SUITE_VERSION)) != str(SUITE_VERSION):
        raise error_at(path, ("version",), f"this release reads version {SUITE_VERSION}, not {data['version']!r}")
    entries = data.get("cases")
    if not isinstance(entries, list) or not entries:
        raise error_at(path, ("cases",), "a suite needs a list of cases, each like `- {model: net.onnx, calib: data}`")
    defaults = _Entry.read(data.get("defaults") or {}, path, ("defaults",))
    if "name" in defaults.settings:
        raise defaults.error("name", "a name belongs to one case")

    cases: dict[str, Case] = {}
    first_entry: dict[str, int] = {}
    for index, raw in enumerate(entries):
        entry = _Entry.read(raw, path, ("cases", index)).over(defaults)
        for case in entry.cases(trust_pickle):
            if first_entry.setdefault(case.name, index) != index:
                line = line_of(path, ("cases", first_entry[case.name]))
                raise entry.error("name", f"line {line} also makes the case {case.name}. Give each its own `name`.")
            cases[case.name] = case
        if len(cases) > MOST_CASES:
            raise entry.error(None, f"the suite has over {MOST_CASES:,} cases, the limit. Split it.")
    return list(cases.values())


def is_selected(name: str, patterns: Sequence[str]) -> bool:
    """A shell pattern matches a run of whole parts of the name: `net`, `bpu-*` or `net/qnn-htp`."""
    return not patterns or any(fnmatch.fnmatchcase(f"/{name}/".lower(), f"*/{each}/*".lower()) for each in patterns)


@dataclass(frozen=True)
class _Entry:
    """`defaults`, or one item of `cases`: its checked settings, and where the file states each."""

    path: Path
    location: Location
    settings: dict[str, Any]
    places: dict[str, Location]

    @classmethod
    def read(cls, raw: Any, path: Path, location: Location) -> "_Entry":
        stated = _keyed(raw, path, location, (*Options.model_fields, *_OWN_KEYS, "trust_pickle"))
        places: dict[str, Location] = {option_name(key): (*location, str(key)) for key in raw}
        options = {key: value for key, value in raw.items() if option_name(key) not in _OWN_KEYS}
        # An empty value takes a default away again.
        settings = dict.fromkeys(stated) | file_settings(options, path, location)
        if stated.get("recipe") is not None:
            recipe = _recipe(path.parent / str(stated["recipe"]), path, places["recipe"])
            settings, places = recipe | settings, dict.fromkeys(recipe, places["recipe"]) | places
        for key, kind in _SECTIONS.items():
            settings[key] = _section(kind, stated[key], path, places[key]) if stated.get(key) is not None else {}
        if (name := stated.get("name")) is not None:
            settings["name"] = text = " ".join(str(name).split())
            if isinstance(name, list | dict) or not re.fullmatch(r"[^/\x00-\x1f]{1,100}", text):
                raise error_at(path, places["name"], "must be a text of 1 to 100 characters, without `/`")
        return cls(path, location, settings, places)

    def over(self, defaults: "_Entry") -> "_Entry":
        sections = {key: defaults.settings[key] | self.settings[key] for key in _SECTIONS}
        merged = defaults.settings | self.settings | sections
        settings = {key: value for key, value in merged.items() if value is not None}
        return _Entry(self.path, self.location, settings, defaults.places | self.places)

    def error(self, key: str | None, problem: str) -> InputError:
        return error_at(self.path, self.places.get(key or "", self.location), problem)

    def cases(self, trust_pickle: bool) -> Iterator[Case]:
        options = Options(**{key: value for key, value in self.settings.items() if key in Options.model_fields})
        self._check_inputs(options, trust_pickle)
        options = with_paths(options, absolute)
        model = self.settings.get("name") or _model_name(str(options.model))
        tolerance, limits = Tolerance(**self.settings["tolerance"]), Limits(**self.settings["limits"])
        for choice in self._choices(options):
            name = f"{model}/{_target_name(choice)}/{choice.request.precision}"
            refusal = None if choice.refusal is None else str(choice.refusal)
            yield Case(name, choice.options, choice.request.target, tolerance, limits, trust_pickle, refusal)

    def _check_inputs(self, options: Options, trust_pickle: bool) -> None:
        for key in ("model", "calib", "target"):
            if not getattr(options, key):
                raise self.error(key, f"a case needs `{key}`, here or under `defaults`")
        if options.out is not None:
            raise self.error("out", "a case writes no folder of its own. Give --out to `convert regress`.")
        if not trust_pickle:
            for key, place in self.places.items():
                refuse_code({key: self.settings.get(key)}, self.path, place[:-1])
        for key, path in named_paths(options):
            if not path.exists():
                raise self.error(key, f"{path} does not exist. Paths are relative to the suite.")

    def _choices(self, options: Options) -> list[Choice]:
        try:
            for name in options.target:
                if name.lower() != ALL:
                    load_target(name)
        except ConvertError as error:
            raise self.error("target", str(error)) from None
        try:
            choices = choose(options)
        except OptionError as error:
            raise self.error(str(error.location[0]), error.problem) from None
        except ConvertError as error:
            raise self.error(_option_named_in(str(error)), str(error)) from None
        for choice in choices:
            if choice.refusal is not None and not isinstance(choice.refusal, UnsupportedError):
                raise self.error(_option_named_in(str(choice.refusal)), str(choice.refusal))
        return choices


def _keyed(raw: Any, path: Path, location: Location, known: Sequence[str]) -> dict[str, Any]:
    """A mapping with its keys spelled as options are."""
    if not isinstance(raw, Mapping):
        raise error_at(path, location, f"must hold 'key: value' lines, not {raw!r:.80}")
    keyed: dict[str, Any] = {}
    for key, value in raw.items():
        name = option_name(key)
        if name not in known:
            raise error_at(path, (*location, str(key)), f"unknown key.{suggestion(name, known)}")
        if name in keyed:
            raise error_at(path, (*location, str(key)), f"repeats {name}")
        keyed[name] = value
    return keyed


def _recipe(recipe: Path, path: Path, location: Location) -> dict[str, Any]:
    try:
        return read_recipe(recipe)
    except InputError as error:
        raise error_at(path, location, str(error)) from None


def _section(kind: type[Strict], raw: Any, path: Path, location: Location) -> dict[str, Any]:
    stated = _keyed(raw, path, location, list(kind.model_fields))
    try:
        kind.model_validate(stated)
    except ValidationError as error:
        first = error.errors()[0]
        key = next(str(key) for key in raw if option_name(key) == first["loc"][0])
        problem = f"{first['msg'].replace('Input should', 'must')}, not {first['input']!r:.80}"
        raise error_at(path, (*location, key), problem) from None
    return stated


def _option_named_in(message: str) -> str | None:
    """The option that a message is about, for its line."""
    words = re.findall(r"[a-z_]+", message.lower().replace("-", "_").replace("__", " "))
    return next((word for word in words if word in Options.model_fields and word not in ("model", "target")), None)


def _model_name(model: str) -> str:
    path = Path(model)
    return path.stem if path.exists() else re.split("[:/]", model)[-1]


def _target_name(choice: Choice) -> str:
    """A built-in target keeps the name that the suite calls it by, which may be an alias."""
    given = choice.options.target[0]
    return choice.request.target.name if Path(given).is_file() else given.lower()
