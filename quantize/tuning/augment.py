"""New samples made of old ones. They need no labels: the float model says what each should give."""

import torch
import torch.nn.functional as F
from torch import Tensor

from quantize.torch_view.view import Tensors

_SMALLEST_IMAGE = 16
_LARGEST_ZOOM = 1.4


def augmented(batch: Tensors, generator: torch.Generator) -> Tensors:
    """Images are mirrored and zoomed; anything else has its tail swapped with that of the next sample."""
    mirror, zoom, top, left, cut = torch.rand(5, generator=generator).tolist()

    def change(x: Tensor) -> Tensor:
        if _is_image(x):
            return _zoomed(x.flip(-1) if mirror < 0.5 else x, 1 + zoom * (_LARGEST_ZOOM - 1), top, left)
        start = int(cut * x.shape[-1]) if x.ndim > 2 else 0
        return torch.cat([x[..., :start], x.roll(1, 0)[..., start:]], -1)

    return {value: change(x) for value, x in batch.items()}


def _is_image(x: Tensor) -> bool:
    return x.is_floating_point() and x.ndim == 5 and min(x.shape[-2:]) >= _SMALLEST_IMAGE


def _zoomed(x: Tensor, zoom: float, top: float, left: float) -> Tensor:
    size = x.shape[-2:]
    height, width = (round(each / zoom) for each in size)
    row, column = int(top * (size[0] - height)), int(left * (size[1] - width))
    window = x.flatten(0, 1)[..., row : row + height, column : column + width]
    return F.interpolate(window, size, mode="bilinear").unflatten(0, x.shape[:2])
