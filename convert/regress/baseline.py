"""Accepted results: a small YAML file for git, and a sidecar with the per-sample and per-layer data.

The YAML file names each case's sidecar entry by its digest, so the two can never be mismatched.
"""

import gzip
import math
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import Field, ValidationError, field_validator

from convert.regress.files import digest, replacing, write_whole
from convert.regress.metrics import METRICS, metric_name
from convert.regress.records import Details, Origin
from targets.base.errors import InputError
from targets.base.yaml_file import Strict, checked, read_yaml, write_yaml

LARGEST_SIDECAR = 1 << 30


class Entry(Strict):
    figures: dict[str, int | float] = Field(default_factory=dict)
    refusal: str | None = None
    origin: Origin
    details: str

    @field_validator("figures")
    @classmethod
    def _figures_are_ours(cls, figures: dict[str, float]) -> dict[str, float]:
        for key, value in figures.items():
            if metric_name(key) not in METRICS or not math.isfinite(value):
                raise ValueError(f"`{key}: {value}` is no figure that a run writes")
        return figures


class Evidence(Strict):
    """One case in the sidecar."""

    details: Details
    # A digest of each part of the target's table.
    table: dict[str, str]

    @property
    def key(self) -> str:
        return digest(self.model_dump())


class _File(Strict):
    version: Literal[1]
    cases: dict[str, Entry]


class _Sidecar(Strict):
    version: Literal[1]
    cases: dict[str, Evidence]


@dataclass(frozen=True)
class Known:
    """One case, in the baseline or in this run. `evidence` is None where the sidecar lacks it."""

    entry: Entry
    evidence: Evidence | None


def default_baseline(suite: Path) -> Path:
    return suite.with_suffix(".baseline.yaml")


def sidecar_of(baseline: Path) -> Path:
    return baseline.with_suffix(".json.gz")


def read_baseline(path: Path) -> dict[str, Known]:
    """Empty where there is no file."""
    while path.exists():
        inode = path.stat().st_ino
        entries, evidence = checked(_File, read_yaml(path), path).cases, _read_sidecar(sidecar_of(path))
        if path.stat().st_ino == inode:  # else another run replaced it between the two reads
            return {name: Known(entry, evidence.get(entry.details)) for name, entry in entries.items()}
    return {}


def replace_in_baseline(path: Path, accepted: Mapping[str, Known], dropped: Collection[str]) -> None:
    """The sidecar serves both baselines while one replaces the other, so a kill at any moment leaves a whole pair."""
    with FileLock(path.with_name(f".{path.name}.lock")):
        old = read_baseline(path)
        new = {name: known for name, known in (old | dict(accepted)).items() if name not in dropped}
        _write_sidecar(sidecar_of(path), [*old.values(), *new.values()])
        entries = _File(version=1, cases={name: new[name].entry for name in sorted(new)})
        with replacing(path) as partial:
            write_yaml(entries.model_dump(mode="json", exclude_defaults=True), partial)
        _write_sidecar(sidecar_of(path), new.values())


def _read_sidecar(path: Path) -> dict[str, Evidence]:
    try:
        with gzip.open(path) as file:
            data = b"".join(iter(lambda: file.read(1 << 20) if file.tell() < LARGEST_SIDECAR else b"", b""))
        return _Sidecar.model_validate_json(data).cases
    except FileNotFoundError:
        return {}
    except (OSError, EOFError, zlib.error, ValidationError) as error:
        raise InputError(
            f"{path} is damaged, from another release, or over {LARGEST_SIDECAR >> 30} GB unpacked. "
            "Restore it, or remove it and run with --update-baseline."
        ) from error


def _write_sidecar(path: Path, cases: Collection[Known]) -> None:
    evidence = {known.entry.details: known.evidence for known in cases if known.evidence is not None}
    text = _Sidecar(version=1, cases=dict(sorted(evidence.items()))).model_dump_json(exclude_defaults=True)
    write_whole(path, gzip.compress(text.encode(), mtime=0))
