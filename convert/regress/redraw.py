"""What another draw of calibration samples explains by itself."""

from collections.abc import Sequence

from calibrate.metrics.kinds import LEAST_SQNR_DB, MOST_KL
from convert.regress.baseline import Entry
from convert.regress.metrics import ERROR_METRICS, METRICS, metric_name
from convert.regress.records import Origin
from convert.regress.summary import Change

_DRAWING_OPTIONS = ("seed", "max_samples")
COSTS = ("wide_share", "size")
# In standard deviations of the noise: how far the error may move by chance.
_BY_CHANCE = 3


def is_redrawn(before: Origin, now: Origin) -> bool:
    return before.calibration != now.calibration or any(
        before.recipe.get(option) != now.recipe.get(option) for option in _DRAWING_OPTIONS
    )


def inherited_noise(key: str, before: Entry, noise_db: float) -> float:
    """Cross-entropy is about the float model's plus the KL, so it moves as far as a draw can move the KL."""
    if metric_name(key) != "cross_entropy":
        return 0.0
    kl = before.figures.get(key.replace("cross_entropy", "kl", 1), 0)
    return float(kl * (10 ** (_BY_CHANCE * noise_db / 10) - 1))


def traded(changes: Sequence[Change], before: Entry, now: Entry, noise_db: float) -> list[Change]:
    """The changes for the worse that are only `auto` stopping elsewhere between error and cost.

    Near its budget, a new draw decides whether layers are widened. That is no regression if the draw is all that
    differs, and the model either pays more for less error, or pays less and still about meets the budget.
    """
    if not noise_db or _beyond_the_draw(before.origin) != _beyond_the_draw(now.origin):
        return []
    worse = [change for change in changes if change.verdict == "worse"]
    errors = [key for key in now.figures if metric_name(key) in ERROR_METRICS and key in before.figures]
    if errors and all(_is_better(key, before, now) for key in errors):
        return [change for change in worse if change.figure in COSTS]
    if any(change.figure in COSTS and change.verdict == "better" for change in changes):
        return [change for change in worse if change.figure in errors and _near_budget(change, _BY_CHANCE * noise_db)]
    return []


def _beyond_the_draw(origin: Origin) -> Origin:
    recipe = {option: value for option, value in origin.recipe.items() if option not in _DRAWING_OPTIONS}
    return origin.model_copy(update={"calibration": "", "recipe": recipe})


def _is_better(key: str, before: Entry, now: Entry) -> bool:
    gain = now.figures.get(key, 0) - before.figures.get(key, 0)
    return gain > 0 if METRICS[metric_name(key)].higher_is_better else gain < 0


def _near_budget(change: Change, margin_db: float) -> bool:
    if metric_name(change.figure) == "kl":
        return change.after * 10 ** (-margin_db / 10) <= MOST_KL
    return change.after + margin_db >= LEAST_SQNR_DB
