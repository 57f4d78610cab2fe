"""New samples made of old ones. They need no labels: the float model says what each should give."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from calibrate.samples.dataset import Samples
from targets.base.runtime import Feed

Key = TypeVar("Key")

_SMALLEST_IMAGE = 16
_LARGEST_ZOOM = 1.4


def augmented(batch: Mapping[Key, Tensor], generator: torch.Generator) -> dict[Key, Tensor]:
    """Images are mirrored and zoomed; anything else has its tail swapped with that of the next sample."""
    mirror, zoom, top, left, cut = torch.rand(5, generator=generator).tolist()

    def change(x: Tensor) -> Tensor:
        if _is_image(x):
            return _zoomed(x.flip(-1) if mirror < 0.5 else x, 1 + zoom * (_LARGEST_ZOOM - 1), top, left)
        start = int(cut * x.shape[-1]) if x.ndim > 2 else 0
        return torch.cat([x[..., :start], x.roll(1, 0)[..., start:]], -1)

    return {value: change(x) for value, x in batch.items()}


def enlarged(samples: Sequence[Feed], copies: int, seed: int) -> Samples:
    """The samples, and then so many changed copies of each."""

    def read(key: int) -> Feed:
        if key < len(samples):
            return samples[key]
        pair = [samples[(key + step) % len(samples)] for step in (0, 1)]
        batch = {name: torch.from_numpy(np.stack([feed[name] for feed in pair])) for name in pair[0]}
        return {name: x[0].numpy() for name, x in augmented(batch, torch.Generator().manual_seed(seed + key)).items()}

    keys = tuple(range(len(samples) * (1 + copies)))
    return Samples(read, keys, [f"sample {key}" for key in keys])


def _is_image(x: Tensor) -> bool:
    return x.is_floating_point() and x.ndim == 5 and min(x.shape[-2:]) >= _SMALLEST_IMAGE


def _zoomed(x: Tensor, zoom: float, top: float, left: float) -> Tensor:
    size = x.shape[-2:]
    height, width = (round(each / zoom) for each in size)
    row, column = int(top * (size[0] - height)), int(left * (size[1] - width))
    window = x.flatten(0, 1)[..., row : row + height, column : column + width]
    return F.interpolate(window, size, mode="bilinear").unflatten(0, x.shape[:2])
