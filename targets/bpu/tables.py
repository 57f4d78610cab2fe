"""The op tables in `ops/`. A table lists groups of ops with what they share, and may extend another.

An op may be in several groups: its limits add up, and for anything else the last group wins.
"""

from pathlib import Path
from typing import Any

from targets.base.yaml_file import read_builtin

_ADDITIVE = ("limits", "fallback_limits")


def load(table: str) -> dict[str, dict[str, Any]]:
    data = read_builtin(Path(__file__).parent / "ops" / f"{table}.yaml")
    rows = load(data["extends"]) if "extends" in data else {}
    for group in data["groups"]:
        for op in group["ops"]:
            row = rows.setdefault(op, {"fallback": True, "fallback_limits": data.get("fallback_limits", [])})
            row |= {key: row.get(key, []) + value if key in _ADDITIVE else value for key, value in group.items()}
            del row["ops"]
    return rows
