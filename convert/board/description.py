"""deploy/io.json: what an application on the board must feed the chip, and what it gets back."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import onnx_ir as ir

from targets.base.graph import name_of, shape_of
from targets.base.yaml_file import Strict
from targets.vendor import Handover, Pixels, Written

DESCRIPTION_FILE = "io.json"
POST_FILE = "post.onnx"
_LONGEST_FILE_STEM = 80


class Port(Strict):
    """One input or output of the part that runs on the chip. All but the last three describe its reference files."""

    name: str
    file: str
    shape: tuple[int, ...]
    type: str
    layout: Literal["NCHW", "NHWC", "NV12"] | None
    # "rgb", "bgr", "gray" or "nv12" where the chip takes pixels, and the application normalizes nothing.
    pixels: str | None = None
    # How the chip stores it: real = (code - zero_point) * scale. None for pixels, and where it is not rounded.
    quantized_type: str | None = None
    scale: float | None = None
    zero_point: int | None = None


class Description(Strict):
    version: Literal[1] = 1
    target: str
    # To be run in this folder.
    command: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    preprocessing: dict[str, Any]
    # The float model that turns these outputs into those of model.quant.onnx.
    post: str | None
    reference_samples: tuple[str, ...]


def describe_inputs(
    handover: Handover, written: Written, input_type: str, pixels: Sequence[Pixels]
) -> tuple[Port, ...]:
    images = {image.input: "gray" if image.order == "gray" else input_type for image in pixels if input_type != "float"}
    ports = []
    for port in _ports(handover, handover.quantized.graph.inputs):
        changes: dict[str, Any] = {}
        if port.name in images:
            changes = {
                "pixels": images[port.name],
                "type": "uint8",
                "quantized_type": None,
                "scale": None,
                "zero_point": None,
            }
        if changes.get("pixels") == "nv12":
            batch, _, height, width = port.shape
            changes |= {"layout": "NV12", "shape": (batch, height * 3 // 2, width)}
        elif port.name in written.channels_last:
            changes |= {"layout": "NHWC", "shape": (port.shape[0], *port.shape[2:], port.shape[1])}
        ports.append(port.model_copy(update=changes))
    return tuple(ports)


def describe_outputs(handover: Handover) -> tuple[Port, ...]:
    return tuple(_ports(handover, handover.quantized.graph.outputs))


def _ports(handover: Handover, values: Sequence[ir.Value]) -> list[Port]:
    ports = []
    for value, stem in zip(values, _file_stems([name_of(value) for value in values])):
        assert value.dtype is not None
        encoding = handover.plan.tensors.get(name_of(value))
        codes = encoding if encoding and not encoding.is_float and encoding.axis is None else None
        ports.append(
            Port(
                name=name_of(value),
                file=f"{stem}.bin",
                shape=shape_of(value),
                type=value.dtype.numpy().name,
                layout="NCHW" if len(shape_of(value)) == 4 else None,
                quantized_type=encoding.type if encoding else None,
                scale=codes.scale.item() if codes else None,
                zero_point=codes.zero_point.item() if codes else None,
            )
        )
    return ports


def file_stem(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[-_LONGEST_FILE_STEM:]


def _file_stems(names: list[str]) -> list[str]:
    stems = list(map(file_stem, names))
    distinct = len({stem.lower() for stem in stems}) == len(stems)
    return stems if distinct else [f"{index}_{stem}" for index, stem in enumerate(stems)]
