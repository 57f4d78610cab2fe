"""The quantizer's noise per tensor, gathered into the layers that a user knows."""

from dataclasses import dataclass, field

import onnx_ir as ir

from quantize.outcome import Quantized, TensorNoise
from targets.base.graph import modules, name_of, weight_axis


@dataclass(eq=False)
class Chain:
    """A node and those fused into it. A model input has no nodes."""

    name: str
    nodes: list[ir.Node] = field(default_factory=list)
    weights: list[TensorNoise] = field(default_factory=list)
    activations: list[TensorNoise] = field(default_factory=list)

    @property
    def module(self) -> str:
        return next((path for node in self.nodes for path in modules(node)), "")

    @property
    def weight_damage(self) -> float:
        return sum(noise.damage for noise in self.weights)

    @property
    def activation_damage(self) -> float:
        return sum(noise.damage for noise in self.activations)

    @property
    def damage(self) -> float:
        return self.weight_damage + self.activation_damage

    @property
    def output(self) -> TensorNoise | None:
        """Its most damaging rounded result."""
        return max(self.activations, key=lambda noise: noise.damage, default=None)


def chains_of(quantized: Quantized) -> list[Chain]:
    """Every model input and every layer, in graph order."""
    graph = quantized.placed.model.graph
    inputs = {name_of(value): Chain(name_of(value)) for value in graph.inputs}
    owners: dict[str, Chain] = {}
    for node in graph:
        fused = (value.producer() for value in node.inputs if value is not None and value.name in quantized.plan.fused)
        first = next(fused, None) if weight_axis(node) is None else None
        owners[name_of(node)] = chain = Chain(name_of(node)) if first is None else owners[name_of(first)]
        chain.nodes.append(node)
    for noise in quantized.noise:
        chain = owners[noise.node] if noise.node else inputs[noise.tensor]
        (chain.weights if noise.is_weight else chain.activations).append(noise)
    return [*inputs.values(), *dict.fromkeys(owners.values())]
