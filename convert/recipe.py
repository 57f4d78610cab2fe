"""Recipes: options in a YAML file. Paths in a recipe are relative to its folder."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from calibrate.samples.user_code import names_code
from convert.options import OptionError, Options, parse_options
from targets.base.yaml_file import Location, error_at, read_yaml
from targets.registry import builtin_files

RECIPE_VERSION = 1
_ALWAYS_PATHS = ("calib", "eval", "labels", "out")
# These also take names, such as `timm:resnet18` or `imagenet`.
_SOMETIMES_PATHS = ("model", "arch", "preprocess", "metric")
_FILE_SUFFIXES = (".yaml", ".yml", ".json", ".py")


def read_recipe(path: Path) -> dict[str, Any]:
    """The settings that a recipe states, checked, with paths that work from the current folder."""
    data = read_yaml(path)
    version = data.pop("version", RECIPE_VERSION)
    if str(version) != str(RECIPE_VERSION):
        raise error_at(path, ("version",), f"this release reads version {RECIPE_VERSION}, not {version!r}")
    return file_settings(data, path)


def file_settings(data: Mapping[Any, Any], path: Path, location: Location = ()) -> dict[str, Any]:
    """Like `read_recipe`, for a mapping found at `location` in the YAML file `path`."""
    spellings: dict[str, str] = {}
    for key in data:
        if spellings.setdefault(option_name(key), key) != key:
            raise error_at(path, (*location, str(key)), f"repeats {spellings[option_name(key)]}")
    settings = {name: data[key] for name, key in spellings.items()}
    if isinstance(settings.get("overrides"), list):
        settings["overrides"] = [_with_option_names(override) for override in settings["overrides"]]
    try:
        options = parse_options(settings)
    except OptionError as error:
        name, *rest = error.location
        raise error_at(path, (*location, spellings.get(str(name), name), *rest), error.problem) from None
    stated = {name: getattr(options, name) for name in options.model_fields_set}
    return moved_paths(stated, path.parent, lambda text: _joined(path.parent, text))


def refuse_code(settings: Mapping[str, Any], path: Path, location: Location = ()) -> None:
    """Naming a Python file in a flag is consent to run it. Naming it in a file that came from elsewhere is not."""
    for key in ("arch", "preprocess", "metric"):
        if names_code(settings.get(key)):
            raise error_at(path, (*location, key), "this runs a Python file. If you trust it, pass --trust-pickle.")


def recipe_of(options: Options, folder: Path) -> dict[str, Any]:
    """Plain data that repeats a run when it is saved in `folder`."""
    settings = options.model_dump(mode="json", exclude_none=True, exclude={"out"})
    settings = moved_paths(settings, Path(), lambda text: _relative(text, folder))
    for key in ("target", "precision"):
        settings[key] = settings[key][0] if len(settings[key]) == 1 else list(settings[key])
    return {"version": RECIPE_VERSION, **{key: value for key, value in settings.items() if value != []}}


def option_name(key: object) -> str:
    return str(key).strip().lower().removeprefix("--").replace("-", "_").replace(" ", "_")


def _with_option_names(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    renamed = {option_name(key): value for key, value in item.items()}
    return renamed if len(renamed) == len(item) else item


def _joined(folder: Path, text: str) -> str:
    """Without `..`, unless a link makes that another file."""
    path = folder / os.path.expanduser(text)  # noqa: PTH111 - Path raises for an unknown user
    short = os.path.normpath(path)
    return short if os.path.realpath(short) == os.path.realpath(path) else str(path)


def _relative(text: str, folder: Path) -> str:
    """A relative path as seen from `folder`. An absolute one stays."""
    path = Path(text).expanduser()
    if path.is_absolute():
        return str(path)
    path = path.absolute().parent.resolve() / path.name
    return (
        Path(os.path.relpath(path, folder.resolve())).as_posix() if path.drive == folder.resolve().drive else str(path)
    )


def moved_paths(settings: Mapping[str, Any], base: Path, move: Callable[[str], str]) -> dict[str, Any]:
    """The settings with `move` applied to each one that is a path from `base`."""

    def moved_if_path(value: Any) -> Any:
        return move(value) if isinstance(value, str) and _is_path(value, base) else value

    moved = dict(settings)
    for key, value in settings.items():
        if key in _ALWAYS_PATHS or (key == "model" and ":" not in value):
            moved[key] = move(value)
        elif key == "preprocess" and isinstance(value, dict):
            moved[key] = {name: moved_if_path(item) if name == "function" else item for name, item in value.items()}
        elif key in _SOMETIMES_PATHS:
            moved[key] = moved_if_path(value)
        elif key == "target":
            moved[key] = tuple(name if name.lower() in builtin_files() else moved_if_path(name) for name in value)
    return moved


def _is_path(text: str, base: Path) -> bool:
    """`net.py:Net` counts: the part after the colon stays at the end of the moved path."""
    file = text.rpartition(":")[0] or text
    return file.lower().endswith(_FILE_SUFFIXES) or os.path.isfile(base / text)  # noqa: PTH113
