"""The hand-over computes what was validated, in the form that hb_mapper needs. It runs in stock ONNX Runtime."""

import dataclasses
from types import SimpleNamespace
from unittest import mock

import numpy as np
import onnx
import pytest

from targets.base.encoding import Encoding
from targets.base.errors import UnsupportedError
from targets.base.runtime import Session
from targets.base.yaml_file import read_yaml
from targets.bpu import lookup
from targets.bpu.handover import write
from targets.bpu.interpolation import interpolation
from targets.bpu.layers import Layer
from targets.registry import load_target
from targets.vendor import Pixels
from tests.random_graphs import Sketch, one_op, random_graph
from tests.support import feeds_for, graph, handover_for, sqnr_between, target_for
from tests.targets.bpu.graphs import PATTERNS, between_layers, layer, relu

IMAGENET = Pixels("x0", "rgb", (123.675, 116.28, 103.53), (0.017125, 0.017507, 0.017429))
# Float rounding may move a value across the edge between two codes.
SAME_CODES_DB = 55
EXACT_ARITHMETIC = {"whole_residual_factor": False, "int16_dropped_bits": None}


def every_result(results):
    return SimpleNamespace(attributes=interpolation(results).attributes, results=lambda: results[: 2**16])


def written(model, folder, target="bpu-x3", precision="int8", **request):
    """For a chip that scales residuals and accumulators exactly, and does not interpolate, like ONNX Runtime."""
    target = target_for(target)
    exact = target.model_copy(update={"chip": target.chip | EXACT_ARITHMETIC})
    handover = handover_for(model, exact, precision, **request)
    with mock.patch.object(lookup, "interpolation", every_result):
        write(handover, folder)
    return handover, onnx.load(folder / "model.onnx")


def assert_faithful(handover, folder):
    feeds = feeds_for(handover.quantized, 4, seed=1)
    assert sqnr_between(handover.quantized, folder / "model.onnx", feeds) > SAME_CODES_DB
    assert sqnr_between(handover.untuned, folder / "vendor-calibrated" / "model.onnx", feeds) > 90


def op_types(model):
    return [node.op_type for node in model.graph.node if "uantize" not in node.op_type]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_zero_points_are_respelt_without_changing_a_code(pattern, tmp_path):
    handover, model = written(between_layers(PATTERNS[pattern]), tmp_path)
    assert any(encoding.zero_point.any() for encoding in handover.plan.tensors.values())
    assert {placement.place for placement in handover.plan.nodes.values()} == {"npu"}
    constants = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    grids = [[constants[name] for name in node.input[1:]] for node in model.graph.node if "Linear" in node.op_type]
    assert all(scale.shape == () and zero.dtype == np.int8 and zero == 0 for scale, zero in grids)
    assert_faithful(handover, tmp_path)


@pytest.mark.parametrize(("target", "precision"), [("bpu-x3", "int8"), ("bpu-ultra", "int8"), ("bpu-x5", "sfixed16")])
@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_are_valid_opset_11_and_faithful(seed, target, precision, tmp_path):
    handover, model = written(random_graph(seed), tmp_path, target, precision)
    onnx.checker.check_model(model, full_check=True)
    assert {each.domain: each.version for each in model.opset_import}[""] == 11
    assert_faithful(handover, tmp_path)


@pytest.mark.parametrize(
    "model",
    [
        one_op("Softmax", (1, 4, 3, 5), axis=1),
        one_op("LogSoftmax", (2, 4, 3), axis=0),
        one_op("ReduceMin", (1, 4, 3, 5), [-1, 1], keepdims=0),
        one_op("Pad", (1, 4, 3, 5), [1, 2], None, [3], mode="reflect"),
        one_op("Resize", (1, 4, 3, 5), None, None, [9, 7], axes=[2, 3]),
        one_op("Slice", (1, 4, 3, 5), [9], [-9], [3], [-1]),
        one_op("Clip", (2, 3, 4), None, 0.5),
        one_op("GreaterOrEqual", (2, 3), (2, 3)),
        one_op("Gelu", (2, 3, 4), approximate="tanh"),
        one_op("Celu", (2, 3, 4), alpha=2.0),
        *(one_op(op_type, (2, 3, 4)) for op_type in ("Gelu", "HardSwish", "Mish")),
    ],
    ids=lambda model: model.graph[0].op_type,
)
def test_newer_ops_keep_their_meaning_on_the_cpu(model, tmp_path):
    s = Sketch()
    s.graph = model.clone().graph
    s.graph.outputs.clear()
    layer(s, s.input([1, 4, 4, 4]))
    handover, _ = written(s.model(), tmp_path)
    feed = feeds_for(handover.quantized)[0]
    name = model.graph.outputs[0].name
    expected, actual = (Session(each).run(feed)[name] for each in (handover.quantized, tmp_path / "model.onnx"))
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_a_relu_becomes_a_bias_and_a_pad(tmp_path):
    _, model = written(between_layers(relu), tmp_path)
    assert op_types(model) == ["Conv", "Pad", "Conv"]


def test_a_padded_depthwise_layer_gets_no_pad_node(tmp_path):
    _, model = written(between_layers(PATTERNS["depthwise"]), tmp_path)
    assert op_types(model) == ["Conv", "Relu", "Conv", "Pad", "Conv"]


def test_a_hard_sigmoid_goes_into_its_layer(tmp_path):
    _, model = written(between_layers(PATTERNS["hard sigmoid"]), tmp_path)
    assert op_types(model) == ["Conv", "Pad", "Conv"]


def test_a_resize_names_its_default_coordinates(tmp_path):
    _, model = written(one_op("Resize", (1, 4, 3, 5), None, [1.0, 1.0, 2.0, 2.0], mode="linear"), tmp_path, "bpu-x5")
    attributes = {each.name: each.s for node in model.graph.node for each in node.attribute}
    assert attributes["coordinate_transformation_mode"] == b"half_pixel"


@pytest.mark.parametrize(("output_scale", "dropped"), [(0.001, 2**8), (0.1, 2**10), (100, 2**15)])
def test_half_of_what_an_int16_layer_drops_is_added_first(output_scale, dropped):
    step = 0.1 * 0.001  # of the accumulator
    adjusted = Layer(np.full((1, 1, 1, 1), 0.127), np.zeros(1), {}).rounding_to_nearest(0.1, output_scale, (8, 15))
    assert adjusted.bias.item() == pytest.approx(dropped / 2 * step)


def test_the_x3s_rounded_residual_factor_leaves_a_zero_residual_at_zero():
    step = 0.1 * 0.001  # of the accumulator, so the residual's scale is 304.4 steps
    adjusted = Layer(np.full((1, 1, 1, 1), 0.127), np.zeros(1), {}).adding_offset(
        Encoding.of("int8", 0.03044, -128), 0.1
    )
    assert adjusted.bias.item() == pytest.approx(128 * 304 * step)


@pytest.mark.parametrize(
    ("op_type", "parameters", "is_rounded"), [("Softmax", [], False), ("Tile", [[1, 1, 2, 2]], True)]
)
def test_a_layer_is_rounded_where_hb_mapper_would_carry_a_scale_back_to_it(op_type, parameters, is_rounded):
    handover = handover_for(between_layers(lambda s, x: s.op(op_type, layer(s, x), *parameters)), "bpu-x3")
    assert handover.plan.nodes[f"{op_type}_1"].place == "cpu"
    assert ("Conv_0_out0" in handover.plan.tensors) == is_rounded


def test_a_dense_head_stays_in_maps(tmp_path):
    _, model = written(between_layers(PATTERNS["head"]), tmp_path)
    assert not {"Gemm", "Reshape"} & set(op_types(model))


def test_int16_uses_the_vendors_own_pair(tmp_path):
    handover, model = written(between_layers(PATTERNS["depthwise"]), tmp_path, "bpu-x5", "sfixed16")
    assert {node.op_type for node in model.graph.node if "uantize" in node.op_type} == {"HzQuantize", "HzDequantize"}
    groups = [each.i for node in model.graph.node for each in node.attribute if each.name == "group"]
    assert groups == [1, 4, 1]
    assert_faithful(handover, tmp_path)


def test_cpu_nodes_are_pinned_with_a_quoted_key(tmp_path):
    written(between_layers(lambda s, x: s.op("Softmax", layer(s, x))), tmp_path)
    settings = read_yaml(tmp_path / "config.yaml")
    assert settings["model_parameters"]["node_info"] == {"Softmax_1": {"ON": "CPU"}}
    assert "'ON': CPU" in (tmp_path / "config.yaml").read_text()
    assert settings["compiler_parameters"]["optimize_level"] == "O3"


def test_odd_node_names_are_made_plain_and_the_interface_is_kept(tmp_path):
    model = graph("(float[1,2,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }", w=np.eye(2).reshape(2, 2, 1, 1))
    model.graph[0].name = "größe; mit Lücke/" * 9
    _, spelt = written(model, tmp_path)
    assert all(node.name.isascii() and " " not in node.name and len(node.name) < 50 for node in spelt.graph.node)
    assert [each.name for each in (*spelt.graph.input, *spelt.graph.output)] == ["x", "y"]


def image_handover(input_type, size=10):
    model = between_layers(relu, [1, 3, size, size])
    return dataclasses.replace(handover_for(model, "bpu-x3"), input_type=input_type, pixels=(IMAGENET,))


def test_pixel_inputs_take_mean_and_scale_from_the_preprocessing(tmp_path):
    handover = image_handover("bgr")
    assert write(handover, tmp_path).channels_last == ("x0",)
    inputs = read_yaml(tmp_path / "config.yaml")["input_parameters"]
    assert (inputs["input_type_train"], inputs["input_type_rt"]) == ("rgb", "bgr")
    assert (inputs["mean_value"], inputs["scale_value"]) == ("123.675 116.28 103.53", "0.017125 0.017507 0.017429")
    red = np.fromfile(tmp_path / "vendor-calibrated/calibration/input0/000.bin", np.float32)[:100]
    np.testing.assert_allclose((red - 123.675) * 0.017125, handover.calibration[0]["x0"][0, 0].ravel(), atol=1e-5)


def test_an_image_model_on_float_input_is_pointed_to_nv12(tmp_path):
    assert any("--input-type nv12" in note for note in write(image_handover("float"), tmp_path).notes)


def test_nv12_needs_even_sizes(tmp_path):
    with pytest.raises(UnsupportedError, match="even height and width, and x0 is 9x9"):
        write(image_handover("nv12", 9), tmp_path)


def test_a_zero_point_that_cannot_be_respelt_is_refused(tmp_path):
    target = load_target("bpu-x3")
    reckless = target.zero_points.model_copy(update={"readers": ("Mul", "Conv"), "when": ()})
    model = between_layers(lambda s, x: s.op("Mul", relu(s, x), relu(s, x)))
    with pytest.raises(UnsupportedError, match="Mul on a tensor with a zero point"):
        written(model, tmp_path, target.model_copy(update={"zero_points": reckless}))


def test_a_model_with_nothing_for_the_bpu_is_refused(tmp_path):
    with pytest.raises(UnsupportedError, match="No node"):
        written(one_op("Softmax", (1, 8)), tmp_path)


def test_the_same_hand_over_gives_the_same_bytes(tmp_path):
    for name in "ab":
        written(random_graph(1), tmp_path / name)
    for file in ("model.onnx", "config.yaml", "vendor-calibrated/model.onnx"):
        assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()
