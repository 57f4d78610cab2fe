"""Running a hand-over in onert itself. Only the cpu backend exists on a PC."""

import importlib.metadata
import importlib.util
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from targets.base.encoding import Array
from targets.base.errors import ToolchainError
from targets.base.graph import name_of, shape_of
from targets.base.runtime import Feed
from targets.base.tool import run_tool
from targets.onert import handover as writer
from targets.onert.circle.translate import is_image
from targets.schema import Target
from targets.vendor import Build, Handover

_WORKER = Path(__file__).with_name("worker.py")


def covers(target: Target) -> bool:
    return bool(target.chip["backend"] == "cpu")


def require(target: Target) -> None:
    writer.require(target)
    if importlib.util.find_spec("onert") is None:
        raise ToolchainError(
            f"--verify on {target.name} needs onert, which exists for Linux on x86-64 and Python up to 3.12. "
            f"Install it: {writer.INSTALL}"
        )


def build(handover: Handover, folder: Path, scratch: Path) -> Build:
    """onert compiles on loading, and refuses some kernels only when they first run, so one sample is run."""
    require(handover.target)
    from targets.onert.audit import departures  # imports the optional packages

    package = scratch / "package"
    shutil.copytree(folder / "metadata", package / "metadata", dirs_exist_ok=True)
    shutil.copyfile(folder / writer.MODEL_FILE, package / writer.MODEL_FILE)
    loaded = Build(f"onert {importlib.metadata.version('onert')}", scratch)
    run(handover, loaded, handover.calibration[:1])
    found = departures((package / writer.MODEL_FILE).read_bytes(), handover)
    return Build(loaded.toolchain, scratch, departures=tuple(found))


def run(handover: Handover, build: Build, feeds: Sequence[Feed]) -> list[dict[str, Array]]:
    graph = handover.tuned.graph
    axes = {name_of(value): (0, 2, 3, 1) if is_image(value) else None for value in graph.inputs}
    with tempfile.TemporaryDirectory(dir=build.scratch) as name:
        samples = Path(name).resolve()
        for index, feed in enumerate(feeds):
            arrays = (feed[name] if order is None else feed[name].transpose(order) for name, order in axes.items())
            np.savez(samples / f"input_{index}.npz", *arrays)
        # -P keeps the script's own folder off the import path.
        run_tool("onert", [sys.executable, "-P", _WORKER, "package", samples], build.scratch)
        results = []
        for index in range(len(feeds)):
            with np.load(samples / f"output_{index}.npz") as outputs:
                pairs = zip(graph.outputs, outputs.values(), strict=True)
                results.append({name_of(value): array.reshape(shape_of(value)) for value, array in pairs})
        return results
