"""Finding and loading targets. `targets/VENDOR/chips/NAME.yaml` is all that a built-in one needs.

A file may name another target in `extends`: mappings merge key by key, and anything else replaces. `table` names
the op table that the vendor's `tables.load` builds, which the file's own `ops` then amend.
"""

import functools
import importlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from targets.base.errors import InputError, suggestion, unknown
from targets.base.yaml_file import Location, checked, error_at, file_with, read_builtin, read_yaml
from targets.schema import Target

_PACKAGE = Path(__file__).parent
_MOST_ANCESTORS = 16


@functools.cache
def builtin_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_PACKAGE.glob("*/chips/*.yaml"))}


def target_names() -> list[str]:
    return list(builtin_files())


def load_target(name: str | Path, soc: str | int | None = None, sdk: str | None = None) -> Target:
    """A built-in target by name or alias, or a user's by path, for one SoC and SDK version."""
    path = locate(str(name), Path())
    if path is None:
        if Path(name).suffix.lower() in (".yaml", ".yml"):
            raise InputError(f"The target file {name} does not exist.")
        if owner := _target_with(str(name), builtin_files().values()):
            raise InputError(f"{name} is a SoC. Give --target {owner} --soc {name}.")
        raise unknown("target", str(name), [*target_names(), *_aliases()])
    target = _builtin(path) if path in builtin_files().values() else _users(path)
    if sdk is not None and not re.fullmatch(r"\d+\.\d+(\.\d+)*", sdk):
        raise InputError(f"--sdk {sdk!r} is not a version such as 2.31.")
    if not target.socs and (soc is not None or sdk is not None):
        raise InputError(f"{target.name} takes no --soc or --sdk.")
    number = target.soc if soc is None else _soc_number(target, str(soc))
    return target.model_copy(update={"soc": number, "sdk": sdk or target.sdk})


def target_for_soc(target: Target, soc: str | int) -> str | None:
    """The built-in target of the same vendor that has this SoC."""
    return _target_with(
        str(soc), (path for path in builtin_files().values() if path.parent.parent.name == target.vendor)
    )


def _target_with(soc: str, files: Iterable[Path]) -> str | None:
    return next((each.name for each in map(_builtin, files) if soc.upper() in _soc_spellings(each)), None)


def locate(name: str, folder: Path) -> Path | None:
    if name.lower() in builtin_files():
        return builtin_files()[name.lower()]
    if (folder / name).is_file():
        return folder / name
    return _aliases().get(name.lower())


def settings(path: Path) -> dict[str, Any]:
    """A file merged over those that it extends, without its op table."""
    data: dict[str, Any] = {}
    for file in reversed(_lineage(path)):
        data = _merge(data, _read(file))
    data.pop("extends", None)
    own = _read(path)
    return data | {"name": own.get("name", path.stem), "aliases": own.get("aliases", [])}


def mistake_in(path: Path, location: Location, problem: str) -> InputError:
    """An error with the line at fault, which may be in a file of the user's that this one extends."""
    return error_at(file_with(location, _own_lineage(path)), location, problem)


def _lineage(path: Path) -> list[Path]:
    """The file, and those that it extends."""
    files = [path]
    while (parent := _read(files[-1]).get("extends")) is not None:
        found = locate(str(parent), files[-1].parent)
        if found is None:
            problem = f"no target {parent!r}.{suggestion(str(parent), [*target_names(), *_aliases()])}"
            raise error_at(files[-1], ("extends",), problem)
        if len(files) > _MOST_ANCESTORS:
            raise error_at(path, ("extends",), f"files extend each other in a circle, or over {_MOST_ANCESTORS} deep")
        files.append(found)
    return files


def _own_lineage(path: Path) -> list[Path]:
    return [path, *(file for file in _lineage(path)[1:] if not file.is_relative_to(_PACKAGE))]


def _read(path: Path) -> dict[str, Any]:
    if path.is_relative_to(_PACKAGE):
        return read_builtin(path)
    data = {key: value for key, value in read_yaml(path).items() if value is not None}
    if str(data.get("version")) != "1":
        raise error_at(path, ("version",), "a target file starts with `version: 1`")
    return data | {"version": 1}


@functools.cache
def _aliases() -> dict[str, Path]:
    return {alias: path for path in builtin_files().values() for alias in _read(path).get("aliases", ())}


def _load(path: Path) -> Target:
    data = settings(path)
    vendors = sorted({file.parent.parent.name for file in builtin_files().values()})
    if data.get("vendor") not in vendors:
        raise mistake_in(path, ("vendor",), f"extend a built-in target, or name one of {', '.join(vendors)}")
    if table := data.pop("table", None):
        try:
            rows = importlib.import_module(f"targets.{data['vendor']}.tables").load(str(table))
        except (KeyError, InputError):
            raise mistake_in(path, ("table",), f"{data['vendor']} has no table {table!r}") from None
        data = _merge({"ops": rows}, data)
    return checked(Target, data, *_own_lineage(path))


_builtin = functools.cache(_load)


def _users(path: Path) -> Target:
    # These import ONNX, which the built-in targets do without.
    from onnx.defs import has as onnx_has

    from targets.limits import find_mistakes

    target = _load(path)
    for location, problem in find_mistakes(target):
        raise mistake_in(path, location, problem)
    # A vendor's table may list ops that ONNX lacks. In a user's file, such a row is a misspelling.
    for name in (name for file in _own_lineage(path) for name in _read(file).get("ops", ())):
        if not (onnx_has(name) or name == "Silu" or "." in name):
            raise mistake_in(path, ("ops", name), f"ONNX has no such op.{suggestion(name, target.ops.keys() - {name})}")
    return target


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_mappings = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_mappings else value
    return merged


def _soc_spellings(target: Target) -> dict[str, int]:
    return {name.upper(): soc.number for soc in target.socs for name in (*soc.names, str(soc.number))}


def _soc_number(target: Target, soc: str) -> int:
    spellings = _soc_spellings(target)
    if soc.upper() in spellings:
        return spellings[soc.upper()]
    if other := target_for_soc(target, soc):
        raise InputError(f"SoC {soc} is not a {target.name} chip. Use --target {other}.")
    raise unknown(f"{target.name} SoC", soc, spellings)
