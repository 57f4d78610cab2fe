"""Text files that name sample files, one on each line, with or without a label."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from calibrate.samples import suffixes
from calibrate.samples.source import Label, Source
from calibrate.samples.tables import LABEL_TITLES, Row, column_named, parse_label, read_lines, read_rows
from targets.base.errors import InputError

_SUFFIX = "(?:" + "|".join(map(re.escape, sorted(suffixes.SAMPLES))) + ")"
_FILE = re.compile(rf"[^\t]+{_SUFFIX}", re.IGNORECASE)
_FILE_THEN_SPACE = re.compile(rf"(.+?{_SUFFIX}) +([^,;|\t].*)", re.IGNORECASE)
_NAMED_FILE = re.compile(r"(\S+?):=(.+?)(?=\s+\S+:=|$)")
_ROWS_INSPECTED = 20


@dataclass(frozen=True)
class Entry:
    line: int
    file: str
    label: Label | None


def comparable(file: str) -> str:
    """One spelling for the ways in which a relative path is typed."""
    return unicodedata.normalize("NFKC", file).replace("\\", "/").removeprefix("./").casefold()


def _file_column(row: Row) -> int | None:
    return next((column for column, cell in enumerate(row.cells) if _FILE.fullmatch(cell)), None)


def _rows(path: Path) -> list[Row]:
    rows = read_rows(path, lambda row: len(row.cells) > 1 and _file_column(row) is not None)
    rows = [row for row in rows if not row.cells[0].startswith("#") or _file_column(row) == 0]
    spaced = (_FILE_THEN_SPACE.fullmatch(row.cells[0]) if len(row.cells) == 1 else None for row in rows)
    return [Row(row.line, match.groups()) if match else row for row, match in zip(rows, spaced)]


def lists_files(path: Path) -> bool:
    if path.suffix.lower() not in suffixes.TEXTS - {".jsonl"}:
        return False
    lines = [row.cells[0] for row in read_lines(path)[:_ROWS_INSPECTED]]
    pattern = re.compile(rf"{_SUFFIX}\"?\s*(?:[,;|\t]|$| \S+$)", re.IGNORECASE)
    return 2 * sum(bool(pattern.search(line)) for line in lines) >= len(lines) > 0


def read_entries(path: Path) -> list[Entry]:
    """A title and a header may come before the first file; after it, every row must name one."""
    rows = [row for row in _rows(path) if not row.cells[0].startswith("# ")]
    start = next((index for index, row in enumerate(rows) if _file_column(row) is not None), None)
    if start is None:
        raise InputError(f"{path} names no sample files. Each line needs a file name with its ending: cat.jpg,281.")
    header, body = rows[start - 1] if start else None, rows[start:]
    files = _file_column(body[0])
    labels = _label_column(header, body, files, path)
    body = [row for row in body if header is None or row.cells != header.cells]
    for row in body:
        if not _FILE.fullmatch(row.cell(files)):
            raise InputError(f"{path}, line {row.line}: {' '.join(row.cells)[:80]!r} names no sample file. Remove it.")
        if header and len(header.cells) > 1 and any(row.cells[len(header.cells) :]):
            raise InputError(f"{path}, line {row.line} has more cells than the header. Quote cells that hold commas.")
    return [Entry(row.line, row.cell(files), parse_label(row.cell(labels))) for row in body]


def _label_column(header: Row | None, body: list[Row], files: int | None, path: Path) -> int | None:
    named = column_named(header, LABEL_TITLES, path) if header and len(header.cells) > 1 else None
    others = {column for row in body for column, cell in enumerate(row.cells) if cell and column != files}
    if named is not None or not others:
        return named
    if len(others) > 1:
        raise InputError(f"{path} has {len(others) + 1} columns. Add a header, and call the column of classes 'label'.")
    return others.pop()


def listed_source(path: Path) -> Source:
    lines = [row for row in read_lines(path) if not row.cells[0].startswith(("#", "%"))]
    if lines and _NAMED_FILE.match(lines[0].cells[0]):
        groups = [
            {name: _find(file, path, row.line) for name, file in _NAMED_FILE.findall(row.cells[0])} for row in lines
        ]
        return Source(str(path), [f"{path}, line {row.line}" for row in lines], groups.__getitem__)
    entries = read_entries(path)
    files = [_find(entry.file, path, entry.line) for entry in entries]
    return Source(str(path), list(map(str, files)), files.__getitem__, [entry.label for entry in entries])


def listed_files(path: Path) -> list[Path]:
    """Every file that a list names. Empty for anything that is not a list."""
    if not (path.is_file() and lists_files(path)):
        return []
    source = listed_source(path)
    items = map(source.read, range(len(source)))
    return [file for item in items for file in (item.values() if isinstance(item, dict) else (item,))]


def _find(file: str, listing: Path, line: int) -> Path:
    """Beside the list, or else under the current folder. macOS stores accents apart from their letters."""
    spellings = (file, unicodedata.normalize("NFC", file), unicodedata.normalize("NFD", file))
    paths = (Path(spelling.replace("\\", "/")).expanduser() for spelling in spellings)
    try:
        return next(candidate for path in paths for candidate in (listing.parent / path, path) if candidate.is_file())
    except (StopIteration, OSError):
        raise InputError(f"{listing}, line {line}: {file} does not exist. Paths start at the list's folder.") from None
