"""A suite from its file to its outputs."""

import os
import re
import tempfile
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from convert.output import PAGE_FILE
from convert.regress import judge, views
from convert.regress.baseline import Known, default_baseline, read_baseline, replace_in_baseline
from convert.regress.cache import Cache
from convert.regress.cluster import check_address
from convert.regress.execute import Finished, execute
from convert.regress.files import digest, write_whole
from convert.regress.history import History
from convert.regress.suite import Case, is_selected, read_suite
from convert.regress.summary import CaseResult, Summary
from targets.base.errors import InputError, suggestion
from targets.base.progress import Progress, silent

PathLike = str | os.PathLike[str]

SUMMARY_FILE = "regress.json"
JUNIT_FILE = "junit.xml"
MARKDOWN_FILE = "summary.md"
INDEX_FILE = "index.html"
HISTORY_FILE = "history.sqlite"
_RUNS_SHOWN = 60


def default_out(suite: PathLike) -> Path:
    return Path("out", f"regress-{Path(suite).stem}")


def run_suite(
    suite: PathLike,
    *,
    only: Sequence[str] = (),
    baseline: PathLike | None = None,
    update_baseline: bool = False,
    out: PathLike | None = None,
    junit: PathLike | None = None,
    history: PathLike | None = None,
    jobs: int = 1,
    ray: str | None = None,
    cache: Cache | None = None,
    trust_pickle: bool = False,
    progress: Progress = silent,
) -> Summary:
    """What `convert regress` does. Every mistake that can be seen beforehand is raised before any case starts."""
    started, clock = datetime.now(UTC), time.monotonic()
    suite, folder, cache = Path(suite), Path(out or default_out(suite)), cache or Cache()
    baseline, runs = Path(baseline or default_baseline(suite)), History(Path(history or folder / HISTORY_FILE))
    cases, known = read_suite(suite, trust_pickle=trust_pickle), read_baseline(baseline)
    selected, gone = _select(cases, known, only)
    if jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}.")
    if ray is not None:
        check_address(ray)
    for path in (folder / SUMMARY_FILE, runs.path, junit, update_baseline and baseline, cache.folder / "entry"):
        if path:
            _require_writable(Path(path))
    _refuse_overwriting(folder, junit)
    runs.check()

    finished = execute(selected, cache, jobs, ray, progress)
    results = [_result(each, known.get(each.case.name), update_baseline) for each in finished]
    left = [judge.vanished(name, known[name]) for name in gone]
    results += [judge.accepted(result, None) for result in left] if update_baseline else left
    if update_baseline:
        taken = {each.case.name: each.known for each in finished if each.outcome.measurement.error is None}
        replace_in_baseline(baseline, taken, dropped=gone)
    summary = Summary(
        suite=suite.stem,
        started=started.isoformat(timespec="seconds"),
        seconds=round(time.monotonic() - clock, 1),
        passed=all(result.passed for result in results),
        baseline=str(baseline),
        baseline_updated=update_baseline,
        cases=tuple(results),
    )
    _publish(summary, finished, folder, runs)
    if junit:
        write_whole(Path(junit), views.junit(summary))
    return summary


def _select(cases: list[Case], known: dict[str, Known], only: Sequence[str]) -> tuple[list[Case], list[str]]:
    """The cases to run, and the names that only the baseline still has."""
    names = {case.name for case in cases}
    for pattern in only:
        if not any(is_selected(name, [pattern]) for name in (*names, *known)):
            parts = dict.fromkeys(part for case in cases for part in case.name.split("/"))
            raise InputError(f"--only {pattern!r} matches no case.{suggestion(pattern, parts)}")
    gone = [name for name in known if name not in names and is_selected(name, only)]
    return [case for case in cases if is_selected(case.name, only)], gone


def _require_writable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write in {path.parent}: {error.strerror}.") from error


def _refuse_overwriting(folder: Path, junit: PathLike | None) -> None:
    if not (folder / SUMMARY_FILE).exists():
        for path in filter(Path.exists, (folder / INDEX_FILE, folder / MARKDOWN_FILE)):
            raise InputError(f"--out {folder} would overwrite {path}, which no run wrote. Name another folder.")
    if junit and Path(junit).is_file():
        with Path(junit).open("rb") as file:
            if file.read(1) not in (b"", b"<"):
                raise InputError(f"--junit would overwrite {junit}, which is not XML. Name another file.")


def _result(finished: Finished, before: Known | None, accepting: bool) -> CaseResult:
    case, outcome = finished.case, finished.outcome
    result = judge.judge(case.name, outcome.measurement, finished.known, before, case.tolerance)
    if accepting and outcome.measurement.error is None:
        result = judge.accepted(result, outcome.measurement)
    report = f"{_case_folder(case.name)}/{PAGE_FILE}" if outcome.files else None
    seconds = 0.0 if finished.cached else round(outcome.seconds, 1)
    return result.model_copy(update={"report": report, "cached": finished.cached, "seconds": seconds})


def _case_folder(name: str) -> str:
    """Safe in a path and in a URL, and different for names that differ only in what is not."""
    return f"cases/{re.sub(r'[^a-z0-9]+', '-', name.lower()).strip('-')[:100]}-{digest(name)[:6]}"


def _publish(summary: Summary, finished: Sequence[Finished], folder: Path, runs: History) -> None:
    """Under a lock, so that the files are all of one run."""
    with FileLock(folder / ".lock"):
        runs.add(summary)
        write_whole(folder / SUMMARY_FILE, summary.model_dump_json(indent=2).encode())
        for each in finished:
            for name, text in each.outcome.files.items():
                write_whole(folder / _case_folder(each.case.name) / name, text.encode())
        write_whole(folder / INDEX_FILE, views.page(summary, runs.trends(summary, _RUNS_SHOWN)).encode())
        write_whole(folder / MARKDOWN_FILE, views.markdown(summary).encode())
        write_whole(folder / JUNIT_FILE, views.junit(summary))
