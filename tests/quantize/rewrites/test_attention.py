import numpy as np
import pytest

from targets.base.graph import shape_of, sources, weight_axis
from tests.quantize.rewrites.helpers import chip, lowered, normal, ops, simplified
from tests.random_graphs import Sketch
from tests.support import graph

TOKENS, HEADS, WIDTH = 5, 2, 8


def linear(s, x, width):
    return s.op("Add", s.op("MatMul", x, s.normal(shape_of(x)[-1], width, scale=0.3)), s.normal(width))


def qkv(s, x, style):
    """Queries, keys and values by head, cut from one layer as various exporters do."""
    fused, by_head = linear(s, x, 3 * WIDTH), [1, TOKENS, HEADS, WIDTH // HEADS]
    if style in ("columns", "interleaved"):
        whole = fused if style == "columns" else s.op("Reshape", fused, [1, TOKENS, HEADS, -1])
        parts = s.op("Split", whole, outputs=3, axis=-1, num_outputs=3)
        return [s.op("Transpose", s.op("Reshape", part, by_head), perm=[0, 2, 1, 3]) for part in parts]
    stacked = s.op("Transpose", s.op("Reshape", fused, [1, TOKENS, 3, HEADS, -1]), perm=[2, 0, 3, 1, 4])
    if style == "gather":
        return [s.op("Gather", stacked, index, axis=0) for index in range(3)]
    return [s.op("Squeeze", s.op("Slice", stacked, [index], [index + 1], [0]), [0]) for index in range(3)]


def transformer(style="slice", blocks=1):
    s = Sketch()
    x = s.input([1, TOKENS, WIDTH])
    for _ in range(blocks):
        q, k, v = qkv(s, s.op("LayerNormalization", x, s.normal(WIDTH), s.normal(WIDTH)), style)
        keys = s.op("Mul", s.op("Transpose", k, perm=[0, 1, 3, 2]), 0.7)
        weights = s.op("Softmax", s.op("Div", s.op("MatMul", s.op("Mul", q, 0.7), keys), 2.0))
        mixed = s.op("Reshape", s.op("Transpose", s.op("MatMul", weights, v), perm=[0, 2, 1, 3]), [1, TOKENS, WIDTH])
        x = s.op("Add", x, linear(s, mixed, WIDTH))
        x = s.op("Add", x, linear(s, s.op("Gelu", linear(s, x, 16)), WIDTH))
    return s.model()


@pytest.mark.parametrize("style", ["slice", "gather", "columns", "interleaved"])
def test_a_fused_layer_becomes_three_with_the_scale_inside(style):
    result = simplified(transformer(style))
    assert not {"Div", "Gather", "Mul", "Slice", "Split"} & set(ops(result))
    assert (ops(result).count("Reshape"), ops(result).count("Transpose")) == (4, 4)
    assert sum("MatMul_1" in sources(node) for node in result.graph if weight_axis(node) is not None) == 3


@pytest.mark.parametrize("other", ["z = Slice(a, two, six, one)", "z = Relu(a)"])
def test_a_layer_is_not_split_where_columns_would_be_computed_twice(other):
    text = (
        f"(float[3,4] x) => (float[?,?] y, float[?,?] z) {{ a = MatMul(x, w) y = Slice(a, zero, four, one) {other} }}"
    )
    model = graph(text, w=normal(4, 6), zero=[0], one=[1], two=[2], four=[4], six=[6])
    assert ops(simplified(model)).count("Gemm") == 1


def test_rows_are_not_mistaken_for_columns():
    body = "a = MatMul(x, w) y, z = Split<axis=1, num_outputs=2>(a)"
    model = graph(f"(float[2,4,4] x) => (float[?,?,?] y, float[?,?,?] z) {{ {body} }}", w=normal(4, 4))
    assert ops(simplified(model)) == ["MatMul", "Split"]


@pytest.mark.parametrize("blocks", [1, 3])
def test_the_residual_stream_stays_a_matrix(blocks):
    result = lowered(simplified(transformer(blocks=blocks)), "matmul_as_gemm", tolerance=2e-5)
    assert ops(result).count("Gemm") == 6 * blocks
    assert ops(result).count("Add") == 2 * blocks
    # Into and out of heads in each block, and a constant few at the two ends.
    assert ops(result).count("Reshape") <= 4 * blocks + 3


def test_a_reshape_does_not_sink_to_a_rank_that_the_target_refuses():
    target = chip(always=["matmul_as_gemm"], Gelu={"limits": [{"of": "rank", "min": 3}]})
    (gelu,) = (node for node in lowered(simplified(transformer()), target).graph if node.op_type == "Gelu")
    assert len(shape_of(gelu.inputs[0])) == 3


LOWEST = np.finfo(np.float32).min
CAUSAL = np.triu(np.full((3, 3), -np.inf, np.float32), 1)


@pytest.mark.parametrize(
    ("mask", "stays"),
    [
        ("m = Identity(causal)", False),
        ("m = Where(keep, zero, lowest)", False),
        ("m = Where(keep, zero, minus_inf)", True),
        ("m = Identity(blind)", True),
        ("h = Where(keep, zero, lowest) m = Add(h, h)", True),
        ("f = Cast<to=1>(keep) m = Log(f)", True),
    ],
)
def test_the_nan_guard_goes_only_where_no_row_can_be_all_masked(mask, stays):
    body = f"{mask} a = Add(x, m) p = Softmax(a) n = IsNaN(p) y = Where(n, zero, p)"
    constants = {"causal": CAUSAL, "blind": CAUSAL + np.array([[-np.inf], [0], [0]])}
    constants |= {"zero": 0.0, "lowest": LOWEST, "minus_inf": -np.inf}
    model = graph(f"(float[3,3] x, bool[3,3] keep) => (float[3,3] y) {{ {body} }}", **constants)
    feeds = [{"x": normal(3, 3), "keep": np.tri(3, k=-1, dtype=bool)}]
    assert ("IsNaN" in ops(simplified(model, feeds=feeds))) == stays


def test_a_mask_is_not_folded_into_a_bias():
    text = "(float[1,4] x) => (float[1,4] y) { a = MatMul(x, w) y = Add(a, mask) }"
    result = simplified(graph(text, w=normal(4, 4), mask=np.array([0, 0, -1e4, -1e4])))
    assert ops(result) == ["Gemm", "Add"]
