"""From the normalized tensor that the model reads back to the pixels that the chip is given."""

import numpy as np

from targets.base.encoding import Array
from targets.vendor import Pixels

# Full-range BT.601, without the 128 that centres U and V.
RGB_TO_YUV = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])


def denormalized(tensor: Array, pixels: Pixels) -> Array:
    """NCHW, from 0 to 255, in the model's channel order."""
    mean, scale = (np.reshape(each, (-1, 1, 1)) for each in (pixels.mean, pixels.scale))
    return np.asarray(tensor / scale + mean, np.float32)
