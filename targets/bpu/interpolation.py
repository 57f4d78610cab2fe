"""A function of int16 codes as the BPU runs it: a constant, six tables that it interpolates, and a constant.

hb_mapper's own choice of tables can be 2% off for a Sigmoid or a Reciprocal, which the simulation would not show.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from targets.base.encoding import Array
from targets.base.types import code_range

_LOWEST, _HIGHEST = code_range("int16")
_TABLES = 6
_ENTRIES = 64
# Of a position between two entries.
_FRACTION_BITS = 8
# Entries are a power of two codes apart, up to this power.
_WIDEST_SPACING = 10
# A position is (code * 2^14 + bias * 2^14) >> shift.
_UNIT_BITS = 14
# In output codes. The last is 54 dB under a full range.
_TOLERANCES = (0, 1, 2, 4, 8, 16, 32, 64)
# Where a function is steeper than this, the rounding of its input hides more.
_STEEP = 8
# The last table may have an entry beyond the codes.
SAMPLED_CODES = np.arange(_LOWEST, _HIGHEST + 2**_WIDEST_SPACING + 1)


@dataclass(frozen=True)
class _Table:
    first_code: int
    spacing: int
    entries: Array
    # The result for each code that this table serves.
    results: Array

    @property
    def last_code(self) -> int:
        return self.first_code + len(self.results) - 1


@dataclass(frozen=True)
class Interpolation:
    below: int
    tables: tuple[_Table, ...]
    above: int
    # Then the tables serve the codes from zero up, and the others get their mirror image.
    is_odd: bool

    def results(self) -> Array:
        """The output code of each input code, lowest first."""
        ends = self.tables[0].first_code - _LOWEST, _HIGHEST - self.tables[-1].last_code
        served = np.concatenate([table.results for table in self.tables])
        results = np.pad(served, ends, constant_values=(self.below, self.above))
        return (_mirrored(results) if self.is_odd else results).astype(np.int16)

    def attributes(self) -> dict[str, Any]:
        """Those of `HzLut2Layer`. A spare table repeats the last one, and so serves no code."""
        tables = (self.tables + self.tables[-1:] * _TABLES)[:_TABLES]
        return {
            "table_param": np.concatenate([table.entries for table in tables]).tolist(),
            "bound": [tables[0].first_code - 1, *(table.last_code for table in tables), _HIGHEST],
            "scale": [0, *[2**_UNIT_BITS] * _TABLES, 0],
            "bias": [self.below, *(-table.first_code for table in tables), self.above],
            "left_shift": [0, *[_UNIT_BITS] * _TABLES, 0],
            "right_shift": [0, *(_UNIT_BITS - _FRACTION_BITS + table.spacing for table in tables), 0],
            "output_bit": 16,
            "rounding_method": "ROUND",
            "symmetry_mode": "ORIGIN_SYMMETRIC" if self.is_odd else "NONE",
        }


def interpolation(results: Array) -> Interpolation | None:
    """The closest tables for a function with these results at `SAMPLED_CODES`. None if they cannot follow it."""
    results = results.astype(np.int64)
    is_odd = bool((np.abs(_mirrored(results) - results)[1:] <= 1).all())
    if is_odd:
        results[:-_LOWEST] = results[-_LOWEST]
    leeway = np.hypot(1, np.gradient(results) / _STEEP)
    fits = (_within(results, tolerance * leeway, is_odd) for tolerance in _TOLERANCES)
    return next(filter(None, fits), None)


def _mirrored(results: Array) -> Array:
    """With each negative code's result taken from its positive twin. The lowest code has to borrow one."""
    zero = -_LOWEST
    twins = np.minimum(np.arange(zero, 0, -1), _HIGHEST)
    return np.concatenate([np.minimum(-results[zero + twins], _HIGHEST), results[zero:]])


def _within(results: Array, allowed: Array, is_odd: bool) -> Interpolation | None:
    """From the lowest code up, each table takes the spacing with which it reaches farthest."""
    count = _HIGHEST - _LOWEST + 1
    below, above = int(results[0]), int(results[count - 1])
    start = min(_leading((np.abs(results - below) <= allowed)[:count]), count - 1)
    stop = count - _leading((np.abs(results - above) <= allowed)[count - 1 :: -1])
    tables: list[_Table] = []
    while len(tables) < _TABLES:
        choices = (_table(results, allowed, start, count, spacing) for spacing in range(_WIDEST_SPACING + 1))
        tables.append(max(choices, key=lambda table: table.last_code))
        start += len(tables[-1].results)
        if start >= stop:
            return Interpolation(below, tuple(tables), above, is_odd)
    return None


def _table(results: Array, allowed: Array, start: int, stop: int, spacing: int) -> _Table:
    """A table from the index `start` on, for as long as it is right."""
    entries = results.take(start + (np.arange(_ENTRIES) << spacing), mode="clip")
    served = slice(start, min(start + ((_ENTRIES - 1) << spacing), stop))
    positions = _rounded_shift(np.arange(served.stop - start) << _FRACTION_BITS, spacing)
    index, fraction = np.divmod(positions, 2**_FRACTION_BITS)
    rise = np.diff(entries, append=entries[-1])[index]
    found = entries[index] + _rounded_shift(rise * fraction, _FRACTION_BITS)
    is_right = np.abs(found - results[served]) <= allowed[served]
    return _Table(start + _LOWEST, spacing, entries, found[: _leading(is_right)])


def _rounded_shift(values: Array, bits: int) -> Array:
    return (values + (2**bits >> 1)) >> bits


def _leading(flags: Array) -> int:
    """How many are true before the first that is not."""
    return int(np.append(flags, False).argmin())
