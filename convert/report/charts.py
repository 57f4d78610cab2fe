"""The geometry of a chart. The `chart` macro of parts.html draws it as SVG, in the page's own colours."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

Point = tuple[float, float]

_MARGIN_TOP, _MARGIN_RIGHT, _MARGIN_BOTTOM = 8, 16, 26
_TITLE_HEIGHT = 18


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...] = ()
    title: str = ""
    log: bool = False

    @classmethod
    def linear(
        cls, values: Iterable[float], title: str = "", label: Callable[[float], str] = "{:g}".format, count: int = 4
    ) -> Self:
        """From one round number to another, around all the values."""
        known = list(values) or [0]
        low, high = min(known), max(known)
        if high - low <= 1e-5 * abs(high):
            high = low + (abs(low) / 10 or 1)
        magnitude = 10 ** math.floor(math.log10((high - low) / count))
        step = next(factor * magnitude for factor in (1, 2, 5, 10, 20) if factor * magnitude * count >= high - low)
        ticks = [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]
        return cls(ticks[0], ticks[-1], tuple((tick, label(tick)) for tick in ticks), title)

    @classmethod
    def logarithmic(cls, values: Iterable[float], title: str = "") -> Self:
        """From one power of ten to another, around the positive values."""
        exponents = [math.log10(value) for value in values if value > 0] or [0]
        low, high = math.floor(min(exponents)), math.floor(max(exponents)) + 1
        ticks = [10.0**exponent for exponent in range(low, high + 1, (high - low) // 6 + 1)]
        return cls(10.0**low, 10.0**high, tuple((tick, f"{tick:g}") for tick in ticks), title, log=True)

    def cut(self, low: float, high: float) -> Self:
        """The same ticks between other ends."""
        return replace(self, low=low, high=high, ticks=tuple(tick for tick in self.ticks if low <= tick[0] <= high))

    def position(self, value: float) -> float:
        """From 0 to 1. A value off the axis lands on its end."""
        value = min(max(value, self.low), self.high)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Mark:
    """An SVG element. `style` names classes of style.css, and `tip` shows under the pointer."""

    tag: str
    style: str
    attributes: dict[str, float | str]
    tip: str = ""
    text: str = ""


@dataclass
class Chart:
    """Marks are given in the axes' units, and drawn in the order in which they are added."""

    description: str
    x: Axis
    y: Axis
    width: int = 1040
    height: int = 200
    margin_left: int = 48
    marks: list[Mark] = field(default_factory=list)

    @property
    def right(self) -> float:
        return self.width - _MARGIN_RIGHT

    @property
    def bottom(self) -> float:
        return self.height - _MARGIN_BOTTOM - (_TITLE_HEIGHT if self.x.title else 0)

    def across(self, x: float) -> float:
        return round(self.margin_left + self.x.position(x) * (self.right - self.margin_left), 1)

    def down(self, y: float) -> float:
        top = _MARGIN_TOP + (_TITLE_HEIGHT if self.y.title else 0)
        return round(self.bottom - self.y.position(y) * (self.bottom - top), 1)

    def box(self, xs: Point, ys: Point, style: str, tip: str = "") -> None:
        """At least a pixel wide, so that one layer among thousands still shows."""
        left, top = self.across(xs[0]), self.down(ys[1])
        width, height = max(self.across(xs[1]) - left, 1), self.down(ys[0]) - top
        attributes = {"x": left, "y": top, "width": round(width, 1), "height": round(height, 1)}
        self.marks.append(Mark("rect", style, {**attributes}, tip))

    def line(self, points: Sequence[Point], style: str) -> None:
        path = " ".join(f"{self.across(x)},{self.down(y)}" for x, y in points)
        self.marks.append(Mark("polyline", style, {"points": path}))

    def dot(self, point: Point, style: str, tip: str = "", radius: float = 3.5) -> None:
        centre = {"cx": self.across(point[0]), "cy": self.down(point[1])}
        self.marks.append(Mark("circle", style, {**centre, "r": radius}, tip))

    def label(self, point: Point, text: str) -> None:
        """Above a point, and turned towards the middle so that it stays inside."""
        anchor = "start" if self.x.position(point[0]) < 0.6 else "end"
        place = {"x": self.across(point[0]) + (6 if anchor == "start" else -6), "y": self.down(point[1]) - 7}
        self.marks.append(Mark("text", "note", {**place, "text-anchor": anchor}, text=text))
