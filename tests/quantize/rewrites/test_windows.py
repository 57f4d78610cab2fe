"""The lowerings of convolutions, pools and padding, on seeded random geometries."""

import numpy as np
import pytest

from quantize.rewrites.target_edit import Fit, fit
from targets import measures
from targets.base.graph import attribute
from tests.quantize.rewrites.helpers import at_most, chip, lowered, normal, ops
from tests.random_graphs import one_op
from tests.support import graph

SEEDS = range(16)


def geometry(seed, axes=2, largest=5, dilation=1):
    rng = np.random.default_rng(seed)
    kernel = rng.integers(2, largest + 1, axes)
    attributes = {
        "kernel_shape": kernel.tolist(),
        "strides": rng.integers(1, 4, axes).tolist(),
        "pads": rng.integers(0, np.tile(kernel // 2 + 1, 2)).tolist(),
    }
    if dilation > 1:
        attributes["dilations"] = [dilation, *rng.integers(1, dilation + 1, axes - 1).tolist()]
    return (1, 4, *(kernel * dilation + rng.integers(1, 6, axes)).tolist()), attributes


def layer(op_type, seed, group=None, **options):
    shape, attributes = geometry(seed, **options)
    group = group or (1, 2, 4)[seed % 3]
    weight = normal(*((8, 4 // group) if op_type == "Conv" else (4, 8 // group)), *attributes["kernel_shape"])
    if op_type == "ConvTranspose":
        attributes["output_padding"] = [seed % stride for stride in attributes["strides"]]
    return one_op(op_type, shape, weight, normal(8), group=group, **attributes)


def pool(op_type, seed, **options):
    shape, attributes = geometry(seed, **options)
    if op_type == "AveragePool":
        attributes["count_include_pad"] = seed // 2 % 2
    # ONNX counts a last window that starts in the padding and ONNX Runtime does not, so none may.
    room = zip(attributes["kernel_shape"], attributes["strides"], attributes["pads"][len(shape) - 2 :])
    ceil_mode = seed % 2 and all(stride + pad <= kernel for kernel, stride, pad in room)
    return one_op(op_type, shape, ceil_mode=int(ceil_mode), **attributes)


def fits(model, target):
    return all(fit(target, node, "uint8") == Fit.ASKED_TYPE for node in model.graph)


@pytest.mark.parametrize("seed", SEEDS)
def test_conv_transpose_as_conv(seed):
    model = layer("ConvTranspose", seed, axes=(2, 2, 1, 3)[seed % 4], dilation=1 + seed // 12)
    assert "ConvTranspose" not in ops(lowered(model, "conv_transpose_as_conv"))


@pytest.mark.parametrize(("kernel", "pad", "group"), [(2, 0, 1), (4, 1, 1), (4, 1, 2)])
def test_the_usual_upsampling_is_two_nodes(kernel, pad, group):
    weight = normal(4, 3, kernel, kernel)
    model = one_op(
        "ConvTranspose", (1, 4, 5, 5), weight, normal(3 * group), strides=[2, 2], pads=[pad] * 4, group=group
    )
    assert ops(lowered(model, "conv_transpose_as_conv")) == ["Conv", "DepthToSpace"]


@pytest.mark.parametrize("seed", SEEDS)
def test_large_kernel_in_parts(seed):
    limits = [{"of": "kernel", "max": 3}, {"of": "padding", "max": 1 if seed % 2 else 9}]
    target = chip(when_refused=["large_kernel_in_parts"], Conv={"limits": limits})
    model = layer("Conv", seed, largest=9, dilation=1 + seed // 12)
    assert fits(lowered(model, target), target) or max(measures.kernel(model.graph[0])) < 3


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("seed", range(3))
def test_dilation_as_zeros(op_type, seed):
    (node,) = lowered(layer(op_type, seed, dilation=3), "dilation_as_zeros").graph
    assert measures.dilation(node) == (1, 1)


@pytest.mark.parametrize("group", [2, 4])
def test_grouped_conv_as_dense(group):
    (node,) = lowered(layer("Conv", 0, group), "grouped_conv_as_dense").graph
    assert attribute(node, "group") == 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose", "MaxPool", "AveragePool"])
def test_conv1d_as_conv2d(op_type, seed):
    model = (layer if "Conv" in op_type else pool)(op_type, seed, axes=1)
    assert ops(lowered(model, "conv1d_as_conv2d")) == ["Reshape", op_type, "Reshape"]


def test_reshapes_between_1d_layers_cancel():
    body = "a = Conv(x, w) r = Relu(a) b = Conv(r, v) s = Sigmoid(b) g = Mul(b, s) y = Add(g, r)"
    model = graph(f"(float[1,4,9] x) => (float[1,4,7] y) {{ {body} }}", w=normal(4, 4, 3), v=normal(4, 4, 1))
    expected = ["Reshape", "Conv", "Relu", "Conv", "Sigmoid", "Mul", "Add", "Reshape"]
    assert ops(lowered(model, "conv1d_as_conv2d")) == expected


@pytest.mark.parametrize(("size", "stages"), [((7, 7), 1), ((8, 8), 2), ((13, 5), 2), ((47, 1), 2), ((112, 56), 3)])
def test_a_global_pool_takes_the_fewest_stages(size, stages):
    target = chip(always=["pool_as_depthwise_conv"], Conv=at_most("kernel", 7))
    result = lowered(one_op("GlobalAveragePool", (1, 3, *size)), target, tolerance=2e-5)
    assert ops(result) == ["Conv"] * stages
    assert fits(result, target)


def test_the_largest_stage_comes_first():
    target = chip(always=["pool_as_depthwise_conv"], Conv=at_most("kernel", 7))
    result = lowered(one_op("GlobalAveragePool", (1, 3, 56, 56)), target, tolerance=2e-5)
    assert [measures.kernel(node)[0] for node in result.graph] == [7, 4, 2]


@pytest.mark.parametrize("seed", SEEDS)
def test_an_average_pool_as_conv(seed):
    assert ops(lowered(pool("AveragePool", seed), "pool_as_depthwise_conv")) in (["Conv"], ["Conv", "Mul"])


@pytest.mark.parametrize(("kernel", "stride", "expected"), [(12, 6, ["Conv", "Conv"]), (11, 1, ["AveragePool"])])
def test_a_large_average_pool_is_staged_or_left_to_the_npu(kernel, stride, expected):
    model = one_op("AveragePool", (1, 2, 24, 24), kernel_shape=[kernel] * 2, strides=[stride] * 2)
    assert ops(lowered(model, chip(always=["pool_as_depthwise_conv"], Conv=at_most("kernel", 7)))) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_max_pool_in_stages(seed):
    target = chip(when_refused=["max_pool_in_stages"], MaxPool=at_most("kernel", 3))
    assert fits(lowered(pool("MaxPool", seed, largest=13), target), target)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("op_type", ["MaxPool", "AveragePool"])
def test_pool3d_as_2d(op_type, seed):
    result = lowered(pool(op_type, seed, axes=3), "pool3d_as_2d")
    assert [measures.rank(node) for node in result.graph if node.op_type == op_type] == [4, 4]


@pytest.mark.parametrize(("size", "taps"), [(8, 1), (16, 9)])
def test_a_wide_dilation_becomes_the_taps_that_see_the_map(size, taps):
    target = chip(when_refused=["dilation_as_zeros", "large_kernel_in_parts"], Conv=at_most("dilation", 1))
    model = one_op("Conv", (1, 2, size, size), normal(3, 2, 3, 3), normal(3), dilations=[12, 12], pads=[12] * 4)
    assert [measures.kernel(node) for node in lowered(model, target).graph if node.op_type == "Conv"] == [(1, 1)] * taps


def test_global_max_pool_in_stages():
    target = chip(when_refused=["max_pool_in_stages"], without=["GlobalMaxPool"], MaxPool=at_most("kernel", 7))
    assert ops(lowered(one_op("GlobalMaxPool", (1, 2, 13, 20)), target)) == ["MaxPool", "MaxPool"]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("op_type", ["Conv", "MaxPool", "AveragePool"])
def test_pads_as_pad_node(op_type, seed):
    result = lowered((layer if op_type == "Conv" else pool)(op_type, seed), "pads_as_pad_node")
    assert not any(any(measures.padding(node)) for node in result.graph if node.op_type == op_type)


def test_a_pad_that_crops_everything_away_stays():
    assert ops(lowered(one_op("Pad", (3,), [-4, 2]), "pad_as_slices")) == ["Pad"]


def test_zeros_pad_a_max_pool_only_after_a_relu():
    model = graph(
        "(float[1,1,4,4] x) => (float[?,?,?,?] y) { r = Relu(x) y = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(r) }"
    )
    assert attribute(lowered(model, "pads_as_pad_node").graph[1], "mode") == "constant"


@pytest.mark.parametrize("seed", SEEDS)
def test_count_include_pad_and_ceil_mode(seed):
    target = chip(always=["ceil_mode_as_pads", "count_include_pad"])
    node = lowered(pool("AveragePool", seed), target).graph[0]
    assert (attribute(node, "count_include_pad"), attribute(node, "ceil_mode")) == (1, 0)


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER", "VALID"])
@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose", "MaxPool", "AveragePool"])
def test_explicit_pads(op_type, mode):
    weights = [normal(2, 2, 4, 3)] if "Conv" in op_type else []
    model = one_op(op_type, (1, 2, 7, 8), *weights, kernel_shape=[4, 3], strides=[2, 2], auto_pad=mode)
    assert attribute(lowered(model, "explicit_pads").graph[0], "auto_pad") == "NOTSET"


@pytest.mark.parametrize("size", [[8, 9], [10, 10]])
def test_an_output_shape_becomes_pads(size):
    model = one_op("ConvTranspose", (1, 2, 4, 4), normal(2, 2, 3, 3), strides=[2, 2], output_shape=size)
    assert "output_shape" not in lowered(model, "explicit_pads").graph[0].attributes


@pytest.mark.parametrize(
    ("mode", "first"), [("constant", -1), ("constant", 2), ("edge", 2), ("reflect", 2), ("wrap", 1)]
)
def test_pad_as_slices(mode, first):
    model = one_op("Pad", (1, 2, 4, 5), [0, 0, first, 0, 0, 1, 1, 3], 1.5, mode=mode)
    assert set(ops(lowered(model, "pad_as_slices"))) <= {"Slice", "Concat"}
