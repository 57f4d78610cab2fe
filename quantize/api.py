"""The quantizer's public face."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import onnx_ir as ir

from quantize.calibration import Calibration
from quantize.drafts import Found
from quantize.findings import remarks, tensor_noise
from quantize.outcome import Placed, Quantized
from quantize.planning import placement
from quantize.planning.constants import prepare_constants
from quantize.planning.overrides import Resolved, resolve
from quantize.precision.cost import wide_shares
from quantize.request import Request
from quantize.rewrites.heads import compose
from quantize.rewrites.lower import lower
from quantize.search import search, with_overrides
from quantize.survey import Survey
from targets.base.errors import InputError, UnsupportedError
from targets.base.progress import Progress, silent
from targets.base.rewrite import Applied
from targets.plan import Placement
from targets.schema import Target

__all__ = ["Calibration", "check", "quantize", "validate_request"]

_MOST_REFUSALS_SHOWN = 5


def validate_request(request: Request) -> None:
    """Refuse at once what no model could be given."""
    target = request.target
    target.weight_grid(target.activation_type(request.precision), request.weight_bits or 8)
    for override in request.overrides:
        if override.precision is not None and override.precision != "float":
            target.activation_type(override.precision)
    if request.device != "cpu":
        import torch

        if not torch.cuda.is_available():
            raise InputError(f"--device {request.device}: PyTorch finds no CUDA device here. Use --device cpu.")


def check(model: ir.Model, request: Request) -> Placed:
    """Where each node of a simplified model would run."""
    lowered = model.clone()
    rewrites = lower(lowered, request.target, request.target.activation_type(request.precision))
    prepare_constants(lowered.graph)
    return _place(model, lowered, rewrites, request)[0]


def quantize(calibration: Calibration, request: Request, progress: Progress = silent) -> Quantized:
    validate_request(request)
    # Overrides come last, so a run that differs only in them starts from the one before.
    key = repr(replace(request, overrides=(), strict=False))
    found = calibration.keep(key, lambda: _search(calibration, request, progress))
    survey = found.candidate.draft.survey
    survey.progress = progress
    resolved = _require_placeable(calibration, survey, request)
    if request.overrides:
        found = with_overrides(found, resolved)
    candidate, post = found.candidate, calibration.body.post
    notes = [*survey.notes, *found.notes, *resolved.effects, *remarks(candidate)]
    if post is not None:
        notes.append(
            "An output mixes ranges that cannot share a scale, so its decoding is left to the host: post.onnx."
        )
    return Quantized(
        candidate.model if post is None else compose(candidate.model, post),
        candidate.model,
        post,
        _placed(request.target, survey.model, survey.rewrites, candidate.plan.nodes),
        candidate.tuned,
        candidate.plan,
        tensor_noise(candidate, found.damage_unit),
        calibration.objective.unit,
        not survey.uses_gradients,
        found.curve,
        found.widened,
        *wide_shares(candidate.tuned.graph, candidate.plan),
        tuple(notes),
    )


def _search(calibration: Calibration, request: Request, progress: Progress) -> Found:
    survey = Survey(calibration, request, progress)
    _require_placeable(calibration, survey, request)
    survey.check_lowering()
    survey.condition()
    return search(survey, request)


def _require_placeable(calibration: Calibration, survey: Survey, request: Request) -> Resolved:
    placed, resolved = _place(calibration.body.model, survey.model, survey.rewrites, request)
    if placed.refusals:
        shown = "".join(f"\n  {line}" for line in placed.refusals[:_MOST_REFUSALS_SHOWN])
        raise UnsupportedError(
            f"{request.target.name} cannot run this model, because of {len(placed.refusals)} node(s):{shown}\n"
            "Change these layers, or cut the graph before them with --outputs. `convert check` lists every node."
        )
    return resolved


def _place(
    model: ir.Model, lowered: ir.Model, rewrites: Sequence[Applied], request: Request
) -> tuple[Placed, Resolved]:
    target = request.target
    resolved = resolve(request.overrides, target, model.graph, lowered.graph, request.precision)
    nodes = placement.place(target, lowered.graph, target.activation_type(request.precision), resolved.placements)
    return _placed(target, lowered, rewrites, nodes), resolved


def _placed(target: Target, model: ir.Model, rewrites: Sequence[Applied], nodes: Mapping[str, Placement]) -> Placed:
    graph = model.graph
    return Placed(
        model,
        dict(nodes),
        tuple(rewrites),
        placement.refusals(target, graph, nodes),
        placement.npu_share(graph, nodes),
        placement.segments(graph, nodes),
    )
