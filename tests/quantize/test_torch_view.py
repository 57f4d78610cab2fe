import numpy as np
import pytest

from quantize.torch_view.ops import OPS
from quantize.torch_view.view import View
from targets.base.runtime import Session
from tests.quantize.models import weights
from tests.random_graphs import one_op
from tests.support import feeds_for, graph

MAP = (2, 4, 6, 6)
CHANNELS = [np.abs(weights(4, seed=seed)) + 0.1 for seed in range(4)]
UNARY = "Abs Cos Elu Erf Exp Flatten Gelu GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish Identity LeakyRelu Log"
UNARY += " LogSoftmax Mish Neg Reciprocal Relu Sigmoid Sin Softmax Softplus Sqrt Tanh Transpose"
POOL = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
CASES = [
    *(one_op(op, MAP) for op in UNARY.split()),
    *(one_op(op, MAP, (4, 1, 6)) for op in ("Add", "Div", "Max", "Min", "Mul", "PRelu", "Sub")),
    *(one_op(f"Reduce{op}", MAP, [1, -1], keepdims=0) for op in ("L2", "Max", "Mean", "Min", "Sum")),
    one_op("AveragePool", MAP, **POOL),
    one_op("AveragePool", MAP, count_include_pad=1, **POOL),
    one_op("BatchNormalization", MAP, *CHANNELS),
    one_op("Clip", MAP, -0.5, 1.0),
    one_op("Concat", MAP, weights(2, 4, 1, 6), axis=2),
    one_op("Conv", MAP, weights(6, 2, 3, 3), weights(6), group=2, pads=[0, 1, 2, 1], strides=[2, 1]),
    one_op(
        "ConvTranspose", MAP, weights(4, 3, 3, 3), weights(3), strides=[2, 2], pads=[1, 0, 1, 0], output_padding=[1, 1]
    ),
    *(one_op("DepthToSpace", (1, 8, 3, 3), blocksize=2, mode=mode) for mode in ("CRD", "DCR")),
    one_op("Expand", (4, 1), [2, 4, 3]),
    one_op("Gather", MAP, [[0, -1], [2, 1]], axis=2),
    one_op("Gelu", MAP, approximate="tanh"),
    one_op("Gemm", (3, 5), weights(4, 5), weights(4), transB=1),
    one_op("GroupNormalization", MAP, *CHANNELS[:2], num_groups=2),
    one_op("InstanceNormalization", MAP, *CHANNELS[:2]),
    one_op("LayerNormalization", MAP, weights(6), weights(6, seed=1)),
    one_op("MatMul", MAP, (4, 6, 3)),
    one_op("MatMul", MAP, weights(6, 3)),
    one_op("MaxPool", MAP, ceil_mode=1, **POOL),
    one_op("Pad", MAP, [0, 1, 2, 0, 0, 0, 1, 1], 0.5),
    one_op("Pad", MAP, [0, 0, 2, 0, 0, 0, 1, 1], mode="reflect"),
    one_op("Pow", MAP, 2.0),
    one_op("Reshape", MAP, [8, -1]),
    *(one_op("Resize", MAP, None, [1.0, 1.0, 2.0, 3.0], mode=mode) for mode in ("linear", "nearest", "cubic")),
    one_op("Slice", MAP, [1, -4], [3, 99], [1, -1], [1, 2]),
    one_op("Squeeze", (3, 1), [1]),
    one_op("Tile", MAP, [1, 2, 1, 2]),
    one_op("Unsqueeze", MAP, [1]),
    graph("(float[2,5] x) => (float[2,2] y, float[2,3] z) { y, z = Split<axis=1>(x, sizes) }", sizes=[2, 3]),
    graph("(bool[5] c, float[2,5] x) => (float[2,5] y) { y = Where(c, x, fill) }", fill=2.0),
    graph("(int64[1,3] at) => (float[1,3,4] y) { y = Gather(table, at) }", table=weights(5, 4)),
]


def assert_matches_onnx_runtime(view, model):
    feeds, session = feeds_for(model, 3), Session(model)
    results = view.run(next(view.batches(feeds)), lambda value, x: x)
    for value in model.graph.outputs:
        expected = np.stack([session.run(feed)[value.name] for feed in feeds])
        np.testing.assert_allclose(results[value].numpy(), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("model", CASES, ids=lambda model: model.graph[0].op_type)
def test_each_op_matches_onnx_runtime(model):
    view = View(model)
    assert not view.hidden_from_gradients()
    assert_matches_onnx_runtime(view, model)


def test_every_op_has_a_case():
    assert {model.graph[0].op_type for model in CASES} == set(OPS)


def test_an_op_without_an_entry_runs_in_onnx_runtime():
    model = graph("(float[2,5] x) => (float[2,5] y) { a = Relu(x) b = CumSum(a, axis) y = Tanh(b) }", axis=1)
    view = View(model)
    assert {value.name for value in view.hidden_from_gradients()} == {"x", "a"}
    assert_matches_onnx_runtime(view, model)
