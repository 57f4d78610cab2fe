"""Assembling feeds from scanned items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calibrate.samples.dataset import Samples
from calibrate.samples.fitting import Fit
from calibrate.samples.images import PictureInput
from calibrate.samples.ports import Port
from calibrate.samples.scan import Item
from calibrate.samples.source import Label
from targets.base.encoding import Array

Range = tuple[float, float]


@dataclass(frozen=True)
class Unit:
    """One sample: a part of an item that is a batch, or the whole of any other item."""

    item: Item
    index: int
    count: int

    @property
    def name(self) -> str:
        return self.item.name if self.count == 1 else f"{self.item.name}[{self.index}]"

    @property
    def label(self) -> Label | None:
        labels = self.item.label if isinstance(self.item.label, tuple) else (self.item.label,)
        return labels[self.index] if len(labels) == self.count else None

    def content(self) -> object:
        """Equal for copies of one sample."""
        return tuple(self.item.summaries.values()), self.index


@dataclass(frozen=True)
class Feeder:
    fits: Sequence[Fit]
    # How many units make a feed.
    batch: int
    pictures: Mapping[str, PictureInput]

    def samples(self, units: Sequence[Unit], indices: Mapping[Label, int] | None = None) -> Samples:
        """Units that do not fill a last batch are left out, unless there is no other: then they repeat."""
        size = self.batch
        starts = range(0, max(1, len(units) // size) * size, size)
        groups = [[units[(start + row) % len(units)] for row in range(size)] for start in starts]
        names = [group[0].name + (f" and {size - 1} more" if size > 1 else "") for group in groups]
        labels = None
        if indices:
            rows = ([indices[unit.label] for unit in group if unit.label is not None] for group in groups)
            labels = [row[0] if size == 1 else tuple(row) for row in rows]
        return Samples(lambda key: self._feed(groups[key]), tuple(range(len(groups))), names, labels)

    def ranges(self, units: Sequence[Unit]) -> dict[str, Range]:
        return {fit.port.name: self._range(fit.port, units) for fit in self.fits}

    def _feed(self, group: Sequence[Unit]) -> dict[str, Array]:
        loaded = [(unit.item.load(), unit.index) for unit in group]
        feed = {}
        for fit in self.fits:
            parts = [self._values(fit.port, fit.unit_of(arrays[fit.port.name], index)) for arrays, index in loaded]
            feed[fit.port.name] = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return feed

    def _values(self, port: Port, array: Array) -> Array:
        if array.dtype == np.uint8 and port.takes_floats:
            array = self.pictures[port.name].normalize(array)
        return np.asarray(array, port.dtype, order="C")

    def _range(self, port: Port, units: Sequence[Unit]) -> Range:
        summaries = [unit.item.summaries[port.name] for unit in units]
        low, high = min(part.low for part in summaries), max(part.high for part in summaries)
        is_picture = summaries[0].dtype == np.uint8 and port.takes_floats
        return self.pictures[port.name].value_range(low, high) if is_picture else (low, high)
