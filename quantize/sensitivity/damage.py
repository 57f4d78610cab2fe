"""What each rounding of a plan costs, by the sensitivities."""

import numpy as np
import onnx_ir as ir

from quantize.drafts import Draft
from quantize.planning.layout import Group, Weights
from targets.base.encoding import Encoding
from targets.base.graph import name_of, shape_of, size_of, weight_axis
from targets.base.types import is_fixed_point


def tensor_damage(draft: Draft, value: ir.Value, encoding: Encoding) -> float:
    sensitivity = draft.sensitivities.get(name_of(value))
    return 0.0 if sensitivity is None else float(sensitivity.cost(*encoding.bounds, encoding.scale))


def group_encoding(draft: Draft, group: Group) -> Encoding:
    slot = group.slots[0]
    return draft.plan.ports[slot.ports[0]] if slot.ports else draft.plan.tensors[name_of(slot.value)]


def group_damage(draft: Draft, group: Group) -> float:
    if not is_fixed_point(group.grid.type):
        return 0.0
    return sum(tensor_damage(draft, value, group_encoding(draft, group)) for value in group.rounded)


def weight_damage(draft: Draft, weights: Weights, encoding: Encoding) -> float:
    """Rounding the weights adds noise to the layer's result, in proportion to the variance of its input."""
    node = weights.node
    sensitivity = draft.sensitivities.get(name_of(draft.plan.after_fusion(node.outputs[0])))
    source = _statistics_source(draft, node.inputs[0])
    axis = weight_axis(node)
    if sensitivity is None or source is None or axis is None:
        return 0.0
    statistics = draft.statistics[source]
    variance = max(statistics.power - float(np.mean(statistics.channel_mean**2)), 0.1 * statistics.power)
    # The histogram is too coarse to take a large mean out of, but no channel varies by more than its range allows.
    variance = min(variance, float(np.mean(np.square(statistics.channel_high - statistics.channel_low))) / 16)
    noise = (
        np.square(encoding.scale, dtype=float)
        / 12
        * variance
        * size_of(node.inputs[1])
        / shape_of(node.inputs[1])[axis]
    )
    by_channel = sensitivity.by_channel
    return float(
        by_channel @ noise
        if by_channel is not None and by_channel.shape == noise.shape
        else sensitivity.rounding * noise.mean()
    )


def _statistics_source(draft: Draft, value: ir.Value | None) -> str | None:
    """A copied tensor is not observed, but holds the values of the one that it came from."""
    while value is not None and value.name not in draft.statistics:
        producer = value.producer()
        value = producer.inputs[0] if producer is not None and producer.inputs else None
    return None if value is None else name_of(value)
