"""Folders of sample files, nested to any depth."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from calibrate.samples.labels import labels_for_files
from calibrate.samples.ports import Port, leading_ports
from calibrate.samples.source import Source
from calibrate.samples.suffixes import ARRAYS, PICTURES, RAW, SOUNDS, TENSORS
from calibrate.samples.tables import read_text
from targets.base.errors import InputError

MOST_FILES = 5_000_000
LABEL_FILES = ("labels.csv", "labels.tsv")
ACCEPTED = (
    "Samples can be pictures (JPEG, PNG, BMP, GIF, PPM, TIFF, WebP, AVIF), arrays (.npy, .npz, .pt, .bin, .raw), "
    "sound (WAV, FLAC, OGG, MP3), or texts or a list of files (.txt, .csv, .tsv, .jsonl)."
)
_TEXTS = frozenset({".txt"})
# A folder's samples are of one kind: the most common one, and the first of these in a tie.
_KINDS = (PICTURES, ARRAYS, SOUNDS, TENSORS, RAW)


def folder_source(folder: Path, ports: Sequence[Port], *, any_kind: bool) -> Source:
    """`any_kind` is for a preprocessing function, which may read formats that we do not."""
    everything = walk(folder)
    label_file = next((file for file in everything if file.parent == folder and file.name.lower() in LABEL_FILES), None)
    candidates = [file for file in everything if file != label_file]
    files = _of_one_kind(candidates, ports, any_kind)
    if not files:
        found = f"none of its {len(everything)} file(s) is a sample" if everything else "it is empty"
        raise InputError(f"{folder} holds no samples: {found}. {ACCEPTED}")
    skipped = Counter(file.suffix.lower() or file.name for file in set(candidates) - set(files))
    kinds = ", ".join(f"{count} {suffix}" for suffix, count in sorted(skipped.items())[:8])
    notes = (f"Skipped {skipped.total()} other file(s) in {folder}: {kinds}.",) if skipped else ()
    source = Source(str(folder), list(map(str, files)), files.__getitem__, notes=notes)
    if (grouped := _by_input(folder, files, ports)) is not None:
        return replace(grouped, notes=notes)
    if files[0].suffix.lower() in _TEXTS and not any_kind:
        source = replace(source, read=lambda index: read_text(files[index]).strip())
    if label_file:
        try:
            return replace(source, labels=labels_for_files(label_file, source.names))
        except InputError as error:  # nobody asked for labels, so the conversion can do without
            return replace(source, label_fault=str(error))
    classes = [file.relative_to(folder).parts[:-1] for file in files]
    if all(classes) and len({parts[0] for parts in classes}) > 1:
        return replace(source, labels=[parts[0] for parts in classes], labels_are_folders=True)
    return source


def walk(folder: Path) -> list[Path]:
    """In an order that is the same on every machine. Hidden files are no samples, and links may form loops."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error

    files: list[Path] = []
    seen = {folder.resolve()}
    for root, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        visible = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        fresh = {real: name for name in reversed(visible) if (real := Path(root, name).resolve()) not in seen}
        seen.update(fresh)
        folders[:] = sorted(fresh.values())
        files += (Path(root, name) for name in sorted(names) if not name.startswith("."))
        if len(files) > MOST_FILES:
            raise InputError(f"{folder} holds over {MOST_FILES:,} files, the limit. Give a part of it, or a list file.")
    return files


def _of_one_kind(files: Sequence[Path], ports: Sequence[Port], any_kind: bool) -> list[Path]:
    suffixes = Counter(file.suffix.lower() for file in files)
    kind = max(_KINDS, key=lambda kind: sum(suffixes[suffix] for suffix in kind))
    if not kind & set(suffixes):
        if any_kind and suffixes:
            kind = frozenset({suffixes.most_common(1)[0][0]})
        elif any(port.name == "input_ids" for port in ports):
            kind = _TEXTS
    return [file for file in files if file.suffix.lower() in kind]


def _by_input(folder: Path, files: Sequence[Path], ports: Sequence[Port]) -> Source | None:
    """A subfolder for each input, with files of the same names in each."""
    columns: dict[str, dict[Path, Path]] = {}
    for file in files:
        name, *rest = file.relative_to(folder).with_suffix("").parts
        columns.setdefault(name, {})[Path(*rest)] = file
    if len(columns) < 2 or not {port.name for port in leading_ports(ports)} <= set(columns) <= {p.name for p in ports}:
        return None
    stems = sorted({stem for column in columns.values() for stem in column})
    for name, column in columns.items():
        if missing := next((stem for stem in stems if stem not in column), None):
            raise InputError(f"{folder / name} has no file for sample {missing}. Every input needs the same samples.")
    groups = [{name: column[stem] for name, column in columns.items()} for stem in stems]
    return Source(str(folder), [str(folder / "*" / stem) for stem in stems], groups.__getitem__)
