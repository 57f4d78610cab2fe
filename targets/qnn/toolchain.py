"""Building a hand-over with Qualcomm's HTP compiler, and running the context binary in its emulator."""

import importlib.metadata
import importlib.util
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx_ir as ir

from targets.base.encoding import Array
from targets.base.errors import ToolchainError
from targets.base.graph import name_of
from targets.base.runtime import Feed
from targets.base.tool import run_tool, telling_lines
from targets.qnn import departures, worker
from targets.qnn.handover import MODEL, float_type
from targets.schema import Target
from targets.vendor import Build, Handover


def covers(target: Target) -> bool:
    """The package has no other backend that runs on a PC."""
    return bool(target.chip["backend"] == "HTP")


def require(target: Target) -> None:
    if importlib.util.find_spec("onnxruntime_qnn") is None:
        raise ToolchainError(
            f"Verifying on {target.name} needs Qualcomm's compiler. Install it with: pip install 'npu-convert[qnn]'"
        )


def build(handover: Handover, folder: Path, scratch: Path) -> Build:
    scratch.mkdir(parents=True, exist_ok=True)
    results = Path(tempfile.mkdtemp(prefix="htp-", dir=scratch)).resolve()  # the compiler overwrites nothing
    log = _run_worker("The HTP compiler", handover, results, "--compile", (folder / MODEL).resolve())
    return examine(handover, results, log)


def examine(handover: Handover, results: Path, log: str) -> Build:
    """What `worker.compile_model` left in `results`."""
    dumps = departures.read_dumps(results / worker.GRAPH_DUMPS)
    if not dumps:
        raise ToolchainError(f"The HTP compiler took no part of the model.{telling_lines(log)}")
    context = results / worker.CONTEXT_MODEL
    found = departures.find(handover, ir.load(context), dumps)
    return Build(
        toolchain=f"onnxruntime-qnn {importlib.metadata.version('onnxruntime-qnn')}",
        scratch=results,
        artifacts=(*sorted(results.glob("*.bin")), context),
        segments=len(dumps),
        departures=tuple(found),
        notes=(f"The compiler's log says:{telling_lines(log)}",) if found and log.strip() else (),
    )


def run(handover: Handover, build: Build, feeds: Sequence[Feed]) -> list[dict[str, Array]]:
    graph = handover.quantized.graph
    with tempfile.TemporaryDirectory(dir=build.scratch) as folder:
        samples = [Path(folder, f"{index}.npz") for index in range(len(feeds))]
        for path, feed in zip(samples, feeds):
            np.savez(path, *(feed[name_of(value)] for value in graph.inputs))
        _run_worker("The HTP emulator", handover, build.scratch, "--run", folder)
        return [_outputs(path, graph) for path in samples]


def _outputs(path: Path, graph: ir.Graph) -> dict[str, Array]:
    with np.load(path) as archive:
        return {name_of(value): archive[f"arr_{index}"] for index, value in enumerate(graph.outputs)}


def _run_worker(label: str, handover: Handover, folder: Path, *job: str | Path) -> str:
    chip = ["--soc", str(handover.target.soc), *(["--bf16"] if float_type(handover) == "bf16" else [])]
    return run_tool(label, [sys.executable, "-P", worker.__file__, *chip, *job], folder)
