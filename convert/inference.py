"""Running a static-shape model on arrays as people hold them: one sample, or many along the first axis."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from calibrate.runner import run_samples
from calibrate.samples.tensors import to_array
from targets.base.encoding import Array
from targets.base.errors import InputError
from targets.base.runtime import Session

Shape = tuple[int, ...]


def run_batches(session: Session, ports: Mapping[str, tuple[Shape, str]], inputs: Any) -> dict[str, Array]:
    """`ports` has the shape and type of each input. Several samples' outputs are joined along the first axis."""
    given = inputs if isinstance(inputs, Mapping) else dict.fromkeys(list(ports)[:1], inputs)
    if not ports.keys() <= given.keys():
        raise InputError(f"The model takes {', '.join(map(repr, ports))}. Pass a dict with an array for each.")
    stacks = {name: _stack(name, given[name], *port) for name, port in ports.items()}
    if len({len(stack) for stack in stacks.values()}) > 1:
        counts = ", ".join(f"{len(stack)} for {name!r}" for name, stack in stacks.items())
        raise InputError(f"The inputs hold different numbers of samples: {counts}.")
    feeds = [dict(zip(stacks, map(np.asarray, sample))) for sample in zip(*stacks.values())]
    results = list(run_samples(session, feeds))
    if len(results) == 1:
        return results[0]
    return {name: np.concatenate([np.atleast_1d(result[name]) for result in results]) for name in session.outputs}


def _stack(name: str, value: Any, shape: Shape, type_: str) -> Array:
    try:
        array = to_array(value)
    except InputError as error:
        raise InputError(f"Input {name!r}: {error}") from error
    unbatched = shape[:1] == (1,) and array.shape == shape[1:]
    batches = array.shape[1:] == shape[1:] and array.ndim == len(shape) and array.size % max(math.prod(shape), 1) == 0
    if not array.size or not (unbatched or batches or array.shape[1:] == shape):
        raise InputError(f"Input {name!r} has shape {list(shape)}, but the array has {list(array.shape)}.")
    if not np.can_cast(array.dtype, type_, "same_kind") or (array.dtype == np.uint8 and np.dtype(type_).kind == "f"):
        raise InputError(f"Input {name!r} takes preprocessed {type_} values, but the array holds {array.dtype}.")
    return array.astype(type_, copy=False).reshape(-1, *shape)
