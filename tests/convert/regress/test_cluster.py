"""A real Ray cluster of two nodes, on loopback."""

import os
import shutil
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


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def cluster():
    """The address. `ray stop` would end every cluster on the machine, so each node is ended by its own process."""
    port, scratch, nodes = free_port(), tempfile.mkdtemp(prefix="ray"), []  # socket paths must be short
    address = f"127.0.0.1:{port}"
    # Without this file in its home folder, the head asks cloud metadata services where it runs.
    Path(scratch, "ray_bootstrap_config.yaml").write_text("max_workers: 1")
    environment = os.environ | ON_LOOPBACK | {"HOME": scratch}
    common = "start --block --node-ip-address 127.0.0.1 --num-cpus 1 --object-store-memory 80000000"
    roles = (f"--head --port {port} --include-dashboard false --temp-dir {scratch}", f"--address {address}")
    try:
        for role in roles:
            log = Path(scratch, f"{len(nodes)}.log")
            with log.open("wb") as file:
                command = [sys.executable, "-um", "ray.scripts.scripts", *f"{common} {role}".split()]
                nodes.append(subprocess.Popen(command, env=environment, stdout=file, stderr=file, cwd=scratch))
            wait_until(lambda log=log: b"Ray runtime started" in log.read_bytes() or nodes[-1].poll() is not None)
            assert nodes[-1].poll() is None, log.read_text()
        yield address
    finally:
        for node in nodes:
            kill_tree(node.pid)
            node.wait()
        shutil.rmtree(scratch, ignore_errors=True)


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_results(here, cluster):
    trap, sprung = here / "trap", here / "trap.sprung"
    (here / "metric.py").write_text(METRIC.format(trap=str(trap)))
    second = "  - {name: other, model: net.onnx, target: bpu-x3, seed: 1}\n"
    (here / "suite.yaml").write_text(f"{SUITE}    metric: metric.py:score\n{second}")
    regress = "regress suite.yaml --trust-pickle --update-baseline"
    assert start(f"{regress} --cache-dir c1 --baseline local.yaml").wait() == 0

    trap.touch()
    run = start(f"{regress} --cache-dir c2 --baseline ray.yaml --out out2 --ray {cluster}", **ON_LOOPBACK)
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
