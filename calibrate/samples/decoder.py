"""From one item of a source to one array per input."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from calibrate.samples import images, suffixes, tensors
from calibrate.samples.arrays import open_arrays
from calibrate.samples.images import PictureInput
from calibrate.samples.ports import Port, assign, leading_ports, spell
from calibrate.samples.preprocessing import Preprocessing
from calibrate.samples.pretrained import FeatureExtractor, Tokenizer
from calibrate.samples.source import LABEL_KEYS
from calibrate.samples.user_code import describe, load_callable
from targets.base.encoding import Array
from targets.base.errors import InputError


class Decoder:
    """Pictures stay 8-bit here, which takes a quarter of the room: see `pictures`."""

    def __init__(
        self, ports: Sequence[Port], steps: Preprocessing, function: Callable[[Any], Any] | None = None
    ) -> None:
        self.ports = ports
        self.steps = steps
        self.function = function or (load_callable(steps.function) if steps.function else None)
        # The inputs that have been given pictures.
        self.pictures: dict[str, PictureInput] = {}
        self._processors: dict[type, Any] = {}
        self._lock = threading.Lock()

    @property
    def used_steps(self) -> bool:
        return bool(self.pictures or self._processors)

    def decode(self, item: Any) -> dict[str, Array]:
        if self.function:
            item = self._call(self.function, item)
        parts = self._parts(item)
        if isinstance(parts, Mapping) and len(parts) > 1:
            names = {port.name for port in self.ports}
            parts = {key: part for key, part in parts.items() if key in names or key not in LABEL_KEYS}
        ports = {port.name: port for port in self.ports}
        return {name: self._array(part, ports[name]) for name, part in assign(parts, self.ports).items()}

    def _call(self, function: Callable[[Any], Any], item: Any) -> Any:
        if isinstance(item, Path) and _is_picture_transform(function):
            item = images.open_picture(item).convert("RGB")
        try:
            with self._lock:  # the user's code need not be thread-safe
                return function(item)
        except Exception as error:
            code = getattr(function, "__code__", None)
            where = Path(code.co_filename) if code else None
            raise InputError(f"the preprocessing function failed: {describe(error, where)}") from error

    def _parts(self, item: Any) -> Mapping[str, Any] | Sequence[Any]:
        """The item's parts, by name or by position."""
        if isinstance(item, Path):
            suffix = item.suffix.lower()
            if suffix in suffixes.SOUNDS:
                return self._processor(FeatureExtractor, self.steps.feature_extractor)(item)
            if suffix == ".npz":
                return {name: stored.load() for name, stored in open_arrays(item).items()}
            if suffix in suffixes.TENSORS:
                return self._parts(tensors.load_tensors(item))
        if isinstance(item, np.ndarray) and item.dtype.kind == "U" and item.size == 1:
            item = item.item()
        texts = (item,) if isinstance(item, str) else item
        if isinstance(texts, tuple) and texts and all(isinstance(text, str) for text in texts):
            return self._processor(Tokenizer, self.steps.tokenizer)(*texts)
        return item if isinstance(item, Mapping) or tensors.is_group(item) else [item]

    def _processor(self, kind: type, name: str | None) -> Callable[..., dict[str, Array]]:
        with self._lock:
            if kind not in self._processors:
                self._processors[kind] = kind(name, self.ports)
            return self._processors[kind]

    def _array(self, part: Any, port: Port) -> Array:
        if isinstance(part, Path):
            suffix = part.suffix.lower()
            if suffix in suffixes.RAW:
                return _read_raw(part, port)
            if suffix != ".npy":
                return self._picture(part, port)
            part = next(iter(open_arrays(part).values())).load()
        if isinstance(part, Image.Image):
            return self._picture(part, port)
        array = tensors.to_array(part)
        if images.is_picture(array) and port.takes_floats and images.takes_pictures(port):
            return self._picture(array, port)
        if array.dtype == np.uint8 and port.takes_floats:  # from here on, 8 bits for a float input mean a picture
            return array.astype(np.float32)
        return array

    def _picture(self, picture: Path | Image.Image | Array, port: Port) -> Array:
        if port.name not in self.pictures:
            self.pictures[port.name] = PictureInput.of(port, self.steps)
        return self.pictures[port.name].decode(picture)

    def described_pictures(self, ports: Sequence[Port]) -> list[PictureInput]:
        """The picture inputs among the final `ports`, also where the samples came as ready-made arrays."""
        if self.pictures or self.function or not self.steps.scales_pixels:
            return [self.pictures[port.name] for port in ports if port.name in self.pictures and port.takes_floats]
        values_only = self.steps.model_copy(update={"crop": None, "resize": None})
        first = leading_ports(ports)[0]
        try:
            return [PictureInput.of(first, values_only)] if first.takes_floats else []
        except InputError:  # the input is no picture, whatever the model's library usually takes
            return []


def _is_picture_transform(function: Callable[[Any], Any]) -> bool:
    """These take what ImageFolder would give them."""
    return type(function).__module__.startswith(("torchvision.", "timm."))


def _read_raw(path: Path, port: Port) -> Array:
    if port.shape is None or not all(port.shape[1:]):
        raise InputError(f"a raw file does not say its shape. Give --input-shape for {port.name!r}.")
    row, dtype = tuple(size or 1 for size in port.shape[1:]), port.dtype or np.dtype(np.float32)
    size, row_size = path.stat().st_size, math.prod(row) * dtype.itemsize
    batch = (port.shape[0] or 1) if port.shape else 1
    if size not in (row_size, row_size * batch):
        raise InputError(
            f"it has {size:,} bytes, but input {port.name!r} ({spell(port.shape)} {dtype}) takes {row_size * batch:,}."
        )
    array = np.fromfile(path, dtype.newbyteorder("<"))
    return array.reshape((-1, *row) if port.shape else ())
