"""What to try next. Each adviser offers only what the target allows, with the share of the error it should remove."""

import contextlib
import functools
import json
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import onnx_ir as ir

from convert.diagnosis.chains import Chain
from convert.diagnosis.records import Step
from convert.text import counted, percent, printable
from quantize.outcome import Quantized
from quantize.planning.overrides import resolve
from quantize.planning.placement import place_node
from quantize.request import Override, Request
from targets.base.errors import ConvertError
from targets.base.graph import LINEAR_OPS, is_float, multiplies, name_of
from targets.base.types import BITS, NumberType, is_fixed_point
from targets.limits import entry, fallback_refusal, is_plain, refusal

_MOST_STEPS = 4
_LEAST_GAIN = 0.1
# A layer is worth an override of its own from this share of the error.
_LEAST_LAYER_SHARE = 0.08
# A layer's own noise says little about the output, unless it dwarfs all the others'.
_LEAST_LOCAL_SHARE = 0.5
_MOST_LAYERS = 3
_MOST_NODES = 16
_ENOUGH_SAMPLES = 64
# A cheap step goes before a costly one, unless the costly one removes this many times more.
_COSTLY = 2.0


@dataclass(frozen=True)
class _Case:
    quantized: Quantized
    request: Request
    chains: Sequence[Chain]
    total: float

    @property
    def type(self) -> NumberType:
        return self.request.target.activation_type(self.request.precision)

    @property
    def wide(self) -> tuple[str, NumberType] | None:
        """The precision that `auto` widens to, and its type."""
        target = self.request.target
        found = ((name, type_) for name, type_ in target.precisions.items() if type_ == target.auto[-1])
        return next((pair for pair in found if BITS[pair[1]] > 8 and target.has(pair[1])), None)

    @property
    def least_layer_damage(self) -> float:
        return self.total * (_LEAST_LOCAL_SHARE if self.quantized.damage_is_local else _LEAST_LAYER_SHARE)

    def has_weights(self, type_: Any, bits: int) -> bool:
        return is_fixed_point(type_) and bits in self.request.target.arithmetic[type_].weights

    @functools.cached_property
    def owners(self) -> dict[ir.Node, Chain]:
        return {node: chain for chain in self.chains for node in chain.nodes}

    @functools.cached_property
    def ranged(self) -> dict[Override, list[Chain]]:
        """The layers whose range each override fixes."""
        graph, found = self.quantized.placed.model.graph, {}
        for override in (override for override in self.request.overrides if override.range is not None):
            with contextlib.suppress(ConvertError):  # it may name an op that only the user's own graph has
                fixed = resolve([override], self.request.target, graph, graph).ranges
                found[override] = [
                    chain
                    for chain in self.chains
                    if any(value.name in fixed for node in chain.nodes for value in node.outputs)
                ]
        return found

    @functools.cached_property
    def _fixed_bounds(self) -> set[tuple[float, float] | None]:
        return _bounds([chain for chains in self.ranged.values() for chain in chains])

    def narrow_damage(self, chain: Chain) -> float:
        """What more bits would remove. They do not stop a fixed range from clipping."""
        free = (each for each in chain.activations if not (each.clipped_share and each.bounds in self._fixed_bounds))
        return sum(noise.damage for noise in free if BITS[noise.type] <= 8)


def _bounds(chains: Sequence[Chain]) -> set[tuple[float, float] | None]:
    """Tensors that share a scale have equal bounds, and suffer together from a bad range."""
    return {noise.bounds for chain in chains for noise in chain.activations}


def next_steps(quantized: Quantized, request: Request, chains: Sequence[Chain], samples: int) -> list[Step]:
    """The most promising first."""
    case = _Case(quantized, request, chains, sum(chain.damage for chain in chains))
    if not case.total:
        return []
    cheap = [*_drop_ranges(case), *_widen_layers(case), *_widen_weights(case)]
    costly = [*_float_layers(case), *_widen_model(case)]
    worth = [(step.gain / cost, step) for cost, steps in ((1, cheap), (_COSTLY, costly)) for step in steps if step.gain]
    ranked = [step for _, step in sorted(worth, key=lambda pair: -pair[0]) if (step.gain or 0) >= _LEAST_GAIN]
    general = list(_general(case, samples))
    if request.effort == "fast" and not any(step in cheap for step in ranked):
        return [*general[:1], *ranked, *general[1:]][:_MOST_STEPS]
    return [*ranked[: _MOST_STEPS - bool(general)], *general][:_MOST_STEPS]


def _with_flags(title: str, why: str, gain: float | None, **settings: Any) -> Step:
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in settings.items())
    return Step(title=title, why=why, settings=settings, snippet=flags, gain=gain)


def _with_overrides(title: str, why: str, gain: float, overrides: Sequence[Override]) -> Step:
    rows = [override.model_dump(mode="json", exclude_none=True) for override in overrides]
    lines = (", ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in row.items()) for row in rows)
    snippet = "overrides:" + ("".join(f"\n  - {{{line}}}" for line in lines) or " []")
    return Step(title=title, why=why, settings={"overrides": rows}, snippet=snippet, gain=min(gain, 1.0))


def _listed(chains: Sequence[Chain]) -> str:
    return printable(", ".join(dict.fromkeys(chain.module or chain.name for chain in chains)))


def _drop_ranges(case: _Case) -> Iterator[Step]:
    """A range of the user's that is far noisier than the calibrated ranges around it."""
    overrides = case.request.overrides
    noises = [noise for chain in case.chains for noise in chain.activations]
    for override, chains in case.ranged.items():
        ranges = _bounds(chains)
        hurt = [noise for noise in noises if noise.bounds in ranges]
        if not hurt:
            continue
        usual_db = statistics.median([noise.sqnr_db for noise in noises if noise.bounds not in ranges] or [40.0])
        gain = sum(noise.damage * max(1 - 10 ** ((noise.sqnr_db - usual_db) / 10), 0) for noise in hurt) / case.total
        worst = max(hurt, key=lambda noise: noise.damage)
        seen = f" The values run from {worst.seen[0]:.3g} to {worst.seen[1]:.3g}." if worst.seen else ""
        why = f"It clips {percent(worst.clipped_share)} of the values and leaves {worst.sqnr_db:.0f} dB.{seen}"
        keeps_more = override.precision or override.weight_bits
        rest = [override.model_copy(update={"range": None})] if keeps_more else []
        kept = [each for other in overrides for each in (rest if other is override else [other])]
        yield _with_overrides(f"Remove the fixed range of {_listed(chains[:_MOST_LAYERS])}", why, gain, kept)


def _reach(case: _Case, chain: Chain) -> list[ir.Node]:
    """The nodes of a layer and of its readers: a reader left at 8 bits would round the tensor just the same."""
    inputs = [value for value in case.quantized.placed.model.graph.inputs if value.name == chain.name]
    pending = list(chain.nodes[-1].outputs) if chain.nodes else inputs
    found, owners = {chain: None}, case.owners
    while pending:
        for node in (node for node in pending.pop().consumers() if node in owners and owners[node] not in found):
            found[owners[node]] = None
            op = entry(case.request.target, node)
            if op is not None and op.is_tied(case.type):
                pending += filter(is_float, node.outputs)
    return [node for part in found for node in part.nodes if not is_plain(node)]


def _move_worst(case: _Case, to: NumberType | None) -> tuple[list[Chain], list[ir.Node]]:
    """The layers with the noisiest 8-bit outputs, and the nodes to move to a type, or to float on the CPU."""
    target = case.request.target
    chosen: list[Chain] = []
    nodes: dict[ir.Node, None] = {}
    for chain in sorted(case.chains, key=lambda chain: -case.narrow_damage(chain))[:_MOST_LAYERS]:
        wanted = _reach(case, chain)
        legal = not any(refusal(target, node, to) if to else fallback_refusal(target, node) for node in wanted)
        few = len({*nodes, *wanted}) <= _MOST_NODES
        if wanted and legal and few and case.narrow_damage(chain) >= case.least_layer_damage:
            chosen.append(chain)
            nodes |= dict.fromkeys(wanted)
    return chosen, list(nodes)


def _moved(case: _Case, title: str, cost: str, precision: str, to: NumberType | None) -> Iterator[Step]:
    chains, nodes = _move_worst(case, to)
    if chains:
        caused = sum(map(case.narrow_damage, chains)) / case.total
        # Any other tensor between two of the moved nodes gains too.
        touched = dict.fromkeys([*chains, *(case.owners[node] for node in nodes)])
        gain = sum(case.narrow_damage(chain) for chain in touched if {*_reach(case, chain)} <= {*nodes}) / case.total
        share = sum(map(multiplies, nodes)) / (sum(map(multiplies, case.quantized.placed.model.graph)) or 1)
        why = (
            f"Rounding {'their outputs' if len(chains) > 1 else 'its output'} causes {percent(caused)} of the error. "
            f"With the readers that is {counted(len(nodes), 'node')} and {percent(share)} of the multiplies.{cost}"
        )
        added = [Override(node=name_of(node), precision=precision) for node in nodes]
        yield _with_overrides(title.format(_listed(chains)), why, gain, [*case.request.overrides, *added])


def _widen_layers(case: _Case) -> Iterator[Step]:
    if case.wide and (case.has_weights(case.wide[1], case.request.weight_bits or 8) or case.wide[1] == "fp16"):
        yield from _moved(case, "Keep {} at 16 bits", "", *case.wide)


def _float_layers(case: _Case) -> Iterator[Step]:
    if not case.wide and not case.request.strict:
        yield from _moved(case, "Run {} in float", " Each trip to the CPU costs time.", "float", None)


def _widen_weights(case: _Case) -> Iterator[Step]:
    """Single layers whose weights the target can store in twice the bits."""
    chosen = {}
    for chain in sorted(case.chains, key=lambda chain: -chain.weight_damage)[:_MOST_LAYERS]:
        if chain.weights and chain.weight_damage >= case.least_layer_damage:
            node, bits = chain.weights[0].node, 2 * BITS[chain.weights[0].type]
            if chain.nodes[0].op_type in LINEAR_OPS and case.has_weights(case.quantized.plan.nodes[node].type, bits):
                chosen[chain] = Override.model_validate({"node": node, "weight_bits": bits})
    if chosen:
        gain = sum(chain.weight_damage for chain in chosen) / case.total
        why = f"Rounding these weights causes {percent(gain)} of the error."
        overrides = [*case.request.overrides, *chosen.values()]
        yield _with_overrides(f"Give {_listed(list(chosen))} wider weights", why, gain, overrides)


def _can_widen(case: _Case, chain: Chain, type_: NumberType) -> bool:
    """Whether no node at a layer's result would keep it at 8 bits."""
    placements = (place_node(case.request.target, node, type_) for node in _reach(case, chain))
    return all(BITS[each.type] > 8 for each in placements)


def _widen_model(case: _Case) -> Iterator[Step]:
    bits = case.request.weight_bits or 8
    weights = sum(w.damage for chain in case.chains for w in chain.weights if BITS[w.type] <= bits) / case.total
    why = f"Rounding the weights to {bits} bits causes {percent(weights)} of the error."
    if case.has_weights(case.type, 2 * bits):
        yield _with_flags(f"Use {2 * bits}-bit weights", f"{why} The file doubles.", weights, weight_bits=2 * bits)
    if case.wide is None or BITS[case.type] > 8:
        return
    precision, type_ = case.wide
    activations = sum(case.narrow_damage(chain) for chain in case.chains if _can_widen(case, chain, type_)) / case.total
    if weights > activations and not case.has_weights(case.type, 2 * bits) and case.has_weights(type_, 2 * bits):
        title, why = "Use wider weights and activations", f"{why} Wider weights need {precision} activations."
        yield _with_flags(title, why, weights + activations, precision=precision, weight_bits=2 * bits)
    elif case.has_weights(type_, bits) or not is_fixed_point(type_):
        why = f"Rounding activations to 8 bits causes {percent(activations)} of the error. The model runs slower."
        yield _with_flags("Use 16-bit activations throughout", why, activations, precision=precision)


def _general(case: _Case, samples: int) -> Iterator[Step]:
    request = case.request
    if not is_fixed_point(case.type):
        return
    if request.effort == "fast":
        why = "It finds the layers that matter to the output and tunes the weights, at no cost on the chip."
        yield _with_flags("Spend more effort", why, None, effort="normal")
    if request.ranges != "auto":
        yield _with_flags(
            "Let each range be chosen", "The default weighs clipping against rounding.", None, ranges="auto"
        )
    if case.wide and request.precision != "auto" and case.type == request.target.auto[0]:
        why = "It moves the layers that need it to 16 bits, until the error is within the budget."
        yield _with_flags("Let the precision be chosen per layer", why, None, precision="auto")
    if samples < _ENOUGH_SAMPLES:
        why = f"Ranges and tuning rest on {counted(samples, 'sample')}. A hundred or more cover the inputs better."
        yield Step(title="Calibrate on more samples", why=why, settings={}, snippet="", gain=None)
    if request.effort == "normal":
        yield _with_flags("Spend more effort", "It searches longer, at no cost on the chip.", None, effort="best")
