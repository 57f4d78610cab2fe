"""Timing whole processes."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

CONVERT = (sys.executable, "-m", "convert")
# A child's peak memory starts from its parent's, so the parent has to be small.
_LAUNCHER = """
import json, os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=sys.stderr).pid, 0)
print(json.dumps([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9]))
sys.exit(bool(status))
"""


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    # Resident, in units of 10**9 bytes.
    peak_gb: float

    def __str__(self) -> str:
        return f"{self.wall_s:.2f} s, {self.cpu_s:.1f} CPU s, {self.peak_gb:.2f} GB"


def measure(command: Sequence[str | Path], folder: Path | None = None) -> Cost:
    launch = [sys.executable, "-c", _LAUNCHER, *command]
    done = subprocess.run(launch, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return Cost(*json.loads(done.stdout))


def convert(workload: Path, target: str, precision: str, effort: str, out: Path) -> Cost:
    files = ["--model", workload / "model.onnx", "--calib", workload / "calib.npz", "--out", out]
    return measure([*CONVERT, *files, "--target", target, "--precision", precision, "--effort", effort])
