"""Why a case changed: which of its inputs differ from the baseline's, and which layers moved."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from convert.regress.baseline import Known
from convert.regress.records import Details
from convert.regress.summary import Cause, MovedLayer

_MOST_LISTED = 5
# A layer is named if it accounts for this share of the error that all layers added.
_LEAST_SHARE = 0.05


def causes(before: Known, now: Known) -> Iterator[Cause]:
    old, new = before.entry.origin, now.entry.origin
    details = _details(before, now)
    if old.model != new.model:
        yield from _model_causes(*details) if details else [Cause(kind="weights", detail="the model file.")]
    sets = {
        "calibration samples": old.calibration != new.calibration,
        "validation samples or labels": old.validation != new.validation,
    }
    if changed := [f"the {name}" for name, differs in sets.items() if differs]:
        ranges = _differences(details[0].input_ranges, details[1].input_ranges) if details else ""
        yield Cause(kind="data", detail=" and ".join(changed) + (f"; the range of {ranges}." if ranges else "."))
    steps = _differences(details[0].preprocessing, details[1].preprocessing) if details else ""
    if steps:
        yield Cause(kind="preprocessing", detail=f"{steps}.")
    if settings := _differences(old.recipe, new.recipe, ignored="preprocess" if steps else None):
        yield Cause(kind="recipe", detail=f"{settings}.")
    if old.target != new.target:
        parts = _differing(before.evidence.table, now.evidence.table) if before.evidence and now.evidence else []
        yield Cause(kind="target", detail=f"its table{f', at {_listed(parts)}' if parts else ''}.")
    if versions := _differences(_versions(old.libraries), _versions(new.libraries)):
        yield Cause(kind="libraries", detail=f"{versions}.")
    if old.source != new.source:
        yield Cause(kind="source", detail=f"npu-convert {old.source}, now {new.source}.")


def moved_layers(before: Known, now: Known) -> list[MovedLayer]:
    """The layers whose own error grew most."""
    if (details := _details(before, now)) is None:
        return []
    old, new = (side.damage for side in details)
    growth = {layer: damage - old.get(layer, 0) for layer, damage in new.items() if damage > old.get(layer, 0)}
    least = _LEAST_SHARE * sum(growth.values())
    ranked = sorted(growth, key=lambda layer: -growth[layer])[:_MOST_LISTED]
    named = [layer for layer in ranked if growth[layer] >= least] or ranked
    return [MovedLayer(layer=layer, before=old.get(layer, 0), after=new[layer]) for layer in named]


def new_fallbacks(before: Known, now: Known) -> Iterator[str]:
    if (details := _details(before, now)) is None:
        return
    by_reason: dict[str, list[str]] = {}
    for node, reason in details[1].fallbacks.items():
        if node not in details[0].fallbacks:
            by_reason.setdefault(reason.rstrip("."), []).append(node)
    for reason, nodes in list(by_reason.items())[:_MOST_LISTED]:
        yield f"Now off the NPU: {_listed(nodes)} ({reason})."


def _details(before: Known, now: Known) -> tuple[Details, Details] | None:
    """Of both sides, if both have any: a case that could not load its model has none."""
    if before.evidence and now.evidence and before.evidence.details.ops and now.evidence.details.ops:
        return before.evidence.details, now.evidence.details
    return None


def _model_causes(old: Details, new: Details) -> Iterator[Cause]:
    counts = [f"{op} ({old.ops.get(op, 0)}, now {new.ops.get(op, 0)})" for op in _differing(old.ops, new.ops)]
    if counts:
        yield Cause(kind="graph", detail=f"the number of {_listed(counts)}.")
    known = set(old.weights.values())
    changed = [name for name, content in new.weights.items() if content not in known]
    if changed:
        yield Cause(kind="weights", detail=f"{len(changed)} of {len(new.weights)} tensors: {_listed(changed)}.")
    if not counts and not changed:
        yield Cause(kind="graph", detail="the model file, though not its weights or the number of each op.")


def _versions(libraries: str) -> dict[str, str]:
    return {name: version for name, _, version in (library.partition("==") for library in libraries.split())}


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [key for key in {**old, **new} if old.get(key) != new.get(key)]


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], ignored: str | None = None) -> str:
    keys = (key for key in _differing(old, new) if key != ignored)
    return "; ".join(f"{key} was {old.get(key, 'not set')}, now {new.get(key, 'not set')}" for key in keys)


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
