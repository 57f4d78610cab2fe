"""Giving a layout its numbers: one range for each group of tensors that share a scale."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from calibrate.ranges import METHODS, Range, Sensitivity, cheapest
from calibrate.statistics import Statistics
from quantize.planning.constants import finite_range
from quantize.planning.layout import Group, Layout
from targets.base.encoding import Encoding, encode_range
from targets.base.graph import array_of, is_constant, name_of
from targets.base.types import BITS, NumberType, code_range, is_fixed_point
from targets.plan import Plan
from targets.schema import Target

# With 16 bits to spend, clipping a sample that calibration never saw costs more than rounding does.
_WIDE_HEADROOM = 1.5


@dataclass(frozen=True)
class Encoder:
    target: Target
    statistics: Mapping[str, Statistics]
    sensitivities: Mapping[str, Sensitivity]
    method: str = "auto"
    # By tensor: ranges that the user fixed, and encodings that the model was trained with.
    ranges: Mapping[str, Range] = field(default_factory=dict)
    trained: Mapping[str, Encoding] = field(default_factory=dict)

    def plan(self, layout: Layout) -> Plan:
        """The plan of the activations and of the constants that are stored like them."""
        plan = Plan(dict(layout.placements), fused=set(layout.fused))
        for group in layout.groups:
            shared = self.encode(group)
            for slot in group.slots:
                encoding = _retyped(shared, slot.grid.type)
                if slot.ports:
                    plan.ports |= dict.fromkeys(slot.ports, encoding)
                else:
                    plan.tensors[name_of(slot.value)] = encoding
        return plan

    def encode(self, group: Group) -> Encoding:
        grid = group.grid
        if not is_fixed_point(grid.type):
            return Encoding(grid.type)
        if group.fixed is not None:
            return Encoding.of(group.fixed[0], group.fixed[1].scale, group.fixed[1].zero_point)
        names = [name_of(slot.value) for slot in group.slots]
        given = [bounds for name, bounds in self.ranges.items() if name in names]
        trained = next((self.trained[name] for name in names if name in self.trained and not given), None)
        if trained is not None and self._allows(group, trained):
            return trained
        low, high = given[-1] if given else trained.bounds if trained else self._choose(group)
        if group.clamp is not None:
            # The margin keeps the top code's value within the bound when it is computed in float32.
            low, high = 0.0, min(high if high > 0 else 1.0, group.clamp * (1 - 2e-7))
        symmetric = self._is_symmetric(group, low)
        encoding = encode_range(grid.type, low, high, symmetric=symmetric, largest_code=grid.largest_code)
        return Encoding.of(grid.type, group.legal_scale(float(encoding.scale)), encoding.zero_point)

    def _is_symmetric(self, group: Group, lowest: float) -> bool:
        if group.grid.symmetric and not group.symmetric:
            return lowest < 0 and not self.target.zero_points.any_range
        return group.symmetric

    def _allows(self, group: Group, trained: Encoding) -> bool:
        if trained.axis is not None or BITS[trained.type] != BITS[group.grid.type] or group.grid.largest_code:
            return False
        low, high = trained.bounds
        if group.clamp is not None and (low != 0 or high > group.clamp):
            return False
        if group.legal_scale(float(trained.scale)) != trained.scale:
            return False
        middle = sum(code_range(trained.type)) // 2 + 1
        return bool(trained.zero_point == middle) or not self._is_symmetric(group, low)

    def _choose(self, group: Group) -> Range:
        computed = [name_of(value) for value in group.rounded]
        stored = [finite_range(array_of(slot.value)) for slot in group.slots if is_constant(slot.value)]
        seen = _union([self.statistics[name].seen for name in computed])
        if BITS[group.grid.type] > 8:
            return _union([*stored, (seen[0] * _WIDE_HEADROOM, seen[1] * _WIDE_HEADROOM)])
        if not computed or any(slot.value.is_graph_output() for slot in group.slots):
            return _union([*stored, seen])
        steps, symmetric = 2 ** BITS[group.grid.type] - 1, self._is_symmetric(group, seen[0])
        if self.method == "auto":
            members = [self.sensitivities[name] for name in computed]
            return cheapest(members, steps, symmetric=symmetric, must_hold=_union(stored))
        return _union([*stored, *(METHODS[self.method](self.statistics[name], steps, symmetric) for name in computed)])


def _union(ranges: list[Range]) -> Range:
    bounds = np.array([(0.0, 0.0), *ranges])
    return float(bounds.min()), float(bounds.max())


def _retyped(encoding: Encoding, type_: NumberType) -> Encoding:
    """The same real values in the signed or unsigned twin of a type."""
    if encoding.type == type_:
        return encoding
    shift = code_range(type_)[0] - code_range(encoding.type)[0]
    return Encoding.of(type_, encoding.scale, encoding.zero_point + shift)
