"""deploy/reference/: a few inputs as the chip takes them, and the outputs to expect, as raw arrays."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from convert.board.description import Port
from convert.pixels import after_nv12, as_nv12, as_pixels
from targets.base.encoding import Array
from targets.base.runtime import Feed
from targets.vendor import Pixels

SAMPLE_COUNT = 4
INPUTS = "reference/inputs"
# From the simulation of the quantized model, and from the float model.
EXPECTED = "reference/expected"
EXACT = "reference/fp32"


def sample_folder(folder: Path, index: int) -> Path:
    return folder / f"sample_{index}"


def write_samples(folder: Path, ports: Sequence[Port], samples: Iterable[Feed]) -> None:
    for index, sample in enumerate(samples):
        sample_folder(folder, index).mkdir(parents=True)
        for port in ports:
            sample[port.name].tofile(sample_folder(folder, index) / port.file)


def as_chip_takes(feed: Feed, ports: Sequence[Port], pixels: Sequence[Pixels]) -> Feed:
    images = {image.input: image for image in pixels}
    return {port.name: _converted(feed[port.name], port, images.get(port.name)) for port in ports}


def as_chip_sees(feed: Feed, ports: Sequence[Port], pixels: Sequence[Pixels]) -> Feed:
    """The feed whose outputs a board should match."""
    frames = {port.name for port in ports if port.pixels == "nv12"}
    return {**feed, **{each.input: after_nv12(feed[each.input], each) for each in pixels if each.input in frames}}


def _converted(array: Array, port: Port, image: Pixels | None) -> Array:
    if image and port.pixels == "nv12":
        return as_nv12(as_pixels(array, image, "rgb"))
    if image and port.pixels and array.dtype != np.uint8:
        array = as_pixels(array, image, port.pixels)
    return np.moveaxis(array, 1, -1) if port.layout == "NHWC" else array
