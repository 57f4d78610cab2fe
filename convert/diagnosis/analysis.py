"""Putting the diagnosis together."""

from dataclasses import asdict

from calibrate.samples.dataset import Samples
from convert.diagnosis.advice import next_steps
from convert.diagnosis.chains import Chain, chains_of
from convert.diagnosis.records import CurvePoint, Diagnosis, Histogram, Layer, LossSplit, WorstSample
from convert.diagnosis.trace import accumulated_sqnr
from convert.validation import Validation
from convert.validation.records import rounded
from quantize.outcome import Quantized
from quantize.request import Request
from targets.base.runtime import weight_bytes

_TRACED_SAMPLES = {"fast": 1, "normal": 4, "best": 8}
# Tracing loads both models once more, which for a large one is most of the cost.
_LARGEST_TRACED_FAST = 64 << 20
_MOST_HISTOGRAMS = 6
_MOST_WORST_SAMPLES = 6


def diagnose(
    quantized: Quantized,
    request: Request,
    calibration: Samples,
    validation: Validation,
    export_sqnr_db: float | None = None,
) -> Diagnosis:
    """Everything but the worst samples comes from the calibration samples, so following it spoils no validation."""
    chains = chains_of(quantized)
    rounding = [chain for chain in chains if chain.weights or chain.activations]
    total = sum(chain.damage for chain in rounding) or 1.0
    traced = _traced_samples(quantized, request, calibration)
    accumulated = accumulated_sqnr(quantized, [chain.output.tensor for chain in rounding if chain.output], traced)
    return Diagnosis(
        unit="kl" if quantized.error_unit == "kl" else "noise",
        damage_is_local=quantized.damage_is_local,
        split=LossSplit(
            export_sqnr_db=export_sqnr_db,
            weights=rounded(sum(chain.weight_damage for chain in rounding) / total),
            activations=rounded(sum(chain.activation_damage for chain in rounding) / total),
        ),
        layers=tuple(_layer(chain, total, accumulated) for chain in rounding),
        histograms=tuple(_histograms(rounding)[:_MOST_HISTOGRAMS]),
        traced_samples=len(traced),
        worst_samples=tuple(_worst_samples(validation)),
        curve=tuple(CurvePoint(**asdict(point)) for point in quantized.curve),
        steps=tuple(next_steps(quantized, request, chains, len(calibration))),
    )


def _traced_samples(quantized: Quantized, request: Request, calibration: Samples) -> Samples:
    if request.effort == "fast" and weight_bytes(quantized.placed.model) > _LARGEST_TRACED_FAST:
        return calibration[:0]
    count = _TRACED_SAMPLES[request.effort]
    return calibration[:: max(len(calibration) // count, 1)][:count]


def _layer(chain: Chain, total: float, accumulated: dict[str, float]) -> Layer:
    output = chain.output
    return Layer(
        name=chain.name,
        op=" + ".join(node.op_type for node in chain.nodes) or "input",
        nodes=tuple(str(node.name) for node in chain.nodes),
        module=chain.module,
        damage=rounded(chain.damage),
        weight_damage=rounded(chain.weight_damage),
        share=rounded(chain.damage / total),
        type=output.type if output else None,
        weight_type=chain.weights[0].type if chain.weights else None,
        own_sqnr_db=round(output.sqnr_db, 2) if output else None,
        accumulated_sqnr_db=round(accumulated[output.tensor], 2) if output and output.tensor in accumulated else None,
        clipped_share=rounded(output.clipped_share) if output else 0.0,
    )


def _histograms(chains: list[Chain]) -> list[Histogram]:
    outputs = ((chain, chain.output) for chain in sorted(chains, key=lambda chain: -chain.activation_damage))
    return [
        Histogram(layer=chain.name, seen=output.seen, bounds=output.bounds, counts=output.histogram)
        for chain, output in outputs
        if output and output.seen and output.bounds and any(output.histogram) and output.seen[0] < output.seen[1]
    ]


def _worst_samples(validation: Validation) -> list[WorstSample]:
    output = validation.worst
    columns = validation.per_sample[output.name]
    samples = []
    for index, name in enumerate(validation.sample_names):
        sqnr_db, kl, before, after = (
            columns[key][index] if key in columns else None for key in ("sqnr_db", "kl", "fp32_class", "class")
        )
        classes = None if before is None or after is None else (int(before), int(after))
        samples.append(WorstSample(index=index, name=name, sqnr_db=sqnr_db or 0.0, kl=kl, classes=classes))
    samples.sort(key=lambda sample: -(sample.kl or 0) if output.kind.is_scores else sample.sqnr_db)
    return samples[:_MOST_WORST_SAMPLES]
