"""`.npy` and `.npz` files with samples along the first axis, read one sample at a time."""

import math
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from calibrate.samples.ports import Port, leading_ports, spell
from calibrate.samples.source import LABEL_KEYS, Label, Source
from calibrate.samples.spool import Spool, Stored
from targets.base.errors import InputError

LARGEST_UNPACKED = 32 << 30
LARGEST_SAMPLE = 1 << 30
_CHUNK = 1 << 22
# Of a zip member's local header: the lengths of its name and of its extra field, after which the data starts.
_LOCAL_HEADER = struct.Struct("<26xHH")


def array_source(path: Path, ports: Sequence[Port]) -> Source:
    columns = open_arrays(path)
    inputs = {port.name for port in ports}
    label_key = next((key for key in LABEL_KEYS if key in columns and key not in inputs and len(columns) > 1), None)
    label_column = columns.pop(label_key) if label_key else None
    notes: tuple[str, ...] = ()
    if {port.name for port in leading_ports(ports)} <= set(columns) and (unused := sorted(set(columns) - inputs)):
        notes = (f"{path}: the model has no input for {', '.join(map(repr, unused))}, so that was left out.",)
        columns = {name: column for name, column in columns.items() if name in inputs}
    if len(columns) == len(ports) == 1:
        columns = {name: _with_sample_axis(column, ports[0]) for name, column in columns.items()}
    count = _sample_count(columns, path)

    def read(index: int) -> object:
        rows = {name: column.row(index).load() for name, column in columns.items()}
        return rows.get("", rows)

    labels: list[Label] | None = None
    if label_column and label_column.dtype.kind in "iuU" and label_column.shape in ((count,), (count, 1)):
        labels = label_column.load().ravel().tolist()
    return Source(
        str(path),
        [f"{path}[{index}]" for index in range(count)],
        read,
        labels,
        batched=False,
        rereadable=True,
        notes=notes,
    )


def open_arrays(path: Path) -> dict[str, Stored]:
    """The file's arrays by name; the name is "" in an `.npy`."""
    with _reading(path):
        file = path.open("rb")
        spool = Spool(file)
        if file.read(2) != b"PK":
            file.seek(0)
            return {"": _locate(file, spool, 0, path.stat().st_size)}
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            if sum(member.file_size for member in members if member.compress_type) > LARGEST_UNPACKED:
                raise InputError(f"{path} unpacks to over {LARGEST_UNPACKED >> 30} GB, the limit. Save fewer samples.")
            return {member.filename[:-4]: _open_member(archive, member, file, spool) for member in members}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, tokenize.TokenError) as error:
        raise InputError(f"Cannot read {path} as NumPy arrays: {error}. Save it again with numpy.save.") from error


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, file: IO[bytes], spool: Spool) -> Stored:
    if member.compress_type == zipfile.ZIP_STORED:
        file.seek(member.header_offset)
        start = member.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size)))
    else:  # a compressed stream cannot seek
        spool, start = Spool.temporary(), 0
    with archive.open(member) as stream:
        while chunk := stream.read(_CHUNK):  # reading to the end checks the checksum
            if member.compress_type:
                spool.append(chunk)
    with archive.open(member) as stream:
        return _locate(stream, spool, start, member.file_size)


def _locate(stream: IO[bytes], spool: Spool, start: int, size: int) -> Stored:
    """Where the data of the `.npy` in `stream` lies, given that a copy of the stream is at `start` in `spool`."""
    formats = np.lib.format
    old = formats.read_magic(stream) == (1, 0)
    shape, fortran_order, dtype = (formats.read_array_header_1_0 if old else formats.read_array_header_2_0)(stream)
    if dtype.kind not in "biufU":
        raise ValueError(f"it holds {dtype} values, not plain numbers (for samples of several lengths, use a folder)")
    stored = Stored(spool, start + stream.tell(), shape, dtype)
    if stream.tell() + stored.nbytes > size:
        raise ValueError("the file is cut short")
    if math.prod(shape[1:]) * dtype.itemsize > LARGEST_SAMPLE:
        raise ValueError(f"one sample is over {LARGEST_SAMPLE >> 30} GB, the limit")
    if fortran_order:  # each sample is scattered over the whole file
        return Spool.temporary().store(Stored(spool, stored.offset, shape[::-1], dtype).load().T)
    return stored


def _with_sample_axis(column: Stored, port: Port) -> Stored:
    """A file that holds one bare sample, as a file of one row."""
    if port.shape and len(port.shape) > 2 and port.shape[0] == 1 and column.shape == port.shape[1:]:
        return Stored(column.spool, column.offset, (1, *column.shape), column.dtype)
    return column


def _sample_count(columns: Mapping[str, Stored], path: Path) -> int:
    counts = {column.shape[0] if column.shape else 0 for column in columns.values()}
    if len(counts) > 1:
        shapes = ", ".join(f"{name!r} is {spell(column.shape)}" for name, column in columns.items())
        raise InputError(f"{path}: {shapes}. Every array needs the same number of samples along its first axis.")
    if not any(counts):
        raise InputError(f"{path} holds no samples. Save them along the first axis of each array.")
    return counts.pop()
