"""`--precision auto`: widen in the order of the estimates until the measured error is within the budget."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import onnx_ir as ir

from quantize.drafts import Candidate, Choices, Draft, Found
from quantize.judge import Verdict
from quantize.outcome import CurvePoint
from quantize.planning.layout import Weights
from quantize.planning.placement import place_node
from quantize.precision.cost import wide_shares
from quantize.precision.order import Step, widening_order
from quantize.request import Request
from quantize.sensitivity.damage import group_damage, weight_damage
from quantize.tuning.tune import tune
from targets.base.graph import name_of
from targets.base.types import BITS, is_fixed_point

# On fresh samples the error is larger than gradients predict, and a few held-back ones tend to understate it too.
_ESTIMATE_MARGIN = 1.3
_MEASURED_MARGIN = 1.25
_MOST_ROUNDS = 3
_MOST_CURVE_POINTS = 40
_OUT_OF_REACH = "No mix of this target's types met the budget in calibration; this is the best trade found."


def widen(narrow: Draft, request: Request) -> Found:
    survey, calibration = narrow.survey, narrow.survey.calibration
    judge = calibration.judge if survey.uses_gradients else calibration.judge_of_untuned
    steps = _steps(narrow, request)
    allowed = judge.allowed_error(request.budget) if survey.uses_gradients else None
    count: int | None = 0 if allowed is None else _first_within(steps, allowed / _ESTIMATE_MARGIN, 0)
    tried: dict[int, tuple[Candidate, Verdict]] = {}
    candidate = None
    while count is not None:
        candidate = tune(Draft(survey, _widened(narrow, steps[: count + 1], request)) if count else narrow, candidate)
        tried[count] = candidate, judge.measure(candidate.model, request.budget)
        count = _next_count(
            steps, {each: tried[each][1].excess for each in tried}, steps_back=not survey.uses_gradients
        )
    # Where the budget is out of reach, more bits are worth their cost only while they still buy something.
    least = min(verdict.excess for _, verdict in tried.values())
    count = min(each for each in tried if tried[each][1].excess <= (1 if least <= 1 else _MEASURED_MARGIN * least))
    notes = () if least <= 1 else (_OUT_OF_REACH,)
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
        return _is_wide(placement.type) or placement == draft.choices.placements[name_of(node)]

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
