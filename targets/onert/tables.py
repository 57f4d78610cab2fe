"""The ONNX op table of a backend, derived from the Circle kernels that it has."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from targets.base.yaml_file import read_builtin
from targets.onert.kernels import BACKENDS, kernel

_TYPES = ("uint8", "int8", "fp32")
_RECIPE_KEYS = ("needs", "only", "plain", "cases", "cpu", "acl")

Row = dict[str, Any]


def load(table: str) -> dict[str, Row]:
    if table not in BACKENDS:
        raise KeyError(table)
    rows = {name: _row(recipe, table) for name, recipe in _recipes().items()}
    if table == "cpu":
        return rows
    return {name: row | _fallback(_row(_recipes()[name], "cpu")) for name, row in rows.items()}


def _recipes() -> dict[str, Row]:
    return dict(read_builtin(Path(__file__).with_name("ops.yaml"))["ops"])


def _row(recipe: Row, backend: str) -> Row:
    available = _common_types(backend, recipe["needs"])
    types = [type_ for type_ in available if type_ in recipe.get("only", _TYPES)]
    if recipe.get("plain") and "fp32" in available:
        types.append("plain")
    own = recipe.get("cpu" if backend == "cpu" else "acl", {})
    row = {key: value for key, value in recipe.items() if key not in _RECIPE_KEYS} | own
    limits = [*recipe.get("limits", ()), *own.get("limits", ()), *_case_limits(recipe, backend, types)]
    return (
        row | _corrections(recipe, backend) | {"types": types, "limits": limits, "native": ", ".join(recipe["needs"])}
    )


def _common_types(backend: str, kernels: Sequence[str]) -> list[str]:
    return [type_ for type_ in _TYPES if all(type_ in kernel(backend, name).types for name in kernels)]


def _case_limits(recipe: Row, backend: str, types: Sequence[str]) -> list[Row]:
    limits = []
    for case in recipe.get("cases", ()):
        available = _common_types(backend, case["needs"])
        if lacking := [type_ for type_ in types if type_ not in available]:
            where = f"only in {' and '.join(available)}" if available else "in no type"
            message = f"{case['what']} needs {' and '.join(case['needs'])}, which {backend} has {where}"
            limits.append({"types": lacking, "when": case["when"], "message": message})
    return limits


def _corrections(recipe: Row, backend: str) -> Row:
    """A row that rests on a corrected kernel says so."""
    for name in recipe["needs"]:
        if (found := kernel(backend, name)).source != "table":
            return {"source": found.source, "note": f"{name}: {found.note}"}
    return {}


def _fallback(cpu_row: Row) -> Row:
    """What ACL refuses goes to the cpu backend, in float."""
    return {"fallback": bool(cpu_row["types"]), "fallback_limits": cpu_row["limits"]}
