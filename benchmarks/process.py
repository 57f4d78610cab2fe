"""Timing whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_gb: float


def measure(command: Sequence[str | Path], folder: Path | None = None) -> Cost:
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)


def convert(workload: Path, target: str, precision: str, effort: str, out: Path) -> Cost:
    files = ["--model", workload / "model.onnx", "--calib", workload / "calib.npz", "--out", out]
    return measure(
        [sys.executable, "-m", "convert", *files, "--target", target, "--precision", precision, "--effort", effort]
    )
