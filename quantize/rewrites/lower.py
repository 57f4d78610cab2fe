"""Rewriting a simplified graph into the ops that one target runs."""

from collections.abc import Sequence

import onnx_ir as ir

from quantize.rewrites.catalogue import rules_named
from quantize.rewrites.simplifying.affine import fold_into_producer
from quantize.rewrites.simplifying.attention import drop_nan_guard
from quantize.rewrites.simplifying.constants import fold_constant
from quantize.rewrites.simplifying.layouts import merge_layouts, merge_reshapes
from quantize.rewrites.simplifying.no_ops import drop_duplicates
from quantize.rewrites.sink import layout_sinker
from quantize.rewrites.target_edit import Fit, TargetEdit, fit
from targets.base.graph import Names, name_of
from targets.base.rewrite import LAYOUT_OPS, Applied, Edit, Rule, by_op, commit, propose, settle
from targets.base.types import NumberType
from targets.schema import Target

_LONGEST_CHAIN = 4


def lower(model: ir.Model, target: Target, type_: NumberType) -> list[Applied]:
    """Apply the target's lowering rules in place. The result lists them, but not the tidying in between."""
    lowering = _Lowering(model.graph, target, type_)
    settle(model.graph, lowering.rewrite_early)
    settle(model.graph, lowering.rewrite)
    drop_duplicates(model.graph, LAYOUT_OPS)
    return list(dict.fromkeys(lowering.applied))


class _Lowering:
    def __init__(self, graph: ir.Graph, target: Target, type_: NumberType) -> None:
        self.applied: list[Applied] = []
        self._target, self._type, self._names = target, type_, Names(graph)
        always, when_refused = rules_named(target.lowerings.always), rules_named(target.lowerings.when_refused)
        self._always, self._when_refused = by_op(always), by_op(when_refused)
        self._early = by_op([each for each in always if each.early])
        self._either = by_op([*always, *when_refused])
        self._lowered: dict[ir.Node, Edit] = {}
        self._given = frozenset(graph)
        sink = layout_sinker(self._given, self._lowered)
        self._tidying = by_op([fold_constant, merge_layouts, merge_reshapes, drop_nan_guard, fold_into_producer, sink])

    def rewrite_early(self, node: ir.Node) -> Edit | None:
        return self._recorded(self._lower_always(node, self._early(node.op_type)))

    def rewrite(self, node: ir.Node) -> Edit | None:
        rules = self._always(node.op_type)
        return self._tidy(node) or self._recorded(self._lower_always(node, rules) or self._lower_refused(node))

    def _recorded(self, edit: Edit | None) -> Edit | None:
        if edit is not None:
            self._lowered.update(dict.fromkeys(edit.created, edit))
        return edit

    def _fit(self, node: ir.Node) -> Fit:
        return fit(self._target, node, self._type)

    def _edit(self, node: ir.Node, wanted: Fit) -> TargetEdit:
        return TargetEdit(node, self._names, self._target, self._type, wanted)

    def _tidy(self, node: ir.Node) -> Edit | None:
        """Shorten the graph around a node, unless the target takes the result less well."""
        for rule in self._tidying(node.op_type):
            edit = self._edit(node, Fit.NOWHERE)
            if (replacement := propose(rule, edit)) is None:
                continue
            replaced = (*edit.originals.values(), *edit.ancestors)
            deliberate = rule is fold_into_producer and self._are_apart_on_purpose(replaced)
            before = {each.op_type: self._fit(each) for each in replaced}
            if deliberate or any(
                self._fit(each) > before.get(each.op_type, before[node.op_type]) for each in edit.created
            ):
                edit.discard()
            elif commit(edit, replacement):
                return edit
        return None

    def _are_apart_on_purpose(self, nodes: Sequence[ir.Node]) -> bool:
        """Simplifying folded all it could, so conditioning put these there, or else one lowering rule did."""
        makers = {self._lowered.get(node) for node in nodes}
        return self._given.issuperset(nodes) or (len(makers) == 1 and None not in makers)

    def _lower_always(self, node: ir.Node, rules: Sequence[Rule]) -> Edit | None:
        for rule in rules:
            edit = self._edit(node, Fit.OTHER_TYPE)
            if (replacement := propose(rule, edit)) is not None and commit(edit, replacement):
                self.applied.append(Applied(rule.name, name_of(node)))
                return edit
        return None

    def _lower_refused(self, node: ir.Node) -> Edit | None:
        """Aim for the asked type, then for any type of the NPU, then for the CPU, while that is a gain."""
        rules = self._when_refused(node.op_type)
        for wanted in list(Fit)[: self._fit(node)] if rules else ():
            if (found := self._make_fit(node, rules, wanted, ())) is not None:
                self.applied += [Applied(name, name_of(node)) for name in found[1]]
                return found[0]
        return None

    def _make_fit(
        self, node: ir.Node, rules: Sequence[Rule], wanted: Fit, chain: tuple[Rule, ...]
    ) -> tuple[Edit, list[str]] | None:
        """Commit the first rule whose result fits, if need be after more rules. Gives the names of all of them."""
        for rule in (each for each in rules if each not in chain):
            edit = self._edit(node, wanted)
            if (replacement := propose(rule, edit)) is None:
                continue
            # A stand-in reader keeps the replacement alive, and tracks it, while its own nodes are rewritten.
            holder = ir.node("Identity", replacement, outputs=[ir.Value(name="held")])
            further = self._make_all_fit(edit, (*chain, rule))
            replacement = [value for value in holder.inputs if value is not None]
            holder.resize_inputs(0)
            if further is None:
                edit.discard()
            elif commit(edit, replacement):
                return edit, [rule.name, *further]
        return None

    def _make_all_fit(self, edit: TargetEdit, chain: tuple[Rule, ...]) -> list[str] | None:
        names: list[str] = []
        for node in list(edit.created):
            if node.graph is None or edit.takes(node):
                continue
            rules = self._either(node.op_type) if len(chain) < _LONGEST_CHAIN else []
            if (found := self._make_fit(node, rules, edit.wanted, chain)) is None:
                return None
            edit.created += found[0].created
            edit.constants += found[0].constants
            names += found[1]
        return names
