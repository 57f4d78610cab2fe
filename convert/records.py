"""The JSON files that we write, and read back.

They go through `json`, because pydantic's own encoder and parser refuse a file name that is not valid Unicode.
"""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from targets.base.errors import InputError

Record = TypeVar("Record", bound=BaseModel)


def json_text(record: BaseModel) -> str:
    return json.dumps(record.model_dump(mode="json"), indent=1)


def write_record(record: BaseModel, path: Path) -> None:
    path.write_text(json_text(record) + "\n", encoding="utf-8")


def read_record(kind: type[Record], path: Path) -> Record:
    try:
        return kind.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a folder that `convert` wrote.") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{step}: " for step in first["loc"])
        raise InputError(f"{path} is damaged, or from another release ({where}{first['msg']}).") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}). Convert the model again.") from None
