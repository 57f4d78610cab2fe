import numpy as np
import pytest

from quantize.rewrites.trained import trained_encoding
from targets.base.encoding import Encoding
from targets.base.graph import array_of, weight_axis
from targets.base.runtime import Session
from tests.quantize.rewrites.helpers import lowered, normal, ops, simplified
from tests.support import feeds_for, graph

SCALES = np.array([0.01, 0.02, 0.03, 0.04], np.float32)
CONSTANTS = {
    "s": 0.05,
    "z": np.uint8(128),
    "bottom": np.uint8(0),
    "relu6": 6 / 255,
    "ws": SCALES,
    "wz": np.zeros(4, np.int8),
    "w": normal(4, 4, 1, 1),
    "codes": np.arange(16, dtype=np.int8).reshape(4, 4) - 8,
    "g": np.array([2, -3, 0.5, 1]),
    "b": normal(4),
    "var": np.ones(4),
    "flat": [1, 4, 9],
}
ACTIVATION = Encoding.of("uint8", 0.05, 128)
WEIGHT = "wq = QuantizeLinear<axis=0>(w, ws, wz) wd = DequantizeLinear<axis=0>(wq, ws, wz)"


def pair(source, result, encoding="s, z"):
    return f"{result}_q = QuantizeLinear({source}, {encoding}) {result} = DequantizeLinear({result}_q, {encoding})"


def model(body, shape="1,4,3,3", output="1,4,3,3", **constants):
    return graph(f"(float[{shape}] x) => (float[{output}] y) {{ {body} }}", **CONSTANTS | constants)


def assert_on_its_grid(layer):
    weight = array_of(layer.inputs[1])
    np.testing.assert_allclose(trained_encoding(layer.inputs[1]).round_trip(weight), weight, rtol=1e-6)


def test_scales_are_folded_with_batch_norm():
    layer = "c = Conv(a, wd) n = BatchNormalization<epsilon=0.0>(c, g, b, b, var)"
    body = f"{pair('x', 'a')} {WEIGHT} {layer} {pair('n', 'y')}"
    (conv,) = simplified(model(body)).graph
    assert trained_encoding(conv.inputs[0]) == trained_encoding(conv.outputs[0]) == ACTIVATION
    assert trained_encoding(conv.inputs[1]) == Encoding.of("int8", SCALES * np.float32([2, 3, 0.5, 1]), axis=0)
    assert_on_its_grid(conv)


def test_an_asymmetric_weight_stays_on_its_grid_when_its_sign_flips():
    body = "wd = DequantizeLinear(stored, s, offset) c = MatMul(x, wd) y = Mul(c, g)"
    stored = np.linspace(0, 255, 16).astype(np.uint8).reshape(4, 4)
    assert_on_its_grid(simplified(model(body, "3,4", "3,4", stored=stored, offset=np.uint8(40))).graph[0])


@pytest.mark.parametrize("rule", ["matmul_as_gemm", "matmul_as_conv"])
def test_encodings_follow_a_lowering(rule):
    body = f"{pair('x', 'a')} wd = DequantizeLinear(codes, ws, wz) c = MatMul(a, wd) d = Add(c, b) {pair('d', 'y')}"
    result = lowered(simplified(model(body, "1,3,4", "1,3,4")), rule)
    (layer,) = (node for node in result.graph if weight_axis(node) is not None)
    assert trained_encoding(layer.inputs[1]) == Encoding.of("int8", SCALES, axis=0)
    assert trained_encoding(result.graph.inputs[0]) == trained_encoding(layer.outputs[0]) == ACTIVATION


@pytest.mark.parametrize(("scale", "activation"), [("s", "Relu"), ("relu6", "Clip")])
def test_an_activation_that_the_encoding_stood_for_comes_back(scale, activation):
    original = model(f"c = Conv(x, w) {pair('c', 'y', f'{scale}, bottom')}", w=3 * normal(4, 4, 1, 1).clip(-1, 1))
    result = simplified(original)
    assert ops(result) == ["Conv", activation]
    expected, found = (Session(each).run(feeds_for(original)[0])["y"] for each in (original, result))
    np.testing.assert_allclose(found, expected, atol=0.03)


def test_no_relu_is_added_where_nothing_is_negative():
    body = f"r = Relu(x) {pair('r', 'a', 's, bottom')} p = MaxPool<kernel_shape=[1,1]>(a) {pair('p', 'y', 's, bottom')}"
    assert ops(simplified(model(body))) == ["Relu", "MaxPool"]


def test_ops_on_the_codes_move_to_the_real_values():
    body = "q = QuantizeLinear(x, s, z) c = Clip(q, low, high) r = Reshape(c, flat) y = DequantizeLinear(r, s, z)"
    original = model(body, output="1,4,9", low=np.uint8(120), high=np.uint8(140))
    result = simplified(original)
    assert ops(result) == ["Clip", "Reshape"]
    expected, found = (Session(each).run(feeds_for(original)[0])["y"] for each in (original, result))
    np.testing.assert_allclose(found, expected, atol=0.0251)


def test_a_pair_that_rescales_is_no_fake_quantization():
    body = "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, relu6, z)"
    assert ops(simplified(model(body))) == ["QuantizeLinear", "DequantizeLinear"]
