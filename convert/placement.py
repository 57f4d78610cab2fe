"""Where each node runs and why, as records: part of every report, and all of `check`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from convert.summary import check_summary
from convert.tables import data_frame
from convert.text import counted
from quantize.outcome import Placed
from targets.base.graph import modules, multiplies, name_of, sources
from targets.base.rewrite import Applied
from targets.base.yaml_file import Strict

if TYPE_CHECKING:
    import pandas


class NodeRow(Strict):
    """One node of the graph that the target gets, in graph order."""

    name: str
    op: str
    # PyTorch module paths, and the names of the nodes in model.fp32.onnx that it came from.
    modules: tuple[str, ...]
    sources: tuple[str, ...]
    place: Literal["npu", "cpu"]
    type: str
    reason: str
    unchecked: tuple[str, ...]
    rewrites: tuple[str, ...]
    multiplies: int


class PlacementReport(Strict):
    # The share of multiplies on the NPU, from 0 to 1.
    npu_share: float
    segments: int
    nodes: tuple[NodeRow, ...]
    # How often each rewrite was applied.
    rewrites: dict[str, int]
    # Why the model cannot run on the target at all. Only `check` gives any.
    refusals: tuple[str, ...] = ()

    @property
    def off_npu(self) -> list[str]:
        """Each node that falls back, with the reason."""
        return [f"{node.name}: {node.reason}" for node in self.nodes if node.place != "npu"]

    @property
    def strict_failures(self) -> tuple[str, ...]:
        lines = self.off_npu
        return (f"--strict failed: {counted(len(lines), 'node')} off the NPU, first {lines[0]}.",) if lines else ()


class TargetCheck(Strict):
    target: str
    precision: str
    placement: PlacementReport | None = None
    # Why the pair is impossible whatever the model, in which case there is no placement.
    refusal: str | None = None

    @property
    def runs(self) -> bool:
        return self.placement is not None and not self.placement.refusals


class CheckReport(Strict):
    version: Literal[1] = 1
    model: str
    targets: tuple[TargetCheck, ...]


@dataclass(frozen=True, repr=False)
class Check:
    """Where a model's nodes would run on one or more targets."""

    report: CheckReport

    @property
    def passed(self) -> bool:
        """Whether the model can be converted for at least one of the targets."""
        return any(target.runs for target in self.report.targets)

    def to_pandas(self) -> "pandas.DataFrame":
        """One row per node and target."""
        return data_frame(
            {"target": each.target, "precision": each.precision, **node.model_dump()}
            for each in self.report.targets
            for node in (each.placement.nodes if each.placement else ())
        )

    def __repr__(self) -> str:
        return check_summary(self.report)

    def _repr_html_(self) -> str:
        from convert.report.notebook import check_html

        return check_html(self.report)


def placement_report(placed: Placed, simplified: Sequence[Applied]) -> PlacementReport:
    """`simplified` is what was done to the model before it was lowered."""
    applied = (*simplified, *placed.rewrites)
    rules: dict[str, list[str]] = defaultdict(list)
    for each in placed.rewrites:
        rules[each.node].append(each.rule)
    rows = []
    for node in placed.model.graph:
        name = name_of(node)
        placement = placed.nodes[name]
        rows.append(
            NodeRow(
                name=name,
                op=node.op_type,
                modules=tuple(modules(node)),
                sources=tuple(sources(node)),
                place=placement.place,
                type=placement.type,
                reason=placement.reason,
                unchecked=placement.unchecked,
                rewrites=tuple(dict.fromkeys(rule for key in (*sources(node), name) for rule in rules.get(key, ()))),
                multiplies=multiplies(node),
            )
        )
    return PlacementReport(
        npu_share=placed.npu_share,
        segments=placed.segments,
        nodes=tuple(rows),
        rewrites=Counter(each.rule for each in applied),
        refusals=placed.refusals,
    )
