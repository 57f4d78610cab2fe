"""The op tables: `ops/NAME.yaml` lists ops that share a row together."""

from pathlib import Path
from typing import Any

from targets.base.yaml_file import read_yaml


def load(table: str) -> dict[str, dict[str, Any]]:
    """One row per op. The CPU takes what the BPU cannot, unless the row says otherwise."""
    groups = read_yaml(Path(__file__).parent / "ops" / f"{table}.yaml")["rows"]
    return {
        op: {"fallback": True} | {key: value for key, value in group.items() if key != "ops"}
        for group in groups
        for op in group["ops"]
    }
