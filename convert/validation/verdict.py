"""Judging the scores: plainly broken, over the default budget, or past a gate of the user's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from calibrate.metrics.kinds import LEAST_SQNR_DB, MOST_KL, OutputKind
from convert.validation.records import Gate, OutputScores, Score, budget_use, rounded
from quantize.request import Budget
from targets.base.errors import InputError

BROKEN_UNDER_AGREEMENT = 50.0
BROKEN_UNDER_DB = 3.0

_DECIDING_TASKS = frozenset({"classes", "tokens", "mask", "detections", "labels"})


def check_gates_apply(budget: Budget, kinds: Mapping[str, OutputKind], *, has_metric: bool = False) -> None:
    """Refuse, before the long work, a gate that no output could ever fail."""
    tasks = {kind.task for kind in kinds.values()}
    found = ", ".join(f"{name!r} is taken for {kind.task}" for name, kind in kinds.items())
    fix = f"but {found}. Use --min-sqnr, or say what the output is with --task."
    if budget.min_agreement is not None and not tasks & _DECIDING_TASKS:
        raise InputError(f"--min-agreement needs an output that makes decisions, {fix}")
    if budget.max_drop is not None and not has_metric and not tasks & {*_DECIDING_TASKS, "embedding"}:
        raise InputError(f"--max-drop needs an output with a task metric, or --metric, {fix}")


def collapse(output: OutputScores) -> Iterator[str]:
    """Why an output's scores alone show that the model is broken."""
    decides = output.kind.is_scores or output.kind.task in ("detections", "labels")
    agreement = output.score("agreement")
    if output.judged_by_boxes and output.kind.task != "detections":
        return
    if decides and agreement is not None and agreement.value < BROKEN_UNDER_AGREEMENT:
        yield f"Output {output.name!r} is broken: {agreement}, under {BROKEN_UNDER_AGREEMENT:g}%."
    elif _by_sqnr(output) and not output.kind.is_scores and output.least_sqnr_db < BROKEN_UNDER_DB:
        yield f"Output {output.name!r} is broken: SQNR {output.least_sqnr_db:.1f} dB, under {BROKEN_UNDER_DB:g} dB."


def over_budget(outputs: Sequence[OutputScores]) -> Iterator[str]:
    for output in filter(_by_sqnr, outputs):
        if budget_use(output) <= 1:
            continue
        if output.kind.is_scores:
            yield f"Output {output.name!r} has KL {output.kl:.3g}, over the budget of {MOST_KL}."
        else:
            sqnr_db = output.least_sqnr_db
            yield f"Output {output.name!r} has SQNR {sqnr_db:.1f} dB, under the budget of {LEAST_SQNR_DB:g} dB."


def gates(budget: Budget, outputs: Sequence[OutputScores], custom: Score | None) -> Iterator[Gate]:
    deciding = [output for output in outputs if not output.judged_by_boxes or output.kind.task == "detections"]
    if budget.min_sqnr is not None:
        judged = list(filter(_by_sqnr, outputs)) or outputs
        values = {f"the SQNR of {output.name!r}": output.least_sqnr_db for output in judged}
        yield _gate("min_sqnr", budget.min_sqnr, values, " dB")
    if budget.min_agreement is not None:
        found = ((output, output.score("agreement")) for output in deciding)
        values = {f"the {score.label} of {output.name!r}": score.value for output, score in found if score}
        yield _gate("min_agreement", budget.min_agreement, values, "%")
    if budget.max_drop is not None:
        yield _gate("max_drop", budget.max_drop, _drops(deciding, custom), "%" if custom else " points")


def _by_sqnr(output: OutputScores) -> bool:
    return not output.judged_by_boxes and output.kind.task != "labels"


def _drops(outputs: Sequence[OutputScores], custom: Score | None) -> dict[str, float]:
    if custom is not None and custom.fp32 is not None:
        return {f"the drop in {custom.label}": 100 * (custom.fp32 - custom.value) / (abs(custom.fp32) or 1)}
    return {
        f"the drop in {score.label} of {output.name!r}": output.drop
        for output in outputs
        for score in output.scores
        if score.name == output.drop_in and output.drop is not None
    }


def _gate(
    option: Literal["max_drop", "min_sqnr", "min_agreement"], limit: float, values: dict[str, float], unit: str
) -> Gate:
    flag = f"--{option.replace('_', '-')} {limit:g}"
    if not values:
        message = f"{flag} failed: the validation samples give nothing to measure it on."
        return Gate(option=option, limit=limit, value=None, passed=False, message=message)
    sign = -1 if option == "max_drop" else 1
    what = min(values, key=lambda key: sign * values[key])
    value = rounded(values[what])
    passed = sign * value >= sign * limit
    message = f"{flag} {'passed' if passed else 'failed'}: {what} is {value:.4g}{unit}."
    return Gate(option=option, limit=limit, value=value, passed=passed, message=message)
