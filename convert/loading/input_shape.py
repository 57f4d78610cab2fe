"""The `--input-shape` option."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from calibrate.samples.ports import Port, leading_ports, spell
from targets.base.errors import InputError, suggestion

MOST_ELEMENTS = 1 << 28
InputShape = str | Sequence[Any] | Mapping[str, Any]

_TYPES = ("float32", "int64", "int32", "uint8", "bool")
_ENTRY = re.compile(
    r"[\s,;]*(?:(?P<name>[^\s,;=]+?)\s*[=:]\s*)?"
    r"[\[(]?(?P<sizes>\d+(?:\s*[,x*]\s*\d+(?![\w.]*\s*=))*),?[\])]?"
    rf"(?::(?P<type>{'|'.join(_TYPES)}))?(?=[\s,;]|$)[\s,;]*",
    re.IGNORECASE,
)


def parse_input_shape(given: InputShape | None) -> list[Port]:
    """One entry per shape. The name is empty where none was given."""
    if not given:
        return []
    if isinstance(given, Mapping):
        return [replace(entry, name=str(name)) for name, shape in given.items() for entry in parse_input_shape(shape)]
    if not isinstance(given, str):
        if isinstance(given, Sequence) and not any(isinstance(part, int) for part in given):
            return [entry for part in given for entry in parse_input_shape(part)]
        given = ",".join(map(str, given)) if isinstance(given, Sequence) else str(given)
    entries, position = [], 0
    while position < len(given):
        match = _ENTRY.match(given, position)
        shape = tuple(map(int, re.findall(r"\d+", match["sizes"]))) if match else ()
        if match is None or not all(shape):
            raise InputError(
                f"--input-shape {given!r} is not understood. Give sizes above zero, as in 1,3,224,224, or "
                "'ids=1,128:int64 mask=1,128:int64' for several inputs."
            )
        if math.prod(shape) > MOST_ELEMENTS:
            raise InputError(f"--input-shape {spell(shape)} has over {MOST_ELEMENTS:,} elements, the limit.")
        entries.append(Port(match["name"] or "", shape, np.dtype(match["type"].lower()) if match["type"] else None))
        position = match.end()
    return entries


def pin(ports: Sequence[Port], entries: Sequence[Port]) -> list[Port]:
    """Shapes without names go to the inputs in order. A lone one goes to every input that it suits."""
    ports = [part for port in ports for part in _parts(port, entries)]
    names = [port.name for port in ports]
    if len(entries) > len(ports):
        raise InputError(f"--input-shape gives {len(entries)} shapes, but the model's inputs are: {', '.join(names)}.")
    if len(entries) == 1 and not entries[0].name:
        leading = leading_ports(ports)
        suited = [port for port in ports if port.shape is not None and _suits(entries[0], port)]
        alike = [port for port in leading[1:] if port.shape is None and len(entries[0].shape or ()) == 2]
        chosen = {port.name: entries[0] for port in (leading[0], *suited, *alike)}
    elif len(entries) == len(leading_ports(ports)) == 1 and entries[0].name not in names and ports[0].shape is None:
        chosen = {names[0]: entries[0]}  # PyTorch's one argument has no name that users would know
    else:
        chosen = {entry.name or name: entry for entry, name in zip(entries, names)}
    for name in chosen.keys() - names:
        raise InputError(f"--input-shape: the model has no input {name!r}.{suggestion(name, names)}")
    return [_pinned(port, chosen[port.name]) if port.name in chosen else port for port in ports]


def _parts(port: Port, entries: Sequence[Port]) -> list[Port]:
    """An argument that is a dict or a list becomes one input for each `ARGUMENT.KEY` among the entries."""
    parts = [Port(entry.name) for entry in entries if entry.name.startswith(f"{port.name}.")]
    return parts if parts and port.is_argument else [port]


def _suits(entry: Port, port: Port) -> bool:
    if port.shape is None or entry.shape is None:
        return True
    return len(port.shape) == len(entry.shape) and all(
        own in (None, size) for own, size in zip(port.shape, entry.shape)
    )


def _pinned(port: Port, entry: Port) -> Port:
    if not _suits(entry, port):
        raise InputError(
            f"--input-shape {spell(entry.shape or ())} does not fit input {port.name!r}, which is "
            f"{spell(port.shape or ())}. Only the sizes shown as ? can be chosen; export the model again for others."
        )
    return replace(port, shape=entry.shape, dtype=port.dtype or entry.dtype, pinned_by_user=True)
