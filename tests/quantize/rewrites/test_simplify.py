import math

import numpy as np
import onnx_ir as ir
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quantize.rewrites.simplify import simplify
from targets.base.graph import array_of, attribute, sources, weight_axis
from tests.quantize.rewrites.helpers import normal, ops, simplified
from tests.random_graphs import Sketch, one_op
from tests.support import graph

MAPS = "(float[1,4,6,6] x) => (float[?,?,?,?] y)"
TOKENS = "(float[2,5,4] x) => (float[?,?,?] y)"
NUMBERS = {"zero": 0.0, "half": 0.5, "one": 1.0, "two": 2.0, "three": 3.0, "six": 6.0, "sixth": 1 / 6, "eps": 1e-5}
NUMBERS |= {"root2": math.sqrt(2), "by_root2": math.sqrt(0.5), "k": 0.7978845608, "c3": 0.044715, "minus_half": -0.5}
CONSTANTS = NUMBERS | {
    "w": normal(4, 4, 3, 3),
    "grouped": normal(4, 2, 3, 3),
    "m": normal(4, 4),
    "b": normal(4),
    "g": normal(4, seed=1),
    "var": normal(4, seed=2) ** 2 + 0.1,
    "c": normal(4, 1, 1),
    "row": normal(6),
    "last": [-1],
    "first": [1],
    "hw": [2, 3],
    "around": [0, 0, 1, 2, 0, 0, 0, 1],
}


def after(signature, body, **constants):
    return ops(simplified(graph(f"{signature} {{ {body} }}", **CONSTANTS | constants), tolerance=2e-5))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a = Conv(x, w) y = BatchNormalization(a, g, b, b, var)", "Conv"),
        ("a = ConvTranspose<group=2>(x, grouped, b) y = BatchNormalization(a, g, b, b, var)", "ConvTranspose"),
        ("a = Conv(x, w, b) d = Div(a, c) e = Sub(c, d) y = Neg(e)", "Conv"),
        ("a = BatchNormalization(x, g, b, b, var) y = Conv<group=2>(a, grouped)", "Conv"),
        ("a = Mul(x, c) y = Conv<pads=[1,1,1,1]>(a, w)", "Conv"),
        ("a = BatchNormalization(x, g, b, b, var) d = Mul(a, c) y = Add(d, c)", "BatchNormalization"),
        ("a = InstanceNormalization(x, g, b) d = Mul(a, c) y = Add(d, c)", "InstanceNormalization"),
        ("a = Pad(x, around) y = Conv<pads=[1,0,0,1]>(a, w)", "Conv"),
        ('a = Pad(x, around) y = Conv<auto_pad="SAME_LOWER", strides=[2,2]>(a, w)', "Conv"),
        ("y = ReduceMean(x, hw)", "GlobalAveragePool"),
        ("a = Max(x, zero) y = Min(six, a)", "Clip"),
        ("y = Clip(x, zero)", "Relu"),
        ("a = Add(x, three) d = Clip(a, zero, six) y = Div(d, six)", "HardSigmoid"),
        ("a = Add(x, three) d = Clip(a, zero, six) e = Mul(x, d) y = Mul(e, sixth)", "HardSwish"),
        ("a = Add(x, three) r = Relu(a) d = Min(r, six) e = Div(d, six) y = Mul(e, x)", "HardSwish"),
        ("v = Conv(x, w) a = Add(v, three) d = Clip(a, zero, six) y = Div(d, six)", "Conv HardSigmoid"),
        ("y = Sum(x, x, x)", "Add Add"),
        ("y = Mean(x, x)", "Add Mul"),
        ("a = Relu(x) d = Relu(x) y = Add(a, d)", "Relu Add"),
        ("a = Dropout(x) d = Mul(a, one) e = Cast<to=1>(d) f = Tanh(e) y = Identity(f)", "Tanh"),
        ("y = Add(x, zero)", "Identity"),
        ("p = GlobalMaxPool(x) s = Shape(x) e = Expand(p, s) y = Mul(x, e)", "GlobalMaxPool Mul"),
        # These must stay.
        ("a = Add(x, c) y = Conv<pads=[1,1,1,1]>(a, w)", "Add Conv"),
        ("a = Conv(x, w) d = Mul(a, c) y = Add(a, d)", "Conv Mul Add"),
        ("a = Conv<pads=[1,1,1,1]>(x, w) y = Mul(a, row)", "Conv Mul"),
        ("a = Conv(x, w) y = Div(c, a)", "Conv Div"),
        ("a = Conv(x, w) y = Div(a, zero)", "Conv Div"),
        ('a = Pad<mode="reflect">(x, around) y = Conv(a, w)', "Pad Conv"),
        ("a = Pad(x, around, one) y = Conv(a, w)", "Pad Conv"),
        ("a = Add(x, two) d = Clip(a, zero, six) y = Div(d, six)", "Add Clip Div"),
        ("a = HardSigmoid(x) y = Mul(x, a)", "HardSigmoid Mul"),
        ("a = Max(x, two) y = Min(a, one)", "Max Min"),
    ],
)
def test_maps(body, expected):
    assert after(MAPS, body) == expected.split()


CENTRED = "u = ReduceMean(x, last) d = Sub(x, u)"
SPREAD = f"{CENTRED} q = Pow(d, two) v = ReduceMean(q, last) e = Add(v, eps)"
CUBIC = "p = Pow(x, three) q = Mul(p, c3) s = Add(x, q) a = Mul(s, k)"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a = Div(x, root2) e = Erf(a) f = Add(e, one) h = Mul(x, f) y = Mul(h, half)", "Gelu"),
        ("a = Mul(x, by_root2) e = Erf(a) f = Add(one, e) h = Mul(half, x) y = Mul(f, h)", "Gelu"),
        (f"{CUBIC} t = Tanh(a) f = Add(t, one) h = Mul(f, half) y = Mul(x, h)", "Gelu"),
        (f"{SPREAD} s = Sqrt(e) n = Div(d, s) h = Mul(n, g) y = Add(h, b)", "LayerNormalization"),
        (f"{SPREAD} s = Sqrt(e) r = Reciprocal(s) y = Mul(r, d)", "LayerNormalization"),
        (f"{SPREAD} r = Pow(e, minus_half) y = Mul(d, r)", "LayerNormalization"),
        (f"{SPREAD} s = Sqrt(e) y = Div(d, s)".replace("last", "first"), "Transpose LayerNormalization Transpose"),
        ("a = MatMul(x, m) d = Add(a, b) e = Mul(d, g) y = Add(e, b)", "MatMul Add"),
        ("a = Mul(x, g) y = MatMul(a, m)", "MatMul"),
        # These must stay.
        ("a = Div(x, two) e = Erf(a) f = Add(e, one) h = Mul(x, f) y = Mul(h, half)", "Div Erf Add Mul Mul"),
        (f"{SPREAD} s = Sqrt(e) y = Mul(d, s)", "ReduceMean Sub Pow ReduceMean Add Sqrt Mul"),
        (f"{SPREAD} s = Sqrt(e) y = Div(x, s)", "ReduceMean Sub Pow ReduceMean Add Sqrt Div"),
        ("a = Add(x, b) y = MatMul(a, m)", "Add MatMul"),
    ],
)
def test_tokens(body, expected):
    assert after(TOKENS, body) == expected.split()


@pytest.mark.parametrize("bias", [(), (5,), (1, 5), (3, 5)])
@pytest.mark.parametrize(("trans_a", "trans_b"), [(0, 0), (1, 1)])
def test_gemm_has_one_form(bias, trans_a, trans_b):
    shapes = (4, 3) if trans_a else (3, 4), (5, 4) if trans_b else (4, 5)
    model = one_op(
        "Gemm", shapes[0], normal(*shapes[1]), normal(*bias), alpha=0.5, beta=2.0, transA=trans_a, transB=trans_b
    )
    result = simplified(model)
    assert ops(result) == ["Transpose"] * trans_a + ["Gemm"] + ["Add"] * (bias == (3, 5))
    gemm = result.graph[trans_a]
    assert [attribute(gemm, name) for name in ("alpha", "beta", "transA", "transB")] == [1, 1, 0, 1]


def test_a_folded_layer_keeps_its_name_and_every_origin():
    model = graph(f"{MAPS} {{ a = Conv(x, w) y = BatchNormalization(a, g, b, b, var) }}", **CONSTANTS)
    (conv,) = simplified(model).graph
    assert (conv.name, sources(conv)) == ("a_node", ["a_node", "y_node"])


def test_a_shared_weight_is_not_changed_for_its_other_reader():
    assert after(MAPS, "a = Conv(x, w) d = Mul(a, c) t = Tanh(x) e = Conv(t, w) y = Add(d, e)").count("Conv") == 2


def test_transposing_a_weight_copies_nothing():
    s = Sketch()
    weight = s.normal(4, 4)
    s.op("MatMul", s.input([3, 4]), s.op("Transpose", weight))
    model = s.model()
    simplify(model)
    assert np.shares_memory(array_of(model.graph[0].inputs[1]), weight)


def test_computed_weights_and_shapes_are_folded():
    body = "f = Cast<to=1>(h) a = Conv(x, f) s = Shape<end=2>(a) t = Concat<axis=0>(s, last) y = Reshape(a, t)"
    assert after("(float[1,4,6,6] x) => (float[?,?,?] y)", body, h=normal(4, 4, 3, 3).astype(np.float16)) == [
        "Conv",
        "Reshape",
    ]


BRANCHES = """then_branch = t () => (float[1,4,6,6] p) { s = Constant<value = float {2}>() p = Mul(a, s) },
    else_branch = e () => (float[1,4,6,6] q) { q = Add(d, d) }"""
BEFORE_IF = "a = Conv<pads=[1,1,1,1]>(x, w) i = Tanh(x) d = Identity(i)"


def _named(model):
    for index, node in enumerate(model.graph.all_nodes()):
        node.name = node.name or f"inner_{index}"
    return model


@pytest.mark.parametrize(("condition", "expected"), [(True, ["Conv"]), (False, ["Tanh", "Add"])])
def test_a_constant_if_is_inlined(condition, expected):
    model = graph(f"{MAPS} {{ {BEFORE_IF} y = If<{BRANCHES}>(test) }}", test=condition, **CONSTANTS)
    assert ops(simplified(_named(model))) == expected


def test_values_that_a_branch_captures_survive():
    text = f"(float[1,4,6,6] x, bool test) => (float[1,4,6,6] y, float[1,4,6,6] z) {{ {BEFORE_IF} z = Mul(a, c)"
    model = _named(graph(f"{text} y = If<{BRANCHES}>(test) }}", **CONSTANTS))
    feeds = [{"x": normal(1, 4, 6, 6), "test": np.array(each)} for each in (True, False)]
    assert ops(simplified(model, feeds=feeds)) == ["Conv", "Tanh", "Mul", "If"]


def test_shapes_that_depend_on_the_data_are_left_alone():
    body = "r = Relu(x) n = NonZero(r) t = Transpose(n) f = Cast<to=1>(t) y = Flatten<axis=0>(f)"
    assert after("(float[3,4] x) => (float[?,?] y)", body) == ["Relu", "NonZero", "Transpose", "Cast", "Flatten"]


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bqc,bchw->bqhw", [(2, 3, 4), (2, 4, 5, 6)]),
        ("...ij, ...jk", [(2, 3, 4), (2, 4, 5)]),
        ("i,j->ji", [(3,), (4,)]),
        ("ab,bc,cd->d", [(2, 3), (3, 4), (4, 5)]),
        ("i,i", [(3,), (3,)]),
        ("kji->ik", [(2, 3, 4)]),
    ],
)
def test_einsum(equation, shapes):
    assert "Einsum" not in ops(simplified(one_op("Einsum", *shapes, equation=equation)))


def test_a_diagonal_stays_an_einsum():
    assert ops(simplified(one_op("Einsum", (3, 3), equation="ii->i"))) == ["Einsum"]


@pytest.mark.parametrize(
    ("indices", "expected"), [([[0, 0], [0, 1], [0, 2]], "Reshape"), ([[0, -1]], "Reshape Gather")]
)
def test_constant_coordinates(indices, expected):
    assert ops(simplified(one_op("GatherND", (1, 3, 2), indices))) == expected.split()


@pytest.mark.parametrize("split", ["<axis=1, keepdims=0>(x)", "<axis=1>(x, size)", "<axis=-1>(x, sizes)"])
def test_an_item_of_a_split_sequence_is_a_slice(split):
    body = f"s = SplitToSequence{split} i = SequenceAt(s, position) y = Size(i) z = ReduceSum<keepdims=0>(i)"
    found = after("(float[2,5,4] x) => (int64 y, float z)", body, size=2, sizes=[1, 3], position=-1)
    assert "Slice" in found
    assert "SplitToSequence" not in found


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 1 << 30))
def test_chains_of_layouts_never_grow(seed):
    s = Sketch(seed)
    value = s.input([2, 3, 4])
    for _ in range(s.rng.integers(1, 7)):
        if s.pick(0, 1):
            value = s.op("Transpose", value, perm=s.rng.permutation(len(value.shape)).tolist())
        else:
            value = s.op(
                "Reshape", value, s.rng.permutation(s.pick([24], [4, 6], [1, 2, 12], [2, 3, 4], [2, 2, 2, 3, 1]))
            )
    model = s.model()
    assert len(simplified(model).graph) <= len(model.graph)


def test_a_long_chain_is_merged_in_stretches_that_keep_every_origin():
    s = Sketch()
    value = s.input([4])
    for _ in range(300):
        value = s.op("Relu", value)
    assert [len(sources(node)) for node in simplified(s.model()).graph] == [128, 128, 44]


def test_an_output_that_is_another_output_keeps_its_name():
    model = graph("(float[3] x) => (float[3] y, float[3] z) { y = Relu(x) z = Mul(y, one) }", one=1.0)
    assert ops(simplified(model)) == ["Relu", "Identity"]


def test_simplifying_twice_changes_nothing():
    model = simplified(graph(f"{TOKENS} {{ {SPREAD} s = Sqrt(e) n = Div(d, s) y = MatMul(n, m) }}", **CONSTANTS))
    text = ir.to_proto(model).SerializeToString()
    assert simplify(model) == []
    assert ir.to_proto(model).SerializeToString() == text


@pytest.mark.parametrize(
    ("left", "stack", "expected"),
    [((3, 4), (1, 1), "Gemm Reshape"), ((2, 3, 4), (1,), "MatMul"), ((4,), (1,), "MatMul Reshape")],
)
def test_a_stack_of_one_constant_matrix_becomes_weights(left, stack, expected):
    model = simplified(one_op("MatMul", left, np.arange(20.0).reshape(*stack, 4, 5)))
    assert (ops(model), weight_axis(model.graph[0]) is not None) == (expected.split(), True)
