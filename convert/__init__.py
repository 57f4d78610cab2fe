"""Get a PyTorch model onto an NPU.

    result = convert.run(model, target="bpu-x3", calib="data/")

Names are imported on first use, so that `convert --help` starts at once.
"""

import importlib
from typing import TYPE_CHECKING

from convert.shadowing import refuse_shadowed_packages

if TYPE_CHECKING:
    from convert.api import check, load, run
    from convert.board.compare import compare
    from convert.candidate import Candidate
    from convert.comparison import Comparison
    from convert.job import Job
    from convert.placement import Check
    from convert.result import Report, Result
    from quantize.request import Override
    from targets.base.errors import ConvertError

__all__ = [
    "Candidate",
    "Check",
    "Comparison",
    "ConvertError",
    "Job",
    "Override",
    "Report",
    "Result",
    "check",
    "compare",
    "load",
    "run",
]

_HOMES = {
    "convert.api": ("check", "load", "run"),
    "convert.board.compare": ("compare",),
    "convert.comparison": ("Comparison",),
    "convert.candidate": ("Candidate",),
    "convert.job": ("Job",),
    "convert.placement": ("Check",),
    "convert.result": ("Report", "Result"),
    "quantize.request": ("Override",),
    "targets.base.errors": ("ConvertError",),
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            refuse_shadowed_packages()
            return getattr(importlib.import_module(home), name)
    raise AttributeError(f"module 'convert' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
