"""Samples as the model saw them, as small pictures inside the page."""

import base64
import io
from collections.abc import Sequence

import numpy as np

from convert.pixels import as_pixels
from targets.base.encoding import Array
from targets.base.runtime import Feed
from targets.vendor import Pixels

_LARGEST_SIDE = 224
_SMALLEST_SIDE = 8


def picture(feed: Feed, pixels: Sequence[Pixels]) -> str | None:
    """A data address for the first input that is a picture; None if there is none."""
    known = {image.input: image for image in pixels}
    for name, tensor in feed.items():
        if name in known and tensor.dtype.kind == "f":
            return _encode(np.moveaxis(as_pixels(tensor, known[name], "rgb")[0], 0, -1))
        if tensor.ndim == 4 and tensor.dtype.kind in "fu":
            planes = np.moveaxis(tensor[0], 0, -1) if tensor.shape[1] in (1, 3) else tensor[0]
            if planes.shape[2] in (1, 3) and min(planes.shape[:2]) >= _SMALLEST_SIDE:
                return _encode(_stretched(planes.astype(np.float32)))
    return None


def _stretched(planes: Array) -> Array:
    """With the normalization unknown, the darkest value is black and the lightest white."""
    return ((planes - planes.min()) * (255 / (np.ptp(planes) or 1))).astype(np.uint8)


def _encode(planes: Array) -> str:
    from PIL import Image  # only pages with pictures pay for the import

    image = Image.fromarray(planes[..., 0] if planes.shape[2] == 1 else planes)
    image.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(stream.getvalue()).decode()}"
