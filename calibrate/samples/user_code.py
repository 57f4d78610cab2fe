"""Python that the user names as `path/to/file.py:name`."""

import hashlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from targets.base.errors import InputError, suggestion

_SPEC = re.compile(r"(?P<file>.+\.py)(?::(?P<name>\w+))?", re.IGNORECASE)


def names_code(value: object) -> bool:
    """Whether this value of `arch` or `preprocess` would run a Python file."""
    if isinstance(value, Mapping):
        return "function" in value
    return isinstance(value, str | Path) and _SPEC.fullmatch(str(value).strip()) is not None


def split_spec(spec: str) -> tuple[Path, str | None]:
    match = _SPEC.fullmatch(spec.strip())
    if match is None:
        raise InputError(f"{spec!r} must have the form path/to/file.py:name.")
    return Path(match["file"]).expanduser(), match["name"]


@contextmanager
def importable(folder: Path) -> Iterator[None]:
    """Lets a file import its neighbours, as it could when run as a script."""
    entry = str(folder.resolve())
    sys.path.insert(0, entry)
    try:
        yield
    finally:
        sys.path.remove(entry)


def run_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    # Under its own name, a file called `convert.py` or `types.py` would replace a module in use.
    name = f"{path.stem}_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if spec is None or spec.loader is None:
        raise InputError(f"{path} is not a Python file.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        with importable(path.parent):
            spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"Importing {path} failed: {describe(error, path)}") from error
    return module


def load_callable(spec: str) -> Any:
    path, name = split_spec(spec)
    members = vars(run_file(path))
    own = [key for key, member in members.items() if getattr(member, "__module__", None) == members["__name__"]]
    if name is None:
        raise InputError(f"Say what to call in {path}, as in {path}:{own[0] if own else 'name'}.")
    if not callable(members.get(name)):
        raise InputError(f"{path} has no class or function {name!r}.{suggestion(name, own)}")
    return members[name]


def describe(error: BaseException, path: Path | None = None) -> str:
    """The error in one line, with its last line in `path`."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if path and Path(frame.filename) == path.resolve()]
    text = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {text[:300]}" + (f" (line {lines[-1]})" if lines else "")
