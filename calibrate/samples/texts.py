"""Files of texts: one on each line, or a table or JSON lines with a text and a label."""

import json
import unicodedata
from pathlib import Path
from typing import Any

from calibrate.samples.source import Label, Source
from calibrate.samples.tables import LABEL_TITLES, Row, column_named, parse_label, read_lines, read_rows
from targets.base.errors import InputError

_TEXT_TITLES = ("text", "sentence", "sentence1", "review", "content", "question", "prompt")
_MOST_TITLE_ROWS = 10

Text = tuple[int, str | tuple[str, str], Label | None]  # with its line


def text_source(path: Path) -> Source:
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        texts = [_from_json(row, path) for row in read_lines(path)]
    elif suffix in (".csv", ".tsv"):
        texts = _from_table(path)
    else:
        texts = [(row.line, row.cells[0], None) for row in read_lines(path)]
    if not texts:
        raise InputError(f"{path} holds no samples. Write one text, or one file name, on each line.")
    lines, items, labels = zip(*texts)
    if labels[-1] is not None and str(items[-1]).lower() in ("total", "sum"):
        raise InputError(f"{path}, line {lines[-1]} is a spreadsheet's total, not a sample. Remove it.")
    return Source(str(path), [f"{path}, line {line}" for line in lines], lambda index: _typed(items[index]), labels)


def _typed(text: Any) -> Any:
    """Without what editors put in unseen: spaces around it, no-break spaces, and accents apart from their letters."""
    if isinstance(text, tuple):
        return tuple(map(_typed, text))
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip()


def _from_json(row: Row, path: Path) -> Text:
    try:
        record = json.loads(row.cells[0])
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}, line {row.line}: not valid JSON: {error}.") from error
    fields = {key.lower(): value for key, value in record.items()} if isinstance(record, dict) else {"text": record}
    text = next((fields[key] for key in _TEXT_TITLES if key in fields), None)
    if not isinstance(text, str):
        raise InputError(f'{path}, line {row.line} has no text. Write each line as {{"text": "...", "label": 0}}.')
    label = next((str(fields[key]) for key in LABEL_TITLES if fields.get(key) is not None), "")
    return row.line, (text, fields["sentence2"]) if "sentence2" in fields else text, parse_label(label.strip())


def _is_index(cell: str) -> bool:
    return isinstance(parse_label(cell), int)


def _from_table(path: Path) -> list[Text]:
    def fits(row: Row) -> bool:
        titled = column_named(row, _TEXT_TITLES, path) is not None
        return len(row.cells) > 1 and (titled or any(map(_is_index, row.cells)))

    rows = read_rows(path, fits, "\t,;|" if path.suffix.lower() == ".tsv" else ",\t;|")
    for place, header in enumerate(rows[:_MOST_TITLE_ROWS]):
        if (texts := column_named(header, _TEXT_TITLES, path)) is not None:
            second, labels = column_named(header, ("sentence2",), path), column_named(header, LABEL_TITLES, path)
            body = [row for row in rows[place + 1 :] if row.cells != header.cells]
            return [_from_row(row, len(header.cells), texts, second, labels, path) for row in body]
    if rows and column_named(rows[0], LABEL_TITLES, path) is not None:
        raise InputError(f"{path}, line {rows[0].line}: the header has no column called 'text'. Add or rename one.")
    if not any(any(row.cells[1:]) for row in rows):
        return [(row.line, row.cells[0], None) for row in rows]
    # A title has one cell. So has the first part of a quoted text with a line break, which is an error below.
    starts = (any(row.cells[1:]) or row.cells[0].count('"') % 2 for row in rows[:_MOST_TITLE_ROWS])
    titles = next((place for place, is_data in enumerate(starts) if is_data), 0)
    return [_from_pair(row, path) for row in rows[titles:]]


def _from_pair(row: Row, path: Path) -> Text:
    """Without a header, a row is a text and a class index, in either order."""
    cells = sorted(filter(None, row.cells), key=_is_index)
    if len(cells) != 2 or _is_index(cells[0]) or not _is_index(cells[1]):
        raise InputError(
            f"{path}, line {row.line} is not one text and one class index. "
            "Correct it, or add a header that calls the columns 'text' and 'label'."
        )
    return row.line, cells[0], parse_label(cells[1])


def _from_row(row: Row, width: int, texts: int, second: int | None, labels: int | None, path: Path) -> Text:
    if any(row.cells[width:]):
        raise InputError(f"{path}, line {row.line} has more cells than the header. Quote texts that hold commas.")
    if not row.cell(texts) or (labels is not None and labels >= len(row.cells)):
        raise InputError(f"{path}, line {row.line} lacks its text or its label. Complete or remove the line.")
    text = row.cell(texts) if second is None else (row.cell(texts), row.cell(second))
    return row.line, text, parse_label(row.cell(labels))
