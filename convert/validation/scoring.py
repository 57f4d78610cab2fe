"""One pass over the samples, which keeps a few numbers of each."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import onnx_ir as ir

from calibrate.metrics.detection import Layout, Matches
from calibrate.metrics.intervals import bootstrap
from calibrate.metrics.kinds import OutputKind
from calibrate.metrics.tasks import Label, Measured, measure, without_padding
from calibrate.runner import parallel_map
from calibrate.samples.dataset import Samples
from convert.validation import verdict
from convert.validation.records import Score, Validation, rounded
from convert.validation.reference import Reference
from convert.validation.tally import Tally, rounded_interval
from quantize.request import Budget
from targets.base.errors import InputError
from targets.base.progress import Progress, silent
from targets.base.runtime import Feed, Session

# The user's function: (outputs, fp32 outputs, label or None) -> one sample's score. Higher is better.
Metric = Callable[[Feed, Feed, Label], float]

_NO_GATES = Budget()


class Outputs(Protocol):
    """A model's outputs for each sample: a list, or something that reads them when asked."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Feed: ...


@dataclass(frozen=True)
class _Sample:
    name: str
    label: Label
    feed: Feed
    expected: Feed
    actual: Feed


def validate(
    model: ir.Model | Path | Session,
    reference: Reference,
    budget: Budget = _NO_GATES,
    metric: Metric | None = None,
    progress: Progress = silent,
) -> Validation:
    """Run a quantized model in ONNX Runtime, as it is written, and judge it."""
    session, samples = model if isinstance(model, Session) else Session(model), reference.samples

    def read(index: int) -> _Sample:
        feed = samples[index]
        expected = reference.outputs(index, feed)
        return _Sample(samples.name(index), samples.label(index), feed, expected, session.run(feed))

    return _judge(read, len(samples), reference.kinds, budget, metric, progress)


def score(
    expected: Outputs,
    actual: Outputs,
    kinds: Mapping[str, OutputKind],
    samples: Samples | None = None,
    budget: Budget = _NO_GATES,
) -> Validation:
    """Judge outputs that came from elsewhere. `samples` add names and labels, and tell padding from tokens."""

    def read(index: int) -> _Sample:
        if samples is None:
            return _Sample(f"sample {index}", None, {}, expected[index], actual[index])
        return _Sample(samples.name(index), samples.label(index), samples[index], expected[index], actual[index])

    return _judge(read, len(actual), kinds, budget, None, silent)


def _judge(
    read: Callable[[int], _Sample],
    count: int,
    kinds: Mapping[str, OutputKind],
    budget: Budget,
    metric: Metric | None,
    progress: Progress,
) -> Validation:
    tallies = [Tally(name, kind) for name, kind in kinds.items()]
    names, own_scores, has_boxes = [], [], False
    results = parallel_map(lambda index: _measure(read(index), kinds), range(count))
    for sample, measured, matches in progress(results, "Validating", count):
        names.append(sample.name)
        has_boxes |= any(len(found.truth) for found in matches.values())
        for tally in tallies:
            tally.add(measured[tally.name], matches.get(tally.name))
        if metric is not None:
            own_scores.append([_call(metric, outputs, sample) for outputs in (sample.expected, sample.actual)])
    outputs = [tally.scores(judged_by_boxes=has_boxes and tally.kind.selected) for tally in tallies]
    custom = _custom_score(metric, own_scores) if metric is not None else None
    faults = (tally.faults() or verdict.collapse(output) for tally, output in zip(tallies, outputs))
    return Validation(
        outputs=tuple(outputs),
        custom=custom,
        custom_per_sample=tuple(rounded(quantized) for _, quantized in own_scores),
        broken=tuple(fault for found in faults for fault in found),
        over_budget=tuple(verdict.over_budget(outputs)) if budget == _NO_GATES else (),
        gates=tuple(verdict.gates(budget, outputs, custom)),
        notes=tuple(note for tally in tallies for note in tally.notes()),
        sample_names=tuple(names),
        per_sample={tally.name: tally.per_sample() for tally in tallies},
    )


def _measure(
    sample: _Sample, kinds: Mapping[str, OutputKind]
) -> tuple[_Sample, dict[str, Measured], dict[str, Matches]]:
    measured = {}
    # A sample has one label, and it belongs to the first classifier.
    labelled = next((name for name, kind in kinds.items() if kind.task == "classes"), None)
    with np.errstate(all="ignore"):
        for name, kind in kinds.items():
            pair = sample.expected[name], sample.actual[name]
            expected, actual = (without_padding(output, kind, sample.feed) for output in pair)
            measured[name] = measure(kind, expected, actual, sample.label if name == labelled else None)
        layout = Layout.find(kinds, sample.expected)
        return sample, measured, {layout.boxes: layout.match(sample.expected, sample.actual)} if layout else {}


def _call(metric: Metric, outputs: Feed, sample: _Sample) -> float:
    try:
        # Copies, because the fp32 outputs serve other targets too.
        given, fp32 = ({name: array.copy() for name, array in feed.items()} for feed in (outputs, sample.expected))
        value = float(metric(given, fp32, sample.label))
    except Exception as error:
        raise InputError(
            f"--metric failed on {sample.name}: {type(error).__name__}: {error}. "
            "It is called as metric(outputs, fp32_outputs, label), and returns one number."
        ) from error
    if not math.isfinite(value):
        raise InputError(f"--metric gave {value} for {sample.name}. It must return a finite number.")
    return value


def _custom_score(metric: Metric, pairs: list[list[float]]) -> Score:
    fp32, quantized = np.array(pairs).T
    return Score(
        name="custom",
        label=getattr(metric, "__name__", "metric"),
        unit="",
        value=rounded(quantized.mean()),
        interval=rounded_interval(bootstrap(lambda weights: float(weights @ quantized) / len(pairs), len(pairs))),
        fp32=rounded(fp32.mean()),
    )
