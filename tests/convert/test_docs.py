"""The snippets in these pages run, on a small net.onnx and calib.npy."""

import re

import pytest

from convert.result import Report
from tests.support import ROOT


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


@pytest.mark.parametrize("page", ["board.md", "options.md", "python-api.md", "recipe.md", "target-files.md"])
def test_every_snippet_runs(here, cli, page):
    blocks, namespace = re.findall(r"```(\w+)\n(.*?)```", text_of(page), re.DOTALL), {}
    assert blocks
    for language, code in blocks:
        if language == "yaml":
            (here / code.splitlines()[0].removeprefix("# ")).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, namespace)
        else:
            for line in code.splitlines():
                done = cli(line.removeprefix("convert "))
                assert done.code == 0, done.err


def test_every_key_of_the_report_is_described():
    assert set(Report.model_fields) <= set(re.findall(r"`(\w+)`", text_of("report-json.md")))
