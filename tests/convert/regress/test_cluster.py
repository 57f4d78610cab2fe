"""A real Ray cluster of two nodes, on loopback."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from convert.regress.baseline import read_baseline
from convert.regress.cluster import check_address
from targets.base.errors import InputError
from targets.base.tool import kill_tree
from tests.convert.regress.support import SUITE, results, start, wait_until

pytest.importorskip("ray")

# Holds the first case that gets here, and says which process runs it and where its copy of this file lies.
METRIC = """
import os, time

def score(outputs, fp32_outputs, label):
    if os.path.exists({trap!r}):
        os.unlink({trap!r})
        with open({trap!r} + ".sprung", "w") as file:
            file.write(f"{{os.getpid()}} {{__file__}}")
        time.sleep(999)
    return float(outputs["y"].sum())
"""
# With usage statistics off, a head node still reports that they are, unless it has no address to report to.
ON_LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
}
# `ray start` would move a second node from loopback to the machine's outward address.
NODES = """
import sys
from ray.cluster_utils import Cluster

cluster, each = Cluster(), {"num_cpus": 1, "object_store_memory": 80_000_000}
cluster.add_node(include_dashboard=False, **each)
cluster.add_node(**each)
print(cluster.address, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def cluster(monkeypatch):
    """The address."""
    for name, value in (ON_LOOPBACK | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}).items():
        monkeypatch.setenv(name, value)
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:  # socket paths must be short
        # Without this file, the head asks cloud metadata services where it runs.
        Path(home, "ray_bootstrap_config.yaml").write_text("max_workers: 1")
        command, environment = [sys.executable, "-c", NODES], os.environ | {"HOME": home, "RAY_TMPDIR": home}
        with subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as nodes:
            try:
                yield next(line.strip() for line in nodes.stdout if line.startswith("127.0.0.1:"))
            finally:
                kill_tree(nodes.pid)


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_results(here, cluster):
    trap, sprung = here / "trap", here / "trap.sprung"
    (here / "metric.py").write_text(METRIC.format(trap=str(trap)))
    second = "  - {name: other, model: net.onnx, target: bpu-x3, seed: 1}\n"
    (here / "suite.yaml").write_text(f"{SUITE}    metric: metric.py:score\n{second}")
    regress = "regress suite.yaml --trust-pickle --update-baseline"
    assert start(f"{regress} --cache-dir c1 --baseline local.yaml").wait() == 0

    trap.touch()
    run = start(f"{regress} --cache-dir c2 --baseline ray.yaml --out out2 --ray {cluster}")
    try:
        wait_until(lambda: (sprung.exists() and sprung.read_text()) or run.poll() is not None)
        pid, copy = sprung.read_text().split(" ", 1)
        assert not Path(copy).is_relative_to(here)
        next(parent for parent in psutil.Process(int(pid)).parents() if parent.name().startswith("ray::")).kill()
        assert run.wait() == 0
    finally:
        run.kill()
    assert read_baseline(here / "ray.yaml") == read_baseline(here / "local.yaml")
    assert all(
        "npu-convert-inputs" not in (here / "out2" / case["report"]).read_text()
        for case in results(here / "out2").values()
    )


def test_a_cluster_that_is_down_is_named_at_once():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # taken, and not listening
        with pytest.raises(InputError, match="nothing answers"):
            check_address(f"127.0.0.1:{ours.getsockname()[1]}")
