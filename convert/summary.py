"""Results as short text, for the terminal and for `repr`."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from convert.text import columns, counted, file_size, percent

if TYPE_CHECKING:
    from convert.board.compare import BoardReport
    from convert.board.verify import Proof
    from convert.comparison import ComparisonReport, Pair
    from convert.placement import CheckReport, NodeRow, PlacementReport, TargetCheck
    from convert.result import Report
    from convert.validation import OutputScores

_MOST_LINES = 5
_SCORES_SHOWN = 3
_ALWAYS_SHOWN = ("kl", "sqnr_db")
_STEPS_SHOWN = 2
_PROOF_MEANINGS = {
    "table only": "checked against the vendor's op table, not compiled",
    "compiled": "built by {toolchain}, not run",
    "run in the vendor's runtime": "built by {toolchain} and run on this PC, not on a board",
}


def result_summary(report: "Report", folder: Path | None) -> str:
    model, placement = report.model, report.placement
    deploy_notes = report.deploy.notes if report.deploy else ()
    sections = {
        "Input": _input_lines(report),
        "Runs": _placement_lines(placement),
        "Types": [_types_line(report)],
        "Error": _error_lines(report),
        "Proof": _proof_lines(report.proof),
        "Size": [f"{file_size(model.quantized_bytes)}, from {file_size(model.fp32_bytes)} in fp32"],
        "Notes": _few([*report.notes, *deploy_notes, *report.proof.notes]),
        "Warning": report.warnings,
        "FAILED": report.failures,
        "Try": _steps(report) if report.validation.over_budget or report.validation.failures else (),
        "Files": [_files_line(report.files, folder) if folder else "none yet: call .save()"],
        "Next": [f"cd {shlex.quote(str(folder / 'deploy'))} && {report.deploy.command}"]
        if folder and report.deploy
        else (),
    }
    verdict = "" if report.passed else ": FAILED"
    title = f"{model.name} for {report.target.name}, precision {report.precision}{verdict}"
    return "\n".join([title, *(line for label, texts in sections.items() for line in _labelled(label, texts))])


def comparison_summary(report: "ComparisonReport", folder: Path) -> str:
    header = ("TARGET", "PRECISION", "SQNR", "KL", "AGREEMENT", "SIZE", "ON NPU", "SEGMENTS", "PROOF", "RESULT")
    reasons = [
        f"{pair.target} {pair.precision}: {reason}"
        for pair in report.pairs
        for reason in pair.failures or filter(None, [pair.refusal])
    ]
    return "\n".join(
        [
            f"{report.model}: simulated error of the worst output",
            columns([header, *map(_pair_row, report.pairs)]),
            *reasons,
            f"One folder each in {folder}; open {folder / 'report.html'}",
        ]
    )


def check_summary(report: "CheckReport", *, every_node: bool = False) -> str:
    only = report.targets[0]
    if len(report.targets) > 1 or only.placement is None:
        return _side_by_side(report, every_node)
    placement = only.placement
    rows = [(n.name, n.op, n.place.upper(), n.type, _remarks(n)) for n in placement.nodes]
    rewrites = ", ".join(f"{rule} x{count}" for rule, count in placement.rewrites.items())
    return "\n".join(
        [
            columns([("NODE", "OP", "PLACE", "TYPE", "REASON"), *rows]),
            f"\n{report.model} on {only.target}, precision {only.precision}",
            *_labelled("Runs", _placement_lines(placement)),
            *_labelled("Rewrites", [rewrites] if rewrites else ()),
            *_labelled("REFUSED", placement.refusals),
        ]
    )


def board_summary(report: "BoardReport") -> str:
    rows = [
        (gap.name, *(f"{db:.1f} dB" for db in (gap.measured_db, gap.simulated_db, gap.against_simulation_db)))
        for gap in report.outputs
    ]
    return "\n".join(
        [
            f"{report.samples} of {counted(report.reference_samples, 'reference sample')} for {report.target}",
            columns([("OUTPUT", "DUMPED VS FP32", "SIMULATED VS FP32", "DUMPED VS SIMULATED"), *rows]),
            *(_labelled("FAILED", report.failures) if report.failures else ["As good as the simulation promised."]),
        ]
    )


def _labelled(label: str, texts: Iterable[str]) -> Iterator[str]:
    for index, line in enumerate(line for text in texts for line in text.splitlines()):
        yield f"  {'' if index else label:<9}{line}"


def _few(lines: Iterable[str]) -> list[str]:
    every = list(lines)
    return every if len(every) <= _MOST_LINES + 1 else [*every[:_MOST_LINES], f"and {len(every) - _MOST_LINES} more"]


def _input_lines(report: "Report") -> Iterator[str]:
    samples = report.samples
    for tensor in report.model.inputs:
        seen = samples.input_ranges.get(tensor.name) if tensor.type != "uint8" else None
        values = f", values {seen[0]:.3g} to {seen[1]:.3g}" if seen else ""
        yield f"{tensor.name} {'x'.join(map(str, tensor.shape))} {tensor.type}{values}"
    steps = ", ".join(f"{key} {value}" for key, value in samples.preprocessing.items())
    source = samples.preprocessing_source
    yield f"{steps} (from {source})" if steps else f"preprocessing: {source}"


def _placement_lines(placement: "PlacementReport") -> Iterator[str]:
    on_npu = sum(node.place == "npu" for node in placement.nodes)
    yield (
        f"{on_npu:,} of {counted(len(placement.nodes), 'node')} and {percent(placement.npu_share)} of the multiplies "
        f"on the NPU, in {counted(placement.segments, 'segment')}"
    )
    yield from _few(f"off the NPU: {line}" for line in placement.off_npu)


def _types_line(report: "Report") -> str:
    types = Counter(node.type for node in report.placement.nodes if node.type != "plain")
    line, mixed = ", ".join(f"{count} in {type_}" for type_, count in types.most_common()), report.mixed_precision
    return f"{line}; {percent(mixed.wide_multiplies)} of the multiplies widened" if mixed.widened else line


def _error_lines(report: "Report") -> Iterator[str]:
    validation, samples = report.validation, report.samples
    worst = validation.worst
    worst_first = sorted(validation.outputs, key=lambda output: output is not worst)
    yield from _few(map(_scores_line, worst_first))
    if validation.custom:
        yield str(validation.custom)
    yield from (gate.message for gate in validation.gates if gate.passed)
    kind = "held-out sample" if samples.held_out else "calibration sample"
    yield f"simulated in ONNX Runtime on {counted(samples.validation, kind)}; calibrated on {samples.calibration:,}"


def _scores_line(output: "OutputScores") -> str:
    shown = (score for rank, score in enumerate(output.scores) if rank < _SCORES_SHOWN or score.name in _ALWAYS_SHOWN)
    return f"{output.name}: {', '.join(map(str, shown))}"


def _proof_lines(proof: "Proof") -> Iterator[str]:
    yield f"{proof.level}: {_PROOF_MEANINGS[proof.level].format(toolchain=proof.toolchain)}"
    yield from _few(f"{gap}, on {counted(proof.samples, 'sample')}" for gap in proof.outputs)
    if proof.latency_us is not None:
        yield f"the compiler estimates {proof.latency_us / 1000:.3g} ms a run"


def _steps(report: "Report") -> Iterator[str]:
    for step in report.diagnosis.steps[:_STEPS_SHOWN]:
        gain = "" if step.gain is None else f" (estimated to remove {step.gain:.0%} of the error)"
        yield f"{step.title}{gain}:" + ("\n" if "\n" in step.snippet.strip() else " ") + (step.snippet or step.why)


def _files_line(files: Sequence[str], folder: Path) -> str:
    names = dict.fromkeys("".join(name.partition("/")[:2]) for name in files)
    return f"{folder}: {', '.join(names)}"


def _pair_row(pair: "Pair") -> Sequence[object]:
    outcome = "FAILED" if pair.failures else "refused" if pair.refusal else "ok"
    return (
        pair.target,
        pair.precision,
        "-" if pair.sqnr_db is None else f"{pair.sqnr_db:.1f} dB",
        "-" if pair.kl is None else f"{pair.kl:.3g}",
        "-" if pair.agreement is None else f"{pair.agreement:.1f}%",
        "-" if pair.quantized_bytes is None else file_size(pair.quantized_bytes),
        "-" if pair.npu_share is None else percent(pair.npu_share),
        "-" if pair.segments is None else pair.segments,
        pair.proof or "-",
        outcome,
    )


def _remarks(node: "NodeRow") -> str:
    rewrites = [f"rewritten by {', '.join(node.rewrites)}"] if node.rewrites else []
    return "; ".join([node.reason, *rewrites, *(f"unchecked: {limit}" for limit in node.unchecked)])


def _side_by_side(report: "CheckReport", every_node: bool) -> str:
    header = ("TARGET", "PRECISION", "CONVERTS", "ON NPU", "SEGMENTS", "NODES OFF", "FIRST OBSTACLE")
    overview = f"{report.model}\n{columns([header, *map(_check_row, report.targets)])}"
    if not every_node:
        return overview
    places: dict[str, dict[int, set[str]]] = {}
    for column, each in enumerate(report.targets):
        for node in each.placement.nodes if each.placement else ():
            for source in node.sources:
                places.setdefault(source, {}).setdefault(column, set()).add(f"{node.place.upper()} {node.type}")
    rows = (
        (source, *(", ".join(sorted(found.get(column, "-"))) for column in range(len(report.targets))))
        for source, found in places.items()
    )
    titles = ("NODE", *(f"{each.target} {each.precision}" for each in report.targets))
    return f"{columns([titles, *rows])}\n\n{overview}"


def _check_row(each: "TargetCheck") -> Sequence[object]:
    if each.placement is None:
        return each.target, each.precision, "no", "-", "-", "-", each.refusal
    placement = each.placement
    off_npu = placement.off_npu
    figures = (percent(placement.npu_share), placement.segments, len(off_npu))
    return each.target, each.precision, "yes" if each.runs else "no", *figures, [*placement.refusals, *off_npu, ""][0]
