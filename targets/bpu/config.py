"""hb_mapper's `config.yaml`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from targets.base.errors import UnsupportedError
from targets.base.graph import name_of, shape_of
from targets.bpu.chip import Chip
from targets.vendor import Handover, Pixels

MODEL_FILE = "model.onnx"
CONFIG_FILE = "config.yaml"
BUILD_FOLDER = "build"
PREFIX = "model"
DEPLOYMENT_LEVEL = "O3"
# What an input gets for a setting that only another input needs.
_UNUSED = {"mean_value": "None", "scale_value": "None", "input_layout_rt": "NHWC"}


def write_config(settings: dict[str, Any], folder: Path) -> None:
    """As YAML 1.1, which hb_mapper reads, and in which a bare `ON` would be a boolean."""
    yaml = YAML(typ="safe", pure=True)
    yaml.version, yaml.default_flow_style, yaml.allow_unicode, yaml.width = (1, 1), False, False, 4096
    yaml.dump(settings, folder / CONFIG_FILE)


def image_inputs(handover: Handover) -> dict[str, Pixels]:
    """The inputs that the chip takes as pixels."""
    return {} if handover.input_type == "float" else {pixels.input: pixels for pixels in handover.pixels}


def config(handover: Handover, cpu_nodes: Sequence[str], calibration: dict[str, str]) -> dict[str, Any]:
    model: dict[str, Any] = {
        "onnx_model": MODEL_FILE,
        "march": Chip.of(handover.target).march,
        "working_dir": BUILD_FOLDER,
        "output_model_file_prefix": PREFIX,
    }
    if cpu_nodes:
        model["node_info"] = {name: {"ON": "CPU"} for name in cpu_nodes}
    return {
        "model_parameters": model,
        "input_parameters": _input_parameters(handover),
        "calibration_parameters": calibration,
        "compiler_parameters": {"compile_mode": "latency", "optimize_level": DEPLOYMENT_LEVEL},
    }


def _input_parameters(handover: Handover) -> dict[str, str]:
    """Each setting lists its value for every input, with semicolons between."""
    images = image_inputs(handover)
    inputs = [
        _input(name_of(value), shape_of(value), images.get(name_of(value)), handover.input_type)
        for value in handover.tuned.graph.inputs
    ]
    if any(";" in each["input_name"] or each["input_name"] != each["input_name"].strip() for each in inputs):
        raise UnsupportedError(
            "hb_mapper cannot take an input name with a semicolon or outer spaces. Rename the input."
        )
    keys = dict.fromkeys(key for each in inputs for key in each)
    return {key: ";".join(each.get(key, _UNUSED.get(key, "")) for each in inputs) for key in keys}


def _input(name: str, shape: tuple[int, ...], pixels: Pixels | None, input_type: str) -> dict[str, str]:
    settings = {"input_name": name, "input_layout_train": "NCHW"}
    if pixels is None:
        types = {"input_type_train": "featuremap", "input_type_rt": "featuremap"}
        return settings | types | {"input_layout_rt": "NCHW", "norm_type": "no_preprocess"}
    if input_type == "nv12" and any(size % 2 for size in shape[2:]):
        raise UnsupportedError(
            f"--input-type nv12 needs an even height and width, and {name} is {shape[2]}x{shape[3]}."
        )
    runtime_type = "gray" if pixels.order == "gray" else input_type
    return (
        settings
        | {"input_type_train": pixels.order, "input_type_rt": runtime_type}
        | ({} if runtime_type == "nv12" else {"input_layout_rt": "NHWC"})
        | {
            "norm_type": "data_mean_and_scale",
            "mean_value": _numbers(pixels.mean),
            "scale_value": _numbers(pixels.scale),
        }
    )


def _numbers(values: Sequence[float]) -> str:
    return " ".join(f"{value:.10f}".rstrip("0").rstrip(".") for value in values)
