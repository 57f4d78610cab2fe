import io
import json
import shlex
import tarfile

import numpy as np
import onnx
import onnx_ir as ir
import pytest

from quantize.request import Override
from targets.axera import handover as axera
from targets.base.graph import attribute
from targets.limits import fallback_refusal, is_plain, refusal
from targets.registry import load_target
from targets.vendor import toolchain
from tests.random_graphs import Sketch, one_op, random_graph
from tests.support import feeds_for, handover_for, outputs_of, sqnr_between

TARGET = load_target("axera-m57")
MAP = (1, 4, 8, 8)


def two_inputs():
    s = Sketch()
    left = s.op("Relu", s.op("Conv", s.input(MAP), s.normal(4, 4, 3, 3), s.normal(4), pads=[1] * 4))
    s.op("Sigmoid", s.op("Conv", s.op("Add", left, s.input((1, 4, 1, 1))), s.normal(2, 4, 1, 1)))
    return s.model()


def hand_over(model, folder, precision="int8", **request):
    handover = handover_for(model, TARGET, precision, **request)
    return handover, axera.write(handover, folder)


def config(folder, name="config.json"):
    return json.loads((folder / name).read_text())


def assert_within_the_table(path):
    for node in ir.load(path).graph:
        assert refusal(TARGET, node, "plain" if is_plain(node) else "uint8") is None, node.name


@pytest.mark.parametrize("seed", range(8))
def test_both_routes_compute_what_they_claim(seed, tmp_path):
    model = random_graph(seed)
    handover, _ = hand_over(model, tmp_path, "uint16" if seed % 2 else "int8")
    feeds = feeds_for(model, 2, seed=1)
    assert sqnr_between(model, tmp_path / "model.onnx", feeds) > 90
    assert np.array_equal(outputs_of(handover.quantized, feeds), outputs_of(tmp_path / "model.qdq.onnx", feeds))
    assert_within_the_table(tmp_path / "model.onnx")
    for name in ("model.onnx", "model.qdq.onnx"):
        onnx.checker.check_model(tmp_path / name, full_check=True)


def _mask():
    s = Sketch()
    s.op("Where", s.op("Cast", s.input((2, 9), ir.DataType.INT64), to=ir.DataType.BOOL), s.input((2, 9)), -3.0)
    return s.model()


@pytest.mark.parametrize(
    "model",
    [
        one_op("PRelu", MAP, np.float32([0.1, 0.2, 0.3, 0.4]).reshape(4, 1, 1)),
        one_op("PRelu", MAP, [0.25]),
        one_op("Pad", MAP, [1, 2], 0.5, [-2]),
        one_op("Pad", MAP, [0, 0, 1, 2] * 2, mode="reflect"),
        one_op("LpNormalization", MAP, axis=1),
        one_op("LayerNormalization", MAP, np.ones((8, 8)), axis=2),
        one_op("Gather", MAP, 2, axis=1),
        one_op("AveragePool", MAP, kernel_shape=[3, 3], pads=[1] * 4),
        one_op("ConvTranspose", MAP, np.ones((4, 2, 3, 3)), strides=[2, 2], output_padding=[1, 1]),
        one_op("ConvTranspose", MAP, np.ones((4, 2, 3, 3)), strides=[2, 2], output_shape=[16, 16]),
        one_op("ReduceSum", MAP, [1], noop_with_empty_axes=1),
        _mask(),
    ],
    ids=lambda model: model.graph[0].op_type,
)
def test_what_the_table_refuses_is_rewritten_to_fit(model, tmp_path):
    assert refusal(TARGET, model.graph[0], "plain" if is_plain(model.graph[0]) else "uint8")
    hand_over(model, tmp_path)
    assert_within_the_table(tmp_path / "model.onnx")
    assert sqnr_between(model, tmp_path / "model.onnx", feeds_for(model, 2)) > 90


def test_the_config_sets_everything_whose_default_is_wrong(tmp_path):
    _, written = hand_over(two_inputs(), tmp_path)
    for name, model_type in (("config.json", "ONNX"), ("config.qdq.json", "QuantONNX")):
        found = config(tmp_path, name)
        assert (found["model_type"], found["target_hardware"], found["npu_mode"]) == (model_type, "M57", "NPU1")
        for entry, tensor in zip(found["quant"]["input_configs"], ("x0", "x1"), strict=True):
            assert (tmp_path / entry.pop("calibration_dataset")).is_file()
            assert entry == {"tensor_name": tensor, "calibration_format": "Numpy", "calibration_size": -1}
    words = shlex.split(written.command)
    assert all((tmp_path / words[words.index(flag) + 1]).is_file() for flag in ("--input", "--config"))
    assert written.notes[0].startswith("Not compiled")
    assert toolchain(TARGET) is None
    assert fallback_refusal(TARGET, one_op("Log", MAP).graph[0])


def test_a_convolution_is_not_rounded_before_its_relu6():
    s = Sketch()
    result = s.op("Conv", s.input(MAP), s.normal(4, 4, 3, 3))
    s.op("Clip", result, 0.0, 6.0)
    assert handover_for(s.model(), TARGET).plan.fused == {result.name}


def test_layer_types_carry_over_by_name(tmp_path):
    overrides = (Override(node="Conv_3", precision="uint16"), Override(op="Sigmoid", precision="float"))
    hand_over(two_inputs(), tmp_path, overrides=overrides)
    assert config(tmp_path)["quant"]["layer_configs"] == [
        {"layer_names": ["Sigmoid_4"], "data_type": "FP32"},
        {"layer_names": ["Conv_3"], "data_type": "U16"},
    ]
    assert {"Conv_3", "Sigmoid_4"} <= {node.name for node in ir.load(tmp_path / "model.onnx").graph}


def test_a_16_bit_model_is_one_range(tmp_path):
    hand_over(two_inputs(), tmp_path, "uint16", overrides=(Override(node="Conv_3", precision="uint8"),))
    assert config(tmp_path)["quant"]["layer_configs"] == [
        {"start_tensor_names": ["DEFAULT"], "end_tensor_names": ["DEFAULT"], "data_type": "U16"},
        {"layer_names": ["Conv_3"], "data_type": "U8"},
    ]


def test_archives_hold_the_samples_and_nothing_that_varies(tmp_path):
    handover, _ = hand_over(two_inputs(), tmp_path)
    for entry in config(tmp_path)["quant"]["input_configs"]:
        with tarfile.open(tmp_path / entry["calibration_dataset"]) as archive:
            assert archive.getnames() == [f"{index:05d}.npy" for index in range(len(handover.calibration))]
            for member, feed in zip(archive, handover.calibration):
                stored = np.load(io.BytesIO(archive.extractfile(member).read()))
                np.testing.assert_array_equal(stored, feed[entry["tensor_name"]], strict=True)
                assert (member.mtime, member.uid, member.uname) == (0, 0, "")


def test_attributes_without_effect_are_spelt_as_the_table_has_them(tmp_path):
    s = Sketch()
    larger = s.op("Resize", s.input(MAP), None, [1.0, 1.0, 2.0, 2.0], mode="linear", nearest_mode="floor")
    s.op("LayerNormalization", larger, s.normal(16), axis=3)
    handover, _ = hand_over(s.model(), tmp_path)
    for name in ("model.onnx", "model.qdq.onnx"):
        nodes = {node.op_type: node for node in ir.load(tmp_path / name).graph}
        assert attribute(nodes["Resize"], "nearest_mode") == "round_prefer_ceil"
        assert attribute(nodes["LayerNormalization"], "axis") == -1
    assert attribute(handover.untuned.graph[0], "nearest_mode") == "floor"
