"""The manual's suite, and the example that the workflow runs."""

import re
import runpy
import shutil

import pytest

from convert.regress.baseline import read_baseline
from convert.regress.suite import read_suite
from tests.support import ROOT


@pytest.fixture
def example(here, monkeypatch):
    pytest.importorskip("skimage")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: here / "cache")
    folder = shutil.copytree(ROOT / "examples/regression", here / "example", ignore=shutil.ignore_patterns("samples"))
    runpy.run_path(str(folder / "make_samples.py"))
    return folder


@pytest.mark.slow
def test_the_manual_s_commands_run(here, cli):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/regression.md").read_text("utf-8"), re.DOTALL))
    (here / "suite.yaml").write_text(blocks["yaml"])
    codes = [cli(f"{line.removeprefix('convert ')} --cache-dir cache").code for line in blocks["sh"].splitlines()]
    assert codes == [0, 0, 0]


@pytest.mark.slow
def test_the_example_still_meets_its_baseline(example, cli):
    names = {case.name for case in read_suite(example / "suite.yaml")}
    assert names == set(read_baseline(example / "suite.baseline.yaml"))
    done = cli("regress example/suite.yaml --only resnet18/bpu-x3 --only resnet18/qnn-htp")
    assert done.code == 0, done.out
