"""The example that the workflow runs."""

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


def test_the_baseline_has_the_suites_cases(example):
    names = {case.name for case in read_suite(example / "suite.yaml")}
    assert names == set(read_baseline(example / "suite.baseline.yaml"))
