"""What the user should know about a finished candidate: the noise of each tensor, and what was not as asked."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx_ir as ir

from calibrate.metrics.basic import decibels
from calibrate.statistics import Statistics
from quantize.drafts import Candidate
from quantize.outcome import TensorNoise
from quantize.rewrites.trained import trained_encoding
from quantize.sensitivity.damage import group_encoding, tensor_damage, weight_damage
from targets.base.encoding import Array, Encoding
from targets.base.graph import array_of, name_of, operand, weight_axis
from targets.base.types import is_fixed_point

_HISTOGRAM_BINS = 64
_WEIGHT_PICKS = 4096
_MOST_NAMED = 8


def tensor_noise(candidate: Candidate, damage_unit: float) -> tuple[TensorNoise, ...]:
    draft = candidate.draft
    found: dict[str, TensorNoise] = {}
    for group in draft.layout.groups:
        for value in group.rounded if is_fixed_point(group.grid.type) else ():
            encoding = group_encoding(draft, group)
            damage = damage_unit * tensor_damage(draft, value, encoding)
            if value.name not in found or damage > found[name_of(value)].damage:
                found[name_of(value)] = _activation_noise(value, encoding, draft.statistics[name_of(value)], damage)
    for weights in draft.layout.weights:
        if weight_axis(weights.node) is not None:
            name = name_of(weights.node.inputs[1])
            encoding, data = candidate.plan.tensors[name], array_of(weights.node.inputs[1])
            picks = data.reshape(-1)[:: max(data.size // _WEIGHT_PICKS, 1) | 1]
            sqnr = decibels(_power(picks), _power(encoding.scale) / 12)
            damage = damage_unit * weight_damage(draft, weights, encoding)
            found[name] = TensorNoise(name, name_of(weights.node), True, encoding.type, damage, sqnr)
    return tuple(found.values())


def _power(data: Array) -> float:
    return float(np.square(data, dtype=float).mean()) if data.size else 0.0


def _activation_noise(value: ir.Value, encoding: Encoding, statistics: Statistics, damage: float) -> TensorNoise:
    values, shares = statistics.values(), statistics.shares()
    step = float(encoding.scale)
    beyond = np.abs(values - np.clip(values, *encoding.bounds))
    noise = shares @ (beyond**2 + np.minimum(values**2, step**2 / 12))
    # Far from zero the bins are wider than those drawn, so each is spread over its width.
    edges = np.linspace(*statistics.seen, _HISTOGRAM_BINS + 1)
    below = np.interp(edges[1:-1], values, np.cumsum(shares) - shares / 2)
    counts = np.diff(below, prepend=0, append=shares.sum()) * statistics.histogram.counts.sum()
    producer = value.producer()
    return TensorNoise(
        tensor=name_of(value),
        node="" if producer is None else name_of(producer),
        is_weight=False,
        type=encoding.type,
        damage=damage,
        sqnr_db=decibels(statistics.power, float(noise)),
        bounds=encoding.bounds,
        seen=statistics.seen,
        clipped_share=float(shares[beyond > step / 2].sum()),
        histogram=tuple(np.ceil(counts).astype(int).tolist()),
    )


def remarks(candidate: Candidate) -> Iterator[str]:
    statistics = candidate.draft.statistics
    if counts := {name: each.non_finite for name, each in statistics.items() if each.non_finite}:
        yield f"Ranges leave out {sum(counts.values()):,} values that are not finite, in {_named(list(counts))}."
    if empty := [name for name, each in statistics.items() if not each.has_values]:
        yield f"No sample gave a value to {_named(empty)}."
    if changed := list(_changed_scales(candidate)):
        yield f"The target cannot keep the trained scales of {len(changed)} tensors: {', '.join(changed)}."


def _changed_scales(candidate: Candidate) -> Iterator[str]:
    weights = (operand(each.node, 1) for each in candidate.draft.layout.weights)
    trained = {name_of(value): each for value in weights if (each := trained_encoding(value))}
    for name, before in (candidate.draft.trained | trained).items():
        after = candidate.plan.tensors.get(name)
        if after is not None and not (
            np.allclose(after.bounds, before.bounds, rtol=1e-4) and _same_steps(before, after)
        ):
            yield name


def _same_steps(before: Encoding, after: Encoding) -> bool:
    return before.scale.size in (1, after.scale.size) and bool(
        np.allclose(before.scale, after.scale, rtol=1e-4, atol=0)
    )


def _named(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
