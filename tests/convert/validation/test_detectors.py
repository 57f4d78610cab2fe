"""The same three objects in the layouts that detectors use."""

import numpy as np
import pytest

from calibrate.metrics.kinds import OutputKind
from convert.validation import score
from quantize.request import Budget
from tests.convert.validation.scored import at_8_bits

CORNERS = np.float32([[10, 10, 110, 110], [200, 50, 300, 250], [400, 400, 600, 500]])
CLASSES = np.array([0, 1, 1])
SCORES = np.float32([0.9, 0.8, 0.6])
ROWS = 20


def dense(corners, scores):
    """Centres and sizes, and a score per class, for each object, a weaker twin of it, and empty rows."""
    centres = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
    boxes, table = np.tile(np.float32([320, 320, 5, 5]), (ROWS, 1)), np.full((ROWS, 3), 1e-3, np.float32)
    boxes[:3], boxes[3:6] = centres, centres + 2
    table[range(3), CLASSES], table[range(3, 6), CLASSES] = scores, scores / 2
    return boxes, table


def fields_first(corners, scores):
    return {"y": np.hstack(dense(corners, scores)).T[None]}, {"y": OutputKind("detections", axis=-2)}


def with_objectness(corners, scores):
    boxes, table = dense(corners, scores)
    rows = np.hstack([boxes, table.max(1, keepdims=True), np.float32(np.eye(3)[table.argmax(1)])])
    return {"y": rows[None]}, {"y": OutputKind("detections")}


def with_no_object_class(corners, scores):
    boxes, table = dense(corners, scores)
    logits = np.log(np.hstack([table, 1 - table.sum(1, keepdims=True)])) + 5
    return {"y": boxes[None] / 640, "logits": logits[None]}, {
        "y": OutputKind("detections"),
        "logits": OutputKind("tokens"),
    }


def after_suppression(corners, scores):
    order = np.argsort(-scores)
    tasks = {"y": "detections", "scores": "regression", "labels": "labels"}
    outputs = {"y": corners[order], "scores": scores[order], "labels": CLASSES[order]}
    return outputs, {name: OutputKind(task, selected=True) for name, task in tasks.items()}


def judged(layout, corners=CORNERS, scores=SCORES, **gates):
    (expected, kinds), (actual, _) = layout(CORNERS, SCORES), layout(corners, scores)
    return score([expected] * 2, [actual] * 2, kinds, budget=Budget(**gates))


@pytest.mark.parametrize("layout", [fields_first, with_objectness, with_no_object_class, after_suppression])
def test_one_box_of_three_goes_astray(layout):
    assert judged(layout, CORNERS + 1).outputs[0].score("map").value == 100
    output = judged(layout, CORNERS + np.float32([[0], [90], [0]])).outputs[0]
    assert output.agreement == pytest.approx(200 / 3, abs=1e-3)
    # Class 0 scores 1. In class 1 a miss comes before the one hit of two: recall 1/2 at precision 1/2.
    assert output.score("map").value == pytest.approx(100 * (1 + 1 / 4) / 2)


def test_boxes_in_another_order_are_not_broken():
    validation = judged(after_suppression, scores=SCORES[::-1])
    assert validation.outputs[0].sqnr_db < 3
    assert not validation.broken


def test_scores_lost_beside_the_boxes_are_broken_while_the_cosine_is_perfect():
    expected, kinds = fields_first(CORNERS, SCORES)
    validation = score([expected], [{"y": at_8_bits(expected["y"])}], kinds, budget=Budget(min_sqnr=30))
    output = validation.outputs[0]
    assert (output.cosine > 0.9999, output.sqnr_db > 40, output.agreement) == (True, True, 0)
    assert validation.broken
    assert not validation.gates[0].passed


def test_a_gate_with_no_box_to_measure_fails():
    expected, kinds = fields_first(CORNERS, SCORES / 100)
    validation = score([expected], [expected], kinds, budget=Budget(max_drop=1))
    assert not validation.broken
    assert "nothing to measure" in validation.failures[0]
    assert "finds no box" in validation.notes[0]


def test_an_untrained_detector_whose_scores_are_a_toss_up_is_not_broken():
    rng = np.random.default_rng(0)
    expected = np.float32(np.vstack([rng.uniform(20, 600, (4, 3000)), rng.normal(0.5, 1e-4, (20, 3000))])[None])
    actual = np.float32(expected + rng.normal(0, 1e-3, expected.shape))
    validation = score([{"y": expected}], [{"y": actual}], {"y": OutputKind("detections", axis=-2)})
    assert (validation.outputs[0].agreement, validation.broken) == (100, ())
