"""Whether outputs from a vendor's runtime, or from a board, are as good as our simulation promised."""

import math
from collections.abc import Sequence

import numpy as np

from calibrate.metrics.basic import decibels, power
from targets.base.encoding import Array
from targets.base.runtime import Feed
from targets.base.yaml_file import Strict

# Integer kernels round a little differently from Q/DQ in float, which costs up to this much.
MARGIN_DB = 1.0
# However much the samples scatter, twice the promised noise power is a failure.
MOST_SAMPLING_NOISE_DB = 2.0
# Beyond this, a runtime's own tables and float arithmetic set the error, and no longer our scales.
FLOOR_DB = 50.0
_STANDARD_ERRORS = 2.5


class OutputGap(Strict):
    """One output of the chip: its SQNR against fp32 on the same samples, as simulated and as measured."""

    name: str
    simulated_db: float
    measured_db: float
    # How far `measured_db` may lie under `simulated_db`: a fixed margin plus the sampling noise.
    allowed_gap_db: float
    # The measured outputs against the simulated ones.
    against_simulation_db: float

    @property
    def is_wide(self) -> bool:
        return self.simulated_db - self.measured_db > self.allowed_gap_db

    @property
    def passed(self) -> bool:
        return not self.is_wide or self.measured_db >= FLOOR_DB

    def __str__(self) -> str:
        return f"{self.name}: SQNR {self.measured_db:.1f} dB, against {self.simulated_db:.1f} dB simulated"


def output_gaps(exact: Sequence[Feed], simulated: Sequence[Feed], measured: Sequence[Feed]) -> tuple[OutputGap, ...]:
    return tuple(
        _gap(name, *([sample[name] for sample in side] for side in (exact, simulated, measured))) for name in exact[0]
    )


def gap_failures(gaps: Sequence[OutputGap], where: str) -> list[str]:
    return [
        f"{where}, output {gap}. Rounding and sampling noise explain at most {gap.allowed_gap_db:.1f} dB."
        for gap in gaps
        if not gap.passed
    ]


def _gap(name: str, exact: list[Array], simulated: list[Array], measured: list[Array]) -> OutputGap:
    signal = sum(map(_signal, exact))
    promised, found = (np.array(list(map(_noise, exact, side))) for side in (simulated, measured))
    if exact[0].dtype.kind == "f":
        sampling = _sampling_noise_db(promised, found)
    else:
        # Changed labels are rare events: a count of n scatters by its square root, and 0 stands for "under 1".
        promised, found = promised + 1 / len(exact), found + 1 / len(exact)
        sampling = 10 * math.log10(1 + _STANDARD_ERRORS / math.sqrt(promised.sum()))
    return OutputGap(
        name=name,
        simulated_db=decibels(signal, promised.sum()),
        measured_db=decibels(signal, found.sum()),
        allowed_gap_db=MARGIN_DB + sampling,
        against_simulation_db=decibels(signal, sum(map(_noise, simulated, measured))),
    )


def _signal(exact: Array) -> float:
    return power(exact[np.isfinite(exact)]) if exact.dtype.kind == "f" else exact.size


def _noise(exact: Array, actual: Array) -> float:
    if exact.shape != actual.shape:
        return _signal(exact)
    if exact.dtype.kind != "f":
        return float(np.count_nonzero(exact != actual))
    finite = np.isfinite(exact)
    return power(np.subtract(exact[finite], actual[finite], dtype=np.float64))


def _sampling_noise_db(promised: Array, found: Array) -> float:
    """The scatter of the ratio of two sums over paired samples, by the delta method."""
    if len(promised) < 2 or not (0 < promised.sum() < math.inf and 0 < found.sum() < math.inf):
        return MOST_SAMPLING_NOISE_DB
    error = np.std(found / found.mean() - promised / promised.mean(), ddof=1) / math.sqrt(len(promised))
    return min(_STANDARD_ERRORS * float(error) * 10 / math.log(10), MOST_SAMPLING_NOISE_DB)
