"""The op table of each QNN backend, put together from the files in `data/`."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from targets.base.yaml_file import read_yaml

Row = dict[str, Any]

# For each backend, the column of `backends.yaml` that decides each of its types.
COLUMNS: dict[str, dict[str, str]] = {
    "cpu": {"uint8": "cpu-int8", "fp32": "cpu-fp32", "plain": "cpu-fp32"},
    "gpu": dict.fromkeys(("fp16", "fp32", "plain"), "gpu"),
    "dsp": dict.fromkeys(("uint8", "plain"), "dsp"),
    "hta": dict.fromkeys(("uint8", "uint16"), "hta"),
    "lpai-v5": dict.fromkeys(("int8", "int16"), "lpai-v5"),
    "lpai-v6": dict.fromkeys(("int8", "int16"), "lpai-v6"),
    "htp": {
        "uint8": "htp-8",
        "uint16": "htp-16",
        "int16": "htp-16",
        "fp16": "htp-fp16",
        "bf16": "htp-bf16",
        "plain": "htp-plain",
    },
}


@functools.cache
def data(name: str) -> dict[str, Any]:
    return read_yaml(Path(__file__).parent / "data" / f"{name}.yaml")


def load(table: str) -> dict[str, Row]:
    rows = {op: _listed_row(op, COLUMNS[table]) for op in data("onnx")["native"]}
    if table == "htp":
        rows = {op: _corrected_for_htp(op, row) for op, row in rows.items()}
    return rows


def variants(op: str) -> dict[str, list[Row]]:
    """The QNN ops that an ONNX op may become, each with the conditions under which it does."""
    native = data("onnx")["native"][op]
    return {native: []} if isinstance(native, str) else native


def _listed_row(op: str, columns: dict[str, str]) -> Row:
    """What the vendor's op table says."""
    backends = data("backends")["ops"]
    offered = {
        native: [type_ for type_, column in columns.items() if column in backends[native].split()]
        for native in variants(op)
    }
    types = [type_ for type_ in columns if any(type_ in each for each in offered.values())]
    return {
        "native": ", ".join(offered),
        "types": types,
        "limits": [*_variant_limits(op, types, offered), *data("onnx")["limits"].get(op, ())],
        "tied": op in data("onnx")["tied"],
    }


def _variant_limits(op: str, types: list[str], offered: dict[str, list[str]]) -> Iterator[Row]:
    for native, conditions in variants(op).items():
        if lacking := [type_ for type_ in types if type_ not in offered[native]]:
            message = f"it would be a {native}, which this backend lacks in {', '.join(lacking)}"
            yield {"types": lacking, "when": conditions, "message": message}


def _corrected_for_htp(op: str, row: Row) -> Row:
    changes = dict(data("htp")["ops"].get(op, {}))
    types = {*row["types"], *changes.pop("add", ())}.difference(changes.pop("drop", ()))
    if op not in data("htp")["signed_16"]:
        types.discard("int16")
    limits = [*row["limits"], *changes.pop("limits", ())]
    return row | changes | {"types": [type_ for type_ in COLUMNS["htp"] if type_ in types], "limits": limits}
