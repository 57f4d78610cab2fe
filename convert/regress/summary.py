"""The result of a suite. It is regress.json, and every other output is a view of it."""

from collections import Counter
from typing import Literal

from pydantic import Field

from convert.regress.metrics import label_of, shown
from convert.text import counted
from targets.base.yaml_file import Strict

Status = Literal["regressed", "failed", "no baseline", "vanished", "refused", "accepted", "improved", "passed"]
FAILING: tuple[Status, ...] = ("regressed", "failed", "no baseline", "vanished")


class Change(Strict):
    """A figure that moved by more than its tolerance."""

    figure: str
    before: float
    after: float
    allowed: float
    # None for a figure that no choice of samples affects, or with no per-sample scores to test.
    p_value: float | None
    # "traded" is worse, in exchange for a figure that is better: see `redraw.traded`.
    verdict: Literal["worse", "better", "noise", "traded"]

    def __str__(self) -> str:
        before, after = shown(self.figure, self.before), shown(self.figure, self.after)
        if before == after:
            before, after = f"{self.before:.10g}", f"{self.after:.10g}"
        moved = "rose" if self.after > self.before else "fell"
        chance = "" if self.p_value is None else " (p < 0.001)" if self.p_value < 1e-3 else f" (p = {self.p_value:.2g})"
        return f"{label_of(self.figure)} {moved} from {before} to {after}{chance}."


class Cause(Strict):
    """Something that a result depends on, and that differs from the baseline."""

    kind: Literal["weights", "graph", "data", "preprocessing", "recipe", "target", "libraries", "source"]
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


class MovedLayer(Strict):
    """The estimated output error that a layer causes alone."""

    layer: str
    before: float
    after: float

    def __str__(self) -> str:
        return f"{self.layer} ({self.before:.2g} to {self.after:.2g})"


class CaseResult(Strict):
    name: str
    status: Status
    # Why the status is a failing one, or the refusal.
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    figures: dict[str, int | float] = Field(default_factory=dict)
    baseline: dict[str, int | float] = Field(default_factory=dict)
    changes: tuple[Change, ...] = ()
    causes: tuple[Cause, ...] = ()
    layers: tuple[MovedLayer, ...] = ()
    # Relative to the output folder.
    report: str | None = None
    cached: bool = False
    seconds: float = 0.0

    @property
    def passed(self) -> bool:
        return self.status not in FAILING

    def explanation(self) -> list[str]:
        """All that there is to say beyond the figures, a line each."""
        lines = [line.strip() for problem in self.problems for line in problem.splitlines()]
        lines += [*self.notes, *(f"Differs from the baseline in {cause}" for cause in self.causes)]
        if self.status == "regressed" and not self.causes:
            lines.append("No input, setting or version differs from the baseline. The machine may.")
        if self.layers:
            lines.append(f"Layers whose error grew most: {', '.join(map(str, self.layers))}.")
        return lines


class Summary(Strict):
    version: Literal[1] = 1
    suite: str
    # ISO 8601, in UTC.
    started: str
    seconds: float
    passed: bool
    baseline: str
    baseline_updated: bool
    cases: tuple[CaseResult, ...]

    @property
    def headline(self) -> str:
        counts = Counter(case.status for case in sorted(self.cases, key=lambda case: case.passed))
        tally = ", ".join(f"{count} {status}" for status, count in counts.items())
        return f"{'Passed' if self.passed else 'Failed'}: {counted(len(self.cases), 'case')}, {tally}."
