"""The charts of a result."""

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from convert.diagnosis.records import Diagnosis, Histogram, Layer
from convert.report.charts import Axis, Chart
from convert.text import counted, percent
from targets.base.types import BITS, FLOAT_TYPES

if TYPE_CHECKING:
    from convert.placement import NodeRow

# Past this many layers, a mark for each would only make the page heavy.
_MOST_DOTS = 400
_MOST_SHOWN_DB = 60


def tone(node: "NodeRow") -> str:
    """The colour class of a node: where it runs, and how wide."""
    if node.place == "cpu":
        return "cpu"
    if node.type == "plain":
        return "plain"
    return "float" if node.type in FLOAT_TYPES else "wide" if BITS[node.type] > 8 else "narrow"


def placement_strip(nodes: Sequence["NodeRow"]) -> Chart:
    chart = Chart("Where each node runs", _order_axis(len(nodes), "node"), Axis(0, 1), height=80, margin_left=8)
    runs = [list(run) for _, run in itertools.groupby(enumerate(nodes), lambda pair: tone(pair[1]))]
    # Fallbacks are drawn last: among thousands of nodes they would be painted over.
    for run in sorted(runs, key=lambda run: run[0][1].place == "cpu"):
        (start, first), (end, last) = run[0], run[-1]
        names = first.name if start == end else f"{counted(len(run), 'node')}, {first.name} to {last.name}"
        tip = f"{names}: {first.place.upper()}, {first.type}" + (f". {first.reason}" if first.place == "cpu" else "")
        chart.box((start, end + 1), (0, 1), tone(first), tip)
    return chart


def damage_bars(layers: Sequence[Layer]) -> Chart:
    y = Axis.linear([0, *(100 * layer.share for layer in layers)], "Share of the error", "{:g}%".format)
    chart = Chart("The error that each layer causes", _order_axis(len(layers), ""), y)
    for index, layer in enumerate(layers):
        if layer.share and (len(layers) <= _MOST_DOTS or layer.share > 1 / len(layers)):
            xs, top = (index + 0.1, index + 0.9), 100 * layer.share
            middle = top * layer.weight_damage / layer.damage
            tip = f"{layer.label} ({layer.op}): {percent(layer.share)}"
            chart.box(xs, (0, middle), "weights", tip)
            chart.box(xs, (middle, top), "activations", tip)
    worst = max(range(len(layers)), key=lambda index: layers[index].share)
    chart.label((worst + 0.5, min(100 * layers[worst].share, 0.88 * y.high)), layers[worst].label[-60:])
    return chart


def accumulated_line(layers: Sequence[Layer]) -> Chart | None:
    traced = [
        (index + 0.5, min(layer.accumulated_sqnr_db, _MOST_SHOWN_DB), layer)
        for index, layer in enumerate(layers)
        if layer.accumulated_sqnr_db is not None
    ]
    if not traced:
        return None
    y = Axis.linear([0, *(max(db, 0) for _, db, _ in traced)], "SQNR so far, in dB (higher is better)")
    chart = Chart("The error accumulated along the graph", _order_axis(len(layers), "layer"), y)
    chart.line([(x, db) for x, db, _ in traced], "series")
    for x, db, layer in traced if len(traced) <= _MOST_DOTS else ():
        chart.dot((x, db), "narrow", f"{layer.label}: {layer.accumulated_sqnr_db:.1f} dB", radius=2.2)
    return chart


def histogram(values: Histogram) -> Chart:
    """Counts are on a log scale: the range is decided by the tails, which a linear scale hides."""
    (low, high), (bottom, top) = values.seen, values.bounds
    span = high - low
    ends = min(low, max(bottom, low - 4 * span)) - span / 50, max(high, min(top, high + 4 * span)) + span / 50
    x = Axis.linear(ends, count=6).cut(*ends)
    y = Axis(0, math.log1p(max(values.counts)) * 1.04)
    chart = Chart(f"Values of {values.layer}", x, y, width=330, height=125, margin_left=16)
    chart.box((bottom, top), (0, y.high), "band", f"Stored range: {bottom:.4g} to {top:.4g}")
    width = span / len(values.counts)
    for index, count in enumerate(values.counts):
        start = low + index * width
        if count:
            stored = start + width > bottom and start < top
            chart.box((start, start + width), (0, math.log1p(count)), "activations" if stored else "clipped")
    for bound in (bottom, top):
        chart.line([(bound, 0), (bound, y.high)], "limit")
    return chart


def precision_curve(diagnosis: Diagnosis) -> Chart | None:
    curve = sorted(diagnosis.curve, key=lambda point: (point.wide_activations, point.wide_multiplies))
    if len(curve) < 2:
        return None
    x = Axis.linear([0, *(100 * p.wide_activations for p in curve)], "activations at 16 bits", "{:g}%".format, count=8)
    y = Axis.logarithmic((point.error for point in curve), "KL" if diagnosis.unit == "kl" else "Noise over signal")
    chart = Chart("The error as more layers move to 16 bits", x, y, height=260, margin_left=56)
    chart.line([(100 * point.wide_activations, point.error) for point in curve if not point.measured], "series")
    for point in sorted(curve, key=lambda point: point.chosen):
        place = 100 * point.wide_activations, point.error
        how = "measured" if point.measured else "estimated"
        tip = f"{point.error:.3g} ({how}) with {percent(point.wide_multiplies)} of the multiplies at 16 bits"
        if point.measured or point.chosen:
            chart.dot(place, "wide" if point.chosen else "narrow", tip, radius=6 if point.chosen else 4)
        if point.chosen:
            chart.label(place, f"chosen: {percent(point.wide_multiplies)} of the multiplies at 16 bits")
    return chart


def _order_axis(count: int, noun: str) -> Axis:
    return Axis.linear([0, max(count, 10)], f"{noun}s in graph order" if noun else "", count=10).cut(0, max(count, 1))
