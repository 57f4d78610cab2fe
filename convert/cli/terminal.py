"""What the commands share: progress bars, and keeping stdout for the result."""

import contextlib
import sys
from collections.abc import Iterable
from typing import TypeVar

from pydantic import BaseModel

from convert import progress
from convert.records import json_text
from convert.text import printable

T = TypeVar("T")


def bars(items: Iterable[T], label: str, total: int) -> Iterable[T]:
    """A `Progress` on stderr: a bar that vanishes in a terminal, and one plain line in a log."""
    label = label[:1].upper() + label[1:]
    if sys.stderr.isatty():
        return progress.bars(items, label, total)
    print(f"{label} ({total})" if total > 1 else label, file=sys.stderr)
    return items


def stdout_kept_clean() -> contextlib.AbstractContextManager[object]:
    """Libraries and users' model code print, which would spoil --json."""
    return contextlib.redirect_stdout(sys.stderr)


def show(text: str, record: BaseModel | None = None) -> None:
    """Print the text, or the record as JSON with the text on stderr."""
    stream = sys.stdout if record is None else sys.stderr
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream)
    if record is not None:
        print(json_text(record))
