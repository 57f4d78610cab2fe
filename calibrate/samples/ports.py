"""What is known of a model's inputs, and which array of a sample goes to which."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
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
    def is_argument(self) -> bool:
        """Whether only its name is known, as for an argument of a PyTorch module. It need not even be a tensor."""
        return self.shape is None and self.dtype is None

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
        named = {**dict(_parts_in(arrays, ports)), **arrays}
        found = {port.name: named[port.name] for port in ports if port.name in named}
        if found and all(port.name in found for port in ports if port.required):
            return found
        if len(arrays) == len(needed) == 1:
            return {needed[0]: next(iter(arrays.values()))}
        raise InputError(
            f"it holds {', '.join(map(repr, arrays)) or 'no arrays'}, but the model takes "
            f"{', '.join(map(repr, needed))}. Name each array after its input.{_if_in_parts(ports, list(arrays))}"
        )
    if not len(needed) <= len(arrays) <= len(ports):
        default = " An argument that is no tensor needs a default value." if ports[0].is_argument else ""
        hint = default if len(arrays) < len(needed) else _if_in_parts(ports, range(len(arrays)))
        raise InputError(
            f"it gives {len(arrays)} array(s), but the model takes {len(needed)}: {', '.join(needed)}. "
            f"Use an .npz with one array per input name.{hint}"
        )
    return {port.name: array for port, array in zip(ports, arrays)}


def _parts_in(sample: Mapping[str, Any], ports: Sequence[Port]) -> Iterator[tuple[str, Any]]:
    """The input `batch.image` may come inside `batch`, or as `image` where that can mean nothing else."""
    short_names = [port.name.split(".", 1)[-1] for port in ports]
    for port, key in zip(ports, short_names):
        whole = sample.get(port.name.partition(".")[0]) if key != port.name else None
        parts = {str(place): part for place, part in enumerate(whole)} if isinstance(whole, list | tuple) else whole
        if isinstance(parts, Mapping) and key in parts:
            yield port.name, parts[key]
        elif key in sample and short_names.count(key) == 1:
            yield port.name, sample[key]


def how_to_name_parts(argument: str, keys: Iterable[object]) -> str:
    shapes = " ".join(f"{argument}.{key}=SHAPE" for key in keys)
    return f" If {argument!r} is a dict or a list of tensors, name its parts: --input-shape '{shapes}'."


def _if_in_parts(ports: Sequence[Port], keys: Sequence[object]) -> str:
    """For arrays that no input takes."""
    strays = [key for key in keys if key not in {port.name for port in ports}]
    unfilled = [port.name for port in leading_ports(ports) if port.is_argument and port.name not in keys]
    return how_to_name_parts(unfilled[0], strays) if len(unfilled) == 1 and strays else ""
