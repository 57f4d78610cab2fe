"""What a conversion found: `Report` is report.json, and `Result` is a report with its model."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from numpy.typing import ArrayLike

from convert.board.verify import Proof
from convert.diagnosis import Diagnosis
from convert.faults import stage
from convert.inference import run_batches
from convert.output import QUANTIZED_FILE, REPORT_FILE
from convert.placement import PlacementReport
from convert.records import read_record
from convert.summary import result_summary
from convert.tables import data_frame
from convert.validation import Validation
from targets.base.encoding import Array
from targets.base.errors import InputError, unknown
from targets.base.runtime import Session
from targets.base.yaml_file import Strict

if TYPE_CHECKING:
    import pandas

    from convert.candidate import Candidate


class TensorInfo(Strict):
    name: str
    shape: tuple[int, ...]
    type: str


class ModelInfo(Strict):
    name: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    multiplies: int
    # Of model.fp32.onnx and model.quant.onnx, or until they are saved, of their constants.
    fp32_bytes: int
    quantized_bytes: int


class TargetInfo(Strict):
    name: str
    vendor: str
    description: str
    soc: int | None
    sdk: str | None


class SampleInfo(Strict):
    calibration: int
    validation: int
    # False only where a lone sample had to serve for both calibration and validation.
    held_out: bool
    preprocessing: dict[str, Any]
    preprocessing_source: str
    # The lowest and the highest value fed to each input.
    input_ranges: dict[str, tuple[float, float]]


class MixedPrecision(Strict):
    """Shares at 16 bits, from 0 to 1, and the nodes that `auto` moved there."""

    wide_multiplies: float
    wide_activations: float
    widened: tuple[str, ...]


class Deployment(Strict):
    # To be run in deploy/.
    command: str
    notes: tuple[str, ...]


class Report(Strict):
    """Described in docs/report-json.md."""

    version: Literal[1] = 1
    # Why the exit code is 1: a gate, --verify, or a plainly broken model.
    failures: tuple[str, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    model: ModelInfo
    target: TargetInfo
    # As asked for, and the activation type that it starts from.
    precision: str
    activation_type: str
    samples: SampleInfo
    validation: Validation
    placement: PlacementReport
    mixed_precision: MixedPrecision
    diagnosis: Diagnosis
    proof: Proof = Proof()
    # None, and no files, until the result is saved.
    deploy: Deployment | None = None
    files: tuple[str, ...] = ()
    recipe: dict[str, Any]
    libraries: dict[str, str]

    @property
    def passed(self) -> bool:
        return not self.failures


@dataclass(frozen=True, repr=False)
class Result:
    """One model converted for one target at one precision."""

    report: Report
    # None until the result is saved.
    folder: Path | None = None
    # What `save` writes. Only a result of `Candidate.validate` has it.
    candidate: "Candidate | None" = None

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """The result that an earlier run left in `folder`."""
        return cls(read_record(Report, Path(folder, REPORT_FILE)), Path(folder))

    @property
    def passed(self) -> bool:
        """False if a gate or `verify` failed, or the model is plainly broken. `report.failures` says why."""
        return self.report.passed

    def save(self, out: str | os.PathLike[str] | None = None) -> "Result":
        """Write the models, deploy/ and the reports, verifying them if asked. Returns the saved result."""
        if self.candidate is None:
            raise InputError(f"This result is already saved, in {self.folder}.")
        from convert.saving import save  # it imports this module

        return save(self.candidate, self.report, out)

    def run(self, inputs: Mapping[str, ArrayLike] | ArrayLike) -> dict[str, Array]:
        """The quantized model's outputs by name, for one preprocessed sample or several along the first axis."""
        return run_batches(
            self._session, {each.name: (each.shape, each.type) for each in self.report.model.inputs}, inputs
        )

    def to_pandas(self, table: Literal["nodes", "layers", "outputs"] = "nodes") -> "pandas.DataFrame":
        """Where each node runs, what each layer costs in accuracy, or the error of each output."""
        tables: dict[str, Sequence[Strict]] = {
            "nodes": self.report.placement.nodes,
            "layers": self.report.diagnosis.layers,
            "outputs": self.report.validation.outputs,
        }
        if table not in tables:
            raise unknown("table", table, tables)
        return data_frame(row.model_dump() for row in tables[table])

    @functools.cached_property
    def _session(self) -> Session:
        if self.candidate is not None:
            return self.candidate.session
        assert self.folder is not None
        with stage(f"loading {self.folder / QUANTIZED_FILE}"):
            return Session(self.folder / QUANTIZED_FILE)

    def __repr__(self) -> str:
        return result_summary(self.report, self.folder)

    def _repr_html_(self) -> str:
        from convert.report.notebook import result_html

        return result_html(self.report)
