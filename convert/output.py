"""The output folder. Files are written aside and moved in at the end, so a failed run changes nothing.

report.json and comparison.json list the files that a run wrote. No other file is ever removed.
"""

import contextlib
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from targets.base.errors import InputError

REFERENCE_FILE = "model.fp32.onnx"
QUANTIZED_FILE = "model.quant.onnx"
REPORT_FILE = "report.json"
PAGE_FILE = "report.html"
RECIPE_FILE = "recipe.yaml"
COMPARISON_FILE = "comparison.json"
DEPLOY_FOLDER = "deploy"

_LISTINGS = (REPORT_FILE, COMPARISON_FILE)
_OUR_NAMES = (REFERENCE_FILE, QUANTIZED_FILE, PAGE_FILE, RECIPE_FILE, *_LISTINGS)
_WORK_PREFIX = ".npu-convert-"
_MOVING_LOCK = ".npu-convert.lock"


def check_output_folder(out: Path) -> None:
    """Refuse, before the long work, a folder that cannot take the results."""
    try:
        home = _nearest_existing(out)
        if not home.is_dir():
            raise InputError(f"--out {out}: {home} is a file. Name a folder.")
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        raise InputError(f"--out {out}: cannot write there ({error.strerror}). Name another folder.") from error
    ours = _written_before(out)
    for name in _OUR_NAMES:
        if os.path.lexists(out / name) and name not in ours:
            raise InputError(
                f"--out {out} holds a {name} that no earlier report.json there lists as ours, "
                "and it would be overwritten. Move it, or name another folder."
            )


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


@contextlib.contextmanager
def staged(out: Path) -> Iterator[Path]:
    """An empty folder whose files replace the earlier results in `out` if the block ends well."""
    check_output_folder(out)
    home = _nearest_existing(out)
    _remove_abandoned(home)
    work = Path(tempfile.mkdtemp(prefix=_WORK_PREFIX, dir=home))
    try:
        with FileLock(work / "lock"):
            (work / "new").mkdir()
            yield work / "new"
            _publish(work / "new", out, work / "old")
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _nearest_existing(out: Path) -> Path:
    resolved = out.resolve()
    return next(path for path in (resolved, *resolved.parents) if path.exists())


def _remove_abandoned(home: Path) -> None:
    """Clear away what a killed run had staged. A living run holds its lock."""
    for new in home.glob(f"{_WORK_PREFIX}*/new"):
        with contextlib.suppress(Timeout, OSError), FileLock(new.parent / "lock", timeout=0):
            shutil.rmtree(new.parent)


def _written_before(out: Path) -> set[str]:
    names: set[str] = set()
    for listing in _LISTINGS:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            listed = set(json.loads((out / listing).read_bytes())["files"])
            if listing in listed:
                names |= {name for name in listed if (out / name).parent.resolve().is_relative_to(out.resolve())}
    return names


def _publish(new: Path, out: Path, old: Path) -> None:
    out.resolve().parent.mkdir(parents=True, exist_ok=True)
    if not out.exists():
        with contextlib.suppress(OSError):  # another run got there first
            new.rename(out.resolve())
            return
    # The folder itself stays: it may be a mount point, or where the user's shell stands.
    with FileLock(out / _MOVING_LOCK):
        stale = sorted(_written_before(out))
        try:
            _move_all(_moves(new, out, old, stale))
        finally:
            for name in stale:
                _remove_empty_folders(out, name)


def _moves(new: Path, out: Path, old: Path, stale: list[str]) -> list[tuple[Path, Path]]:
    """The listings leave first and come last, so a folder with a listing is always whole."""
    arriving = sorted(files_in(new), key=lambda name: name in _LISTINGS)
    leaving = sorted((name for name in stale if (out / name).is_file()), key=lambda name: name not in _LISTINGS)
    in_the_way = [out / name for name in arriving if name not in leaving and os.path.lexists(out / name)]
    return [
        *((out / name, old / str(index)) for index, name in enumerate(leaving)),
        *((path, _free_name(path)) for path in in_the_way),
        *((new / name, out / name) for name in arriving),
    ]


def _free_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.yours{number or ''}") for number in itertools.count())
    return next(name for name in names if not os.path.lexists(name))


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Every move, or none."""
    begun: list[tuple[Path, Path]] = []
    try:
        for source, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, destination))
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not os.path.lexists(source):
                destination.rename(source)
        raise


def _remove_empty_folders(out: Path, name: str) -> None:
    with contextlib.suppress(OSError):
        for folder in Path(name).parents[:-1]:
            (out / folder).rmdir()
