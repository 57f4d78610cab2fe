"""Which Circle operators each backend of onert runs, and in which types."""

import functools
from dataclasses import dataclass
from pathlib import Path

from targets.base.yaml_file import read_builtin

BACKENDS = ("cpu", "acl_cl", "acl_neon")


@dataclass(frozen=True)
class Kernel:
    types: tuple[str, ...] = ()
    source: str = "table"
    note: str = ""


def kernel(backend: str, name: str) -> Kernel:
    return _kernels().get((backend, name), Kernel())


@functools.cache
def _kernels() -> dict[tuple[str, str], Kernel]:
    data = read_builtin(Path(__file__).with_name("kernels.yaml"))
    return {
        (backend, name): Kernel(tuple(row[backend]), row.get("source", "table"), row.get("note", ""))
        for row in (*data["listed"], *data["corrections"])
        for name in row["kernels"]
        for backend in BACKENDS
        if backend in row
    }
