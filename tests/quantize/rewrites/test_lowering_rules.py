"""The lowerings that have no window: arithmetic, activations, norms, indexing, Resize, rank and recurrence."""

import numpy as np
import onnx_ir as ir
import pytest

from targets import measures
from targets.base.graph import attribute
from tests.quantize.rewrites.helpers import chip, lowered, normal, ops, simplified
from tests.random_graphs import Sketch, one_op
from tests.support import graph

X = (2, 4, 3, 5)
BATCH_NORM = ("BatchNormalization", X, normal(4), normal(4, seed=1), normal(4, seed=2), normal(4) ** 2 + 0.1)
STANDARDIZE = "ReduceMean Sub Mul ReduceMean Add Sqrt Div"
MASK = np.array([True, False, True, True, False])


@pytest.mark.parametrize(
    ("rule", "node", "attributes", "expected"),
    [
        ("sub_as_add", ("Sub", X, X), {}, "Mul Add"),
        ("sub_as_add", ("Sub", X, normal(5)), {}, "Add"),
        ("neg_as_mul", ("Neg", X), {}, "Mul"),
        ("div_as_mul", ("Div", X, normal(5)), {}, "Mul"),
        ("div_as_mul", ("Div", X, X), {}, "Reciprocal Mul"),
        ("div_as_mul", ("Div", 1.0, X), {}, "Reciprocal"),
        ("div_as_mul", ("Div", X, 0.0), {}, "Div"),
        ("reciprocal_as_div", ("Reciprocal", X), {}, "Div"),
        ("pow_as_mul", ("Pow", X, 3.0), {}, "Mul Mul"),
        ("pow_as_mul", ("Pow", X, 4.0), {}, "Pow"),
        ("cast_to_bool_as_compare", ("Cast", X), {"to": 9}, "Equal Not"),
        ("where_as_arithmetic", ("Where", MASK, X, X), {}, "Mul Mul Add"),
        ("where_as_arithmetic", ("Where", MASK, X, 0.0), {}, "Mul"),
        ("where_as_arithmetic", ("Where", MASK, X, -np.inf), {}, "Where"),
        ("conv_before_add", ("Add", X, X), {}, "Conv Add"),
        ("conv_before_add", ("Add", (3, 4), (3, 4)), {}, "Reshape Reshape Conv Add Reshape"),
        ("conv_before_add", ("Add", X, normal(*X)), {}, "Add"),
        ("channel_affine_as_conv", BATCH_NORM, {}, "Conv"),
        ("channel_affine_as_conv", ("Sub", normal(4, 1, 1), X), {}, "Conv"),
        ("channel_affine_as_conv", ("Mul", (2, 4), normal(4)), {}, "Reshape Conv Reshape"),
        ("channel_affine_as_conv", ("Mul", X, normal(5)), {}, "Mul"),
        ("batchnorm_as_parts", BATCH_NORM, {}, "Mul Add"),
        ("gemm_as_conv", ("Gemm", (3, 4), normal(5, 4), normal(5)), {"transB": 1}, "Reshape Conv Reshape"),
        ("gemm_as_conv", ("Gemm", (3, 4), (5, 4)), {"transB": 1}, "Gemm"),
        ("matmul_as_gemm", ("MatMul", X, normal(5, 6)), {}, "Reshape Gemm Reshape"),
        ("matmul_as_gemm", ("MatMul", (5,), normal(5, 6)), {}, "Reshape Gemm Reshape"),
        ("matmul_as_gemm", ("MatMul", X, normal(4, 5, 6)), {}, "MatMul"),
        ("matmul_as_conv", ("MatMul", X, normal(5, 6)), {}, "Transpose Conv Transpose"),
        ("matmul_as_conv", ("MatMul", (1, 1, 5), normal(5, 6)), {}, "Reshape Conv Reshape"),
        ("hardswish_as_mul", ("HardSwish", X), {}, "HardSigmoid Mul"),
        ("hardsigmoid_as_clip", ("HardSigmoid", X), {"alpha": 0.7, "beta": 0.3}, "Add Clip Mul"),
        ("gelu_as_erf", ("Gelu", X), {}, "Div Erf Add Mul Mul"),
        ("gelu_as_erf", ("Gelu", X), {"approximate": "tanh"}, "Gelu"),
        ("gelu_as_tanh", ("Gelu", X), {"approximate": "tanh"}, "Mul Mul Add Mul Tanh Add Mul Mul"),
        ("mish_as_parts", ("Mish", X), {}, "Softplus Tanh Mul"),
        ("leaky_relu_as_prelu", ("LeakyRelu", X), {"alpha": 0.2}, "PRelu"),
        ("leaky_relu_as_max", ("LeakyRelu", X), {"alpha": 0.2}, "Mul Max"),
        ("leaky_relu_as_max", ("LeakyRelu", X), {"alpha": 2.0}, "Mul Min"),
        ("prelu_as_parts", ("PRelu", X, normal(4, 1, 1)), {}, "Relu Min Mul Add"),
        ("clip_as_min_max", ("Clip", X, -0.5, 0.7), {}, "Max Min"),
        ("clip_as_min_max", ("Clip", X, None, 0.7), {}, "Min"),
        (
            "layernorm_as_parts",
            ("LayerNormalization", X, normal(3, 5), normal(3, 5)),
            {"axis": 2},
            f"{STANDARDIZE} Mul Add",
        ),
        ("layernorm_as_parts", ("LayerNormalization", X, np.ones(5)), {}, STANDARDIZE),
        (
            "layernorm_on_last_axis",
            ("LayerNormalization", X, normal(3, 5)),
            {"axis": 2},
            "Reshape LayerNormalization Reshape",
        ),
        ("instancenorm_as_parts", ("InstanceNormalization", X, normal(4), normal(4)), {}, f"{STANDARDIZE} Mul Add"),
        ("softmax_on_last_axis", ("LogSoftmax", X), {"axis": 1}, "Transpose LogSoftmax Transpose"),
        ("global_pool_as_reduce_mean", ("GlobalAveragePool", X), {}, "ReduceMean"),
        ("lp_norm_as_parts", ("LpNormalization", X), {"axis": 1}, "Mul ReduceSum Sqrt Max Div"),
        ("gather_with_flat_indices", ("Gather", X, -1), {"axis": 1}, "Gather Reshape"),
        ("gather_as_slice", ("Gather", X, [1, -2]), {"axis": 1}, "Slice"),
        ("gather_as_slice", ("Gather", X, [2, 1]), {"axis": 1}, "Gather"),
        ("split_as_slices", ("Split", X), {"axis": -1, "num_outputs": 2, "outputs": 2}, "Slice Slice"),
    ],
)
def test_one_node(rule, node, attributes, expected):
    assert ops(lowered(one_op(*node, **attributes), rule)) == expected.split()


def test_the_tanh_formula_is_within_its_stated_error_of_gelu():
    feeds = [{"x0": np.linspace(-5, 5, 1001, dtype=np.float32)}]
    assert "Tanh" in ops(lowered(one_op("Gelu", (1001,)), "gelu_as_tanh", feeds=feeds, tolerance=5e-4 / 5))


def test_a_slope_is_given_for_each_channel():
    node = lowered(one_op("PRelu", X, [0.3]), "prelu_slope_per_channel").graph[0]
    assert node.inputs[1].shape == [1, 4, 1, 1]


def test_a_reduction_lists_its_axes():
    assert measures.second_input_size(lowered(one_op("ReduceSum", X), "explicit_axes").graph[0]) == 4


@pytest.mark.parametrize(
    ("second", "added"), [("y = Add(a, x)", 0), ("s = Add(a, x) y = Mul(s, a)", 1), ("y = Add(a, a)", 1)]
)
def test_an_add_needs_a_conv_that_only_it_reads(second, added):
    model = graph(f"(float[1,4,3,3] x) => (float[1,4,3,3] y) {{ a = Conv(x, w) {second} }}", w=normal(4, 4, 1, 1))
    assert ops(lowered(model, "conv_before_add")).count("Conv") == 1 + added


def test_a_computed_condition_becomes_a_factor():
    model = graph("(float[8] x) => (float[8] y) { c = Less(x, t) y = Where(c, low, x) }", t=0.1, low=-30.0)
    assert "Where" not in ops(lowered(model, "where_as_arithmetic"))


@pytest.mark.parametrize("without", [(), ("InstanceNormalization",)])
def test_groupnorm_as_parts(without):
    text = "(float[2,4,3,5] x) => (float[2,4,3,5] y) { y = GroupNormalization<num_groups=2>(x, g, b) }"
    found = ops(lowered(graph(text, g=normal(4), b=normal(4, seed=1)), chip(["groupnorm_as_parts"], without=without)))
    assert ("ReduceMean" if without else "InstanceNormalization") in found


def resize(factor, **attributes):
    return one_op("Resize", (1, 2, 4, 6), None, [1.0, 1.0, factor, factor], **attributes)


FLOOR = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}


@pytest.mark.parametrize(
    ("rule", "model", "expected"),
    [
        ("resize_as_half_pixel", resize(3.0, **FLOOR), "half_pixel"),
        ("resize_as_half_pixel", resize(1.5, **FLOOR), "asymmetric"),
        ("resize_as_half_pixel", resize(0.5, **FLOOR), "asymmetric"),
        (
            "resize_as_half_pixel",
            resize(2.0, mode="linear", coordinate_transformation_mode="pytorch_half_pixel"),
            "half_pixel",
        ),
        ("resize_as_asymmetric", resize(2.0), "asymmetric"),
        ("resize_as_asymmetric", resize(2.0, mode="linear"), "half_pixel"),
    ],
)
def test_a_resize_is_respelt_only_where_it_reads_the_same_cells(rule, model, expected):
    assert attribute(lowered(model, rule).graph[0], "coordinate_transformation_mode") == expected


@pytest.mark.parametrize(
    "model", [resize(1.7, **FLOOR), resize(0.6), one_op("Resize", X, None, None, [7, 2], axes=[3, 2])]
)
def test_resize_nearest_as_gather(model):
    assert ops(lowered(model, "resize_nearest_as_gather")) == ["Gather", "Gather"]


FOUR_AXES = chip(when_refused=["reduce_rank"], limits=[{"of": "largest_rank", "max": 4}])
SIX = [2, 3, 2, 2, 3, 2]


@pytest.mark.parametrize(
    "middle",
    [
        lambda s, x: s.op("Transpose", x, perm=[0, 1, 3, 2, 4, 5]),
        lambda s, x: s.op("Transpose", x, perm=[0, 5, 1, 3, 2, 4]),
        lambda s, x: s.op("Transpose", x),
        lambda s, x: s.op("Softmax", s.op("Tanh", x), axis=3),
        lambda s, x: s.op("Sub", x, s.op("ReduceMax", x, [2, 3])),
        lambda s, x: s.op("Mul", x, s.normal(2, 2, 1, 1)),
        lambda s, x: s.op("Concat", *reversed(s.op("Split", x, [1, 2], outputs=2, axis=4)), axis=4),
        lambda s, x: s.op("Slice", x, [1], [3], [-2]),
        lambda s, x: s.op("Gather", x, [[2], [0]], axis=1),
        lambda s, x: s.op("MatMul", x, s.op("Transpose", x, perm=[0, 1, 2, 3, 5, 4])),
        lambda s, x: s.op("LayerNormalization", x, s.normal(2)),
        lambda s, x: s.op("Expand", s.op("ReduceSum", x, [1]), SIX),
    ],
)
def test_reduce_rank(middle):
    s = Sketch()
    s.op("Reshape", middle(s, s.op("Reshape", s.input([12, 12]), SIX)), [-1])
    result = lowered(simplified(s.model()), FOUR_AXES, tolerance=5e-5)
    assert max(map(measures.largest_rank, result.graph)) <= 4


def recurrent(op_type, direction, started, **attributes):
    s, count, gates = Sketch(), 2 if direction == "bidirectional" else 1, {"RNN": 1, "GRU": 3, "LSTM": 4}[op_type]
    states = [s.input([count, 2, 3]) for _ in range((2 if op_type == "LSTM" else 1) * started)]
    weights = s.normal(count, 3 * gates, 5), s.normal(count, 3 * gates, 3), s.normal(count, 6 * gates)
    outputs = 3 if op_type == "LSTM" else 2
    s.op(
        op_type,
        s.input([4, 2, 5]),
        *weights,
        None,
        *states,
        outputs=outputs,
        hidden_size=3,
        direction=direction,
        **attributes,
    )
    return s.model()


@pytest.mark.parametrize("started", [False, True])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op_type", "attributes"), [("RNN", {}), ("LSTM", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1})]
)
def test_unroll_recurrent(op_type, attributes, direction, started):
    model = recurrent(op_type, direction, started, **attributes)
    assert op_type not in ops(lowered(model, "unroll_recurrent", tolerance=2e-5))


def test_a_clipped_cell_is_not_unrolled():
    assert ops(lowered(recurrent("LSTM", "forward", False, clip=0.5), "unroll_recurrent")) == ["LSTM"]


def test_integers_are_not_given_float_constants():
    s = Sketch()
    s.op("Neg", s.op("Sub", s.input([3], ir.DataType.INT64), [1, 2, 3]))
    assert ops(lowered(s.model(), chip(["sub_as_add", "neg_as_mul"]))) == ["Sub", "Neg"]
