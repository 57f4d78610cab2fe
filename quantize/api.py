"""The quantizer's public face."""

import onnx_ir as ir

from quantize.calibration import Calibration
from quantize.outcome import Placed, Quantized
from quantize.planning import placement
from quantize.planning.constants import prepare_constants
from quantize.planning.encodings import Encoder
from quantize.planning.layout import lay_out
from quantize.planning.overrides import resolve
from quantize.request import Request
from quantize.rewrites.lower import lower
from quantize.sensitivity.local import local_sensitivity
from quantize.tuning.rounding import round_to_nearest
from quantize.writer import write
from targets.base.errors import UnsupportedError
from targets.base.graph import name_of
from targets.base.progress import Progress, silent

__all__ = ["Calibration", "check", "quantize", "validate_request"]


def validate_request(request: Request) -> None:
    target = request.target
    target.weight_grid(target.activation_type(request.precision), request.weight_bits or 8)
    for override in request.overrides:
        if override.precision not in (None, "float"):
            target.activation_type(override.precision or "")


def check(model: ir.Model, request: Request) -> Placed:
    target, lowered = request.target, model.clone()
    type_ = target.activation_type(request.precision)
    rewrites = lower(lowered, target, type_)
    prepare_constants(lowered.graph)
    graph = lowered.graph
    nodes = placement.place(target, graph, type_, resolve(request.overrides, target, model.graph, graph).placements)
    refused = placement.refusals(target, graph, nodes)
    return Placed(
        lowered, nodes, tuple(rewrites), refused, placement.npu_share(graph, nodes), placement.segments(graph, nodes)
    )


def quantize(calibration: Calibration, request: Request, progress: Progress = silent) -> Quantized:
    validate_request(request)
    target, placed = request.target, check(calibration.model, request)
    off_npu = [f"{name}: {each.reason}" for name, each in placed.nodes.items() if each.place == "cpu"]
    if refused := placed.refusals or (off_npu if request.strict else ()):
        raise UnsupportedError("\n".join(refused[:5]))
    tuned = placed.model.clone()
    resolved = resolve(request.overrides, target, calibration.model.graph, tuned.graph)
    bits = dict.fromkeys(placed.nodes, request.weight_bits or 8) | resolved.weight_bits
    layout = lay_out(target, tuned.graph, placed.nodes, bits)
    values = {name_of(value): value for group in layout.groups for value in group.rounded}
    statistics = calibration.statistics(tuned, values)
    sensitivities = {name: local_sensitivity(value, statistics[name]) for name, value in values.items()}
    plan = Encoder(target, statistics, sensitivities, request.ranges, resolved.ranges).plan(layout)
    for weights in layout.weights:
        round_to_nearest(target, plan, weights, statistics)
    model = write(tuned, plan)
    return Quantized(model, model, None, placed, tuned, plan, (), "kl", (), (), 0.0, 0.0, ())
