"""The edit that lowering rules get: it can ask the target what it takes."""

import enum
from collections.abc import Iterable

import onnx_ir as ir

from targets.base.graph import Names
from targets.base.rewrite import LAYOUT_OPS, Edit
from targets.base.types import NumberType
from targets.limits import entry, fallback_refusal, is_plain, refusal
from targets.schema import Target


class Fit(enum.IntEnum):
    """How well a target takes a node. Lower is better."""

    ASKED_TYPE = 0
    OTHER_TYPE = 1
    FALLBACK = 2
    NOWHERE = 3


def fit(target: Target, node: ir.Node, type_: NumberType) -> Fit:
    if refusal(target, node, "plain" if is_plain(node) else type_) is None:
        return Fit.ASKED_TYPE
    row = entry(target, node)
    others = [] if row is None or is_plain(node) else [each for each in row.types if each not in (type_, "plain")]
    if any(refusal(target, node, each) is None for each in others if target.mixes(type_, each)):
        return Fit.OTHER_TYPE
    return Fit.FALLBACK if fallback_refusal(target, node) is None else Fit.NOWHERE


class TargetEdit(Edit):
    """A lowering rule only builds: it never changes the graph in place, because its result may be taken back."""

    def __init__(self, node: ir.Node, names: Names, target: Target, type_: NumberType, wanted: Fit) -> None:
        super().__init__(node, names)
        self.target = target
        self.type = type_
        self.wanted = wanted

    def takes(self, *nodes: ir.Node) -> bool:
        """Whether the target takes all these nodes as well as this attempt asks for.

        The changes of layout around a replacement often cancel later, so they need only be no worse than the node.
        """
        wrappers = LAYOUT_OPS - {self.node.op_type}
        return all(
            self._fit(node) <= (max(self.wanted, self._fit(self.node)) if node.op_type in wrappers else self.wanted)
            for node in nodes
        )

    def first_taken(self, attempts: Iterable[ir.Value | None]) -> ir.Value | None:
        """The first replacement whose nodes the target takes. `attempts` builds them lazily, one at a time."""
        for value in attempts:
            if value is not None and self.takes(*self.created):
                return value
            self.discard()
        return None

    def _fit(self, node: ir.Node) -> Fit:
        return fit(self.target, node, self.type)
