"""YAML files that users write: read into a checked model, with the line at fault in every error."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, SequenceNode

from targets.base.errors import InputError

LARGEST_FILE = 8 << 20
MOST_VALUES = 1_000_000  # counted with aliases expanded

Location = Sequence[str | int]


class Strict(BaseModel):
    """Frozen, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


Model = TypeVar("Model", bound=BaseModel)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is over {LARGEST_FILE >> 20} MB, the limit for a YAML file.")
        data = YAML(typ="safe").load(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{where}: not valid YAML: {getattr(error, 'problem', None) or error}.") from error
    if not isinstance(data, dict):
        raise InputError(f"{path} must hold 'key: value' lines.")
    _refuse_endless(data, path)
    return data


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


def checked(kind: type[Model], data: Any, path: Path) -> Model:
    """`data`, which came from `path`, as a `kind`."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "unknown key" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
        raise error_at(path, first["loc"], problem) from None


def error_at(path: Path, location: Location, problem: str) -> InputError:
    keys = ".".join(map(str, location))
    return InputError(f"{path}, line {line_of(path, location)}: {f'{keys}: ' if keys else ''}{problem}")


def line_of(path: Path, location: Location) -> int:
    """The line of the deepest part of `location` that the file has."""
    node, line = YAML().compose(path.read_bytes()), 0
    for step in location:
        if isinstance(node, MappingNode):
            for key, value in node.value:
                if key.value == str(step):
                    node, line = value, key.start_mark.line
                    break
        elif isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
    return line + 1
