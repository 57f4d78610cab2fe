"""The proof that a rewrite kept the function: run the graph before and after, and compare."""

from collections.abc import Iterable

import numpy as np
import onnx_ir as ir

from targets.base.encoding import Array
from targets.base.errors import ConvertError
from targets.base.runtime import Feed, Session

# Reordered float32 sums stay far below this in deep networks, and a wrong rewrite lies far above.
TOLERANCE = 1e-3


class RewriteError(ConvertError):
    """A rewrite changed what the model computes. The fault is this program's."""


def assert_equivalent(before: ir.Model, after: ir.Model, feeds: Iterable[Feed], tolerance: float = TOLERANCE) -> None:
    """Raise unless every output agrees to within `tolerance` times its largest finite magnitude."""
    feeds = list(feeds)
    # One session at a time: each holds a copy of the weights.
    expected, found = (list(map(Session(model).run, feeds)) for model in (before, after))
    for wanted, got in zip(expected, found):
        if list(wanted) != list(got):
            raise RewriteError(f"Rewriting the graph changed its outputs from {list(wanted)} to {list(got)}.")
        for name in wanted:
            if (problem := _difference(np.asarray(wanted[name]), np.asarray(got[name]), tolerance)) is not None:
                raise RewriteError(
                    f"Rewriting the graph changed the output {name!r}: {problem}. This is a fault in npu-convert; "
                    "please report it with the model."
                )


def _difference(wanted: Array, got: Array, tolerance: float) -> str | None:
    if (wanted.shape, wanted.dtype) != (got.shape, got.dtype):
        return f"{wanted.dtype}{list(wanted.shape)} became {got.dtype}{list(got.shape)}"
    if wanted.dtype.kind == "f":
        peak = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0.0))
        wrong = ~np.isclose(got, wanted, rtol=0.0, atol=tolerance * peak, equal_nan=True)
    else:
        wrong = np.asarray(wanted != got)
    if not wrong.any():
        return None
    return f"{wrong.sum()} of {wrong.size} values differ, such as {got[wrong][0]} for {wanted[wrong][0]}"
