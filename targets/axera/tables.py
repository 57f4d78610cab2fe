"""The rows of an Axera op table, with the types that Pulsar2's guides give them."""

from pathlib import Path
from typing import Any

from targets.base.yaml_file import read_builtin

_FILES = {"m57": Path(__file__).with_name("m57.yaml")}


def load(table: str) -> dict[str, Any]:
    data = read_builtin(_FILES[table])
    rows = {name: {"types": _types(name, data), **row} for name, row in data["ops"].items()}
    return rows | {name: {"note": "an op of Axera's own, with no ONNX form"} for name in data["vendor_only"]}


def _types(name: str, data: dict[str, Any]) -> list[str]:
    if name in data["only_plain"]:
        return ["plain"]
    return ["uint8", "uint16", *(type_ for type_ in ("fp32", "plain") if name in data[f"also_{type_}"])]
