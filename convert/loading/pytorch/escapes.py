"""Noticing when Python reads a value that depends on the input. A trace would silently keep what it saw."""

import inspect
import traceback
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakTensorKeyDictionary

from convert.loading.pytorch.blame import place_in

_READS = frozenset(
    {"__array__", "__bool__", "__contains__", "__float__", "__index__", "__int__", "item", "numpy", "tolist"}
    | {"allclose", "equal", "is_nonzero", "tensor"}
)
# Their results depend on a tensor's shape and type alone, which are fixed.
_SHAPE_ONLY = frozenset(
    {"shape", "size", "numel", "_shape_as_tensor", "new_empty", "new_full", "new_ones", "new_zeros"}
    | {"empty_like", "full_like", "ones_like", "zeros_like"}
)


class Escape(Exception):
    """The message names the module and the line."""


class Watch(TorchFunctionMode):
    def __init__(self, inputs: Iterable[torch.Tensor], root: torch.nn.Module) -> None:
        super().__init__()
        self._root = root
        self._varying = WeakTensorKeyDictionary(dict.fromkeys(inputs))

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__  # type: ignore[attr-defined]
        tensors = (leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor))
        if name in _SHAPE_ONLY or not any(tensor in self._varying for tensor in tensors):
            return result
        if name in _READS:
            place, code = place_in(reversed(list(traceback.walk_stack(inspect.currentframe()))), self._root)
            if not code.startswith(("assert", "print", "torch._assert", "_assert")):
                raise Escape(place)
        in_place = name == "__setitem__" or (name.endswith("_") and not name.startswith("_"))
        written = [args[0], getattr(args[0], "_base", None)] if in_place else []
        for leaf in (*tree_leaves(result), *written):
            if isinstance(leaf, torch.Tensor):
                self._varying[leaf] = None
        return result
