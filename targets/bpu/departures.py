"""Reads what hb_mapper did from its log and compares that with what was handed over."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from targets.base.types import code_range
from targets.bpu.sheet import Expected

_ROW = re.compile(r"^(\S+)\s+(BPU|CPU)\s+(id\(\d+\)|--)\s+(\S+)(.*)$", re.MULTILINE)
# Relative and absolute: the log prints six digits, and no more than six decimals.
_THRESHOLD_TOLERANCE = (1e-4, 0.5e-6)
# hb_mapper lists a Reshape at the edge of a subgraph under the CPU, and widens the result of an ArgMax there.
_FREE_OPS = {"Cast", "Reshape"}


@dataclass(frozen=True)
class Row:
    """One line of the log's table of nodes. `threshold` and `type` describe the first input."""

    name: str
    on_cpu: bool
    subgraph: str | None
    op: str
    threshold: float | None
    type: str | None


def read_rows(log: str) -> list[Row]:
    """Other versions print other last columns, which are then left unread."""
    rows = []
    for name, place, subgraph, op, rest in _ROW.findall(log):
        tail = re.fullmatch(r"\s+\S+\s+([\d.e+-]+)\s+(\w+)\s*", rest)
        threshold, type_ = (None if tail[1] == "--" else float(tail[1]), tail[2]) if tail else (None, None)
        rows.append(Row(name, place == "CPU", None if subgraph == "--" else subgraph, op, threshold, type_))
    return rows


def count_subgraphs(rows: Sequence[Row]) -> int:
    return len({row.subgraph for row in rows if row.subgraph})


def departures(rows: Sequence[Row], expectations: Mapping[str, Expected]) -> Iterator[str]:
    for row in rows:
        expected = expectations.get(row.name) or _origin(row.name, expectations)
        if row.op == "Transpose" and expected is None:  # hb_mapper's own change of layout
            continue
        if row.on_cpu and row.op not in _FREE_OPS and not (expected and expected.on_cpu):
            yield f"{expected.node if expected else row.name}: hb_mapper runs {row.op} in float on the CPU"
        elif not row.on_cpu and row.name in expectations and row.op not in _FREE_OPS:
            yield from _changes(row, expectations[row.name])


def _origin(name: str, expectations: Mapping[str, Expected]) -> Expected | None:
    """hb_mapper names the parts of a node that it splits after that node."""
    prefixes = (name[:end] for end in range(len(name), 0, -1))
    return next((expectations[prefix] for prefix in prefixes if prefix in expectations), None)


def _changes(row: Row, expected: Expected) -> Iterator[str]:
    """hb_mapper may swap the operands of a sum or product, so any of the planned ones will do."""
    planned = expected.reads
    thresholds = [each.scale.item() * code_range(each.type)[1] for each in planned]
    if expected.on_cpu:
        yield f"{expected.node}: hb_mapper quantizes {row.op}, which was validated in float"
    elif planned and row.type in ("int8", "int16") and row.type not in {each.type for each in planned}:
        yield f"{expected.node}: hb_mapper gives it {row.type} input instead of {planned[0].type}"
    elif planned and row.threshold and not np.isclose(thresholds, row.threshold, *_THRESHOLD_TOLERANCE).any():
        yield f"{expected.node}: hb_mapper changed its threshold from {thresholds[0]:.6g} to {row.threshold:.6g}"
