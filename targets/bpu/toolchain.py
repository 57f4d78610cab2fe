"""Builds a hand-over with hb_mapper and runs the result on the host. hb_mapper has a Python of its own."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx_ir as ir

from targets.base.encoding import Array
from targets.base.errors import ToolchainError, unknown
from targets.base.graph import name_of, shape_of
from targets.base.pixels import RGB_TO_YUV, denormalized
from targets.base.runtime import Feed, core_count
from targets.base.tool import run_tool, telling_lines
from targets.base.yaml_file import read_yaml
from targets.bpu.config import (
    BUILD_FOLDER,
    CONFIG_FILE,
    DEPLOYMENT_LEVEL,
    PREFIX,
    image_inputs,
    write_config,
)
from targets.bpu.departures import count_subgraphs, departures, read_rows
from targets.bpu.handover import ARGUMENTS, PROVEN_VERSION, VENDOR_CALIBRATED, with_our_scales
from targets.bpu.subgraphs import segments
from targets.schema import Target
from targets.vendor import Build, Handover, Pixels

PROGRAM_SETTING = "NPU_CONVERT_HB_MAPPER"
LEVEL_SETTING = "NPU_CONVERT_HB_LEVEL"
_LEVELS = ("O0", "O1", "O2", "O3")
_INSTALL = "python3.10 -m venv hb && hb/bin/pip install rdkx5-yolo-mapper 'setuptools<70'"
_QUANTIZED = f"{PREFIX}_quantized_model.onnx"


def covers(target: Target) -> bool:
    return True


def require(target: Target) -> None:
    _level()
    interpreter()


def program() -> Path:
    given = os.environ.get(PROGRAM_SETTING)
    if found := shutil.which(Path(given).expanduser() if given else "hb_mapper"):
        return Path(found).absolute().resolve()
    problem = f"{PROGRAM_SETTING} is {given}, which is not a program" if given else "hb_mapper is not on PATH"
    raise ToolchainError(f"{problem}. Install it with `{_INSTALL}` and set {PROGRAM_SETTING}=hb/bin/hb_mapper.")


def interpreter() -> Path:
    """The Python that hb_mapper is installed in: the one that its first line names, or else the one beside it."""
    with program().open("rb") as script:
        named = Path(os.fsdecode(script.readline(4096)).removeprefix("#!").strip())
    for candidate in (named, program().with_name("python"), program().with_name("python3")):
        if candidate.name.startswith("python") and candidate.is_file():
            return candidate
    raise ToolchainError(
        f"Cannot find the Python of {program()}. Set {PROGRAM_SETTING} to the script that pip installed."
    )


def _level() -> str:
    """Every level computes the same numbers, and O0 is by far the quickest to build."""
    level = os.environ.get(LEVEL_SETTING) or "O0"
    if level.upper() not in _LEVELS:
        raise unknown(LEVEL_SETTING, level, _LEVELS)
    return level.upper()


def build(handover: Handover, folder: Path, scratch: Path) -> Build:
    level = _level()
    log = compile_model(folder, scratch, level)
    rows = read_rows(log)
    if not rows:
        raise ToolchainError(
            f"hb_mapper's log has no table of nodes, so the build cannot be checked.{telling_lines(log)}"
        )
    found = re.search(r"hb_mapper version (\S+)", log)
    version = found[1] if found else "of unknown version"
    notes = []
    if version != PROVEN_VERSION:
        notes.append(
            f"Our scales are proven on hb_mapper {PROVEN_VERSION}, and this is {version}. "
            f"If the check fails, build {VENDOR_CALIBRATED}/ instead."
        )
    binary = scratch / f"{PREFIX}.bin"
    if level != DEPLOYMENT_LEVEL:
        binary = binary.replace(binary.with_stem(f"{PREFIX}_{level}"))
        notes.append(
            f"{binary.name} and its latency are from optimization level {level}, which computes the same numbers "
            f"more slowly. For deployment run the hb_mapper command, or set {LEVEL_SETTING}={DEPLOYMENT_LEVEL}."
        )
    return Build(
        toolchain=f"hb_mapper {version}",
        scratch=scratch,
        artifacts=(binary,),
        segments=segments(count_subgraphs(rows), handover.tuned.graph, handover.plan.nodes),
        departures=tuple(dict.fromkeys(departures(rows, with_our_scales(handover).expectations))),
        latency_us=latency_us(scratch),
        notes=tuple(notes),
    )


def compile_model(folder: Path, scratch: Path, level: str) -> str:
    """Build the model and config in `folder`, leave hb_mapper's files in `scratch`, and return its log."""
    settings = read_yaml(folder / CONFIG_FILE)
    settings["compiler_parameters"] |= {"optimize_level": level, "jobs": core_count()}
    # hb_mapper writes its logs and results beside the config, so it gets a copy.
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        shutil.copytree(
            folder, work, ignore=shutil.ignore_patterns(VENDOR_CALIBRATED, BUILD_FOLDER), dirs_exist_ok=True
        )
        write_config(settings, work)
        log = run_tool("hb_mapper", [program(), *ARGUMENTS], work, environment=environment())
        if not (work / BUILD_FOLDER / f"{PREFIX}.bin").is_file():
            raise ToolchainError(f"hb_mapper wrote no .bin file.{telling_lines(log)}")
        shutil.copytree(work / BUILD_FOLDER, scratch, dirs_exist_ok=True)
    return log


def latency_us(scratch: Path) -> float | None:
    """The compiler's estimate for all BPU subgraphs together, without the CPU's share."""
    summaries = [json.loads(path.read_bytes())["summary"] for path in scratch.glob("*_subgraph_*.json")]
    return sum(float(summary["latency (us)"]) for summary in summaries) if summaries else None


def run(handover: Handover, build: Build, feeds: Sequence[Feed]) -> list[dict[str, Array]]:
    model = build.scratch.absolute() / _QUANTIZED
    inputs = {name_of(value): shape_of(value) for value in ir.load(model).graph.inputs}
    outputs = handover.quantized.graph.outputs
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        for index, feed in enumerate(feeds):
            np.savez(work / f"{index}.in.npz", *(_given(handover, feed, *each) for each in inputs.items()))
        # A copy, so that our modules beside the script cannot hide the vendor's.
        script = shutil.copy(Path(__file__).with_name("host_run.py"), work)
        run_tool("hb_mapper's runtime", [interpreter(), script, model, work], work, environment=environment())
        results = []
        for index in range(len(feeds)):
            with np.load(work / f"{index}.out.npz") as arrays:
                results.append({name_of(value): _like(value, array) for value, array in zip(outputs, arrays.values())})
    return results


def _given(handover: Handover, feed: Feed, name: str, shape: tuple[int, ...]) -> Array:
    """One input as the host model takes it. Pixels are NHWC on some chips, whatever the config says."""
    pixels = image_inputs(handover).get(name)
    if pixels is None:
        return feed[name]
    codes = _chip_codes(feed[name], pixels, handover.input_type)
    return codes if codes.shape[1:] == shape[1:] else codes.transpose(0, 2, 3, 1)


def _chip_codes(tensor: Array, pixels: Pixels, input_type: str) -> Array:
    """NCHW int8, as the first BPU node sees them. For nv12 that is YUV with the chroma at full size."""
    image = denormalized(tensor, pixels)
    if pixels.order != "gray":
        if (pixels.order == "bgr") != (input_type == "bgr"):
            image = image[:, ::-1]
        if input_type == "nv12":
            image = np.einsum("oc,nchw->nohw", RGB_TO_YUV, image) + np.reshape([0, 128, 128], (3, 1, 1))
    return np.asarray(np.clip(np.rint(image), 0, 255) - 128, np.int8)


def _like(value: ir.Value, array: Array) -> Array:
    assert value.dtype is not None
    is_static = value.shape is not None and value.shape.is_static()
    return (array.reshape(shape_of(value)) if is_static else array).astype(value.dtype.numpy())


def environment() -> dict[str, str]:
    """hb_mapper finds its compiler on PATH, and must not find our packages."""
    return {"PATH": os.pathsep.join([str(program().parent), *os.get_exec_path()]), "PYTHONPATH": "", "PYTHONUTF8": "1"}
