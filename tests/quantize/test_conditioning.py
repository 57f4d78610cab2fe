import numpy as np
import pytest

from quantize.rewrites.conditioning import equalize
from targets.base.graph import array_of
from targets.registry import load_target
from tests.quantize.models import pre_norm_transformer, uneven_cnn, weights
from tests.random_graphs import Sketch
from tests.support import feeds_for, graph, quantized, sqnr_between


@pytest.mark.parametrize(
    ("model", "rules", "gain_db"),
    [
        (uneven_cnn("Relu"), {"equalize_channels"}, 12),
        (uneven_cnn("HardSwish"), {"split_quiet_channels"}, 12),
        (pre_norm_transformer(), {"rotate_residual_stream", "centre_keys", "centre_values"}, 0.5),
    ],
)
def test_conditioning_is_exact_and_lowers_the_error(model, rules, gain_db):
    feeds, fresh = feeds_for(model, 48), feeds_for(model, seed=1)
    result = quantized(model, "qnn-htp", feeds=feeds, effort="normal")
    assert rules <= {each.rule for each in result.placed.rewrites}
    assert sqnr_between(model, result.placed.model, fresh) > 90
    plain = quantized(model, "qnn-htp", feeds=feeds)
    assert sqnr_between(model, result.model, fresh) > sqnr_between(model, plain.model, fresh) + gain_db


@pytest.mark.parametrize(("slow_up_to", "groups"), [(0, [4, 12]), (1024, [8, 8]), (2048, []), (4096, [4, 12])])
def test_a_split_makes_no_group_whose_activation_turns_slow(slow_up_to, groups):
    """Each of the 16 channels has 256 values."""
    model = uneven_cnn("HardSwish", quiet=4)
    target = load_target("bpu-x5").model_copy(update={"slow_activations_up_to": slow_up_to})
    split = quantized(model, target, effort="normal").placed.model
    assert [value.shape[1] for node in split.graph if node.op_type == "Concat" for value in node.inputs] == groups


def test_nothing_is_scaled_across_relu6():
    w = weights(4, 3, 1, 1) * np.array([9, 0.1, 1, 0.01]).reshape(-1, 1, 1, 1)
    model = graph(
        "(float[1,3,8,8] x) => (float[1,4,8,8] y) { a = Conv(x, w) b = Clip(a, low, high) y = Conv(b, v) }",
        w=w,
        v=weights(4, 4, 1, 1),
        low=0.0,
        high=6.0,
    )
    untuned = quantized(model, "qnn-htp", effort="normal").placed.model
    assert np.allclose(array_of(untuned.graph[0].inputs[1]), w)


@pytest.mark.parametrize("value", [-np.inf, np.finfo(np.float32).min, -1e4, -100.0])
@pytest.mark.parametrize("form", ["a = Add(x, mask)", "a = Where(hidden, fill, x)"])
def test_a_mask_of_any_depth_leaves_the_logits_their_codes(value, form):
    hidden = np.triu(np.ones((8, 8), bool), 1)
    constants = {"mask": np.where(hidden, value, 0.0)} if "Add" in form else {"hidden": hidden, "fill": float(value)}
    model = graph(f"(float[1,8,8] x) => (float[1,8,8] y) {{ {form} y = Softmax(a) }}", **constants)
    result = quantized(model, "qnn-htp", feeds=feeds_for(model, 64))
    assert sqnr_between(model, result.model, feeds_for(model, seed=1)) > 36


def test_a_stream_that_cannot_be_scaled_is_not_searched_again_from_each_layer(monkeypatch):
    visits = []
    monkeypatch.setattr(equalize, "_is_homogeneous", lambda node: visits.append(node) or node.op_type == "Add")
    sketch = Sketch()
    x = sketch.input([1, 4, 2, 2])
    for _ in range(100):
        x = sketch.op("Add", x, sketch.op("Conv", x, sketch.normal(4, 4, 1, 1)))
    assert not list(equalize.scalable_regions(sketch.model().graph))
    assert len(visits) < 5 * len(sketch.graph)


@pytest.mark.parametrize("value", [np.finfo(np.float32).min, -1e9, -1e4])
@pytest.mark.parametrize(("precision", "least_db"), [("int8", 30), ("uint16", 70)])
def test_a_mask_that_is_an_input_masks_at_any_depth(value, precision, least_db):
    model = graph("(float[1,8,8] x, float[1,1,8] mask) => (float[1,8,8] y) { a = Add(x, mask) y = Softmax(a) }")

    def padded(feeds):
        masks = (np.where(np.arange(8) < 2 + at % 7, 0, value).astype(np.float32) for at in range(len(feeds)))
        return [feed | {"mask": mask[None, None]} for feed, mask in zip(feeds, masks)]

    result = quantized(model, "qnn-htp", precision, padded(feeds_for(model, 64)))
    assert sqnr_between(model, result.model, padded(feeds_for(model, seed=1))) > least_db


def test_a_stream_is_rotated_also_where_its_norms_run_in_parts():
    model = pre_norm_transformer()
    placed = quantized(model, "bpu-x5").placed
    assert {"rotate_residual_stream", "norm_in_two_steps"} <= {each.rule for each in placed.rewrites}
    assert "LayerNormalization" not in {node.op_type for node in placed.model.graph}
    assert sqnr_between(model, placed.model, feeds_for(model, seed=1)) > 90
