"""Reading what a board dumped: an .npz, an .npy, or a folder with a file for each sample and output."""

import math
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from convert.board.description import Port, file_stem
from targets.base.encoding import Array, Encoding, numpy_type
from targets.base.errors import InputError

_ARRAY_SUFFIXES = (".bin", ".raw", ".npy")

# By sample number, then by output name.
Dumps = dict[int, dict[str, Array]]


def read_dumps(path: Path, ports: Sequence[Port]) -> Dumps:
    """Real values in each port's shape. Integer codes are dequantized."""
    try:
        dumps = _from_folder(path, ports) if path.is_dir() else _from_file(path, ports)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    if not dumps:
        raise InputError(f"{path} holds no outputs. Give .bin, .raw or .npy files, as in deploy/reference/expected.")
    for index, sample in dumps.items():
        for port in ports:
            if port.name not in sample:
                raise InputError(f"{path} has no output {port.name!r} for sample {index}.")
    return dumps


def _from_file(path: Path, ports: Sequence[Port]) -> Dumps:
    dumps: Dumps = {}
    arrays = _load(path) if path.suffix.lower() in (".npy", ".npz") else {path.stem: _raw(path, ports[0], several=True)}
    for label, array in arrays.items():
        port = _port_named(label, ports)
        if port is None:
            raise _whose(f"{path}: {label!r}", ports)
        if array.size % math.prod(port.shape):
            raise _wrong_shape(path, array, port)
        if array.ndim > 1 and _long_axes(array.shape)[-len(_long_axes(port.shape)) :] != _long_axes(port.shape) != ():
            raise _wrong_shape(path, array, port)
        for index, sample in enumerate(array.reshape(-1, *port.shape)):
            dumps.setdefault(index, {})[port.name] = _real(sample, port, path)
    return dumps


def _from_folder(folder: Path, ports: Sequence[Port]) -> Dumps:
    dumps: Dumps = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() not in _ARRAY_SUFFIXES or path.name.startswith(".") or not path.is_file():
            continue
        port = _port_named(path.stem, ports)
        if port is None:
            raise _whose(str(path), ports)
        index = _sample_number(path.relative_to(folder), port)
        if port.name in dumps.setdefault(index, {}):
            raise InputError(f"{path} is a second file for output {port.name!r} of sample {index}. Keep one.")
        array = _load(path)[path.stem] if path.suffix.lower() == ".npy" else _raw(path, port, several=False)
        if array.size != math.prod(port.shape) or _long_axes(array.shape) not in (
            _long_axes(port.shape),
            (array.size,),
        ):
            raise _wrong_shape(path, array, port)
        dumps[index][port.name] = _real(array.reshape(port.shape), port, path)
    return dumps


def _port_named(label: str, ports: Sequence[Port]) -> Port | None:
    """By the longest output name in the label."""
    spelled = file_stem(label).lower()
    named = [port for port in ports if port.name == label] or [port for port in ports if _stem(port) in spelled]
    return max(named, key=lambda port: len(port.file), default=ports[0] if len(ports) == 1 else None)


def _stem(port: Port) -> str:
    return port.file.removesuffix(".bin").lower()


def _sample_number(path: Path, port: Port) -> int:
    """The last number in the file's folder, or else the first in its name apart from the output's name."""
    numbers = re.findall(r"\d+", path.parent.name)[-1:] or re.findall(
        r"\d+", path.stem.lower().replace(_stem(port), " ")
    )
    return int(numbers[0]) if numbers else 0


def _load(path: Path) -> dict[str, Array]:
    try:
        with path.open("rb") as file:
            loaded = np.load(file)
            return {path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a whole NumPy file of numbers. Save it again, or give raw .bin files."
        ) from error


def _raw(path: Path, port: Port, *, several: bool) -> Array:
    """The size of a file with one sample tells its type. A file with several holds the port's own type."""
    size, count = path.stat().st_size, math.prod(port.shape)
    types = [np.dtype(port.type), *([numpy_type(port.quantized_type)] if port.quantized_type and not several else [])]
    for type_ in types:
        if size == count * type_.itemsize or (several and size % (count * type_.itemsize) == 0):
            return np.fromfile(path, type_)
    sizes = " or ".join(f"{count * type_.itemsize:,} bytes as {type_}" for type_ in types)
    raise InputError(f"{path} has {size:,} bytes, but output {port.name!r} has {sizes}. Dump it without padding.")


def _real(array: Array, port: Port, path: Path) -> Array:
    if array.dtype.kind in "iu" and np.dtype(port.type).kind == "f":
        if port.scale is None or array.dtype.name != port.quantized_type:
            codes = f" or {port.quantized_type} codes" if port.scale else ""
            raise InputError(f"{path} holds {array.dtype}, but output {port.name!r} must be floats{codes}.")
        return Encoding.of("int32", port.scale, port.zero_point or 0).dequantize(array)
    if array.dtype.kind in "OSU":
        raise InputError(f"{path} holds text, not numbers.")
    return array.astype(port.type)


def _long_axes(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def _wrong_shape(path: Path, array: Array, port: Port) -> InputError:
    return InputError(f"{path} has shape {list(array.shape)}, but each {port.name!r} has shape {list(port.shape)}.")


def _whose(what: str, ports: Sequence[Port]) -> InputError:
    return InputError(f"{what} is named after no output. The outputs are: {', '.join(map(_stem, ports))}.")
