"""Suites of a tiny model, and results made up for the judge."""

import json
import os
import subprocess
import sys
import time

from convert.regress.baseline import Entry, Evidence, Known
from convert.regress.records import Details, Origin

SUITE = """\
defaults: {calib: calib.npy, effort: fast, precision: int8}
cases:
  - model: net.onnx
    target: [bpu-x3, qnn-htp]
"""
REGRESS = "regress suite.yaml --cache-dir cache --out out"
ORIGIN = Origin(model="m", calibration="c", validation="v", target="t", recipe={}, libraries="onnx==1", source="1+a")


def known(figures=None, scores=None, refusal=None, origin=None, table=None, **details):
    count = max(map(len, (scores or {}).values()), default=len(details.get("sketches", ())))
    details = {"samples": [f"s{index}" for index in range(count)], "ops": {"Conv": 2}, "scores": scores or {}} | details
    evidence = Evidence(details=Details(**details), table=table or {})
    origin = ORIGIN.model_copy(update=origin or {})
    return Known(Entry(figures=figures or {}, refusal=refusal, origin=origin, details=evidence.key), evidence)


def results(folder):
    return {case["name"]: case for case in json.loads((folder / "regress.json").read_bytes())["cases"]}


def figures(folder):
    return {name: case["figures"] for name, case in results(folder).items()}


def start(line, **environment):
    """The command in a process of its own."""
    command = [sys.executable, "-m", "convert", *line.split()]
    return subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
