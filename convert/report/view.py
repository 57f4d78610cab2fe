"""What the templates show of a report, worked out once for the page and for notebooks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from convert.diagnosis.records import Layer
from convert.report import plots
from convert.report.charts import Chart
from convert.text import counted, file_size, percent
from convert.validation.records import Score, figure

if TYPE_CHECKING:
    from convert.comparison import ComparisonReport, Pair
    from convert.placement import NodeRow, PlacementReport
    from convert.result import Report

_TONES = {
    "narrow": "NPU, 8 bits",
    "wide": "NPU, 16 bits",
    "float": "NPU, float",
    "plain": "NPU, integers",
    "cpu": "CPU",
}
_MOST_RANKED = 8


@dataclass(frozen=True)
class Verdict:
    # "good", "warn" or "bad".
    tone: str
    word: str
    reasons: Sequence[str]


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    detail: str


@dataclass(frozen=True)
class PlacementView:
    strip: Chart
    # The colour class, its meaning, and how many nodes have it.
    legend: list[tuple[str, str, int]]
    # The nodes off the NPU, by reason.
    fallbacks: dict[str, list["NodeRow"]]


def interval(score: Score) -> str:
    return "" if score.interval is None else " to ".join(figure(end, score.unit) for end in score.interval)


def result_view(report: "Report") -> dict[str, Any]:
    layers = report.diagnosis.layers
    return {
        "report": report,
        "verdict": _verdict(report),
        "tiles": _tiles(report),
        "placement": placement_view(report.placement),
        "ranked": [layer for layer in report.diagnosis.ranked()[:_MOST_RANKED] if layer.damage],
        "damage": plots.damage_bars(layers) if layers else None,
        "accumulated": plots.accumulated_line(layers),
        "curve": plots.precision_curve(report.diagnosis),
        "figure": figure,
        "interval": interval,
    }


def placement_view(placement: "PlacementReport") -> PlacementView:
    counts = Counter(map(plots.tone, placement.nodes))
    fallbacks = defaultdict(list)
    for node in placement.nodes:
        if node.place == "cpu":
            fallbacks[node.reason].append(node)
    legend = [(tone, meaning, counts[tone]) for tone, meaning in _TONES.items() if counts[tone]]
    return PlacementView(plots.placement_strip(placement.nodes), legend, dict(fallbacks))


def node_rows(report: "Report") -> list[tuple["NodeRow", str, Layer | None]]:
    """Each node with its colour class. A fused layer's figures stand at its first node."""
    layers = {layer.name: layer for layer in report.diagnosis.layers if layer.nodes}
    return [(node, plots.tone(node), layers.get(node.name)) for node in report.placement.nodes]


def comparison_view(report: "ComparisonReport") -> dict[str, Any]:
    done = [pair for pair in report.pairs if pair.refusal is None]
    has_kl = bool(done) and all(pair.kl is not None for pair in done)

    def error(pair: "Pair") -> float:
        return (pair.kl or 0) if has_kl else -(pair.sqnr_db or 0)

    return {
        "report": report,
        "done": sorted(done, key=error),
        "refused": [pair for pair in report.pairs if pair.refusal is not None],
        "best": min((pair for pair in done if not pair.failures), key=error, default=None),
        "has_kl": has_kl,
        "has_agreement": any(pair.agreement is not None for pair in done),
        "most_db": max([1, *(pair.sqnr_db or 0 for pair in done)]),
        "most_kl": max([1e-12, *(pair.kl or 0 for pair in done)]),
    }


def _verdict(report: "Report") -> Verdict:
    validation = report.validation
    if report.failures:
        return Verdict("bad", "Broken" if validation.broken else "Failed", report.failures)
    if validation.over_budget:
        return Verdict("warn", "Converted, with more error than the default budget", validation.over_budget)
    if validation.gates:
        return Verdict("good", "Passed every gate", [gate.message for gate in validation.gates])
    return Verdict("good", "Converted, within the default error budget", ())


def _tiles(report: "Report") -> list[Tile]:
    validation, model, placement = report.validation, report.model, report.placement
    worst = validation.worst
    task = next((output for output in validation.outputs if output.score("map")), worst)
    judged = worst.score("kl" if worst.kind.is_scores else "sqnr_db")
    leading = [validation.custom, task.scores[0], task.score("agreement"), judged, *worst.scores]
    scores = list(dict.fromkeys(score for score in leading if score is not None and score.name != "top5"))[:3]
    wide = report.mixed_precision.wide_multiplies
    where = counted(placement.segments, "segment") + (f", {percent(wide)} at 16 bits" if wide else "")
    return [
        *map(_score_tile, scores),
        Tile("Multiplies on the NPU", percent(placement.npu_share), where),
        Tile("File size", file_size(model.quantized_bytes), f"from {file_size(model.fp32_bytes)} in fp32"),
    ]


def _score_tile(score: Score) -> Tile:
    spread = f"95% CI {interval(score)}" if score.interval else "from one sample"
    detail = spread if score.fp32 is None else f"fp32 has {figure(score.fp32, score.unit)}"
    label = score.label if score.name in ("custom", "map", "miou") else score.label[0].upper() + score.label[1:]
    return Tile(label, figure(score.value, score.unit), detail)
