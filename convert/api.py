"""The whole job in one call. The command line is these functions."""

import os
import shutil
from pathlib import Path
from typing import Any, Unpack

from convert import output
from convert.choices import Choice, all_refused, choose, is_several
from convert.comparison import Comparison, ComparisonReport, Pair
from convert.faults import stage
from convert.job import Job
from convert.keywords import Keywords
from convert.placement import Check
from convert.records import write_record
from convert.report.pages import comparison_page
from convert.result import Report, Result
from convert.saving import default_folder, folder_name, write_result
from targets.base.errors import ConvertError, UnsupportedError
from targets.base.progress import Progress


def run(
    model: Any = None, *, trust_pickle: bool = False, progress: Progress | bool = False, **keywords: Unpack[Keywords]
) -> Result | Comparison:
    """Convert a model, validate it, and write the results to `out`.

    `model` is a path, a name such as "timm:resnet18", or a live `nn.Module`, which is left as it was. `calib` and
    `eval` are paths, arrays, lists or DataLoaders. The keywords are the options of docs/options.md, and win over
    those of `recipe`. `progress=True` shows progress bars.

    Returns a `Result`, or for several targets or precisions a `Comparison`. A failed gate does not raise: see
    `passed`. Bad input and impossible requests raise `ConvertError`, and leave `out` as it was.
    """
    job = Job(model, trust_pickle=trust_pickle, progress=progress, **keywords)
    choices, several = choose(job.options), is_several(job.options)
    if job.options.out:
        folder = Path(job.options.out).expanduser()
    else:
        folder = default_folder(job.inputs.name, *([] if several else [choices[0].target_name]))
    output.check_output_folder(folder)
    if several:
        return _run_several(job, choices, folder)
    return job.quantize_choice(choices[0]).validate().save(folder)


def check(model: Any = None, *, trust_pickle: bool = False, **keywords: Unpack[Keywords]) -> Check:
    """Where each node would run on each target, and why. Needs no samples and writes nothing."""
    return Job(model, trust_pickle=trust_pickle, **keywords).check()


def load(folder: str | os.PathLike[str]) -> Result | Comparison:
    """What an earlier run left in an output folder."""
    path = Path(folder).expanduser()
    return Comparison.load(path) if (path / output.COMPARISON_FILE).is_file() else Result.load(path)


def _run_several(job: Job, choices: list[Choice], folder: Path) -> Comparison:
    # A fault in the model or the samples is no pair's own.
    job.prepare_for(next(choice for choice in choices if not choice.refusal))
    with stage(f"writing {folder}"), output.staged(folder) as staging:
        outcomes = {folder_name(choice.name): _attempt(job, choice, staging, folder) for choice in choices}
        results = {name: Result(each, folder / name) for name, each in outcomes.items() if isinstance(each, Report)}
        if not results:
            raise all_refused([each for each in outcomes.values() if isinstance(each, ConvertError)])
        report = ComparisonReport(
            model=job.inputs.name,
            pairs=tuple(_pair(choice, outcomes[folder_name(choice.name)]) for choice in choices),
            files=tuple(sorted([*output.files_in(staging), output.COMPARISON_FILE, output.PAGE_FILE])),
        )
        write_record(report, staging / output.COMPARISON_FILE)
        (staging / output.PAGE_FILE).write_text(comparison_page(report), encoding="utf-8", errors="replace")
    return Comparison(report, folder, results)


def _attempt(job: Job, choice: Choice, staging: Path, folder: Path) -> Report | ConvertError:
    if choice.refusal:
        return choice.refusal
    name = folder_name(choice.name)
    (staging / name).mkdir()
    try:
        candidate = job.quantize_choice(choice)
        return write_result(candidate, candidate.validate().report, staging / name, folder / name)
    except ConvertError as error:
        shutil.rmtree(staging / name)
        return error.with_traceback(None)  # its frames hold the models


def _pair(choice: Choice, outcome: Report | ConvertError) -> Pair:
    if isinstance(outcome, Report):
        return Pair.of(outcome, folder_name(choice.name))
    failures = () if isinstance(outcome, UnsupportedError) else (str(outcome),)
    request = choice.request
    return Pair(target=request.target.name, precision=request.precision, refusal=str(outcome), failures=failures)
