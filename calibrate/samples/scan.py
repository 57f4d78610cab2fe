"""The one pass over a source before any long work: every item is decoded, checked and measured."""

import functools
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from calibrate.runner import parallel_map
from calibrate.samples.decoder import Decoder
from calibrate.samples.ports import Shape
from calibrate.samples.source import Label, Source, spread
from calibrate.samples.spool import Spool
from targets.base.encoding import Array
from targets.base.errors import InputError
from targets.base.progress import Progress

_LARGEST_FLOAT = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Summary:
    shape: Shape
    dtype: np.dtype[Any]
    low: float
    high: float
    is_whole: bool
    checksum: int


@dataclass(frozen=True)
class Item:
    name: str
    label: Label | tuple[Label, ...] | None
    # By input. Equal for two items that hold the same data.
    summaries: Mapping[str, Summary]
    load: Callable[[], Mapping[str, Array]]
    batched: bool | None


def scan(source: Source, decoder: Decoder, most: int, progress: Progress) -> list[Item]:
    """What is costly to decode is kept in a temporary file, so that no later pass decodes it again."""
    spool = None if source.rereadable and not decoder.function else Spool.temporary()
    batched = None if decoder.function else source.batched

    def decode(index: int) -> Mapping[str, Array]:
        return decoder.decode(source.read(index))

    def examine(index: int) -> Item:
        try:
            arrays = decode(index)
            summaries = {name: _summarize(name, array) for name, array in arrays.items()}
        except InputError as error:
            raise InputError(f"{source.names[index]}: {error}") from error
        except OSError as error:
            raise InputError(f"Cannot read {source.names[index]}: {error.strerror}.") from error
        load = spool.keep(arrays) if spool else functools.partial(decode, index)
        label = source.labels[index] if source.labels else None
        return Item(source.names[index], label, summaries, load, True if decoder.used_steps else batched)

    chosen = spread(len(source), most)
    workers = 1 if decoder.function else None  # in order, in case the user's function draws random numbers
    items = list(progress(parallel_map(examine, chosen, workers), "Reading samples", len(chosen)))
    require_same_inputs(items)
    return items


def require_same_inputs(items: Sequence[Item]) -> None:
    first = items[0]
    if odd := next((item for item in items if item.summaries.keys() != first.summaries.keys()), None):
        raise InputError(
            f"{odd.name} gives {', '.join(odd.summaries)}, but {first.name} gives {', '.join(first.summaries)}. "
            "Every sample needs the same inputs."
        )


def _summarize(name: str, array: Array) -> Summary:
    low, high = (float(array.min()), float(array.max())) if array.size else (0.0, 0.0)
    if not max(abs(low), abs(high)) <= _LARGEST_FLOAT:
        found = "NaN" if math.isnan(low) else "an infinite value"
        raise InputError(f"input {name!r} holds {found}. Repair or remove this sample.")
    is_whole = array.dtype.kind != "f" or (low.is_integer() and high.is_integer() and not (array % 1).any())
    checksum = zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return Summary(array.shape, array.dtype, low, high, is_whole, checksum)
