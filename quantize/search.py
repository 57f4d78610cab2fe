"""From a survey to the best candidate, and from there to the user's overrides."""

from dataclasses import replace

from quantize.drafts import Choices, Draft, Found
from quantize.planning.overrides import Resolved
from quantize.planning.placement import place
from quantize.precision.auto import widen
from quantize.request import Request
from quantize.survey import Survey
from quantize.tuning.tune import finish, tune


def search(survey: Survey, request: Request) -> Found:
    """The best model without the user's overrides, which come after so that changing one costs little."""
    target, graph = request.target, survey.model.graph
    placements = place(target, graph, survey.type, {})
    draft = Draft(survey, Choices(placements, dict.fromkeys(placements, request.weight_bits or 8)))
    if request.precision == "auto" and len(target.auto) > 1 and target.has(target.auto[1]):
        found = widen(draft, request)
    else:
        found = Found(tune(draft))
    candidate, notes = finish(found.candidate)
    return replace(found, candidate=candidate, notes=(*found.notes, *notes))


def with_overrides(found: Found, resolved: Resolved) -> Found:
    before = found.candidate.draft.choices
    choices = Choices(
        {**before.placements, **resolved.placements},
        {**before.weight_bits, **resolved.weight_bits},
        {**before.ranges, **resolved.ranges},
    )
    return replace(found, candidate=tune(Draft(found.candidate.draft.survey, choices), found.candidate))
