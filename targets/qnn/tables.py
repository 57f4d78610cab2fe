"""The op table of each QNN backend, put together from the files in `data/`."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from targets.base.yaml_file import read_builtin

Row = dict[str, Any]

# For each backend, the column of `backends.yaml` that decides each of its types.
COLUMNS: dict[str, dict[str, str]] = {
    "cpu": {"uint8": "cpu-int8", "fp32": "cpu-fp32", "plain": "cpu-fp32"},
    "gpu": dict.fromkeys(("fp16", "plain"), "gpu"),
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
_CONSTANT_PARAMETERS = {"of": "constant_parameters", "one_of": [True], "source": "docs"}


@functools.cache
def data(name: str) -> dict[str, Any]:
    return read_builtin(Path(__file__).parent / "data" / f"{name}.yaml")


@functools.cache
def load(table: str) -> dict[str, Row]:
    rows = {op: _listed_row(op, COLUMNS[table]) for op in data("onnx")["native"]}
    if table == "htp":
        rows = {op: _corrected_for_htp(op, row) for op, row in rows.items()}
    return {op: row | {"limits": _narrowed(row["limits"], row["types"])} for op, row in rows.items()}


def variants(op: str) -> dict[str, list[Row]]:
    """The QNN ops that an ONNX op may become, each with the conditions under which it does."""
    native = data("onnx")["native"][op]
    return {native: []} if isinstance(native, str) else native


def _listed_row(op: str, columns: dict[str, str]) -> Row:
    """What the vendor's op table says."""
    backends, onnx = data("backends")["ops"], data("onnx")
    offered = {
        native: [type_ for type_, column in columns.items() if column in backends[native].split()]
        for native in variants(op)
    }
    types = [type_ for type_ in columns if any(type_ in each for each in offered.values())]
    limits = [*_variant_limits(op, types, offered), *[_CONSTANT_PARAMETERS] * (op in onnx["constant_parameters"])]
    ports = onnx["ports"].get(op, [])
    return {"native": ", ".join(offered), "types": types, "limits": limits, "ports": ports, "tied": op in onnx["tied"]}


def _variant_limits(op: str, types: list[str], offered: dict[str, list[str]]) -> Iterator[Row]:
    for native, conditions in variants(op).items():
        if lacking := [type_ for type_ in types if type_ not in offered[native]]:
            message = f"it would be a {native}, which this backend lacks in {', '.join(lacking)}"
            yield {"types": lacking, "when": conditions, "message": message}


def _corrected_for_htp(op: str, row: Row) -> Row:
    htp = data("htp")
    changes = dict(htp["ops"].get(op, {}))
    if "add" in changes or "drop" in changes:
        changes["source"] = "compiler"
    types = {*row["types"], *changes.pop("add", ())}.difference(changes.pop("drop", ()))
    if op not in htp["signed_16"]:
        types.discard("int16")
    ranks = [
        {"of": "largest_rank", "max": 4, "types": each.get("types")} for each in htp["rank_4"] if op in each["ops"]
    ]
    traps = changes.pop("traps", [])
    found = [{"source": "compiler"} | limit for limit in (*ranks, *changes.pop("limits", ()), *traps)]
    return {
        **row,
        **changes,
        "types": [type_ for type_ in COLUMNS["htp"] if type_ in types],
        "limits": [*row["limits"], *found, *_sdk_limits(op)],
        "fallback_limits": [
            trap | {"types": None, "source": "compiler"} for trap in (*traps, *htp["traps_of_every_op"])
        ],
    }


def _sdk_limits(op: str) -> Iterator[Row]:
    """Newest first, so that a refusal names the SDK that lifts it."""
    for sdk, arrivals in reversed(data("htp_history")["arrivals"].items()):
        for arrival in arrivals:
            for native, conditions in variants(op).items():
                if native in arrival["ops"]:
                    at_rank_5 = [{"of": "largest_rank", "min": 5}] if arrival.get("rank_5") else []
                    types = arrival.get("types")
                    what = arrival.get("what", native) + " at rank 5" * bool(at_rank_5)
                    yield {
                        "before_sdk": sdk,
                        "source": arrival.get("source", "table"),
                        "types": types,
                        "when": [*conditions, *at_rank_5, *arrival.get("when", ())],
                        "message": f"the HTP lacks {what}" + (f" in {', '.join(types)}" if types else ""),
                    }


def _narrowed(limits: list[Row], types: list[str]) -> list[Row]:
    """Without the limits on types that the op does not have anyway."""
    return [limit for limit in limits if set(limit.get("types") or types).intersection(types)]
