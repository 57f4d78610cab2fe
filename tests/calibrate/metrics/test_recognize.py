import numpy as np
import pytest

from calibrate.metrics.recognize import output_kinds
from targets.base.errors import InputError
from targets.base.graph import MODULE_KEY
from targets.base.runtime import Session
from tests.support import feeds_for, graph

RNG = np.random.default_rng(0)


def kind_of(model, feeds=None, task=None):
    session = Session(model)
    (kind,) = output_kinds(model, [session.run(feed) for feed in feeds or feeds_for(model)], task).values()
    return kind


def linear_head(rows, name="y", module="", task=None):
    """The kind of a linear layer whose results are `rows`."""
    shape = ",".join(map(str, (1, *rows.shape[1:])))
    model = graph(
        f"(float[{shape}] x) => (float[{shape}] {name}) {{ {name} = MatMul(x, w) }}", w=np.eye(rows.shape[-1])
    )
    model.graph.node(0).metadata_props[MODULE_KEY] = module
    return kind_of(model, [{"x": np.float32(row[None])} for row in rows], task)


def trained_logits(*shape):
    return RNG.normal(size=shape) + 9 * np.eye(shape[-1])[RNG.integers(shape[-1], size=shape[:-1])]


@pytest.mark.parametrize("width", [10, 128, 1000])
def test_logits_are_known_by_their_winner_whatever_their_name(width):
    assert linear_head(trained_logits(8, width)).is_scores


def test_views_of_one_photograph_still_show_logits():
    assert linear_head(trained_logits(1, 1000) + 0.1 * RNG.normal(size=(8, 1000))).is_scores


def test_two_logits_are_known_by_their_steady_sum():
    margins = 4 * RNG.normal(size=(8, 1))
    assert linear_head(margins * [1, -1] + 0.1 * RNG.normal(size=(8, 2))).is_scores


@pytest.mark.parametrize("seed", range(10))
def test_an_embedding_from_a_linear_layer_is_no_class_scores_even_with_outlier_dimensions(seed):
    rows = np.random.default_rng(seed).normal(size=(8, 512)) + 12 * np.eye(512)[7]
    assert linear_head(rows, module="classifier").task == "embedding"


def test_a_regression_is_not_judged_as_class_scores():
    assert not linear_head(5 * np.random.default_rng(1).normal(size=(8, 4))).is_scores


def test_names_count():
    rows = 3 * RNG.normal(size=(8, 10))
    assert linear_head(rows, name="logits").is_scores
    assert linear_head(rows, module="classifier.1").is_scores
    assert linear_head(trained_logits(8, 128), name="image_embeds").task == "embedding"


def test_untrained_logits_are_judged_by_sqnr():
    kind = linear_head(0.01 * RNG.normal(size=(8, 1000)), name="logits")
    assert (kind.task, kind.is_scores) == ("classes", False)


def test_logits_per_token():
    kind = linear_head(trained_logits(8, 12, 200))
    assert (kind.task, kind.is_scores) == ("tokens", True)


@pytest.mark.parametrize(
    ("text", "task", "axis", "probabilities"),
    [
        ("(float[1,9] x) => (float[1,9] y) { y = Softmax(x) }", "classes", -1, True),
        ("(float[1,5,8,8] x) => (float[1,5,8,8] y) { y = Softmax<axis=1>(x) }", "mask", 1, True),
        ("(float[1,8,8,5] x) => (float[1,8,8,5] y) { y = Softmax(x) }", "mask", -1, True),
        ("(float[1,1,8,8] x) => (float[1,1,8,8] y) { y = Sigmoid(x) }", "mask", 1, True),
        ("(float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Tanh(x) }", "image", 1, False),
        ("(float[1,16,8,8] x) => (float[1,16,8,8] y) { y = Relu(x) }", "regression", 1, False),
        ("(float[1,6,384] x) => (float[1,6,384] y) { y = Tanh(x) }", "embedding", -1, False),
        ("(float[1,9] x) => (float[1,9] y) { y = Sigmoid(x) }", "regression", -1, False),
        ("(float[1,9] x) => (int64[1,1] y) { y = ArgMax<axis=1>(x) }", "labels", -1, False),
        ("(float[1,9,4] x) => (float[1,9,4] pred_boxes) { pred_boxes = Sigmoid(x) }", "detections", -1, False),
        ("(float x) => (float y) { y = Neg(x) }", "regression", -1, False),
        (
            "(float[1,4,50] x) => (float[1,8,50] y) { b = Exp(x) s = Sigmoid(x) y = Concat<axis=1>(b, s) }",
            "detections",
            -2,
            False,
        ),
    ],
)
def test_kinds_by_form(text, task, axis, probabilities):
    kind = kind_of(graph(text))
    assert (kind.task, kind.axis, kind.probabilities) == (task, axis, probabilities)


def test_the_user_has_the_last_word():
    assert linear_head(trained_logits(8, 128), task="embedding").task == "embedding"
    assert linear_head(RNG.normal(size=(8, 128)), task={"y": "classes"}).is_scores


@pytest.mark.parametrize(
    ("task", "message"),
    [("clases", "Did you mean 'classes'"), ({"z": "mask"}, "Unknown output"), ("detections", "four box coordinates")],
)
def test_a_task_that_cannot_be_is_refused(task, message):
    with pytest.raises(InputError, match=message):
        linear_head(RNG.normal(size=(8, 3)), task=task)
