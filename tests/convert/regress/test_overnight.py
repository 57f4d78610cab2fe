"""Crashes, hangs, leaks and kills."""

import contextlib
import os
import random
import sqlite3
import time
from pathlib import Path

import psutil
import pytest

from convert.regress.baseline import read_baseline
from tests.convert.regress.support import REGRESS, SUITE, figures, results, start, wait_until

# The user's metric is the one place where a test can put its own code into a case. It misbehaves once.
METRIC = """
import ctypes, os, time

def score(outputs, fp32_outputs, label):
    if not os.path.exists("seen"):
        open("seen", "w").close()
        {fault}
    return 1.0
"""


def suite_with(folder, fault, limits="{}"):
    (folder / "metric.py").write_text(METRIC.format(fault=fault))
    (folder / "suite.yaml").write_text(f"{SUITE}    metric: metric.py:score\n    limits: {limits}\n")


@pytest.mark.parametrize(
    ("fault", "limits", "words"),
    [
        ("ctypes.string_at(0)", "{}", "The case crashed on signal 11"),
        pytest.param("os._exit(0)", "{}", "ended with exit code 0", marks=pytest.mark.slow),
        pytest.param("time.sleep(999)", "{seconds: 30}", "The case took over 30 s", marks=pytest.mark.slow),
        pytest.param(
            "held = b'x' * 2**30; time.sleep(999)", "{memory_gb: 1}", "used over 1 GB", marks=pytest.mark.slow
        ),
    ],
)
def test_a_fault_fails_that_case_only(here, cli, fault, limits, words):
    suite_with(here, fault, limits)
    assert cli(f"{REGRESS} --trust-pickle --update-baseline").code == 1
    first, second = results(here / "out").values()
    assert first["status"] == "failed" and words in first["problems"][0]
    assert second["status"] == "accepted" and list(read_baseline(here / "suite.baseline.yaml")) == [second["name"]]


@pytest.mark.slow
def test_a_killed_run_leaves_no_process_and_no_scratch_files(here):
    suite_with(here, "time.sleep(999)")
    (here / "tmp").mkdir()
    run = start(f"{REGRESS} --trust-pickle", TMPDIR=str(here / "tmp"))
    wait_until(Path("seen").exists)
    workers = psutil.Process(run.pid).children(recursive=True)
    run.kill()
    run.wait()
    assert len(workers) == 2
    wait_until(lambda: all(map(has_ended, workers)))
    assert not os.listdir(here / "tmp")  # noqa: PTH208


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.slow
def test_runs_that_are_killed_or_overlap_end_as_a_quiet_one_does(here, cli):
    (here / "suite.yaml").write_text(SUITE.replace("qnn-htp", "qnn-htp, axera-m57, bpu-x5"))
    began = time.monotonic()
    assert start("regress suite.yaml --cache-dir c0 --out quiet --baseline quiet.yaml --update-baseline").wait() == 0
    duration, expected, moments = time.monotonic() - began, read_baseline(here / "quiet.yaml"), random.Random(0)
    for _ in range(4):
        run = start(f"{REGRESS} --update-baseline")
        time.sleep(moments.uniform(0.2, 0.9) * duration)
        run.kill()
        run.wait()
        assert read_baseline(here / "suite.baseline.yaml") in ({}, expected)
    overlapping = [start(f"{REGRESS} --update-baseline --jobs 2") for _ in range(2)]
    assert [run.wait() for run in overlapping] == [0, 0]
    assert read_baseline(here / "suite.baseline.yaml") == expected
    assert figures(here / "out") == figures(here / "quiet")
    with contextlib.closing(sqlite3.connect(here / "out/history.sqlite")) as history:
        assert history.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert history.execute("SELECT DISTINCT count(*) FROM cases GROUP BY run").fetchall() == [(4,)]
