"""Telling apart the forms in which samples come."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from calibrate.samples import suffixes, tensors
from calibrate.samples.arrays import array_source
from calibrate.samples.folders import ACCEPTED, folder_source
from calibrate.samples.listings import listed_source, lists_files
from calibrate.samples.objects import object_source
from calibrate.samples.ports import Port
from calibrate.samples.source import Source
from calibrate.samples.texts import text_source
from targets.base.errors import InputError


def require_samples(data: Any, option: str) -> None:
    """The checks that take no time, for before a model is loaded."""
    if data is None:
        raise InputError(f"{option} is missing: quantizing needs samples of the model's real input. {ACCEPTED}")
    if not isinstance(data, str | os.PathLike):
        return
    path = Path(data).expanduser()
    try:
        if not str(data) or not (path.is_dir() or path.is_file()):
            raise InputError(f"{option}: {data} does not exist. Give a file or a folder of samples.")
        if not (any(path.iterdir()) if path.is_dir() else path.stat().st_size):
            raise InputError(f"{path} holds no samples: it is empty. {ACCEPTED}")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def open_source(data: Any, option: str, ports: Sequence[Port], most: int, *, any_kind: bool = False) -> Source:
    if not isinstance(data, str | os.PathLike):
        return object_source(data, ports, most, option.lstrip("-"))
    path = Path(data).expanduser()
    suffix = path.suffix.lower()
    if path.is_dir():
        return folder_source(path, ports, any_kind=any_kind)
    if suffix in suffixes.ARRAYS:
        return array_source(path, ports)
    if suffix in suffixes.TENSORS:
        return object_source(tensors.load_tensors(path), ports, most, str(path))
    if suffix in suffixes.TEXTS:
        return listed_source(path) if lists_files(path) else text_source(path)
    if suffix in suffixes.SAMPLES or any_kind:
        return Source(str(path), [str(path)], lambda _: path)
    if suffix in suffixes.ARCHIVES:
        raise InputError(f"{path} is an archive. Unpack it, and give the folder.")
    raise InputError(f"{path} is not a kind of file that holds samples. {ACCEPTED}")
