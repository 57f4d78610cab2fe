import numpy as np
from PIL import Image

from calibrate.samples.collection import Collection
from calibrate.samples.decoder import Decoder
from calibrate.samples.ports import Port
from calibrate.samples.preprocessing import parse_preprocessing

FLOAT = np.dtype(np.float32)
PICTURE = Port("x", (1, 3, 8, 8), FLOAT)
VECTOR = Port("x", (1, 4), FLOAT)


def collect(calib, eval=None, *, ports=(VECTOR,), preprocess=None, function=None, **options):
    return Collection(calib, eval, Decoder(ports, parse_preprocessing(preprocess, None), function), **options)


def rows(count, width=4):
    """Row `i` is filled with `i`."""
    return np.repeat(np.arange(count, dtype=np.float32)[:, None], width, axis=1)


def numbers(samples):
    return [int(feed["x"].flat[0]) for feed in samples]


def save_picture(path, colour, size=(8, 8), mode="RGB", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path, **options)
    return path
