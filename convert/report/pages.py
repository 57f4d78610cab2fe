"""Whole pages: each is one file that needs no network."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

from calibrate.samples.dataset import Samples
from convert.report import plots
from convert.report.pictures import picture
from convert.report.skeleton import render
from convert.report.view import comparison_view, node_rows, result_view
from targets.base.yaml_file import write_yaml
from targets.vendor import Pixels

if TYPE_CHECKING:
    from convert.comparison import ComparisonReport
    from convert.result import Report


def page(
    report: "Report",
    samples: Samples | None = None,
    pixels: Sequence[Pixels] = (),
    class_names: Sequence[str] | None = None,
) -> str:
    """report.html. The validation `samples` give the worst ones their pictures."""
    diagnosis = report.diagnosis
    layers = {layer.name: layer for layer in diagnosis.layers}
    recipe = io.StringIO()
    write_yaml(report.recipe, recipe)
    return render(
        "report.html",
        **result_view(report),
        histograms=[(layers[each.layer], each, plots.histogram(each)) for each in diagnosis.histograms],
        worst=[(each, picture(samples[each.index], pixels) if samples else None) for each in diagnosis.worst_samples],
        class_names=dict(enumerate(class_names or ())),
        nodes=node_rows(report),
        recipe=recipe.getvalue(),
    )


def comparison_page(report: "ComparisonReport") -> str:
    return render("comparison.html", **comparison_view(report))
