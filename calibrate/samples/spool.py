"""Arrays read from a file piece by piece. A memory map would count every page ever touched as memory in use."""

import math
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, Self

import numpy as np

from calibrate.samples.ports import Shape
from targets.base.encoding import Array
from targets.base.errors import InputError


class Spool:
    """An open file that several threads may use. It closes when the last array in it is forgotten."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = threading.Lock()
        weakref.finalize(self, file.close)

    @classmethod
    def temporary(cls) -> Self:
        return cls(tempfile.TemporaryFile())

    def append(self, data: bytes) -> int:
        """Returns where the data starts."""
        with self._lock:
            offset = self._file.seek(0, os.SEEK_END)
            try:
                self._file.write(data)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"Cannot keep the samples in {tempfile.gettempdir()}: {error.strerror}. "
                    "Set TMPDIR to a larger disk, or lower --max-samples."
                ) from error
        return offset

    def keep(self, item: Any) -> Callable[[], Any]:
        """Puts any object away, and returns the function that brings back a copy."""
        stored = self.store(np.frombuffer(pickle.dumps(item), np.uint8))
        return lambda: pickle.loads(stored.load().data)

    def store(self, array: Array) -> "Stored":
        return Stored(self, self.append(array.tobytes()), array.shape, array.dtype)

    def read_into(self, array: Array, offset: int) -> None:
        with self._lock:
            self._file.seek(offset)
            count = self._file.readinto(array.reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
        if count != array.nbytes:
            raise InputError(f"{self._file.name} became shorter while it was being read. Run again.")


@dataclass(frozen=True)
class Stored:
    spool: Spool
    offset: int
    shape: Shape
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def load(self) -> Array:
        array = np.empty(self.shape, self.dtype)
        self.spool.read_into(array, self.offset)
        return array

    def row(self, index: int) -> "Stored":
        return Stored(self.spool, self.offset + index * (self.nbytes // self.shape[0]), self.shape[1:], self.dtype)
