"""Finished work by key, one checksummed file an entry. Any number of runs may share a cache."""

import contextlib
import os
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from convert.regress.files import write_whole

DEFAULT_SIZE_GB = 2.0
# The folder may be the user's choice, so nothing else in it is ever removed.
_PATTERNS = ("*.entry", ".*.entry.*.partial")


def default_folder() -> Path:
    return platformdirs.user_cache_path("npu-convert") / "regress"


@dataclass(frozen=True)
class Cache:
    folder: Path = field(default_factory=default_folder)
    size_gb: float = DEFAULT_SIZE_GB

    def get(self, key: str) -> bytes | None:
        """None for an entry that is missing or damaged."""
        path = self._path(key)
        try:
            stored_key, _, data = zlib.decompress(path.read_bytes()).partition(b"\n")
        except (OSError, zlib.error):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return data if stored_key == key.encode() else None

    def put(self, key: str, data: bytes) -> None:
        write_whole(self._path(key), zlib.compress(key.encode() + b"\n" + data))

    def trim(self) -> None:
        """Remove the entries that were used longest ago, until the rest fit."""
        room = self.size_gb * 2**30
        for path, stat in sorted(self._files(_PATTERNS[:1]), key=lambda entry: -entry[1].st_mtime_ns):
            room -= stat.st_size
            if room < 0:
                path.unlink(missing_ok=True)

    def clear(self) -> int:
        """Remove every entry, and return the bytes freed."""
        files = self._files(_PATTERNS)
        for path, _ in files:
            path.unlink(missing_ok=True)
        return sum(stat.st_size for _, stat in files)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.entry"

    def _files(self, patterns: tuple[str, ...]) -> list[tuple[Path, os.stat_result]]:
        files = []
        for path in (path for pattern in patterns for path in self.folder.glob(pattern)):
            with contextlib.suppress(FileNotFoundError):  # another run removed it
                files.append((path, path.stat()))
        return files
