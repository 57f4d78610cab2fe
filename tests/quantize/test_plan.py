import numpy as np
import onnx
import onnx_ir as ir
import pytest

from quantize.api import check
from quantize.request import Override, Request
from targets.base.errors import InputError, UnsupportedError
from targets.base.graph import MODULE_KEY, array_of
from targets.base.runtime import Session
from targets.registry import load_target
from tests.quantize.models import uneven_cnn, weights
from tests.support import feeds_for, graph, outputs_of, quantized, sqnr_between

CONV = "(float[1,3,8,8] x) => (float[1,4,8,8] y) { y = Conv(x, w, b) }"


@pytest.mark.parametrize(
    ("target", "precision", "least_db"),
    [("qnn-htp", "int8", 28), ("qnn-htp", "uint16", 38), ("qnn-htp", "sfixed16", 38), ("qnn-htp", "fp16", 55)]
    + [(target, "int8", 25) for target in ("bpu-x3", "bpu-x5", "axera-m57", "onert-cpu")],
)
def test_written_model_is_valid_and_close(target, precision, least_db):
    model = graph(
        """(float[1,3,8,8] x) => (float[1,4,4,4] y) {
            a = Conv<pads=[1,1,1,1]>(x, w)
            b = Relu(a)
            c = Conv(b, v)
            d = Add(b, c)
            y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(d)
        }""",
        w=weights(4, 3, 3, 3),
        v=weights(4, 4, 1, 1),
    )
    result = quantized(model, target, precision, feeds_for(model, 64))
    onnx.checker.check_model(ir.to_proto(result.model), full_check=True)
    assert [value.name for value in (*result.model.graph.inputs, *result.model.graph.outputs)] == ["x", "y"]
    assert least_db < sqnr_between(model, result.model, feeds_for(model, seed=1)) < 90


@pytest.mark.parametrize("target", ["qnn-htp", "bpu-x3"])
@pytest.mark.parametrize("effort", ["fast", "normal"])
@pytest.mark.parametrize(("size", "bias"), [(1e-8, 3.0), (0.0, 0.3)])
def test_a_faint_or_zero_filter_keeps_its_bias(target, effort, size, bias):
    w = weights(4, 3, 1, 1)
    w[2] = size
    model = graph(CONV, w=w, b=[0.0, 0.0, bias, 0.0])
    output = Session(quantized(model, target, effort=effort).model).run(feeds_for(model)[0])["y"]
    assert output[0, 2] == pytest.approx(bias, abs=0.03)


def test_shared_weights_get_a_bias_scale_for_each_reader():
    model = graph(
        """(float[1,3,8,8] x, float[1,3,8,8] x_scale) => (float[1,4,8,8] y, float[1,4,8,8] b_1) {
            y = Conv(x, w, b)
            b_1 = Conv(x_scale, w, b)
        }""",
        w=weights(4, 3, 1, 1),
        b=0.01 * weights(4),
    )
    feeds = [{"x": feed["x"], "x_scale": 0.02 * feed["x"]} for feed in feeds_for(model, 16)]
    result = quantized(model, "qnn-htp", feeds=feeds)
    onnx.checker.check_model(ir.to_proto(result.model), full_check=True)
    for node in result.tuned.graph:
        data, weight, bias = (result.plan.read_as(node, index).scale for index in range(3))
        assert bias == pytest.approx(data * weight, rel=1e-6)


def test_conv_transpose_has_a_scale_for_each_output_channel():
    model = graph(
        "(float[1,3,4,4] x) => (float[1,8,8,8] y) { y = ConvTranspose<strides=[2,2]>(x, w) }", w=weights(3, 8, 2, 2)
    )
    result = quantized(model, "qnn-htp")
    encoding = result.plan.read_as(result.tuned.graph[0], 1)
    assert (encoding.axis, encoding.scale.shape) == (1, (8,))


@pytest.mark.parametrize(
    ("target", "precision"), [("bpu-x3", "int8"), ("qnn-htp", "int8"), ("qnn-htp", "uint16"), ("qnn-htp", "sfixed16")]
)
def test_relu6_keeps_its_bounds(target, precision):
    model = graph(
        "(float[1,3,8,8] x) => (float[1,4,8,8] y) { a = Conv(x, w) y = Clip(a, low, high) }",
        w=8 * weights(4, 3, 1, 1),
        low=0.0,
        high=6.0,
    )
    outputs = outputs_of(quantized(model, target, precision).model, feeds_for(model))
    assert (outputs.min(), outputs.max()) == pytest.approx((0, 6), abs=0.03)


def test_a_fused_relu_is_not_lost_to_a_scale_shared_with_negative_values():
    model = graph(
        "(float[1,3,8,8] x) => (float[1,7,8,8] y) { a = Conv(x, w) b = Relu(a) y = Concat<axis=1>(b, x) }",
        w=weights(4, 3, 1, 1),
    )
    target = load_target("qnn-htp")
    target = target.model_copy(
        update={"ops": target.ops | {"Concat": target.ops["Concat"].model_copy(update={"tied": True})}}
    )
    plan = quantized(model, target).plan
    assert "a" in plan.fused
    assert plan.tensors["b"].bounds[0] == 0
    assert plan.ports["y_node", 0] == plan.tensors["y"] == plan.tensors["x"]


def test_the_largest_weight_of_each_channel_is_on_the_largest_code_where_the_chip_derives_scales():
    result = quantized(uneven_cnn(), "bpu-x3", effort="normal")
    for node in (node for node in result.tuned.graph if node.op_type == "Conv"):
        codes = result.plan.read_as(node, 1).quantize(array_of(node.inputs[1])).astype(int)
        assert (np.abs(codes).max((1, 2, 3)) == 127).all()


def test_a_tiny_island_between_two_cpu_runs_joins_them():
    model = graph(
        """(float[1,3,8,8] x) => (float[1,4,8,8] y) {
            a = Conv(x, w)
            b = Softmax(a)
            c = Sigmoid(b)
            d = Softmax(c)
            y = Conv(d, v)
        }""",
        w=weights(4, 3, 1, 1),
        v=weights(4, 4, 1, 1),
    )
    placed = check(model, Request(load_target("bpu-x3")))
    assert [each.place for each in placed.nodes.values()] == ["npu", "cpu", "cpu", "cpu", "npu"]
    assert (placed.segments, placed.npu_share) == (2, 1.0)


def test_a_node_with_no_home_is_refused_by_name():
    model = graph("(float[1,3,3] x) => (float[1] y) { y = Det(x) }")
    with pytest.raises(UnsupportedError, match="y_node: axera-m57 has no Det"):
        quantized(model, "axera-m57")


def test_overrides_follow_names_through_fusion():
    model = graph(
        """(float[1,3,8,8] x) => (float[1,4,8,8] y) {
            a = Conv(x, w)
            b = BatchNormalization(a, ones, zeros, zeros, ones)
            c = Relu(b)
            y = Conv(c, v)
        }""",
        w=weights(4, 3, 1, 1),
        v=weights(4, 4, 1, 1),
        ones=np.ones(4),
        zeros=np.zeros(4),
    )
    model.graph[3].metadata_props[MODULE_KEY] = "head.conv"
    overrides = Override(node="b_n*", range=(0, 2.55)), Override(module="head", precision="uint16", weight_bits=16)
    result = quantized(model, "qnn-htp", overrides=overrides)
    assert result.plan.tensors["c"].scale == pytest.approx(0.01)
    assert [result.plan.read_as(result.tuned.graph[-1], index).type for index in (0, 1)] == ["uint16", "int16"]


@pytest.mark.parametrize(
    ("override", "error", "message"),
    [
        (Override(node="y_nod", precision="int8"), InputError, "matches no layer. Did you mean 'y_node'"),
        (Override(op="Conv", precision="sfixed16"), UnsupportedError, "bpu-x3 has no precision 'sfixed16'"),
        (Override(op="Conv", weight_bits=4), UnsupportedError, "no 4-bit weights"),
    ],
)
def test_an_override_that_cannot_apply_is_an_error(override, error, message):
    with pytest.raises(error, match=message):
        quantized(graph(CONV, w=weights(4, 3, 1, 1), b=weights(4)), "bpu-x3", overrides=(override,))
