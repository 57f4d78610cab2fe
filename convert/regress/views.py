"""A summary as a terminal table, Markdown, JUnit XML and a page."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import junitparser

from convert.regress.history import Point
from convert.regress.metrics import ERROR_METRICS, METRICS, TASK_METRICS, label_of, leading, metric_name, shown
from convert.regress.summary import FAILING, CaseResult, Summary
from convert.report.charts import Axis, Chart
from convert.report.skeleton import render
from convert.text import columns, printable

SIMULATED = "Accuracy is simulated in ONNX Runtime, on samples that played no part in tuning."
_COLUMNS = {
    "task": TASK_METRICS,
    "error": ERROR_METRICS,
    "NPU": ("npu_share",),
    "segments": ("segments",),
    "16-bit": ("wide_share",),
    "size": ("size",),
}
_HEADERS = ("case", "status", *_COLUMNS)
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$@#!]|:(?=\S)")
_NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
_CHART_WIDTH, _CHART_HEIGHT = 300, 130


@dataclass(frozen=True)
class Cell:
    """One figure of one case, with the baseline's where that reads differently."""

    text: str = ""
    before: str = ""
    value: float | None = None
    verdict: str = ""

    @property
    def was(self) -> str:
        return f"was {self.before}{'; noise' if self.verdict == 'noise' else ''}"

    def __str__(self) -> str:
        return f"{self.text} ({self.was})" if self.verdict and self.before else self.text


def terminal(summary: Summary) -> str:
    blocks = [columns([_HEADERS, *((case.name, case.status, *_cells(case)) for case in summary.cases)])]
    for names, lines in _explanations(summary):
        blocks.append("\n  ".join([", ".join(names), *lines]))
    cached = sum(case.cached for case in summary.cases)
    ending = [SIMULATED, f"{summary.headline} {summary.seconds:g} s, {cached} from the cache."]
    if summary.baseline_updated:
        ending.append(f"Baseline: {summary.baseline}")
    return "\n\n".join([*blocks, "\n".join(ending)])


def markdown(summary: Summary) -> str:
    lines = [f"## Accuracy regression: {_escaped(summary.suite)}", "", f"**{summary.headline}**", ""]
    lines += [f"| {' | '.join(_HEADERS)} |", "|---" * len(_HEADERS) + "|"]
    for case in _failing_first(summary):
        status = case.status if case.passed else f"**{case.status}**"
        lines.append(f"| {' | '.join([_escaped(case.name), status, *(_escaped(str(c)) for c in _cells(case))])} |")
    for names, explanation in _explanations(summary):
        lines += ["", f"### {_escaped(', '.join(names))}", "", *(f"- {_escaped(line)}" for line in explanation)]
    return "\n".join([*lines, "", SIMULATED, ""])


def junit(summary: Summary) -> bytes:
    suite = junitparser.TestSuite(_xml_text(summary.suite))
    suite.timestamp = summary.started
    for case in summary.cases:
        test = junitparser.TestCase(_xml_text(case.name), _xml_text(summary.suite), case.seconds)
        figures = [f"{label_of(key)}: {shown(key, value)}" for key, value in case.figures.items()]
        test.system_out = _xml_text("\n".join([*figures, *case.explanation()]))
        if case.status == "refused":
            test.result = [junitparser.Skipped(_xml_text(case.problems[0]))]
        elif not case.passed:
            kind = junitparser.Error if case.status == "failed" and not case.figures else junitparser.Failure
            result = kind(_xml_text(case.problems[0]), case.status)
            result.text = _xml_text("\n".join(case.explanation()))
            test.result = [result]
        suite.add_testcase(test)
    document, data = junitparser.JUnitXml(), io.BytesIO()
    document.add_testsuite(suite)
    document.update_statistics()
    document.write(data)
    return data.getvalue()


def page(summary: Summary, trends: Mapping[str, Sequence[Point]]) -> str:
    cases = _failing_first(summary)
    return render(
        "regress.html",
        "convert.regress",
        summary=summary,
        cases=cases,
        headers=list(_COLUMNS),
        cells={case.name: _cells(case) for case in cases},
        charts={case.name: chart for case in cases if (chart := _trend(case, trends[case.name]))},
        simulated=SIMULATED,
    )


def _failing_first(summary: Summary) -> list[CaseResult]:
    return sorted(summary.cases, key=lambda case: case.passed)


def _explanations(summary: Summary) -> list[tuple[list[str], tuple[str, ...]]]:
    """Cases with the very same thing to say, as after an upgrade of a library, say it once."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for case in _failing_first(summary):
        if lines := tuple(case.explanation()):
            groups.setdefault(lines, []).append(case.name)
    return [(names, lines) for lines, names in groups.items()]


def _cells(case: CaseResult) -> list[Cell]:
    verdicts = {change.figure: change.verdict for change in case.changes}
    cells = []
    for names in _COLUMNS.values():
        if (key := leading(case.figures, names)) is None:
            cells.append(Cell())
            continue
        label = f"{METRICS[metric_name(key)].label} " if len(names) > 1 else ""
        now, before = (shown(key, side.get(key, case.figures[key])) for side in (case.figures, case.baseline))
        cells.append(Cell(label + now, before if before != now else "", case.figures[key], verdicts.get(key, "")))
    return cells


def _trend(case: CaseResult, points: Sequence[Point]) -> Chart | None:
    """The figure that got worse, or else the error, over the runs. The baseline is a dashed line."""
    worse = (change.figure for change in case.changes if change.verdict == "worse")
    figures = case.figures or case.baseline
    key = next(worse, None) or leading(figures, ERROR_METRICS) or leading(figures, TASK_METRICS)
    known = [(run, point) for run, point in enumerate(points) if key in point.figures]
    if key is None or not known:
        return None
    values = [point.figures[key] for _, point in known]
    baseline = [case.baseline[key]] if key in case.baseline else []
    last = max(len(points) - 1, 1)
    dates = Axis(
        -0.1 * last, 1.1 * last, tuple({0: points[0].started[5:10], len(points) - 1: points[-1].started[5:10]}.items())
    )
    scale = Axis.linear([*values, *baseline], label_of(key), lambda value: shown(key, value), count=2)
    chart = Chart(f"{label_of(key)} of {case.name} by run", dates, scale, _CHART_WIDTH, _CHART_HEIGHT, margin_left=60)
    for value in baseline:
        chart.line([(dates.low, value), (dates.high, value)], "limit")
    chart.line([(run, point.figures[key]) for run, point in known], "narrow")
    for run, point in known:
        tip = f"{point.started}: {shown(key, point.figures[key])}, {point.status}"
        chart.dot((run, point.figures[key]), "bad" if point.status in FAILING else "narrow", tip, radius=3)
    return chart


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda match: f"\\{match[0]}", printable(" ".join(text.split())))


def _xml_text(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", printable(text))
