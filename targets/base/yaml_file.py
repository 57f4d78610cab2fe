"""YAML files that users write: read into a checked model, with the line at fault in every error."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent
from ruamel.yaml.nodes import MappingNode, SequenceNode
from ruamel.yaml.resolver import VersionedResolver

from targets.base.errors import InputError, suggestion

LARGEST_FILE = 8 << 20
MOST_VALUES = 1_000_000  # counted with aliases expanded
DEEPEST = 64
# What the parser's own message does not name.
_SLIPS = {
    "\t": "Use spaces in place of the tab.",
    "\N{NO-BREAK SPACE}": "There is a no-break space, as in text from a web page: type an ordinary one.",
    "```": "Remove the ``` lines.",
    ": *": 'Put quotes round a pattern that starts with *, as in "*conv".',
    "\\": "Write a path with / or in single quotes: in double quotes, a backslash starts an escape.",
}

Location = Sequence[str | int]


class Strict(BaseModel):
    """Frozen, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


Model = TypeVar("Model", bound=BaseModel)


class _CurrentResolver(VersionedResolver):
    """Looking for a `%YAML` line at every value takes a third of the time of loading."""

    processing_version = (1, 2)


@functools.cache
def read_builtin(path: Path) -> dict[str, Any]:
    """One of our own files, which needs no checks. All callers share the result."""
    yaml = YAML(typ="safe")
    yaml.Resolver = _CurrentResolver
    return dict(yaml.load(path.read_bytes()))


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is over {LARGEST_FILE >> 20} MB, the limit for a YAML file.")
        content = path.read_bytes()
        _refuse_deep(content, path)
        data = YAML(typ="safe").load(content)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (YAMLError, ValueError, RecursionError) as error:
        raise _syntax_error(error, content, path) from error
    if not isinstance(data, dict):
        raise InputError(f"{path} must hold 'key: value' lines.")
    _refuse_endless(data, path)
    return data


def _refuse_deep(content: bytes, path: Path) -> None:
    """The loader recurses in C, where too deep a file would crash the process."""
    depth = 0
    for event in YAML(typ="safe").parse(content):
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        if depth > DEEPEST:
            raise InputError(f"{path} is nested over {DEEPEST} deep, the limit for a YAML file.")


def _syntax_error(error: Exception, content: bytes, path: Path) -> InputError:
    problem, mark = getattr(error, "problem", None) or error, getattr(error, "problem_mark", None)
    if mark is None:
        return InputError(f"{path}: not valid YAML: {problem}.")
    # A slip often shows only on the next line.
    lines = b"\n".join(content.splitlines()[max(mark.line - 1, 0) : mark.line + 1]).decode(errors="replace")
    hint = next((hint for text, hint in _SLIPS.items() if text in lines), "")
    return InputError(f"{path}, line {mark.line + 1}: not valid YAML: {problem}. {hint}".strip())


def _refuse_endless(data: Any, path: Path) -> None:
    pending = [data]
    for _ in range(MOST_VALUES):
        if not pending:
            return
        item = pending.pop()
        pending += item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()
    raise InputError(f"{path} expands to over {MOST_VALUES:,} values, the limit for a YAML file. Use fewer aliases.")


def write_yaml(data: Any, path: Path | TextIO) -> None:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.width = 4096
    yaml.dump(data, path)


def checked(kind: type[Model], data: Any, path: Path, *ancestors: Path) -> Model:
    """`data`, which came from `path` and the files that it extends, as a `kind`."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        location, problem = first["loc"], first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            problem = f"unknown key.{suggestion(str(location[-1]), _keys_at(kind, location[:-1]))}"
        raise error_at(file_with(location, [path, *ancestors]), location, problem) from None


def _keys_at(kind: Any, location: Location) -> list[str]:
    """The keys that a model allows at some depth, looking through lists, mappings and unions."""
    fields = getattr(kind, "model_fields", None)
    if fields is None:
        return [key for inner in get_args(kind) for key in _keys_at(inner, location)]
    for depth, step in enumerate(location):
        if step in fields:
            return _keys_at(fields[step].annotation, location[depth + 1 :])
    return list(fields)


def file_with(location: Location, paths: Sequence[Path]) -> Path:
    """The first of the files that has most of `location`."""
    return max(paths, key=lambda path: _find(path, location)[0])


def error_at(path: Path, location: Location, problem: str) -> InputError:
    keys = ".".join(map(str, location))
    return InputError(f"{path}, line {line_of(path, location)}: {f'{keys}: ' if keys else ''}{problem}")


def line_of(path: Path, location: Location) -> int:
    """The line of the deepest part of `location` that the file has."""
    return _find(path, location)[1]


def _find(path: Path, location: Location) -> tuple[int, int]:
    """How many steps of `location` the file has, and the line of the last."""
    node, steps, line = YAML().compose(path.read_bytes()), 0, 0
    for step in location:
        if isinstance(node, MappingNode):
            for key, value in node.value:
                if key.value == str(step):
                    node, steps, line = value, steps + 1, key.start_mark.line
                    break
        elif isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            steps, line = steps + 1, node.start_mark.line
    return steps, line + 1
