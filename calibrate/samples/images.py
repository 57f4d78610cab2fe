"""Pictures: from a file to 8-bit pixels of the input's size and layout, and from there to the input's values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from PIL import ExifTags, Image, ImageOps

from calibrate.samples.ports import Port, spell
from calibrate.samples.preprocessing import PRESETS, Preprocessing
from targets.base.encoding import Array
from targets.base.errors import InputError
from targets.vendor import Pixels

MOST_PIXELS = 80_000_000
# Not EPS and the like, which Pillow hands to other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
# A JPEG is decoded at a fraction of its size, but no smaller than this many times what is needed.
_OVERSAMPLING = 2
_SIDEWAYS = (5, 6, 7, 8)

Size = tuple[int, int]  # height, width


def is_picture(array: Array) -> bool:
    """Whether an array holds 8-bit pixels, as HWC or CHW."""
    shape = array.shape[1:] if array.ndim == 4 and len(array) == 1 else array.shape
    return array.dtype == np.uint8 and len(shape) == 3 and bool({shape[0], shape[2]} & {1, 3})


def takes_pictures(port: Port) -> bool:
    return port.shape is None or (len(port.shape) == 4 and bool({port.shape[1], port.shape[3]} & {1, 3, None}))


def open_picture(path: Path, least_size: Callable[[tuple[int, ...]], tuple[int, ...]] = tuple) -> Image.Image:
    """Upright. `least_size` gives the height and width that are needed of a picture of some height and width."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            step = -1 if image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS else 1
            height, width = least_size((image.height, image.width)[::step])[::step]
            image.draft(None, (width * _OVERSAMPLING, height * _OVERSAMPLING))
            return ImageOps.exif_transpose(image)
    except Image.DecompressionBombError:
        raise InputError(f"it has over {MOST_PIXELS:,} pixels, the limit. Scale it down.") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"it cannot be read as a picture ({error}). Replace or remove it.") from error


@dataclass(frozen=True)
class PictureInput:
    port: Port
    steps: Preprocessing
    order: str
    channels_last: bool
    size: Size | None

    @classmethod
    def of(cls, port: Port, steps: Preprocessing) -> Self:
        shape = port.shape or (None,) * 4
        if not takes_pictures(port):
            fix = "--input-shape 1,3,HEIGHT,WIDTH, or arrays" if port.pinned_by_user else "arrays"
            raise InputError(
                f"it is a picture, but input {port.name!r} is {spell(shape)}, not a batch of pictures with 1 or 3 "
                f"channels. Give {fix}, or --preprocess path/to/file.py:function."
            )
        if port.takes_floats and not steps.scales_pixels:
            raise InputError(
                f"nothing says how pixels become the values of input {port.name!r}. Give --preprocess a preset "
                f"({', '.join(PRESETS)}) or settings such as 'resize=256,crop=224,mean=0.5,std=0.5,order=rgb'."
            )
        channels_last = shape[1] not in (1, 3) and shape[3] in (1, 3)
        channels, height, width = (shape[3], *shape[1:3]) if channels_last else shape[1:]
        order = steps.order or ("gray" if channels == 1 else "rgb")
        count = 1 if order == "gray" else 3
        if channels not in (None, count) or max(len(steps.mean), len(steps.std)) > count:
            raise InputError(
                f"the preprocessing (order {order}, {len(steps.mean)} mean(s)) does not suit input {port.name!r}, "
                f"which is {spell(shape)}. Give --preprocess one mean and one std per channel."
            )
        stated = steps.crop or (steps.resize if isinstance(steps.resize, tuple) else None)
        size = (height, width) if height and width else stated
        if stated and stated != size:
            raise InputError(
                f"--preprocess makes pictures of {spell(stated)}, but input {port.name!r} is {spell(shape)}."
            )
        if size and not (stated or steps.letterbox) and isinstance(steps.resize, int) and steps.resize < min(size):
            raise InputError(
                f"--preprocess resize={steps.resize} is too small to fill input {port.name!r}, which is {spell(shape)}."
            )
        if size is None and steps.resize:
            size = (steps.resize, steps.resize) if isinstance(steps.resize, int) else steps.resize
        return cls(port, steps, order, channels_last, size)

    @property
    def pixels(self) -> Pixels:
        count = 1 if self.order == "gray" else 3
        mean, std = (np.broadcast_to(part, count) * self.steps.divide for part in (self.steps.mean, self.steps.std))
        return Pixels(self.port.name, self.order, tuple(mean.tolist()), tuple((1 / std).tolist()))

    def decode(self, picture: Path | Image.Image | Array) -> Array:
        """8-bit pixels with a batch axis, in the input's layout and channel order. Arrays are taken to be RGB."""
        if isinstance(picture, Path):
            image = open_picture(picture, self._least_size)
        else:
            image = picture if isinstance(picture, Image.Image) else _from_array(picture)
        image = _eight_bits(image).convert("L" if self.order == "gray" else "RGB")
        pixels = np.atleast_3d(np.asarray(self._to_size(image)))
        pixels = pixels[..., ::-1] if self.order == "bgr" else pixels
        return np.ascontiguousarray(pixels if self.channels_last else pixels.transpose(2, 0, 1))[None]

    def normalize(self, pixels: Array) -> Array:
        layout = (-1,) if self.channels_last else (-1, 1, 1)
        mean, std = (np.array(part, np.float32).reshape(layout) for part in (self.steps.mean, self.steps.std))
        return (pixels / np.float32(self.steps.divide) - mean) / std

    def value_range(self, low: float = 0, high: float = 255) -> tuple[float, float]:
        """What pixels from `low` to `high` can become."""
        values = self.normalize(np.array([low, high], np.uint8).reshape(2, 1, 1, 1))
        return float(values.min()), float(values.max())

    def _least_size(self, original: tuple[int, ...]) -> tuple[int, ...]:
        return self._resized(original, self.size) if self.size else original

    def _resized(self, original: tuple[int, ...], size: Size) -> Size:
        """The size before the crop or the padding. It rounds as torchvision does."""
        steps, (height, width) = self.steps, original
        if steps.letterbox:
            ratio = min(size[0] / height, size[1] / width)
            return max(1, round(height * ratio)), max(1, round(width * ratio))
        if isinstance(steps.resize, tuple):
            return steps.resize
        if steps.resize:
            short, long = steps.resize, steps.resize * max(original) // min(original)
            return (short, long) if height <= width else (long, short)
        if steps.crop_fraction:
            least_height, least_width = (math.floor(side / steps.crop_fraction) for side in size)
            if least_height * width >= least_width * height:
                return least_height, least_height * width // height
            return least_width * height // width, least_width
        return size

    def _to_size(self, image: Image.Image) -> Image.Image:
        if self.size is None:
            return image
        height, width = self._resized((image.height, image.width), self.size)
        if height * width > MOST_PIXELS:
            raise InputError(f"resized, it would have over {MOST_PIXELS:,} pixels, the limit. Remove it.")
        image = image.resize((width, height), Image.Resampling[self.steps.interpolation.upper()])
        fill = self.steps.fill if self.steps.letterbox else 0
        canvas = Image.new(image.mode, self.size[::-1], (fill,) * len(image.getbands()))
        canvas.paste(image, (_offset(self.size[1], width), _offset(self.size[0], height)))
        return canvas


def _offset(outer: int, inner: int) -> int:
    return (outer - inner) // 2 if outer >= inner else -round((inner - outer) / 2)


def _from_array(array: Array) -> Image.Image:
    pixels = array[0] if array.ndim == 4 else array
    pixels = pixels if pixels.shape[2] in (1, 3) else pixels.transpose(1, 2, 0)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deeper pixels at 255."""
    if image.mode == "F":
        raise InputError("it has floating-point pixels, whose range is unknown. Give it as an .npy file.")
    if image.mode.startswith("I"):
        return Image.fromarray(np.rint(np.asarray(image).clip(0, 65535) / 257).astype(np.uint8))
    return image.convert("RGBA") if image.mode == "P" else image
