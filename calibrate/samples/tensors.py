"""PyTorch's tensors beside NumPy's arrays, without importing PyTorch for its own sake."""

import pickle
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from targets.base.encoding import Array
from targets.base.errors import InputError


def is_array(item: Any) -> bool:
    torch = sys.modules.get("torch")  # where nobody imported it, there are no tensors
    return isinstance(item, np.ndarray) or (torch is not None and isinstance(item, torch.Tensor))


def is_group(item: Any) -> bool:
    """Whether this is several inputs, rather than one array written as a list."""
    return isinstance(item, tuple) or (isinstance(item, list) and any(map(is_array, item)))


def to_array(item: Any) -> Array:
    if is_array(item) and not isinstance(item, np.ndarray):
        item = (item.float() if item.is_floating_point() else item).numpy(force=True)
    try:
        array = np.asarray(item)
    except ValueError as error:
        raise InputError(f"it is not an array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"it is a {type(item).__name__} of {array.dtype}, not an array of numbers.")
    return array


def load_tensors(path: Path) -> Any:
    import torch

    try:
        return torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, IndexError, KeyError) as error:
        raise InputError(f"{path} is not a whole file of plain tensors, or of lists or dicts of them.") from error
