"""What a conversion found: `Report` is report.json, and `Result` is a report with its model."""

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from numpy.typing import ArrayLike
from pydantic import ValidationError

from convert.diagnosis import Diagnosis
from convert.tables import data_frame
from convert.validation import Validation
from targets.base.encoding import Array
from targets.base.errors import InputError, unknown
from targets.base.runtime import Session
from targets.base.yaml_file import Strict

if TYPE_CHECKING:
    import pandas

    from convert.job import Candidate

REFERENCE_FILE = "model.fp32.onnx"
QUANTIZED_FILE = "model.quant.onnx"
REPORT_FILE = "report.json"
PAGE_FILE = "report.html"
RECIPE_FILE = "recipe.yaml"
COMPARISON_FILE = "comparison.json"
DEPLOY_FOLDER = "deploy"

ProofLevel = Literal["table only", "compiled", "run in the vendor's runtime"]


class TensorInfo(Strict):
    name: str
    shape: tuple[int, ...]
    type: str


class ModelInfo(Strict):
    name: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    multiplies: int
    # Of model.fp32.onnx and model.quant.onnx.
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
    # The validation samples were drawn from `calib`, for want of `eval`.
    held_out: bool
    preprocessing: dict[str, Any]
    preprocessing_source: str


class NodeRow(Strict):
    """One node of the graph that the target gets, in graph order."""

    name: str
    op: str
    # PyTorch module paths, and the names of the nodes in model.fp32.onnx that it came from.
    modules: tuple[str, ...]
    sources: tuple[str, ...]
    place: Literal["npu", "cpu"]
    type: str
    reason: str
    unchecked: tuple[str, ...]
    rewrites: tuple[str, ...]
    multiplies: int


class PlacementReport(Strict):
    # The share of multiplies on the NPU, from 0 to 1.
    npu_share: float
    segments: int
    nodes: tuple[NodeRow, ...]
    # How often each rewrite was applied.
    rewrites: dict[str, int]
    # Why the model cannot run on the target at all. Only `check` gives any.
    refusals: tuple[str, ...] = ()


class MixedPrecision(Strict):
    """Shares at 16 bits, from 0 to 1, and the nodes that `auto` moved there."""

    wide_multiplies: float
    wide_activations: float
    widened: tuple[str, ...]


class OutputGap(Strict):
    """One output's SQNR against fp32, on the same samples, from our simulation and from elsewhere."""

    name: str
    simulated_db: float
    measured_db: float
    # How far `measured_db` may lie under `simulated_db`: a fixed margin plus the sampling noise.
    allowed_gap_db: float
    # The measured outputs against the simulated ones.
    against_simulation_db: float


class Proof(Strict):
    level: ProofLevel = "table only"
    toolchain: str | None = None
    samples: int = 0
    outputs: tuple[OutputGap, ...] = ()
    segments: int | None = None
    latency_us: float | None = None
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class Deployment(Strict):
    # To be run in deploy/.
    command: str
    notes: tuple[str, ...]


class Report(Strict):
    """Described in docs/report-json.md."""

    version: Literal[1] = 1
    # Why the exit code is 1: a gate, --verify, or a plainly broken model.
    failures: tuple[str, ...]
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


Record = TypeVar("Record", bound=Strict)


def read_record(kind: type[Record], path: Path) -> Record:
    """A JSON file that an earlier run wrote."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a folder that `convert` wrote.") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{step}: " for step in first["loc"])
        raise InputError(f"{path} is damaged, or from another release ({where}{first['msg']}).") from None


@dataclass(frozen=True, repr=False)
class Result:
    """One model converted for one target at one precision."""

    report: Report
    # None until the result is saved.
    folder: Path | None = None
    # What `save` writes. Only a result of `Job.validate` has it.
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
        return self.candidate.job.save(self, out)

    def run(self, inputs: Mapping[str, ArrayLike] | ArrayLike) -> dict[str, Array]:
        """The quantized model's outputs by name, for one preprocessed sample or several along the first axis."""
        return run_batches(self._session, self.report.model.inputs, inputs)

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
            return Session(self.candidate.quantized.model)
        assert self.folder is not None
        return Session(self.folder / QUANTIZED_FILE)

    def __repr__(self) -> str:
        return summary_text(self)

    def _repr_html_(self) -> str:
        return ""
