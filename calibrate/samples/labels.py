"""Labels: read from a file, and turned into the model's class indices only where that leaves no doubt."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibrate.samples.arrays import open_arrays
from calibrate.samples.listings import Entry, comparable, lists_files, read_entries
from calibrate.samples.source import Label, Source
from calibrate.samples.tables import LABEL_TITLES, column_named, parse_label, read_lines
from calibrate.samples.tensors import to_array
from targets.base.errors import InputError, suggestion

_OTHER_DATA = frozenset({".json", ".jsonl", ".npz", ".pkl", ".pt", ".pth", ".xlsx", ".yaml"})
_SPLITS = frozenset({"val", "valid", "validation", "test", "images"})


@dataclass(frozen=True)
class Classes:
    """What the model says of its classes. A class may have several names."""

    count: int | None = None
    names: Sequence[Sequence[str]] = ()

    def by_name(self) -> dict[str, int]:
        """Leaves out names that two classes share, such as ImageNet's two cranes."""
        owners: dict[str, set[int]] = {}
        for index, aliases in enumerate(self.names):
            for alias in aliases:
                owners.setdefault(_plain(alias), set()).add(index)
        return {name: min(indices) for name, indices in owners.items() if len(indices) == 1}


class UnclearLabels(Exception):
    """The labels cannot be matched with the model's classes. The message says why."""


def _plain(name: Label) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", str(name))).strip().casefold()


def given_labels(given: Any, source: Source) -> list[Label | None]:
    """The `--labels` option, for each item of `source`."""
    if isinstance(given, str | Path):
        path, where = Path(given).expanduser(), f"--labels {given}"
        if path.suffix.lower() in _OTHER_DATA:
            raise InputError(
                f"{where}: give an .npy, or a text file with one label, or a file and a label, on each line."
            )
        if lists_files(path):
            return labels_for_files(path, source.names)
        labels = _from_array(open_arrays(path)[""].load(), path) if path.suffix.lower() == ".npy" else _from_lines(path)
    else:
        labels, where = _from_object(given), "--labels"
    if len(labels) != (source.total or len(source)):
        raise InputError(
            f"{where} gives {len(labels)} labels, but {source.where} has {source.total or len(source)} samples. "
            "Labels belong to --eval where that is given, else to --calib."
        )
    return [labels[place] for place in source.places or range(len(source))]


def _from_object(given: Any) -> list[Label | None]:
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise InputError(f"--labels takes a path, or one label per sample in order, not {given!r:.80}.")
    labels = given.tolist() if hasattr(given, "tolist") else list(given)
    return labels if all(isinstance(label, str) for label in labels) else _from_array(labels, "--labels")


def _from_array(data: Any, where: object) -> list[Label | None]:
    array = to_array(data)
    if array.size != len(array.reshape(array.shape or 1)) or (array % 1).any():
        raise InputError(f"{where} must hold one whole number per sample, but its shape is {array.shape}.")
    return [int(label) for label in array.ravel()]


def _from_lines(path: Path) -> list[Label | None]:
    rows = read_lines(path)
    titles = [place for place, row in enumerate(rows[:10]) if column_named(row, LABEL_TITLES, path) is not None]
    return [parse_label(row.cells[0].strip('",; ')) for row in rows[titles[0] + 1 if titles else 0 :]]


def labels_for_files(path: Path, files: Sequence[str]) -> list[Label | None]:
    """An entry belongs to the file whose path ends as it does."""
    entries: dict[str, Entry] = {}
    for entry in read_entries(path):
        earlier = entries.setdefault(comparable(entry.file), entry)
        if earlier.label != entry.label:
            raise InputError(f"{path}, lines {earlier.line} and {entry.line} give {entry.file} different labels.")
    owners: dict[str, str] = {}
    labels = []
    for file in files:
        parts = comparable(str(Path(file).absolute())).split("/")
        key = next((key for start in range(len(parts)) if (key := "/".join(parts[start:])) in entries), None)
        if key is None or entries[key].label is None:
            raise InputError(f"{path} has no label for {file}. Add it, or remove the file.")
        if owners.setdefault(key, file) != file:
            raise InputError(f"{path}, line {entries[key].line} fits {owners[key]} and {file}. Add their folders.")
        labels.append(entries[key].label)
    return labels


def class_indices(labels: Iterable[Label], classes: Classes, folders: bool) -> tuple[Mapping[Label, int], str | None]:
    """The index of each label, and the convention that was used where the labels themselves do not say."""
    distinct = sorted(set(labels), key=str)
    named = classes.by_name()
    if all(isinstance(label, str) and _plain(label) in named for label in distinct):
        return {label: named[_plain(label)] for label in distinct}, None
    if folders:
        return _folder_indices(distinct, classes, named)
    for label in distinct:
        if isinstance(label, str) and _plain(label) not in named:
            hint = suggestion(_plain(label), named) if named else " The model does not name its classes."
            raise UnclearLabels(f"{label!r} is neither a class index nor the name of one class.{hint}")
        if isinstance(label, int) and not 0 <= label < (classes.count or label + 1):
            span = f"0 to {classes.count - 1}" if classes.count else "0 and up"
            raise UnclearLabels(f"label {label} is outside the model's classes, which are {span}.")
    return {label: label if isinstance(label, int) else named[_plain(label)] for label in distinct}, None


def _folder_indices(
    names: Sequence[Label], classes: Classes, named: Mapping[str, int]
) -> tuple[Mapping[Label, int], str | None]:
    if _SPLITS.intersection(map(_plain, names)):
        raise UnclearLabels("its folders are parts of a data set, not classes.")
    by_order = {name: index for index, name in enumerate(names)} if len(names) == classes.count else None
    if all(str(name).isdecimal() for name in names):
        by_number = {name: int(name) for name in names}
        if by_order in (None, by_number) and max(by_number.values()) < (classes.count or 0):
            return by_number, "the folders' names were taken as class indices"
        raise UnclearLabels(
            "the folders' numbers could be class indices, or be sorted as text, or count from 1. Give --labels."
        )
    if by_order and not any(_plain(name) in named for name in names):
        return by_order, "classes were numbered in the sorted order of their folders, as torchvision's ImageFolder does"
    raise UnclearLabels(
        f"the names of the {len(names)} folders do not tell which of the model's classes they hold. Give --labels."
    )
