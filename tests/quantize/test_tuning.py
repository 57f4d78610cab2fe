import numpy as np
import pytest
import torch

from calibrate.samples.dataset import Samples
from quantize.api import Calibration, quantize
from quantize.request import Budget, Override, Request
from quantize.torch_view.view import View
from quantize.tuning.layers import Layer
from quantize.tuning.solver import Solver
from targets.base.graph import array_of
from targets.base.runtime import Session, save_model
from targets.registry import load_target
from tests.quantize.models import uneven_cnn, weights
from tests.random_graphs import one_op
from tests.support import feeds_for, graph, quantized, sqnr_between

LAYERS = [
    ("Conv", (2, 6, 9, 8), (4, 3, 3, 2), {"group": 2, "strides": [2, 1], "pads": [1, 0, 2, 1], "dilations": [1, 2]}),
    ("Conv", (1, 4, 9), (4, 1, 3), {"group": 4, "pads": [1, 1]}),
    ("Conv", (1, 2, 4, 5, 4), (3, 2, 2, 2, 2), {}),
    ("ConvTranspose", (1, 4, 5, 4), (4, 3, 3, 3), {"group": 2, "strides": [2, 2], "pads": [1, 0, 1, 1]}),
    ("Gemm", (3, 5), (4, 5), {"transB": 1}),
    ("Gemm", (3, 5), (5, 4), {}),
    ("MatMul", (2, 3, 5), (5, 4), {}),
]


@pytest.mark.parametrize(("op", "shape", "kernel", "attributes"), LAYERS)
def test_rows_times_matrix_is_what_onnx_runtime_computes(op, shape, kernel, attributes):
    model = one_op(op, shape, weights(*kernel), **attributes)
    node, feeds = model.graph[0], feeds_for(model, 2)
    layer, data = Layer(node), torch.tensor(array_of(node.inputs[1]))
    outputs = torch.tensor(np.stack([next(iter(Session(model).run(feed).values())) for feed in feeds]))
    positions = torch.arange(layer.positions).expand(2, -1)
    rows = layer.input_rows(next(View(model).batches(feeds))[node.inputs[0]], positions)
    products = (rows @ layer.matrix(data).mT).transpose(0, 1).flatten(1)
    torch.testing.assert_close(products, layer.output_rows(outputs, positions))
    assert torch.equal(layer.weights(layer.matrix(data)), data)


def test_rounding_with_feedback_beats_rounding_to_nearest_on_fresh_rows():
    random = torch.Generator().manual_seed(0)
    mixing = torch.randn(1, 20, 200, generator=random)
    rows, fresh = (torch.randn(1, 4000, 20, generator=random) @ mixing for _ in range(2))
    exact = torch.randn(1, 8, 200, generator=random)
    solver = Solver(exact, rows.clone(), rows @ exact.mT, has_bias=False)
    solver.refit()
    solver.round(torch.full((1, 8), 0.25), torch.full((1, 8), -127), torch.full((1, 8), 127))
    assert torch.equal(solver.weights, (solver.weights * 4).round() / 4)
    tuned, nearest = ((fresh @ (each - exact).mT).square().mean() for each in (solver.weights, (exact * 4).round() / 4))
    assert tuned < nearest / 10


def test_refitting_does_not_fit_noise():
    random = torch.Generator().manual_seed(0)
    rows, exact = torch.randn(1, 300, 200, generator=random), torch.randn(1, 64, 200, generator=random)
    solver = Solver(exact, rows.clone(), rows @ exact.mT + torch.randn(1, 300, 64, generator=random), has_bias=True)
    solver.refit()
    assert (solver.weights - exact).square().sum(-1).mean() < 0.02  # least squares would leave 2


@pytest.mark.parametrize("count", [1, 8])
@pytest.mark.parametrize("effort", ["normal", "best"])
def test_few_samples_do_not_overfit(count, effort):
    model = uneven_cnn()
    feeds, fresh = feeds_for(model, count), feeds_for(model, 16, seed=1)
    tuned, plain = (quantized(model, "qnn-htp", feeds=feeds, effort=each).model for each in (effort, "fast"))
    assert sqnr_between(model, tuned, fresh) > sqnr_between(model, plain, fresh)


def test_an_op_that_pytorch_lacks_does_not_stop_the_tuning():
    model = graph(
        "(float[1,3,8,8] x) => (float[1,4,8,8] y) { a = Conv(x, w) b = Softsign(a) y = Conv(b, v) }",
        w=weights(4, 3, 1, 1),
        v=weights(4, 4, 1, 1),
    )
    result = quantized(model, "bpu-x3", effort="normal", feeds=feeds_for(model, 32))
    assert sqnr_between(model, result.model, feeds_for(model, seed=1)) > 30


@pytest.mark.parametrize("effort", ["fast", "normal"])
def test_auto_widens_as_far_as_the_budget_needs(effort):
    model = uneven_cnn("Gelu")
    feeds, fresh, shares = feeds_for(model, 96), feeds_for(model, seed=1), []
    for least_db in (3, 28, 42):
        result = quantized(model, "qnn-htp", "auto", feeds, effort, budget=Budget(min_sqnr=least_db))
        assert sqnr_between(model, result.model, fresh) > least_db - 1
        shares.append(result.wide_activations)
    assert shares[0] == 0 < shares[1] < shares[2]


def test_a_budget_out_of_reach_is_said():
    result = quantized(uneven_cnn(), "axera-m57", "auto", budget=Budget(min_sqnr=90))
    assert any("best trade" in note for note in result.notes)


def test_the_result_does_not_depend_on_earlier_calls(tmp_path):
    model, target = uneven_cnn(), load_target("qnn-htp")
    request = Request(target, "int8", overrides=(Override(node="y_node", precision="uint16"),))
    used, unused = (Calibration(model, Samples.of(feeds_for(model, 16))) for _ in range(2))
    used.observe_all()
    quantize(used, Request(target, "int8"))
    for name, calibration in (("used", used), ("unused", unused)):
        save_model(quantize(calibration, request).model, tmp_path / name)
    assert (tmp_path / "used").read_bytes() == (tmp_path / "unused").read_bytes()


@pytest.mark.parametrize("effort", ["fast", "normal"])
def test_trained_scales_are_kept_where_the_target_allows_and_named_where_not(effort):
    trained = quantized(uneven_cnn(), "qnn-htp").model
    feeds = feeds_for(trained, 16, seed=5)
    again = quantized(trained, "qnn-htp", feeds=feeds, effort=effort)
    assert sqnr_between(trained, again.model, feeds) > 60
    assert not again.notes
    symmetric = quantized(trained, "bpu-x3", feeds=feeds, effort=effort)
    assert any("cannot keep the trained scales" in note and ": x, " in note for note in symmetric.notes)


def test_an_overconfident_classifier_is_probed_with_samples_that_it_doubts():
    model = graph("(float[1,16] x) => (float[1,2] logits) { logits = Gemm(x, w) }", w=np.tile([[1.0, -1.0]], (16, 1)))
    feeds = [{"x": np.full((1, 16), sign, np.float32) * np.float32([3] * 4 + [1] * 12)} for sign in (1, -1) * 8]
    calibration = Calibration(model, Samples.of(feeds), task="classes")
    assert max(abs(feed["x"].sum()) for feed in calibration.probing(calibration.tuning, 4)) < 8
