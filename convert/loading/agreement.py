"""Whether a converted graph still computes what its original does."""

from collections.abc import Iterable, Mapping

import numpy as np
import onnx_ir as ir

from calibrate.metrics.basic import MOST_DB, sqnr_db
from calibrate.samples.dataset import Samples
from targets.base.encoding import Array
from targets.base.errors import InputError
from targets.base.runtime import Feed, Session

# Float32 rounding alone leaves 80 dB or more in all but ill-conditioned networks; a wrong op leaves under 30.
LEAST_SQNR_DB = 45.0


def run_reference(model: ir.Model, feeds: Samples, name: str) -> list[Feed]:
    """Turns ONNX Runtime's refusals, which share no base class, into a message about the model."""
    try:
        session = Session(model)
    except Exception as error:
        raise InputError(f"ONNX Runtime cannot load {name}: {_reason(error)}") from error
    results: list[Feed] = []
    for index, feed in enumerate(feeds):
        try:
            results.append(session.run(feed))
        except Exception as error:
            raise InputError(f"{name} does not run on {feeds.name(index)}: {_reason(error)}") from error
    return results


def _reason(error: Exception) -> str:
    return " ".join(str(error).rsplit(" : ", 1)[-1].split())[:500]


def worst_sqnr(expected: Iterable[Mapping[str, Array]], found: Iterable[Mapping[str, Array]]) -> tuple[float, str]:
    """The lowest SQNR of any output on any sample, and that output."""
    pairs = zip(expected, found, strict=True)
    return min((_sqnr(wanted[name], got[name]), name) for wanted, got in pairs for name in wanted)


def _sqnr(expected: Array, found: Array) -> float:
    if np.shape(expected) != np.shape(found):
        return -MOST_DB
    signal, other = np.asarray(expected, np.float64), np.asarray(found, np.float64)
    finite = np.isfinite(signal)
    if not np.array_equal(signal[~finite], other[~finite], equal_nan=True) or not np.isfinite(other[finite]).all():
        return -MOST_DB
    return sqnr_db(signal[finite], other[finite])
