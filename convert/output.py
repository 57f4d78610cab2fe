"""The output folder. Files are written aside and moved in at the end, so a failed run changes nothing.

report.json and comparison.json list the files that a run wrote. No other file is ever removed.
"""

import contextlib
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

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
_JOURNAL = "moves.json"

# From and to, within the output folder.
Move = tuple[str, str]


def check_output_folder(out: Path) -> None:
    """Refuse, before the long work, a folder that cannot take the results."""
    try:
        home = _nearest_existing(out)
        if not home.is_dir():
            raise InputError(f"--out {out}: {home} is a file. Name a folder.")
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        raise InputError(f"--out {out}: cannot write there ({error.strerror}). Name another folder.") from error
    with _moving_lock():
        _clear_abandoned(home)
        ours = _written_before(out)
        foreign = [name for name in _OUR_NAMES if os.path.lexists(out / name) and name not in ours]
    if foreign:
        raise InputError(
            f"--out {out} holds a {foreign[0]} that no earlier report there lists as ours, "
            "and it would be overwritten. Move it, or name another folder."
        )


def files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


@contextlib.contextmanager
def staged(out: Path) -> Iterator[Path]:
    """An empty folder whose files replace the earlier results in `out` if the block ends well."""
    check_output_folder(out)
    work = Path(tempfile.mkdtemp(prefix=_WORK_PREFIX, dir=_nearest_existing(out)))
    with FileLock(work / "lock"):
        try:
            (work / "new").mkdir()
            yield work / "new"
            _publish(work, out.resolve())
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _nearest_existing(out: Path) -> Path:
    resolved = out.resolve()
    return next(path for path in (resolved, *resolved.parents) if path.exists())


def _moving_lock() -> BaseFileLock:
    """Held while files move. It lies outside the output folder, because a lock file cannot be removed safely."""
    return FileLock(Path(tempfile.gettempdir(), f"npu-convert-{os.getuid() if os.name == 'posix' else ''}.lock"))


def _clear_abandoned(home: Path) -> None:
    """Take back what a killed run had begun. A living run holds its lock."""
    for new in home.glob(f"{_WORK_PREFIX}*/new"):
        work = new.parent
        with contextlib.suppress(Timeout, OSError), FileLock(work / "lock", timeout=0):
            with contextlib.suppress(FileNotFoundError, ValueError):
                _undo(home, json.loads((work / _JOURNAL).read_bytes()))
            shutil.rmtree(work)


def _written_before(out: Path) -> set[str]:
    names: set[str] = set()
    for listing in _LISTINGS:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            listed = set(json.loads((out / listing).read_bytes())["files"])
            if listing in listed:
                names |= {name for name in listed if _is_inside(out, name)}
    return names


def _is_inside(out: Path, name: str) -> bool:
    return (out / name).parent.resolve().is_relative_to(out.resolve())


def _publish(work: Path, out: Path) -> None:
    if work.parent != out:
        out.parent.mkdir(parents=True, exist_ok=True)
        try:
            (work / "new").rename(out)
        except OSError:  # another run made the folder meanwhile
            with staged(out) as again:
                shutil.copytree(work / "new", again, dirs_exist_ok=True)
        return
    # The folder itself stays: it may be a mount point, or where the user's shell stands.
    with _moving_lock():
        moves = _moves(work, out)
        (work / _JOURNAL).write_text(json.dumps(moves), encoding="utf-8")
        try:
            for source, destination in moves:
                (out / destination).parent.mkdir(parents=True, exist_ok=True)
                (out / source).rename(out / destination)
        except BaseException:
            _undo(out, moves)
            raise
        (work / _JOURNAL).unlink()
        _remove_empty_folders(out, (source for source, _ in moves))


def _moves(work: Path, out: Path) -> list[Move]:
    """The listings leave first and come last, so a folder with a listing is always whole."""
    arriving = sorted(files_in(work / "new"), key=lambda name: name in _LISTINGS)
    stale = {name for name in _written_before(out) if (out / name).is_file()}
    leaving = sorted(stale, key=lambda name: (name not in _LISTINGS, name))
    return [
        *((name, f"{work.name}/old/{index}") for index, name in enumerate(leaving)),
        *((name, _free_name(out, name)) for name in arriving if name not in stale and os.path.lexists(out / name)),
        *((f"{work.name}/new/{name}", name) for name in arriving),
    ]


def _free_name(out: Path, name: str) -> str:
    names = (f"{name}.yours{number or ''}" for number in itertools.count())
    return next(free for free in names if not os.path.lexists(out / free))


def _undo(out: Path, moves: list[Move]) -> None:
    inside = [move for move in moves if all(_is_inside(out, name) for name in move)]
    for source, destination in reversed(inside):
        if os.path.lexists(out / destination) and not os.path.lexists(out / source):
            (out / destination).rename(out / source)
    _remove_empty_folders(out, (destination for _, destination in inside))


def _remove_empty_folders(out: Path, files: Iterable[str]) -> None:
    for name in files:
        with contextlib.suppress(OSError):
            for folder in Path(name).parents[:-1]:
                (out / folder).rmdir()
