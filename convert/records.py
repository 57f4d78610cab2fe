"""The JSON files that we write, and read back."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from targets.base.errors import InputError

Record = TypeVar("Record", bound=BaseModel)


def write_record(record: BaseModel, path: Path) -> None:
    path.write_text(record.model_dump_json(indent=1) + "\n", encoding="utf-8")


def read_record(kind: type[Record], path: Path) -> Record:
    try:
        return kind.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a folder that `convert` wrote.") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{step}: " for step in first["loc"])
        raise InputError(f"{path} is damaged, or from another release ({where}{first['msg']}).") from None
