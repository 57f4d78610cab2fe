"""Settling the inputs' shapes and types from the samples, and making each sample fit them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calibrate.samples.ports import Port, Shape, spell
from calibrate.samples.scan import Item, Summary
from targets.base.encoding import Array
from targets.base.errors import InputError

# Raises InputError where the model does not run on a feed. Also takes the name of the sample.
Trial = Callable[[Mapping[str, Array], str], object]
# From the shape of a sample to that of the input.
Reading = Callable[[Shape], Shape]


def settle(ports: Sequence[Port], items: Sequence[Item], trial: Trial | None) -> list[Port]:
    """The inputs that the samples fill, each with a type and a static shape."""
    first = items[0]
    used = [port for port in ports if port.name in first.summaries]
    unranked = any(port.shape is None for port in used)
    reading = _reading(first, used, trial) if trial and unranked else _as_row
    return [
        replace(port, shape=_shape(port, items, reading), dtype=port.dtype or _dtype(first.summaries[port.name]))
        for port in used
    ]


def _dtype(summary: Summary) -> np.dtype[Any]:
    if summary.dtype.kind == "b" or summary.dtype == np.int32:
        return summary.dtype
    return np.dtype(np.float32 if summary.dtype.kind == "f" or summary.dtype == np.uint8 else np.int64)


def _as_row(shape: Shape) -> Shape:
    return (1, *shape)


def _as_batch(shape: Shape) -> Shape:
    return (1, *shape[1:]) if shape else shape


def _as_whole(shape: Shape) -> Shape:
    return shape


def _reading(item: Item, ports: Sequence[Port], trial: Trial) -> Reading:
    """1x28x28 may be one grey picture, a batch of one, or a sequence: the likeliest that the model runs on."""
    loaded = item.load()
    arrays = {port.name: loaded[port.name].astype(port.dtype or _dtype(item.summaries[port.name])) for port in ports}
    looks_batched = all(array.ndim in (2, 4) and len(array) == 1 for array in arrays.values())
    batched = looks_batched if item.batched is None else item.batched
    refusals = []
    for reading in (*((_as_batch, _as_row) if batched else (_as_row, _as_batch)), _as_whole):
        try:
            trial({name: np.resize(array, reading(array.shape)) for name, array in arrays.items()}, item.name)
        except InputError as error:
            refusals.append(error)
        else:
            return reading
    raise refusals[0]


def _shape(port: Port, items: Sequence[Item], reading: Reading) -> Shape:
    if port.shape is not None and port.is_static:
        return tuple(size or 0 for size in port.shape)
    seen = {_as_input(item.summaries[port.name].shape, port, reading): item for item in items}
    if len(seen) > 1:
        (one, first), (other, second) = list(seen.items())[:2]
        largest = ",".join(str(max(sizes)) for sizes in zip(*seen))
        raise InputError(
            f"The samples differ in shape: {first.name} is {spell(one)} and {second.name} is {spell(other)}. "
            f"An NPU needs one shape: give it, as in --input-shape {port.name}={largest}."
        )
    ((shape, item),) = seen.items()
    if port.shape is not None and len(shape) != len(port.shape):
        raise _misfit(item, port)
    return tuple(fixed or size for fixed, size in zip(port.shape or shape, shape))


def _as_input(shape: Shape, port: Port, reading: Reading) -> Shape:
    """A sample's shape with a batch axis. An open batch size becomes 1."""
    if port.shape is None:
        return reading(shape)
    if len(shape) == len(port.shape) - 1:
        return _as_row(shape)
    return _as_batch(shape) if len(shape) == len(port.shape) and port.shape[0] is None else shape


def _squeezed(shape: Sequence[int]) -> Shape:
    return tuple(size for size in shape if size != 1)


def _misfit(item: Item, port: Port) -> InputError:
    shape, wanted = item.summaries[port.name].shape, port.shape or ()
    transposed = sorted(_squeezed(shape)) == sorted(size or 0 for size in wanted if size != 1)
    fix = "Transpose the arrays to the model's layout" if transposed else "Save samples along the first axis"
    return InputError(
        f"{item.name} is {spell(shape)}, but input {port.name!r} is {spell(wanted)}. {fix}, or check --input-shape."
    )


@dataclass(frozen=True)
class Fit:
    """How the samples' arrays become units of one input. A unit is a whole feed, or one row of a larger batch."""

    port: Port
    unit: Shape
    # The axis along which the samples differ in length, counted from the end.
    ragged: int | None

    def units_in(self, item: Item) -> int:
        summary = item.summaries[self.port.name]
        _require_type(item, self.port, summary)
        shape = self._stretched(summary.shape)
        if _squeezed(shape) == _squeezed(self.unit):
            return 1
        if self.unit[:1] == (1,) and shape and shape[1:] == self.unit[1:]:
            return shape[0]
        raise _misfit(item, self.port)

    def unit_of(self, array: Array, index: int) -> Array:
        """Too long a sample loses its end, and too short a one is padded with zeros."""
        if (shape := self._stretched(array.shape)) != array.shape:
            array = array[tuple(slice(size) for size in shape)]
            array = np.pad(array, [(0, wanted - size) for wanted, size in zip(shape, array.shape)])
        return array.reshape(-1, *self.unit)[index]

    def _stretched(self, shape: Shape) -> Shape:
        if self.ragged is None:
            return shape
        return (*shape[: self.ragged], self.unit[self.ragged], *shape[len(shape) + self.ragged + 1 :])


def fits(ports: Sequence[Port], items: Sequence[Item]) -> tuple[list[Fit], int]:
    """A fit for each settled input, and how many units make a feed."""
    shapes = [tuple(size or 0 for size in port.shape or ()) for port in ports]
    leading = {shape[0] if shape else 1 for shape in shapes}
    whole = all(
        _squeezed(item.summaries[port.name].shape) == _squeezed(shape)
        for item in items
        for port, shape in zip(ports, shapes)
    )
    batch = leading.pop() if len(leading) == 1 and not whole else 1
    units = [(1, *shape[1:]) if batch > 1 else shape for shape in shapes]
    return [Fit(port, unit, _ragged_axis(port, unit, items)) for port, unit in zip(ports, units)], batch


def _ragged_axis(port: Port, unit: Shape, items: Sequence[Item]) -> int | None:
    """For a model of fixed shape, a sample of another length is a mistake."""
    shapes = [item.summaries[port.name].shape for item in items]
    if len({len(shape) for shape in shapes}) > 1 or len(shapes[0]) not in (len(unit), len(unit) - 1):
        return None
    varying = [axis for axis in range(-min(len(shapes[0]), len(unit) - 1), 0) if len({s[axis] for s in shapes}) > 1]
    return varying[0] if len(varying) == 1 and port.pinned_by_user else None


def _require_type(item: Item, port: Port, summary: Summary) -> None:
    if port.dtype is None or port.takes_floats:
        return
    low, high = (0, 1) if port.dtype.kind == "b" else (np.iinfo(port.dtype).min, np.iinfo(port.dtype).max)
    if not (summary.is_whole and low <= summary.low and summary.high <= high):
        raise InputError(
            f"{item.name} holds {summary.dtype} values from {summary.low:g} to {summary.high:g}, which input "
            f"{port.name!r} of type {port.dtype} cannot take. Save the samples as {port.dtype}."
        )
