"""Writes what hb_mapper takes: our scales for its `load` route, and a float model for its own calibration."""

from itertools import islice
from pathlib import Path

import onnx_ir as ir

from targets.base.errors import UnsupportedError
from targets.base.graph import Names, is_float, name_of
from targets.base.pixels import denormalized
from targets.base.runtime import save_model
from targets.bpu.chip import Chip
from targets.bpu.config import CONFIG_FILE, MODEL_FILE, config, image_inputs, write_config
from targets.bpu.spelling import Spelt, spell
from targets.plan import Plan
from targets.vendor import Handover, Written

PROVEN_VERSION = "1.24.3"
ARGUMENTS = ("makertbin", "--config", CONFIG_FILE, "--model-type", "onnx")
VENDOR_CALIBRATED = "vendor-calibrated"
# The vendor advises 20 to 100.
_MOST_CALIBRATION_SAMPLES = 32


def write(handover: Handover, folder: Path) -> Written:
    if all(placement.place == "cpu" for placement in handover.plan.nodes.values()):
        raise UnsupportedError(
            f"No node of this model runs on the BPU, and hb_mapper builds no such model. "
            f"`convert check --target {handover.target.name}` gives the reason for each node."
        )
    folder.mkdir(parents=True, exist_ok=True)
    _write_route(handover, with_our_scales(handover), {"calibration_type": "load"}, folder)
    _write_vendor_calibrated(handover, folder / VENDOR_CALIBRATED)
    notes = [
        f"{MODEL_FILE} hands our scales to hb_mapper by an undocumented route, proven on version {PROVEN_VERSION}: "
        f"check another version with --verify. {VENDOR_CALIBRATED}/ is the documented route, on which hb_mapper "
        "picks its own scales and our figures do not hold."
    ]
    if handover.pixels and handover.input_type == "float":
        notes.append(
            "The board's CPU has to normalize each picture. With --input-type nv12 the BPU takes camera frames."
        )
    channels_last = () if handover.input_type == "nv12" else tuple(image_inputs(handover))
    return Written(" ".join(["hb_mapper", *ARGUMENTS]), tuple(notes), channels_last)


def with_our_scales(handover: Handover) -> Spelt:
    return spell(handover.tuned, handover.plan, Chip.of(handover.target))


def _write_route(handover: Handover, spelt: Spelt, calibration: dict[str, str], folder: Path) -> None:
    write_config(config(handover, spelt.cpu_nodes, calibration), folder)
    save_model(spelt.model, folder / MODEL_FILE)


def _write_vendor_calibrated(handover: Handover, folder: Path) -> None:
    """hb_mapper reads one raw file per input and sample, and pictures before they are normalized."""
    inputs = handover.untuned.graph.inputs
    images = image_inputs(handover)
    folders = [f"calibration/input{index}" for index in range(len(inputs))]
    # It has no wider integers.
    types = ["float32" if is_float(value) else "int32" for value in inputs]
    for name in folders:
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, feed in enumerate(islice(handover.calibration, _MOST_CALIBRATION_SAMPLES)):
        for name, place, type_ in zip(map(name_of, inputs), folders, types):
            sample = denormalized(feed[name], images[name]) if name in images else feed[name]
            sample.astype(type_).tofile(folder / place / f"{number:03}.bin")
    calibration = {
        "calibration_type": "default",
        "cal_data_dir": ";".join(folders),
        "cal_data_type": ";".join(types),
    }
    floats = spell(handover.untuned, Plan(nodes=handover.plan.nodes), Chip.of(handover.target))
    _narrow_integer_inputs(floats.model.graph)
    _write_route(handover, floats, calibration, folder)


def _narrow_integer_inputs(graph: ir.Graph) -> None:
    """Take int32, as the calibration files hold, and cast it to what the model reads."""
    for value in graph.inputs:
        if value.dtype is not None and value.dtype not in (ir.DataType.FLOAT, ir.DataType.INT32):
            result = ir.Value(name=Names(graph).fresh(f"{value.name}_cast"))
            value.replace_all_uses_with(result)
            graph.insert_before(graph[0], ir.node("Cast", [value], {"to": int(value.dtype)}, outputs=[result]))
            value.dtype = ir.DataType.INT32
