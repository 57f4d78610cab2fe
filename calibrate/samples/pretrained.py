"""Text and sound, through a Hugging Face tokenizer or feature extractor."""

import math
import threading
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from calibrate.samples.ports import Port
from calibrate.samples.user_code import describe
from targets.base.encoding import Array
from targets.base.errors import InputError

# Longer recordings are cut here.
MOST_SECONDS = 120
_INSTALL = "Install it: pip install 'npu-convert[hf]'."


def import_transformers() -> ModuleType:
    try:
        import transformers
    except ImportError as error:
        raise InputError(f"This needs the transformers package. {_INSTALL}") from error
    return transformers


def _load(kind: str, key: str, name: str | None) -> Any:
    if name is None:
        sample = "text" if key == "tokenizer" else "recording"
        raise InputError(
            f"it is a {sample}, but the model names no {key.replace('_', ' ')}. Give --preprocess {key}=NAME_OR_FOLDER."
        )
    try:
        return getattr(import_transformers(), kind).from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError, KeyError, TypeError, ImportError) as error:
        raise InputError(
            f"no {key.replace('_', ' ')} loads from {name!r} ({describe(error)}). "
            f"Give --preprocess {key}=NAME_OR_FOLDER."
        ) from error


def _pinned_length(ports: Sequence[Port]) -> int | None:
    return next((port.shape[-1] for port in ports if port.shape and len(port.shape) == 2), None)


class Tokenizer:
    def __init__(self, name: str | None, ports: Sequence[Port]) -> None:
        self._tokenizer = _load("AutoTokenizer", "tokenizer", name)
        if self._tokenizer.vocab_size <= len(self._tokenizer.all_special_ids):  # built from a config alone
            raise InputError(f"{name!r} has no tokenizer files. Give --preprocess tokenizer=NAME_OR_FOLDER.")
        if self._tokenizer.pad_token is None:  # GPT-2 and its kin; the mask hides it
            self._tokenizer.pad_token = self._tokenizer.eos_token
        self._length = _pinned_length(ports)
        self._segments = any(port.name == "token_type_ids" and port.required for port in ports) or None
        self._lock = threading.Lock()  # each call sets the padding of the shared Rust object

    def __call__(self, *texts: str) -> dict[str, Array]:
        """One text, or a pair."""
        if self._length is None:
            raise InputError("an NPU needs one length for all texts. Give it in tokens, as in --input-shape 1,128.")
        with self._lock:
            tokens = self._tokenizer(
                *texts,
                padding="max_length",
                truncation=True,
                max_length=self._length,
                return_token_type_ids=self._segments,
                return_tensors="np",
            )
        return {name: np.asarray(array, np.int64) for name, array in tokens.items()}


class FeatureExtractor:
    def __init__(self, name: str | None, ports: Sequence[Port]) -> None:
        self._extractor = _load("AutoFeatureExtractor", "feature_extractor", name)
        length = _pinned_length(ports)
        self._padding = {"padding": "max_length", "truncation": True, "max_length": length} if length else {}

    def __call__(self, path: Path) -> dict[str, Array]:
        rate = self._extractor.sampling_rate
        return dict(self._extractor(read_sound(path, rate), sampling_rate=rate, return_tensors="np", **self._padding))


def read_sound(path: Path, rate: int) -> Array:
    """One channel at `rate` samples a second."""
    from scipy.signal import resample_poly

    try:
        import soundfile
    except ImportError as error:
        raise InputError(f"reading sound needs the soundfile package. {_INSTALL}") from error
    try:
        with soundfile.SoundFile(path) as file:
            native = file.samplerate
            wave = file.read(MOST_SECONDS * native, dtype="float32", always_2d=True).mean(axis=1)
    except soundfile.SoundFileError as error:
        raise InputError(f"it cannot be read as sound ({error}). Replace or remove it.") from error
    if not wave.size:
        raise InputError("it holds no sound. Replace or remove it.")
    common = math.gcd(rate, native)
    return np.asarray(resample_poly(wave, rate // common, native // common), np.float32)
