"""One model on several targets or precisions."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from convert.board.verify import ProofLevel
from convert.output import COMPARISON_FILE
from convert.records import read_record
from convert.result import Report, Result
from convert.summary import comparison_summary
from convert.tables import data_frame
from targets.base.errors import unknown
from targets.base.yaml_file import Strict

if TYPE_CHECKING:
    import pandas


class Pair(Strict):
    """One target at one precision: why it is impossible, or its folder and main figures."""

    target: str
    precision: str
    refusal: str | None = None
    folder: str | None = None
    failures: tuple[str, ...] = ()
    # Of the worst output.
    sqnr_db: float | None = None
    kl: float | None = None
    agreement: float | None = None
    quantized_bytes: int | None = None
    npu_share: float | None = None
    segments: int | None = None
    proof: ProofLevel | None = None

    @classmethod
    def of(cls, report: Report, folder: str) -> Self:
        worst = report.validation.worst
        return cls(
            target=report.target.name,
            precision=report.precision,
            folder=folder,
            failures=report.failures,
            sqnr_db=worst.least_sqnr_db,
            kl=worst.kl,
            agreement=worst.agreement,
            quantized_bytes=report.model.quantized_bytes,
            npu_share=report.placement.npu_share,
            segments=report.placement.segments,
            proof=report.proof.level,
        )


class ComparisonReport(Strict):
    """comparison.json."""

    version: Literal[1] = 1
    model: str
    pairs: tuple[Pair, ...]
    files: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Comparison:
    """Iterate for the results, or pick one by its folder's name: `comparison["bpu-x3-int8"]`."""

    report: ComparisonReport
    folder: Path
    results: dict[str, Result]

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """The comparison that an earlier run left in `folder`."""
        report = read_record(ComparisonReport, Path(folder, COMPARISON_FILE))
        names = (pair.folder for pair in report.pairs if pair.folder)
        return cls(report, Path(folder), {name: Result.load(Path(folder, name)) for name in names})

    @property
    def passed(self) -> bool:
        """Whether no pair has a failure. A pair that the target cannot do is an answer, not a failure."""
        return not any(pair.failures for pair in self.report.pairs)

    def to_pandas(self) -> "pandas.DataFrame":
        """One row per pair."""
        return data_frame(pair.model_dump() for pair in self.report.pairs)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results.values())

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, name: str) -> Result:
        if name not in self.results:
            raise unknown("result", str(name), self.results)
        return self.results[name]

    def __repr__(self) -> str:
        return comparison_summary(self.report, self.folder)

    def _repr_html_(self) -> str:
        from convert.report.notebook import comparison_html

        return comparison_html(self.report)
