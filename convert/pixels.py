"""`--input-type rgb` or `bgr` on a chip that does not normalize pixels itself: the model does it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from calibrate.samples.dataset import Samples
from targets.base.encoding import Array
from targets.base.errors import InputError
from targets.base.graph import Names, name_of, shape_of
from targets.base.pixels import RGB_TO_YUV, denormalized
from targets.base.rewrite import Edit
from targets.base.runtime import Feed
from targets.vendor import Pixels


def require_pixels(reference: ir.Model, pixels: Sequence[Pixels], input_type: str) -> None:
    """Refuse an input type where the samples are not known to be normalized pictures."""
    if not pixels:
        raise InputError(
            f"--input-type {input_type} needs an NCHW image input and its mean and std. Give them with --preprocess."
        )
    images = {image.input for image in pixels if image.order != "gray"}
    for value in reference.graph.inputs:
        if input_type == "nv12" and value.name in images and any(size % 2 for size in shape_of(value)[2:]):
            raise InputError(
                f"--input-type nv12 needs an even height and width, but {value.name!r} is {list(shape_of(value))}."
            )


def as_pixels(tensor: Array, image: Pixels, order: str) -> Array:
    """A normalized NCHW tensor as uint8 pixels in the channel order `order`."""
    codes = np.clip(np.rint(denormalized(tensor, image)), 0, 255).astype(np.uint8)
    return np.ascontiguousarray(codes[:, ::-1] if _is_reversed(image, order) else codes)


def as_nv12(rgb: Array) -> Array:
    """NCHW pixels as a plane of luma and one of interleaved chroma at half size: BT.601, full range."""
    batch, _, height, width = rgb.shape
    yuv = np.einsum("oc,nchw->nhwo", RGB_TO_YUV, rgb)
    chroma = yuv[..., 1:].reshape(batch, height // 2, 2, width // 2, 2, 2).mean((2, 4)) + 128
    planes = np.concatenate([yuv[..., 0], chroma.reshape(batch, height // 2, width)], axis=1)
    return np.clip(np.rint(planes), 0, 255).astype(np.uint8)


def after_nv12(tensor: Array, image: Pixels) -> Array:
    """The normalized tensor that a chip makes of this one's NV12 frame, which has lost its fine colour."""
    batch, _, height, width = tensor.shape
    planes = as_nv12(as_pixels(tensor, image, "rgb")).astype(np.float32)
    chroma = (planes[:, height:].reshape(batch, height // 2, width // 2, 2) - 128).repeat(2, 1).repeat(2, 2)
    yuv = np.concatenate([planes[:, :height, :, None], chroma], axis=-1)
    rgb = np.einsum("co,nhwo->nchw", np.linalg.inv(RGB_TO_YUV), yuv)
    scale, mean = np.reshape((image.scale, image.mean), (2, -1, 1, 1))
    return np.ascontiguousarray(((rgb[:, ::-1] if _is_reversed(image, "rgb") else rgb) - mean) * scale, np.float32)


def pixel_samples(samples: Samples, pixels: Sequence[Pixels], order: str) -> Samples:
    def read(key: int) -> Feed:
        feed = samples.read(key)
        return {**feed, **{image.input: as_pixels(feed[image.input], image, order) for image in pixels}}

    return replace(samples, read=read)


def taking_pixels(reference: ir.Model, pixels: Sequence[Pixels], order: str) -> ir.Model:
    """A copy whose image inputs are uint8. One 1x1 Conv orders and normalizes the channels: every NPU has it."""
    model = reference.clone()
    names = Names(model.graph)
    inputs = {name_of(value): value for value in model.graph.inputs}
    for image in pixels:
        value = inputs[image.input]
        channels = shape_of(value)[1]
        scale, mean = (np.broadcast_to(numbers, channels) for numbers in (image.scale, image.mean))
        weights = np.diag(scale)[:, :: -1 if _is_reversed(image, order) else 1]
        uses = list(value.uses())
        value.dtype = ir.DataType.UINT8
        edit = Edit(model.graph.node(0), names)
        floats = edit.op("Cast", value, to=ir.DataType.FLOAT)
        normalized = edit.op("Conv", floats, edit.const(weights[:, :, None, None]), edit.const(-mean * scale))
        for node, label in zip(edit.created, ("to_float", "normalize")):
            node.name = names.fresh(f"{image.input}_{label}")
        for reader, index in uses:
            reader.replace_input_with(index, normalized)
    return model


def _is_reversed(image: Pixels, order: str) -> bool:
    return image.order not in ("gray", order)
