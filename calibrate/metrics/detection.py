"""A detector's boxes, matched against those that the fp32 model finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from calibrate.metrics.basic import log_softmax
from calibrate.metrics.kinds import OutputKind
from targets.base.encoding import Array
from targets.base.runtime import Feed

# The fp32 model's boxes from this score up are the truth. The other model's are ranked down to `_RANKED`.
CONFIDENT = 0.25
_RANKED = 0.05
_SAME_OBJECT = 0.5
_MOST_CANDIDATES = 1000
_MOST_BOXES = 100


@dataclass(frozen=True)
class Boxes:
    """`corners` are x1, y1, x2, y2. `table` has a score per class, or one for the class in `classes`."""

    corners: Array
    table: Array
    classes: Array

    @property
    def scores(self) -> Array:
        return self.table.max(1)

    def scores_for(self, label: int) -> Array:
        return self.table[:, label] if self.table.shape[1] > 1 else self.table[:, 0] * (self.classes == label)

    def take(self, rows: Array) -> Self:
        return type(self)(self.corners[rows], self.table[rows], self.classes[rows])


@dataclass(frozen=True)
class Matches:
    """One sample: the classes of the true boxes, and each found box with whether it is one of them."""

    truth: Array
    classes: Array
    scores: Array
    hits: Array
    # The true boxes that are still there before suppression, with at least half the score that made them true.
    # Unlike `hits`, this does not depend on which of two near-equal boxes or classes comes first.
    matched: int


@dataclass(frozen=True)
class Layout:
    """Which outputs hold the boxes, the scores and the classes."""

    boxes: str
    kind: OutputKind
    scores: str | None = None
    classes: str | None = None

    @classmethod
    def find(cls, kinds: Mapping[str, OutputKind], outputs: Feed) -> Self | None:
        """None for a model that is no detector, or whose boxes have no scores."""
        name = next((name for name, kind in kinds.items() if kind.task == "detections"), None)
        if name is None:
            return None
        if outputs[name].shape[kinds[name].axis] > 4:
            return cls(name, kinds[name])
        rows = outputs[name].shape[:-1]
        others = [other for other in kinds if other != name and outputs[other].shape[: len(rows)] == rows]
        scores = next((other for other in others if outputs[other].dtype.kind == "f"), None)
        classes = next((other for other in others if outputs[other].dtype.kind in "iu"), None)
        return cls(name, kinds[name], scores, classes) if scores else None

    def match(self, expected: Feed, actual: Feed) -> Matches:
        candidates = self._decode(actual, expected)
        truth, found = _suppress(self._decode(expected, expected), CONFIDENT), _suppress(candidates, _RANKED)
        overlaps = iou(found.corners, truth.corners) * (found.classes[:, None] == truth.classes)
        hits = np.zeros(len(overlaps), bool)
        for index, row in enumerate(overlaps):
            if row.max(initial=0) >= _SAME_OBJECT:
                hits[index] = True
                overlaps[:, row.argmax()] = 0
        matched = sum(
            (iou(box[None], candidates.corners[candidates.scores_for(label) >= CONFIDENT / 2]) >= _SAME_OBJECT).any()
            for box, label in zip(truth.corners, truth.classes)
        )
        return Matches(truth.classes, found.classes, found.scores, hits, int(matched))

    def _decode(self, outputs: Feed, guide: Feed) -> Boxes:
        """`guide` holds the fp32 outputs, whose values tell the conventions for both models."""
        boxes, fields, classes = self._columns(outputs)
        guide_boxes, guide_fields, _ = self._columns(guide)
        if not len(boxes):
            return Boxes(boxes, np.zeros((0, 1)), np.zeros(0, np.int64))
        table = _class_scores(fields, guide_fields if len(guide_fields) else fields, packed=self.scores is None)
        if not (guide_boxes[:, 2:] >= guide_boxes[:, :2]).all():
            boxes = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
        if classes is not None:
            return Boxes(boxes, table.max(1, keepdims=True), classes)
        return Boxes(boxes, table, table.argmax(1))

    def _columns(self, outputs: Feed) -> tuple[Array, Array, Array | None]:
        rows = np.nan_to_num(self.kind.rows(outputs[self.boxes]))
        if self.scores is not None:
            fields = np.nan_to_num(outputs[self.scores]).reshape(len(rows), -1 if len(rows) else 1)
            return rows, fields, outputs[self.classes].ravel() if self.classes else None
        if rows.shape[1] == 6 and self.kind.selected:
            return rows[:, :4], rows[:, 4:5], np.rint(rows[:, 5]).astype(np.int64)
        return rows[:, :4], rows[:, 4:], None


def _class_scores(fields: Array, guide: Array, *, packed: bool) -> Array:
    """A probability per box and class, from logits or probabilities, with or without objectness or a background."""
    are_logits = guide.min() < 0 or guide.max() > 1
    winners = np.bincount(guide.argmax(1), minlength=guide.shape[1])
    if guide.shape[1] > 1 and not packed and (are_logits or np.allclose(guide.sum(1), 1, atol=1e-2)):
        for background in (0, -1):
            if winners[background] > len(guide) / 2 and guide[:, background].mean() > 0:
                return np.delete(np.exp(log_softmax(fields)) if are_logits else fields, background, axis=1)
    if are_logits:
        return (1 + np.tanh(fields / 2)) / 2
    # Behind an objectness score, the class scores are high for empty boxes too.
    if packed and guide.shape[1] > 1 and np.median(guide[:, 1:].max(1)) > max(_RANKED, 5 * np.median(guide[:, 0])):
        return fields[:, :1] * fields[:, 1:]
    return fields


def _suppress(boxes: Boxes, threshold: float) -> Boxes:
    """Greedy non-maximum suppression within each class. Best first, and none without an area."""
    scores = boxes.scores * (boxes.corners[:, 2:] > boxes.corners[:, :2]).all(1)
    order = np.argsort(-scores, kind="stable")[:_MOST_CANDIDATES]
    order = order[scores[order] >= threshold]
    kept: list[int] = []
    while len(order) and len(kept) < _MOST_BOXES:
        best, order = order[0], order[1:]
        kept.append(best)
        overlaps = iou(boxes.corners[[best]], boxes.corners[order])[0]
        order = order[(overlaps < _SAME_OBJECT) | (boxes.classes[order] != boxes.classes[best])]
    return boxes.take(np.array(kept, np.int64))


def iou(first: Array, second: Array) -> Array:
    """Intersection over union of every pair of boxes."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = np.maximum(sides, 0).prod(-1, dtype=np.float64)
    first_area, second_area = (np.maximum(boxes[:, 2:] - boxes[:, :2], 0).prod(-1) for boxes in (first, second))
    union = first_area[:, None] + second_area - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)


class Ranking:
    """Every sample's boxes, ranked by score within each class."""

    def __init__(self, matches: Sequence[Matches]) -> None:
        owners = np.repeat(np.arange(len(matches)), [len(sample.hits) for sample in matches])
        true_owners = np.repeat(np.arange(len(matches)), [len(sample.truth) for sample in matches])
        truth, classes, scores, hits = (
            np.concatenate([getattr(sample, field) for sample in matches])
            for field in ("truth", "classes", "scores", "hits")
        )
        order = np.argsort(-scores, kind="stable")
        ranked = {label: order[classes[order] == label] for label in np.unique(truth)}
        self._classes = [(true_owners[truth == label], owners[found], hits[found]) for label, found in ranked.items()]

    def mean_average_precision(self, weights: Array) -> float:
        """In percent, at IoU 0.5, over all points of the interpolated curve. `weights` are per sample."""
        precisions = []
        for true_owners, owners, hits in self._classes:
            if total := weights[true_owners].sum():
                gained = weights[owners] * hits
                precision = gained.cumsum() / np.maximum(weights[owners].cumsum(), 1)
                precisions.append(np.maximum.accumulate(precision[::-1])[::-1] @ gained / total)
        return 100 * float(np.mean(precisions)) if precisions else float("nan")
