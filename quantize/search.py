"""Choosing among candidates: which layers get 16 bits, and whether tuning helped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import onnx_ir as ir

from quantize.cost import wide_shares
from quantize.drafts import Candidate, Choices, Draft
from quantize.judge import Verdict
from quantize.outcome import CurvePoint
from quantize.planning.layout import Weights
from quantize.planning.overrides import Resolved
from quantize.planning.placement import place, place_node
from quantize.request import Request
from quantize.sensitivity.damage import group_damage, weight_damage
from quantize.survey import Survey
from quantize.widening import Step, widening_order
from targets.base.graph import name_of
from targets.base.types import BITS, is_fixed_point

# On fresh samples the error is larger than gradients predict, and a few held-back ones tend to understate it too.
_ESTIMATE_MARGIN = 1.3
_MEASURED_MARGIN = 1.25
_MOST_ROUNDS = 3
_MOST_CURVE_POINTS = 40
_FEWEST_LOCAL_SAMPLES = 32
_FEW_LAYERS = 0.25
_LARGE_GAIN = 3.0


@dataclass(frozen=True)
class Found:
    candidate: Candidate
    curve: tuple[CurvePoint, ...] = ()
    widened: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # What an estimated damage is multiplied by to be in the objective's unit.
    damage_unit: float = 1.0


def search(survey: Survey, request: Request) -> Found:
    """The best model without the user's overrides, which come after so that changing one costs little."""
    target, graph = request.target, survey.model.graph
    placements = place(target, graph, survey.type, {})
    draft = Draft(survey, Choices(placements, dict.fromkeys(placements, request.weight_bits or 8)))
    if request.precision == "auto" and len(target.auto) > 1 and target.has(target.auto[1]):
        found = _widen(draft, request)
    else:
        found = Found(_tune(draft))
    return _finish_tuning(found, request)


def with_overrides(found: Found, resolved: Resolved) -> Found:
    before = found.candidate.draft.choices
    choices = Choices(
        {**before.placements, **resolved.placements}, {**before.weight_bits, **resolved.weight_bits}, resolved.ranges
    )
    return replace(found, candidate=_tune(Draft(found.candidate.draft.survey, choices), found.candidate))


def _tune(draft: Draft, earlier: Candidate | None = None) -> Candidate:
    """Refit the layers; after `earlier`, only those near a change."""
    survey = draft.survey
    if not survey.uses_gradients or (earlier is not None and not earlier.fits):
        return Candidate(draft, {})
    from quantize.tuning.refit import refit

    layers, samples = draft.tunable, survey.calibration.tuning
    if earlier is not None:
        changed = _near_changes(draft, earlier.draft)
        few = [each for each in layers if each.node in changed or each.node.name not in earlier.fits]
        # Every later layer was fitted to make up for the error before it, and is misfitted once most of that is gone.
        if len(few) <= _FEW_LAYERS * len(layers) and _damage(draft) >= _damage(earlier.draft) / _LARGE_GAIN:
            kept = {name_of(each.node): earlier.fits[name_of(each.node)] for each in layers if each not in few}
            return Candidate(
                draft, kept | refit(draft, few, kept, samples[: max(len(samples) // 3, _FEWEST_LOCAL_SAMPLES)])
            )
    return Candidate(draft, refit(draft, layers, {}, samples))


def _damage(draft: Draft) -> float:
    return sum(group_damage(draft, group) for group in draft.layout.groups)


def _near_changes(draft: Draft, earlier: Draft) -> set[ir.Node]:
    """The layers whose own weights or input changed type, and the first ones after any other change."""
    grids = {each.node: each.grid for each in earlier.layout.weights}
    layers = {each.node: each.grid for each in draft.tunable}
    changed: set[ir.Node] = set()
    spoilt: set[ir.Value] = set()
    for node in draft.survey.model.graph:
        read = (index for index, value in enumerate(node.inputs) if value is not None)
        differs = any(draft.plan.read_as(node, at) != earlier.plan.read_as(node, at) for at in read)
        if differs or spoilt.intersection(node.inputs) or layers.get(node) != grids.get(node, layers.get(node)):
            changed.add(node)
            spoilt.update(() if node in layers or node.op_type == "Add" else node.outputs)
    return changed


def _finish_tuning(found: Found, request: Request) -> Found:
    """Each method stays only if the held-back samples are no worse for it."""
    candidate, notes = found.candidate, list(found.notes)
    if not candidate.fits:
        return found
    judge = candidate.draft.survey.calibration.judge
    verdict = judge.measure(candidate.model, request.budget)
    plain = Candidate(candidate.draft, {})
    if verdict.is_worse_than(plain_verdict := judge.measure(plain.model, request.budget)):
        candidate, verdict = plain, plain_verdict
        notes.append("Refitting the weights did not help on the held-back samples, so they are rounded to nearest.")
    if request.effort == "best":
        from quantize.tuning.finetune import finetune

        trained = finetune(candidate)
        if judge.measure(trained.model, request.budget).is_worse_than(verdict):
            notes.append("Fine-tuning did not help on the held-back samples, so it was dropped.")
        else:
            candidate = trained
    return replace(found, candidate=candidate, notes=tuple(notes))


def _widen(narrow: Draft, request: Request) -> Found:
    survey, calibration = narrow.survey, narrow.survey.calibration
    judge = calibration.judge if survey.uses_gradients else calibration.judge_of_untuned
    steps = _steps(narrow, request)
    allowed = judge.allowed_error(request.budget) if survey.uses_gradients else None
    count: int | None = 0 if allowed is None else _first_within(steps, allowed / _ESTIMATE_MARGIN, 0)
    tried: dict[int, tuple[Candidate, Verdict]] = {}
    candidate = None
    while count is not None:
        candidate = _tune(Draft(survey, _widened(narrow, steps[: count + 1], request)) if count else narrow, candidate)
        tried[count] = candidate, judge.measure(candidate.model, request.budget)
        count = _next_count(
            steps, {each: tried[each][1].excess for each in tried}, steps_back=not survey.uses_gradients
        )
    # Where the budget is out of reach, more bits are worth their cost only while they still buy something.
    least = min(verdict.excess for _, verdict in tried.values())
    count = min(each for each in tried if tried[each][1].excess <= (1 if least <= 1 else _MEASURED_MARGIN * least))
    notes = (
        ()
        if least <= 1
        else ("No mix of this target's types met the budget in calibration; this is the best trade found.",)
    )
    unit = 1.0 if survey.uses_gradients or not steps[0].error else tried[min(tried)][1].error / steps[min(tried)].error
    widened = tuple(dict.fromkeys(name for step in steps[: count + 1] for name in step.nodes))
    return Found(tried[count][0], _curve(steps, tried, count, unit), widened, notes, unit)


def _next_count(steps: Sequence[Step], excesses: Mapping[int, float], *, steps_back: bool) -> int | None:
    """How many steps to try next. A rough ranking overshoots, so with `steps_back` a success is bisected."""
    failed = max((count for count, excess in excesses.items() if excess > 1), default=-1)
    passed = min((count for count, excess in excesses.items() if excess <= 1), default=None)
    if passed is not None:
        is_close = passed - failed <= max(len(steps) // 16, 1)
        return (failed + passed) // 2 if steps_back and not is_close and len(excesses) < 2 * _MOST_ROUNDS else None
    if failed == len(steps) - 1:
        return None
    wanted = steps[failed].error / excesses[failed] / _MEASURED_MARGIN ** len(excesses) ** 2
    return _first_within(steps, wanted if len(excesses) < _MOST_ROUNDS else -1.0, failed + 1)


def _steps(draft: Draft, request: Request) -> list[Step]:
    target, wide = request.target, request.target.auto[1]
    rounded = Candidate(draft, {}).plan

    def can_widen(node: ir.Node) -> bool:
        placement = place_node(target, node, wide)
        return (
            placement.type == wide or placement == draft.choices.placements[name_of(node)] or _is_wide(placement.type)
        )

    def damage(weights: Weights) -> float:
        return weight_damage(draft, weights, rounded.tensors[name_of(weights.node.inputs[1])])

    groups = {group: group_damage(draft, group) for group in draft.layout.groups if BITS[group.grid.type] <= 8}
    widths = target.arithmetic[wide].weights
    if (request.weight_bits or 8) not in widths:
        groups = {}
    return widening_order(
        draft.survey.model.graph,
        draft.layout,
        groups,
        {each.node: damage(each) for each in draft.tunable},
        can_widen,
        widen_weights=request.weight_bits is None and 16 in widths,
    )


def _is_wide(type_: str) -> bool:
    return is_fixed_point(type_) and BITS[type_] > 8


def _first_within(steps: Sequence[Step], error: float, start: int) -> int:
    return next((count for count in range(start, len(steps)) if steps[count].error <= error), len(steps) - 1)


def _widened(narrow: Draft, steps: Sequence[Step], request: Request) -> Choices:
    names = {name for step in steps for name in step.nodes}
    placements = dict(narrow.choices.placements)
    for node in narrow.survey.model.graph:
        wide = place_node(request.target, node, request.target.auto[1]) if node.name in names else None
        if wide is not None and _is_wide(wide.type) and placements[name_of(node)].place == "npu":
            placements[name_of(node)] = replace(wide, reason="widened by --precision auto")
    bits = {step.weights: 16 for step in steps if step.weights is not None}
    return Choices(placements, {**narrow.choices.weight_bits, **bits})


def _curve(
    steps: Sequence[Step], tried: Mapping[int, tuple[Candidate, Verdict]], chosen: int, unit: float
) -> tuple[CurvePoint, ...]:
    shown = steps[:: -(-len(steps) // _MOST_CURVE_POINTS)]
    points = [CurvePoint(step.wide_multiplies, step.wide_activations, step.error * unit, False) for step in shown]
    for count, (candidate, verdict) in tried.items():
        shares = wide_shares(candidate.tuned.graph, candidate.plan)
        points.append(CurvePoint(*shares, verdict.error, True, count == chosen))
    return tuple(points)
