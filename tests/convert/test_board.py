import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import convert
from convert.pixels import after_nv12, as_nv12
from targets.base.runtime import Session
from targets.vendor import Pixels
from tests.convert.tiny import FAST, detector, write_inputs

MEAN, STD = (0.5, 0.4, 0.3), (0.2, 0.25, 0.3)
PREPROCESS = {"mean": MEAN, "std": STD}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    write_inputs(folder)
    return convert.run(
        folder / "net.onnx", target="qnn-htp", calib=folder / "calib.npy", out=folder / "o", **FAST
    ).folder


def described(out):
    return json.loads((out / "deploy/io.json").read_text())


def stored(out, kind, port):
    files = sorted((out / "deploy/reference" / kind).glob(f"*/{port['file']}"))
    return np.array([np.fromfile(file, port["type"]).reshape(port["shape"]) for file in files])


@pytest.fixture
def expected(out):
    return stored(out, "expected", described(out)["outputs"][0])


def test_the_reference_inputs_give_the_expected_outputs(out, expected):
    inputs = stored(out, "inputs", described(out)["inputs"][0])
    session = Session(out / "model.quant.onnx")
    np.testing.assert_array_equal([session.run({"x": x})["y"] for x in inputs], expected)
    assert len(inputs) == 4


@pytest.mark.parametrize("name", ["Result_{}/y.raw", "dump/model_output_{}.BIN", "y_{}.npy", "codes_{}.bin"])
def test_dumps_in_a_folder_are_matched_by_number(out, expected, tmp_path, name):
    port = described(out)["outputs"][0]
    for index in (3, 1):
        path, values = tmp_path / name.format(index), expected[index]
        path.parent.mkdir(exist_ok=True)
        if "codes" in name:
            values = np.rint(values / port["scale"] + port["zero_point"]).astype(port["quantized_type"])
        np.save(path, values) if path.suffix == ".npy" else values.tofile(path)
    found = convert.compare(out, tmp_path)
    assert found.passed and found.samples == 2 and found.outputs[0].against_simulation_db > 100


def test_wrong_outputs_fail(out, expected, tmp_path, cli):
    for values, code in ((expected, 0), (expected[::-1], 1), (expected * 1.1, 1), (expected * np.nan, 1)):
        np.savez(tmp_path / "dump.npz", y=values[:, 0])
        assert cli(f"compare {out} {tmp_path / 'dump.npz'}").code == code


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((5, 4), np.float32), "has shape"),
        (np.zeros((6, 5), np.float32), "only samples 0 to 3"),
        (np.zeros((4, 5), np.int32), "must be floats or uint8 codes"),
    ],
)
def test_a_dump_that_does_not_fit_is_refused(out, tmp_path, array, message):
    np.save(tmp_path / "dump.npy", array)
    with pytest.raises(convert.ConvertError, match=message):
        convert.compare(out, tmp_path / "dump.npy")


def test_a_padded_dump_is_refused(out, tmp_path):
    shutil.copytree(out / "deploy/reference/expected", tmp_path / "dump")
    (tmp_path / "dump/sample_2/y.bin").write_bytes(bytes(32))
    with pytest.raises(convert.ConvertError, match="32 bytes"):
        convert.compare(out, tmp_path / "dump")


@pytest.fixture
def pictures(here):
    """NCHW pixels in RGB order. calib.npy holds them normalized."""
    pixels = np.random.default_rng(0).integers(0, 256, (20, 3, 8, 8), np.uint8)
    np.save("calib.npy", ((pixels / 255 - np.reshape(MEAN, (3, 1, 1))) / np.reshape(STD, (3, 1, 1))).astype(np.float32))
    return pixels


@pytest.mark.parametrize("target", ["qnn-htp", "axera-m57", "onert-cpu"])
@pytest.mark.parametrize("order", ["rgb", "bgr"])
def test_a_model_with_normalization_folded_in_takes_pixels(pictures, target, order):
    settings = {"calib": "calib.npy", "preprocess": PREPROCESS, "input_type": order, **FAST}
    result = convert.run("net.onnx", target=target, **settings)
    exact = Session(Path("net.onnx")).run({"x": np.load("calib.npy")[:1]})["y"]
    given = np.ascontiguousarray(pictures[:1, :: 1 if order == "rgb" else -1])
    np.testing.assert_allclose(Session(result.folder / "model.fp32.onnx").run({"x": given})["y"], exact, atol=1e-4)
    np.testing.assert_allclose(result.run(given)["y"], exact, atol=0.1)
    assert {node.place for node in result.report.placement.nodes} == {"npu"}
    assert described(result.folder)["inputs"][0].items() >= {"type": "uint8", "pixels": order}.items()


@pytest.mark.parametrize(("input_type", "shape"), [("nv12", [1, 12, 8]), ("bgr", [1, 8, 8, 3])])
def test_a_chip_that_normalizes_gets_pixels_and_the_model_stays_float(pictures, input_type, shape):
    settings = {"calib": "calib.npy", "eval": np.load("calib.npy")[:4], "preprocess": PREPROCESS, **FAST}
    result = convert.run("net.onnx", target="bpu-x3", input_type=input_type, **settings)
    port = described(result.folder)["inputs"][0]
    assert (result.report.model.inputs[0].type, port["type"], port["shape"]) == ("float32", "uint8", shape)
    frame = as_nv12(pictures[:1]) if input_type == "nv12" else pictures[:1, ::-1].transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(stored(result.folder, "inputs", port)[0], frame)


def test_nv12_of_pure_red():
    red = np.zeros((1, 3, 2, 2), np.uint8)
    red[:, 0] = 255
    assert as_nv12(red).ravel().tolist() == [76, 76, 76, 76, 85, 255]
    as_bgr = red[:, ::-1].astype(np.float32)
    np.testing.assert_allclose(after_nv12(as_bgr, Pixels("x", "bgr", (0, 0, 0), (1, 1, 1))), as_bgr, atol=1.5)


def test_the_chips_outputs_and_the_float_tail_compose_to_the_validated_model(here):
    write_inputs(here, detector())
    out = convert.run("net.onnx", target="qnn-htp", calib="calib.npy", **FAST).folder
    io = described(out)
    x = stored(out, "inputs", io["inputs"][0])[0]
    on_chip = {port["name"]: stored(out, "expected", port)[0] for port in io["outputs"]}
    composed = Session(out / "deploy" / io["post"]).run({"x": x, **on_chip})
    np.testing.assert_array_equal(composed["y"], Session(out / "model.quant.onnx").run({"x": x})["y"])
    assert len(on_chip) == 2 and convert.compare(out, out / "deploy/reference/expected").passed
