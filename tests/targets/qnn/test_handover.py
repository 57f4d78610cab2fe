import json
import shlex

import numpy as np
import onnx
import onnx_ir as ir
import pytest

from quantize.request import Override
from targets.base.graph import activations, array_of
from targets.qnn import barriers
from targets.qnn.handover import write
from tests.support import feeds_for, graph, handover_for, outputs_of, sqnr_between

RNG = np.random.default_rng(0)


def network():
    return graph(
        """(float[1,3,8,8] x) => (float[1,4,8,8] y) {
            conv = Conv<pads=[1,1,1,1]>(x, w, b)
            relu = Relu(conv)
            gate = Sigmoid(relu)
            y = Mul(gate, relu)
        }""",
        w=RNG.normal(size=(4, 3, 3, 3)),
        b=RNG.normal(size=4),
    )


def read(path):
    return json.loads(path.read_text())


def grids_0_6_1(folder):
    """By name: the width, the scales, and the real value of the lowest code in steps."""
    file = read(folder / "encodings.json")
    assert file["version"] == "0.6.1"
    entries = file["activation_encodings"] | file["param_encodings"]
    for channel in (channel for entry in entries.values() for channel in entry):
        assert channel["is_symmetric"] in ("True", "False")
        assert channel["min"] == channel["offset"] * channel["scale"]
        assert channel["max"] == pytest.approx(channel["min"] + (2 ** channel["bitwidth"] - 1) * channel["scale"])
    return {
        name: (entry[0]["bitwidth"], [each["scale"] for each in entry], [each["offset"] for each in entry])
        for name, entry in entries.items()
    }


def grids_1_0_0(folder):
    file = read(folder / "encodings-1.0.0.json")
    assert file["version"] == "1.0.0"
    entries = file["activation_encodings"] + file["param_encodings"]
    return {entry["name"]: (entry["bw"], entry["scale"], entry["offset"]) for entry in entries}


def grids_2_0_0(folder):
    file = read(folder / "encodings-2.0.0.json")
    assert file["version"] == "2.0.0"
    grids = {}
    for entry in file["encodings"]:
        codes, scales = np.iinfo(entry["output_dtype"]), np.ravel(entry["y_scale"])
        offsets = codes.min - np.broadcast_to(entry.get("y_zero_point", 0), scales.shape)
        grids[entry["name"]] = (codes.bits, scales.tolist(), offsets.tolist())
    return grids


@pytest.mark.parametrize("grids", [grids_0_6_1, grids_1_0_0, grids_2_0_0])
@pytest.mark.parametrize("precision", ["int8", "uint16", "sfixed16"])
def test_each_version_gives_every_tensor_its_validated_grid(tmp_path, precision, grids):
    handover = handover_for(network(), "qnn-htp", precision)
    write(handover, tmp_path)
    found, model = grids(tmp_path), ir.load(tmp_path / "model.float.onnx")
    assert set(found) == {value.name for value in activations(model.graph)} | set(model.graph.initializers)
    for name, encoding in handover.plan.tensors.items():
        bits, scales, offsets = found[name]
        lowest = np.multiply(scales, offsets)
        assert scales == encoding.scale.ravel().tolist()
        assert (lowest.min(), (lowest + np.multiply(scales, 2**bits - 1)).max()) == pytest.approx(encoding.bounds)


def test_a_tensor_inside_a_fusion_takes_the_encoding_that_clamps_it(tmp_path):
    write(handover_for(network(), "qnn-htp"), tmp_path)
    found = grids_0_6_1(tmp_path)
    assert found["conv"] == found["relu"]
    assert found["relu"][2] == [0]


def test_the_float_model_has_its_weights_on_their_grid(tmp_path):
    write(handover_for(network(), "qnn-htp", weight_bits=4), tmp_path)
    model = ir.load(tmp_path / "model.float.onnx")
    bits, scales, _ = grids_0_6_1(tmp_path)["w"]
    codes = model.graph.initializers["w"].const_value.numpy().reshape(4, -1) / np.array(scales)[:, None]
    assert bits == 4
    assert np.allclose(codes, np.rint(codes), atol=1e-5) and np.abs(codes).max() <= 8
    assert not any("QuantizeLinear" in node.op_type for node in model.graph)


def test_the_qdq_model_is_the_validated_one(tmp_path):
    handover = handover_for(network(), "qnn-htp")
    write(handover, tmp_path)
    feeds = feeds_for(handover.quantized, 2)
    assert np.array_equal(outputs_of(tmp_path / "model.onnx", feeds), outputs_of(handover.quantized, feeds))


@pytest.mark.parametrize("target", ["qnn-htp", "qnn-gpu"])
def test_fp16_is_handed_over_as_plain_fp32(tmp_path, target):
    model = network()
    handover = handover_for(model, target, "fp16")
    written = write(handover, tmp_path)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    deployed = ir.load(tmp_path / "model.onnx")
    assert [node.op_type for node in deployed.graph] == ["Conv", "Relu", "Sigmoid", "Mul"]
    assert [value.name for value in (*deployed.graph.inputs, *deployed.graph.outputs)] == ["x", "y"]
    assert sqnr_between(model, deployed, feeds_for(model, 2)) > 60
    assert "--float_bitwidth 16" in written.command
    assert any(node.op_type == "Cast" for node in handover.quantized.graph), "the validated model was changed"


def test_the_models_own_casts_stay(tmp_path):
    model = graph("(int32[1,4] x) => (float[1,4] y) { real = Cast<to=1>(x)  y = Sigmoid(real) }")
    write(handover_for(model, "qnn-htp", "fp16"), tmp_path)
    assert [node.op_type for node in ir.load(tmp_path / "model.onnx").graph] == ["Cast", "Sigmoid"]


@pytest.mark.parametrize(("target", "program"), [("qnn-htp", "qairt-converter"), ("qnn-lpai-v6", "qnn-onnx-converter")])
def test_the_command_names_files_that_were_written(tmp_path, target, program):
    words = shlex.split(write(handover_for(network(), target), tmp_path).command)
    assert words[0] == program
    for option in ("--input_network", "--quantization_overrides"):
        assert (tmp_path / words[words.index(option) + 1]).is_file()


def test_a_model_with_barriers_goes_by_the_route_that_has_them(tmp_path):
    model = graph("(float[1,4,6,6] x) => (float[1,4,6,6] y) { gate = Sigmoid(x) y = Mul(x, gate) }")
    written = write(handover_for(model, "qnn-htp", "uint16"), tmp_path)
    assert "--input_network model.onnx" in written.command
    assert not any("overrides" in text for text in (written.command, *written.notes))


def test_a_model_with_conversions_goes_by_the_route_that_can_name_them(tmp_path):
    handover = handover_for(network(), "qnn-htp", overrides=(Override(op="Sigmoid", precision="uint16"),))
    written = write(handover, tmp_path)
    assert "--input_network model.onnx" in written.command and "overrides" not in written.command
    assert any("cannot name the 2 conversion" in note for note in written.notes)


def test_an_sfixed16_layer_after_a_uint16_node_reads_a_mul_that_changes_nothing(tmp_path):
    model = graph(
        "(float[5,4] x) => (float[5,3] y) { bent = HardSwish(x)  y = Gemm<transB=1>(bent, w, b) }",
        w=RNG.normal(size=(3, 4)),
        b=RNG.normal(size=3),
    )
    handover = handover_for(model, "qnn-htp", "sfixed16")
    write(handover, tmp_path)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    deployed, feeds = ir.load(tmp_path / "model.onnx"), feeds_for(model, 2)
    assert [node.op_type for node in deployed.graph if "Linear" not in node.op_type][-2:] == ["Mul", "Gemm"]
    fenced = handover.quantized.clone()
    barriers.insert(fenced.graph, has_fp16=False)
    assert len(fenced.graph) == len(deployed.graph)
    assert np.array_equal(outputs_of(fenced, feeds), outputs_of(handover.quantized, feeds))


def strided_depthwise_then_dense():
    return graph(
        """(float[1,4,9,9] x) => (float[1,16,5,5] y) {
            apart = Conv<group=4, strides=[2,2], pads=[2,2,2,2]>(x, depthwise)  y = Conv(apart, w, b)
        }""",
        depthwise=RNG.normal(size=(4, 1, 5, 5)),
        w=RNG.normal(size=(16, 4, 1, 1)),
        b=RNG.normal(size=16),
    )


@pytest.mark.parametrize("target", ["qnn-htp-v68", "qnn-htp-v73"])
def test_16_bit_layers_are_respelt_alike_in_both_models_and_stay_the_same_function(tmp_path, target):
    handover = handover_for(strided_depthwise_then_dense(), target, "uint16")
    write(handover, tmp_path)
    deployed, real = (ir.load(tmp_path / name) for name in ("model.onnx", "model.float.onnx"))
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    assert real.graph.initializers["depthwise"].shape == deployed.graph.initializers["depthwise_codes"].shape
    assert real.graph.initializers["depthwise"].shape == (4, 1, 6, 6)
    encoding = handover.plan.tensors["b"]
    codes = array_of(deployed.graph.initializers["b_codes"])
    assert np.array_equal(encoding.quantize(array_of(real.graph.initializers["b"])), codes)
    assert not np.array_equal(encoding.quantize(array_of(handover.tuned.graph.initializers["b"])), codes)
    feeds = handover.calibration
    assert min(sqnr_between(handover.quantized, model, feeds) for model in (deployed, real)) > 50


@pytest.mark.parametrize(("target", "is_raised"), [("qnn-htp-v68", True), ("qnn-htp-v73", False)])
def test_a_quiet_channels_multiplier_is_raised_where_it_would_overflow(target, is_raised):
    quiet = RNG.normal(size=(2, 4)) * [[1], [1e-9]]
    model = graph("(float[5,4] x) => (float[5,2] y) { sum = Gemm<transB=1>(x, w)  y = Relu(sum) }", w=quiet)
    scales = {name: encoding.scale for name, encoding in handover_for(model, target).plan.tensors.items()}
    multipliers = scales["x"] * scales["w"] / scales["y"]
    assert multipliers[0] > 2**-16
    assert multipliers[1] == pytest.approx(2**-22, rel=1e-5) if is_raised else multipliers[1] < 2**-30
