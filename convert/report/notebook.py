"""Fragments for `_repr_html_`. They hold no script, and their styles touch nothing else in the notebook."""

from typing import TYPE_CHECKING

from convert.report.skeleton import render
from convert.report.view import comparison_view, placement_view, result_view

if TYPE_CHECKING:
    from convert.comparison import ComparisonReport
    from convert.placement import CheckReport
    from convert.result import Report


def result_html(report: "Report") -> str:
    return render("notebook/result.html", **result_view(report))


def comparison_html(report: "ComparisonReport") -> str:
    return render("notebook/comparison.html", **comparison_view(report))


def check_html(report: "CheckReport") -> str:
    targets = [(each, each.placement and placement_view(each.placement)) for each in report.targets]
    return render("notebook/check.html", report=report, targets=targets)
