"""Converting one case, and reducing its report to what the baseline keeps."""

import math
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from calibrate.runner import parallel_map
from convert.choices import choose
from convert.faults import stage
from convert.job import Job
from convert.output import PAGE_FILE, REPORT_FILE
from convert.regress.files import digest
from convert.regress.metrics import METRICS, figure_key
from convert.regress.records import Details, Measurement, Outcome
from convert.regress.suite import Case
from convert.result import Report
from convert.validation import OutputScores, Reference
from convert.validation.records import rounded
from targets.base.errors import ConvertError, UnsupportedError
from targets.base.graph import array_of, is_float
from targets.base.runtime import Feed

Series = Sequence[float | None]

_SKETCH_WIDTH = 8
_SAMPLES_SKETCHED = 64
_SMALLEST_KL = 1e-9


class SharedWork:
    """The loaded model, its statistics and its fp32 outputs, which all cases of a batch start from."""

    @stage("loading and calibrating")
    def __init__(self, case: Case) -> None:
        self._job = Job(trust_pickle=case.trust_pickle, **dict(case.options)).calibrate()
        inputs = self._job.inputs
        fp32 = self._job.prepare(None).fp32
        fp32.fill()
        weights = (item for item in inputs.reference.graph.initializers.items() if is_float(item[1]))
        self._details = Details(
            samples=_portable(case, [inputs.validation.name(index) for index in range(len(fp32))]),
            sketches=_sketches(fp32),
            ops=dict(Counter(node.op_type for node in inputs.reference.graph.all_nodes())),
            weights={name: digest(array_of(value).tobytes())[:8] for name, value in weights},
            preprocessing=inputs.preprocessing,
            input_ranges={name: f"{low:.3g} to {high:.3g}" for name, (low, high) in inputs.input_ranges.items()},
        )

    def measure(self, case: Case) -> Outcome:
        """The hand-over is written too, and then thrown away: its writer may be what refuses a model."""
        try:
            with stage("converting"), tempfile.TemporaryDirectory() as folder:
                [choice] = choose(case.options)
                report = self._job.quantize_choice(choice).validate().save(folder).report
                files = {name: Path(folder, name).read_text("utf-8") for name in (PAGE_FILE, REPORT_FILE)}
        except UnsupportedError as error:
            failures = ("The gate `strict` failed.",) if case.options.strict else ()
            return Outcome(measurement=Measurement(refusal=str(error), failures=failures, details=self._details))
        except ConvertError as error:
            return Outcome(measurement=Measurement(error=str(error), details=self._details))
        return Outcome(measurement=_measurement(report, self._details), files=files)


def _measurement(report: Report, shared: Details) -> Measurement:
    accuracy = list(_accuracy(report))
    figures = {key: value for key, value, _ in accuracy} | {
        "npu_share": rounded(100 * report.placement.npu_share),
        "segments": report.placement.segments,
        "wide_share": rounded(100 * report.mixed_precision.wide_multiplies),
        "size": report.model.quantized_bytes,
    }
    damage: dict[str, float] = {}
    for layer in report.diagnosis.layers:
        damage[layer.label] = rounded(damage.get(layer.label, 0) + layer.damage)
    has_labels = any(output.drop_in == "top1" for output in report.validation.outputs)
    details = {
        "scores": {key: tuple(series) for key, _, series in accuracy},
        "sketches": () if has_labels else shared.sketches,
        "damage": damage,
        "fallbacks": {node.name: node.reason for node in report.placement.nodes if node.place != "npu"},
    }
    return Measurement(figures=figures, details=shared.model_copy(update=details), failures=report.failures)


def _accuracy(report: Report) -> Iterator[tuple[str, float, Series]]:
    """Each figure with its per-sample scores, turned so that higher is better."""
    validation = report.validation
    if validation.custom is not None:
        yield "custom", validation.custom.value, validation.custom_per_sample
    for output in validation.outputs:
        per_sample = validation.per_sample[output.name]
        for name in _watched(output):
            if (score := output.score(name)) is not None:
                key = figure_key(name, output.name if len(validation.outputs) > 1 else None)
                value = rounded(100 * score.value) if name == "embedding_cosine" else score.value
                # mAP has no value for one sample; its share of matched boxes stands in.
                series = per_sample["agreement" if name == "map" else name]
                yield key, value, [None if each is None else _oriented(name, each) for each in series]


def _watched(output: OutputScores) -> list[str]:
    """The task's metric, and the error as the rest of the program judges it."""
    task = [name for name in dict.fromkeys(("top1", output.drop_in, "cross_entropy")) if name]
    if output.judged_by_boxes or output.kind.task == "labels":
        return task
    return [*task, "kl"] if output.kind.is_scores else [*task, "sqnr_db", "score_sqnr_db"]


def _oriented(name: str, score: float) -> float:
    """Divergences and losses span decades between samples, so they are compared as ratios."""
    return score if METRICS[name].higher_is_better else rounded(-math.log(max(score, _SMALLEST_KL)))


def _portable(case: Case, names: list[str]) -> tuple[str, ...]:
    """Sample names that are the same in any checkout, and all different."""
    source = Path(case.options.eval or str(case.options.calib))
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        short = name.removeprefix(str(source)).removeprefix(str(source.parent))
        seen[short] += 1
        unique.append(short if seen[short] == 1 else f"{short} ({seen[short]})")
    return tuple(unique)


def _sketches(fp32: Reference) -> tuple[tuple[float, ...], ...]:
    return tuple(parallel_map(lambda index: _sketch(fp32[index]), range(min(len(fp32), _SAMPLES_SKETCHED))))


def _sketch(outputs: Feed) -> tuple[float, ...]:
    """Sums with fixed random signs: two sketches are about as far apart as the outputs behind them."""
    values = np.concatenate([np.ravel(array).astype(np.float64) for array in outputs.values()])
    values = np.nan_to_num(values, posinf=0, neginf=0)
    signs = np.random.RandomState(0).randint(2, size=len(values)) * 2 - 1  # NumPy keeps this stream fixed
    sums = np.bincount(np.arange(len(values)) % _SKETCH_WIDTH, values * signs, _SKETCH_WIDTH)
    return tuple(map(rounded, sums))
