import numpy as np
import onnx
import onnx_ir as ir
import pytest

from quantize.rewrites.checker import assert_equivalent
from quantize.rewrites.heads import compose, split_mixed_outputs
from targets.base.graph import shape_of
from targets.base.runtime import Session
from tests.quantize.rewrites.helpers import ops, simplified
from tests.random_graphs import Sketch, random_graph
from tests.support import feeds_for, graph, quantized


def conv(s, x, filters):
    return s.op("Conv", x, s.normal(filters, shape_of(x)[1], 1, 1, scale=0.4), s.normal(filters))


def features(s):
    logits = conv(s, s.input([1, 3, 4, 4]), 8)
    fine = s.op("Mul", logits, s.op("Sigmoid", logits))
    return fine, s.op("MaxPool", fine, kernel_shape=[2, 2], strides=[2, 2])


def yolo5(s):
    decoded = []
    for stride, maps in zip((80.0, 160.0), features(s)):
        size = shape_of(maps)[2]
        cells = s.op("Transpose", s.op("Reshape", conv(s, maps, 14), [1, 2, 7, size, size]), perm=[0, 1, 3, 4, 2])
        xy, wh, scores = s.op("Split", s.op("Sigmoid", cells), [2, 2, 3], outputs=3, axis=4)
        centres = s.op("Mul", s.op("Add", s.op("Mul", xy, 2.0), s.normal(1, 2, size, size, 2)), stride)
        sizes = s.op("Mul", s.op("Pow", s.op("Mul", wh, 2.0), 2.0), stride)
        decoded.append(s.op("Reshape", s.op("Concat", centres, sizes, scores, axis=4), [1, -1, 7]))
    return s.op("Concat", *decoded, axis=1)


def yolo8(s):
    levels = [s.op("Reshape", s.op("Concat", conv(s, x, 16), conv(s, x, 3), axis=1), [1, 19, -1]) for x in features(s)]
    bins, scores = s.op("Split", s.op("Concat", *levels, axis=2), [16, 3], outputs=2, axis=1)
    odds = s.op("Softmax", s.op("Transpose", s.op("Reshape", bins, [1, 4, 4, -1]), perm=[0, 2, 1, 3]), axis=1)
    distances = s.op("Reshape", s.op("Conv", odds, np.arange(4.0).reshape(1, 4, 1, 1)), [1, 4, -1])
    boxes = s.op("Mul", s.op("Add", distances, s.normal(1, 4, 20)), np.full((1, 20), 80.0))
    return s.op("Concat", boxes, s.op("Sigmoid", scores), axis=1)


def ssd(s):
    def rows(maps, width):
        return s.op("Reshape", s.op("Transpose", conv(s, maps, width), perm=[0, 2, 3, 1]), [1, -1, width])

    levels = features(s)
    offsets, logits = (s.op("Concat", *(rows(maps, width) for maps in levels), axis=1) for width in (4, 3))
    boxes = s.op("Mul", s.op("Exp", s.op("Mul", offsets, 0.2)), 100 + s.normal(1, 20, 4))
    return s.op("Concat", boxes, s.op("Softmax", logits), axis=2)


def best_boxes(s):
    rows = s.op("Reshape", yolo5(s), [-1, 7])
    _, best = s.op("TopK", s.op("Gather", rows, 4, axis=1), [5], outputs=2)
    return s.op("Gather", rows, best)


def stretched(s):
    return s.op("Mul", s.op("Sigmoid", conv(s, features(s)[0], 5)), np.array([640.0] * 4 + [1]).reshape(5, 1, 1))


def detector(head):
    s = Sketch()
    output = head(s)
    model = s.model()
    model.graph.outputs[:] = [output]
    return simplified(model)


def split(model):
    body, post = split_mixed_outputs(model, feeds_for(model, 2))
    whole = compose(body, post)
    for part in (body, post, whole):
        onnx.checker.check_model(ir.to_proto(part), full_check=True)
    assert_equivalent(model, whole, feeds_for(model, 2), tolerance=0)
    return body, post


@pytest.mark.parametrize(("head", "count"), [(yolo5, 2), (yolo8, 4), (ssd, 4), (best_boxes, 2), (stretched, 1)])
def test_the_body_ends_at_the_raw_heads(head, count):
    body, post = split(detector(head))
    assert [value.producer().op_type for value in body.graph.outputs] == ["Conv"] * count
    assert ops(post).count("Conv") == (head is yolo8)


def test_scores_survive_eight_bits():
    model = detector(yolo8)
    body, post = split(model)
    feed = feeds_for(model, 1)[0]
    (expected,), (found,) = (
        Session(each).run(feed).values() for each in (model, compose(quantized(body, "qnn-htp").model, post))
    )
    assert np.abs(found - expected)[:, 4:].max() < 0.03


def test_other_outputs_and_inputs_pass_through():
    body = "h = MatMul(x, w) e = Tanh(h) s = Sigmoid(h) b = Mul(e, size) y = Concat<axis=1>(b, s)"
    model = graph(f"(float[1,2] x, float[1] size) => (float[1,4] y, float[1,2] e) {{ {body} }}", w=np.eye(2))
    feeds = [{"x": np.ones((1, 2), np.float32), "size": np.array([640], np.float32)}]
    first, post = split_mixed_outputs(model, feeds)
    assert [value.name for value in post.graph.inputs] == ["h", "e", "size"]
    assert_equivalent(model, compose(first, post), feeds, tolerance=0)


def test_a_model_with_no_layer_is_cut_at_its_parts():
    text = "(float[4] x) => (float[8] y) { b = Mul(x, size) s = Sigmoid(x) y = Concat<axis=0>(b, s) }"
    assert ops(split(graph(text, size=640.0))[1]) == ["Concat"]


@pytest.mark.parametrize("seed", range(12))
def test_ordinary_outputs_are_left_alone(seed):
    model = random_graph(seed)
    assert split_mixed_outputs(model, feeds_for(model, 2)) is None


def test_parts_of_one_size_are_left_together():
    s = Sketch()
    s.op("Concat", *(s.op("Sigmoid", conv(s, features(s)[0], width)) for width in (4, 3)), axis=1)
    model = s.model()
    assert split_mixed_outputs(model, feeds_for(model, 2)) is None
