"""One case against its baseline. An alarm needs a change that is both above the tolerance and beyond noise."""

from collections.abc import Iterator

import numpy as np

from convert.regress import blame, redraw
from convert.regress.baseline import Known
from convert.regress.metrics import METRICS, Tolerance, label_of, metric_name
from convert.regress.noise import SIGNIFICANCE, chance_of_drop
from convert.regress.records import Measurement
from convert.regress.summary import CaseResult, Change, Status

_ACCEPT = "Accept it with --update-baseline."
_TRADED = "With these calibration samples, `auto` chose another balance of error and cost."
_PLACEMENT = ("npu_share", "segments")
_NO_SIDECAR = "The baseline's sidecar lacks this case, so it is judged by the tolerances alone, with no test for noise."


def judge(name: str, measured: Measurement, now: Known, before: Known | None, tolerance: Tolerance) -> CaseResult:
    changes = () if before is None else _changes(before, now, tolerance)
    worse = [] if before is None else list(_regressions(measured, before, now, changes, tolerance))
    status = _status(measured, before, bool(worse), changes)
    problems = [*worse, *measured.failures]
    if (stopped := measured.error or measured.refusal) and not worse:
        problems.append(stopped)
    if before is None and not measured.error:
        problems.append(f"The baseline does not have this case. {_ACCEPT}")
    notes = [str(change) for change in changes if change.verdict in ("better", "traded")]
    if any(change.verdict == "traded" for change in changes):
        notes.append(_TRADED)
    if before is not None and before.evidence is None and measured.figures:
        notes.append(_NO_SIDECAR)
    return CaseResult(
        name=name,
        status=status,
        problems=tuple(problems),
        notes=tuple(notes),
        figures=measured.figures,
        baseline=before.entry.figures if before else {},
        changes=changes,
        causes=tuple(blame.causes(before, now)) if before else (),
        layers=tuple(blame.moved_layers(before, now)) if before and worse and not _only_costlier(changes) else (),
    )


def vanished(name: str, before: Known) -> CaseResult:
    problem = f"The baseline has this case, and the suite does not. {_ACCEPT}"
    return CaseResult(name=name, status="vanished", problems=(problem,), baseline=before.entry.figures)


def accepted(result: CaseResult, measured: Measurement | None) -> CaseResult:
    """The result once the baseline has taken it. A gate is absolute, so it still fails."""
    if measured is None:
        return result.model_copy(update={"status": "accepted", "problems": (), "notes": ("Left the baseline.",)})
    status = "failed" if measured.failures else "refused" if measured.refusal else "accepted"
    problems = (*measured.failures, measured.refusal) if measured.refusal else measured.failures
    notes = tuple(str(change) for change in result.changes if change.verdict != "noise")
    return result.model_copy(update={"status": status, "problems": problems, "notes": notes})


def _status(measured: Measurement, before: Known | None, worse: bool, changes: tuple[Change, ...]) -> Status:
    if worse:
        return "regressed"
    if measured.error or measured.failures:
        return "failed"
    if before is None:
        return "no baseline"
    if measured.refusal:
        return "refused"
    verdicts = {change.verdict for change in changes} - {"noise"}
    return "improved" if before.entry.refusal or verdicts == {"better"} else "passed"


def _regressions(
    measured: Measurement, before: Known, now: Known, changes: tuple[Change, ...], tolerance: Tolerance
) -> Iterator[str]:
    if not measured.figures:
        if measured.refusal and not before.entry.refusal:
            yield f"No longer converts: {measured.refusal}"
        return
    yield from (str(change) for change in changes if change.verdict == "worse")
    if any(change.verdict == "worse" and change.figure in _PLACEMENT for change in changes):
        yield from blame.new_fallbacks(before, now)
    if lost := [label_of(key) for key in before.entry.figures if key not in measured.figures]:
        yield f"No longer measured: {', '.join(lost)}."
    if (drift := _float_drift(before, now)) > tolerance.float_outputs:
        yield f"The float model's outputs moved by {drift:.0f}%, with no labels to show that they are no worse."


def _changes(before: Known, now: Known, tolerance: Tolerance) -> tuple[Change, ...]:
    noise_db = tolerance.calibration_noise if redraw.is_redrawn(before.entry.origin, now.entry.origin) else 0.0
    changes = list(_beyond_tolerance(before, now, tolerance, noise_db))
    traded = redraw.traded(changes, before.entry, now.entry, noise_db)
    return tuple(change.model_copy(update={"verdict": "traded"}) if change in traded else change for change in changes)


def _beyond_tolerance(before: Known, now: Known, tolerance: Tolerance, noise_db: float) -> Iterator[Change]:
    for key, after in now.entry.figures.items():
        if (old := before.entry.figures.get(key)) is None:
            continue
        metric = METRICS[metric_name(key)]
        allowed = metric.allowed(tolerance, old)
        if round(abs(after - old) - allowed, 9) <= 0:
            continue
        better = (after > old) == metric.higher_is_better
        higher, lower = (_scores(known, key) for known in ((now, before) if better else (before, now)))
        chance = chance_of_drop(higher, lower, noise_db * metric.per_decibel) if higher and lower else None
        is_noise = chance is not None and chance > SIGNIFICANCE
        is_noise |= abs(after - old) <= redraw.inherited_noise(key, before.entry, noise_db)
        yield Change(
            figure=key,
            before=old,
            after=after,
            allowed=allowed,
            p_value=chance,
            verdict="noise" if is_noise else "better" if better else "worse",
        )


def _scores(known: Known, key: str) -> dict[str, float]:
    if known.evidence is None:
        return {}
    details = known.evidence.details
    return {name: score for name, score in zip(details.samples, details.scores.get(key, ())) if score is not None}


def _only_costlier(changes: tuple[Change, ...]) -> bool:
    """Then the layers' errors explain nothing."""
    worse = {change.figure for change in changes if change.verdict == "worse"}
    return bool(worse) and worse <= {*_PLACEMENT, *redraw.COSTS}


def _float_drift(before: Known, now: Known) -> float:
    """In percent. Without labels, a model can only be compared with its own float version, which hides its faults."""
    if before.evidence is None or now.evidence is None or _validation_data(before) != _validation_data(now):
        return 0.0
    old, new = (dict(zip(side.details.samples, side.details.sketches)) for side in (before.evidence, now.evidence))
    if not (common := [name for name in old if name in new]):
        return 0.0
    expected, actual = (np.array([sketches[name] for name in common]) for sketches in (old, new))
    spread = np.linalg.norm(expected - expected.mean(axis=0)) or np.linalg.norm(expected) or 1.0
    return float(100 * np.linalg.norm(actual - expected) / spread)


def _validation_data(known: Known) -> str:
    return known.entry.origin.validation or known.entry.origin.calibration
