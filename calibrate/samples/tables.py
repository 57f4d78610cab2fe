"""Small text tables as people and spreadsheets save them: label files, lists of files, and texts."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from calibrate.samples.source import Label
from targets.base.errors import InputError

LARGEST_FILE = 256 << 20
_DELIMITERS = "\t,;|"
_ROWS_INSPECTED = 200
# Not 1.000 or 1,000, which may be a thousand.
_NUMBER = re.compile(r"[+-]?\d{1,15}(?:[.,]0{1,2}|\.0{4,})?|\d(?:\.\d+)?[eE]\+?\d\d?")


@dataclass(frozen=True)
class Row:
    line: int
    cells: tuple[str, ...]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is over {LARGEST_FILE >> 20} MB, the limit for a text file. Give a part of it.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (at byte {error.start}). Save it as UTF-8.") from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text (it holds NUL bytes). Save it as UTF-8.")
    return text


def read_lines(path: Path) -> list[Row]:
    """Each line that is not blank, as a row of one cell."""
    lines = enumerate(read_text(path).split("\n"), 1)
    return [Row(number, (line.strip(),)) for number, line in lines if line.strip()]


def read_rows(path: Path, fits: Callable[[Row], bool], delimiters: str = _DELIMITERS) -> list[Row]:
    """The rows that are not blank, split at whichever delimiter makes the most rows fit."""
    text = read_text(path)
    head = "\n".join(text.split("\n", _ROWS_INSPECTED)[:_ROWS_INSPECTED])
    try:
        best = max(delimiters, key=lambda delimiter: sum(map(fits, _split(head, delimiter, strict=False))))
        return _split(text, best, strict=True)
    except csv.Error as error:
        raise InputError(f"{path} is not a well-formed table: {error}. Check its quotation marks.") from error


def _split(text: str, delimiter: str, strict: bool) -> list[Row]:
    if delimiter == "\t":  # tab-separated text is rarely quoted, and a sentence may well start with a quotation mark
        lines = enumerate(text.split("\n"), 1)
        rows = [Row(number, tuple(map(_unquoted, line.split("\t")))) for number, line in lines]
    else:
        padded = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE)
        reader = csv.reader(io.StringIO(padded), delimiter=delimiter, skipinitialspace=True, strict=strict)
        rows = [Row(reader.line_num, tuple(cell.strip() for cell in cells)) for cells in reader]
    return [row for row in rows if any(row.cells)]


def _unquoted(cell: str) -> str:
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell.strip())
    return quoted[1].replace('""', '"').strip() if quoted else cell.strip()


def column_named(header: Row, names: Sequence[str], path: Path) -> int | None:
    """The column whose title comes first in `names`, in any letter case and spacing."""
    titles = [re.sub(r"[\W_]", "", cell).lower() for cell in header.cells]
    name = next((name for name in names if name in titles), None)
    if name is not None and titles.count(name) > 1:
        raise InputError(f"{path}, line {header.line}: two columns are called {name!r}. Remove or rename one.")
    return None if name is None else titles.index(name)


LABEL_TITLES = (
    *("label", "labels", "labelid", "classid", "classindex", "classidx", "class", "target", "y"),
    *("classname", "category", "sentiment"),
)


def parse_label(cell: str) -> Label | None:
    """An index (also as 3.0 or 3E+00, as spreadsheets and NumPy write it), a class name, or None for an empty cell."""
    if _NUMBER.fullmatch(cell) and (number := float(cell.replace(",", "."))).is_integer():
        return int(number)
    return cell or None
