"""Which layers of a draft are fitted, and which of the methods are kept."""

import onnx_ir as ir

from quantize.drafts import Candidate, Draft
from quantize.judge import Verdict
from quantize.sensitivity.damage import group_damage
from targets.base.graph import name_of

_FEWEST_LOCAL_SAMPLES = 32
_FEW_LAYERS = 0.25
_LARGE_GAIN = 3.0


def tune(draft: Draft, earlier: Candidate | None = None) -> Candidate:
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


def finish(candidate: Candidate) -> tuple[Candidate, list[str]]:
    """Fine-tune at the best effort, and drop each method that the held-back samples are worse for, with a note."""
    survey = candidate.draft.survey
    if not candidate.fits:
        return candidate, []

    def measure(each: Candidate) -> Verdict:
        return survey.calibration.judge.measure(each.model, survey.request.budget)

    plain = Candidate(candidate.draft, {})
    verdict, plain_verdict = measure(candidate), measure(plain)
    if verdict.is_worse_than(plain_verdict):
        return plain, ["Refitting the weights did not help on the held-back samples, so they are rounded to nearest."]
    if survey.request.effort != "best":
        return candidate, []
    from quantize.tuning.finetune import finetune

    trained = finetune(candidate)
    if measure(trained).is_worse_than(verdict):
        return candidate, ["Fine-tuning did not help on the held-back samples, so it was dropped."]
    return trained, []
