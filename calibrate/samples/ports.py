"""What is known of a model's inputs, and which array of a sample goes to which."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from targets.base.encoding import Array
from targets.base.errors import InputError

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Port:
    """One input. None stands for whatever the model leaves open: the type, the rank or one dimension."""

    name: str
    shape: tuple[int | None, ...] | None = None
    dtype: np.dtype[Any] | None = None
    required: bool = True
    pinned_by_user: bool = False

    @property
    def is_static(self) -> bool:
        return self.shape is not None and None not in self.shape

    @property
    def takes_floats(self) -> bool:
        return self.dtype is None or self.dtype.kind == "f"


def spell(shape: Sequence[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape) or "scalar"


def leading_ports(ports: Sequence[Port]) -> list[Port]:
    """The inputs that every sample must fill: the required ones, or the first where all are optional."""
    return [port for port in ports if port.required] or list(ports[:1])


def assign(arrays: Mapping[str, Array] | Sequence[Array], ports: Sequence[Port]) -> dict[str, Array]:
    """The arrays by input name, in the model's order. A lone array for a lone input may have any name."""
    needed = [port.name for port in leading_ports(ports)]
    if isinstance(arrays, Mapping):
        found = {port.name: arrays[port.name] for port in ports if port.name in arrays}
        if found and all(port.name in found for port in ports if port.required):
            return found
        if len(arrays) == len(needed) == 1:
            return {needed[0]: next(iter(arrays.values()))}
        raise InputError(
            f"it holds {', '.join(map(repr, arrays)) or 'no arrays'}, but the model takes "
            f"{', '.join(map(repr, needed))}. Name each array after its input."
        )
    if not len(needed) <= len(arrays) <= len(ports):
        raise InputError(
            f"it gives {len(arrays)} array(s), but the model takes {len(needed)}: {', '.join(needed)}. "
            "Use an .npz with one array per input name."
        )
    return {port.name: array for port, array in zip(ports, arrays)}
