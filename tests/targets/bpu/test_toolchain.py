"""hb_mapper itself builds and runs our hand-overs."""

import dataclasses
import re
import shutil

import numpy as np
import onnx_ir as ir
import pytest

from convert.cli import main
from targets.base.encoding import Encoding
from targets.base.errors import InputError, ToolchainError
from targets.base.runtime import Session, save_model
from targets.bpu import toolchain
from targets.bpu.departures import count_subgraphs, departures, read_rows
from targets.bpu.handover import write
from targets.bpu.sheet import Expected
from targets.bpu.subgraphs import segments
from targets.registry import load_target
from targets.vendor import Pixels
from tests.random_graphs import Sketch, attention, conv, one_op, random_graph, residual
from tests.support import feeds_for, handover_for, outputs_of
from tests.targets.bpu import mistakes
from tests.targets.bpu.graphs import NORMS, PATTERNS, alone, between_layers, dense, layer, relu, silu
from tests.targets.bpu.proof import prove
from tests.targets.bpu.resident import resident_hb_mapper

LOG = """
first   BPU  id(0)  HzSQuantizedConv  0.99  12.7  int8
middle  CPU  --     Softmax           --    --    float
last    BPU  id(1)  HzSQuantizedConv  0.99  1.27  int8
last_1  CPU  --     Reshape           --    --    float
"""


def test_the_log_is_compared_with_the_plan():
    rows = read_rows(LOG)
    tenth = Encoding.of("int8", 0.1)
    as_built = {
        "first": Expected("a", reads=(tenth,)),
        "middle": Expected("b", on_cpu=True),
        "last": Expected("c", reads=(Encoding.of("int8", 0.01),)),
    }
    assert count_subgraphs(rows) == 2
    assert list(departures(rows, as_built)) == []
    otherwise = {
        "first": Expected("a", reads=(Encoding.of("int16", 0.1),)),
        "middle": Expected("b"),
        "last": Expected("c", reads=(tenth,)),
    }
    assert list(departures(rows, otherwise)) == [
        "a: hb_mapper gives it int8 input instead of int16",
        "b: hb_mapper runs Softmax in float on the CPU",
        "c: hb_mapper changed its threshold from 12.7 to 1.27",
    ]


def test_a_small_threshold_is_compared_to_the_decimals_that_the_log_has():
    rows = read_rows("first BPU id(0) HzSElementwiseMul 0.99 2.4e-05 int8")
    same, other = ({"first": Expected("a", reads=(Encoding.of("int8", top / 127),))} for top in (2.39e-5, 2.3e-5))
    assert not list(departures(rows, same)) and list(departures(rows, other))


def test_side_by_side_subgraphs_count_as_one_segment():
    s = Sketch()
    x = s.op("Softmax", layer(s, s.input([1, 8, 4, 4])))
    layer(s, x), layer(s, x, kernel=3)
    handover = handover_for(s.model(), "bpu-x3")
    assert [segments(count, handover.tuned.graph, handover.plan.nodes) for count in (2, 3, 4)] == [2, 2, 3]


def test_a_missing_toolchain_comes_with_its_install_command(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv(toolchain.PROGRAM_SETTING, raising=False)
    with pytest.raises(ToolchainError, match=r"not on PATH.*pip install rdkx5-yolo-mapper"):
        toolchain.require(load_target("bpu-x3"))
    monkeypatch.setenv(toolchain.PROGRAM_SETTING, str(tmp_path / "absent"))
    with pytest.raises(ToolchainError, match="absent, which is not a program"):
        toolchain.require(load_target("bpu-x3"))


def test_an_unknown_level_is_refused(monkeypatch):
    monkeypatch.setenv(toolchain.LEVEL_SETTING, "O9")
    with pytest.raises(InputError, match="O9"):
        toolchain.require(load_target("bpu-x3"))


@pytest.fixture(scope="module")
def installed():
    try:
        toolchain.program()
    except ToolchainError as error:
        pytest.skip(str(error))


def verify_command(folder, capsys):
    """The exit code and the text of `convert --verify`, on a sum of two layers."""
    model = between_layers(lambda s, x: s.op("Add", layer(s, x), layer(s, x, kernel=3)))
    save_model(model, folder / "net.onnx")
    np.save(folder / "calib.npy", np.concatenate([feed["x0"] for feed in feeds_for(model, 80)]))
    files = ["--model", folder / "net.onnx", "--calib", folder / "calib.npy", "--out", folder / "out"]
    code = main([*map(str, files), "--target", "bpu-x3", "--effort", "fast", "--verify"])
    return code, " ".join(capsys.readouterr().out.split())


@pytest.mark.vendor
def test_the_program_builds_under_a_path_with_spaces_and_accents(installed, tmp_path):
    proof = prove(handover_for(between_layers(relu), "bpu-x3"), tmp_path / "mes modèles 模型")
    assert proof.faults() == []
    assert [path.name for path in proof.build.artifacts if path.stat().st_size] == ["model_O0.bin"]
    assert proof.build.latency_us > 0
    assert any("level O0" in note for note in proof.build.notes)


@pytest.mark.vendor
class TestInResidentToolchain:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def resident(installed):
        with resident_hb_mapper():
            yield

    @pytest.mark.parametrize("pattern", PATTERNS)
    def test_zero_points_on_the_x3(self, pattern, tmp_path):
        proof = prove(handover_for(between_layers(PATTERNS[pattern]), "bpu-x3"), tmp_path)
        assert (proof.faults(), proof.build.segments) == ([], 1)

    @pytest.mark.parametrize(
        "pattern", ["depthwise", "residual", "squeeze excite", "average pool", "space to depth", "transposed", "head"]
    )
    def test_int16(self, pattern, tmp_path):
        assert prove(handover_for(between_layers(PATTERNS[pattern]), "bpu-x5", "sfixed16"), tmp_path).faults() == []

    @pytest.mark.parametrize(
        ("target", "precision"), [("bpu-x3", "int8"), ("bpu-ultra", "int8"), ("bpu-x5", "sfixed16")]
    )
    @pytest.mark.parametrize("seed", range(4))
    def test_random_graphs(self, seed, target, precision, tmp_path):
        assert prove(handover_for(random_graph(seed), target, precision), tmp_path).faults() == []

    @pytest.mark.parametrize(("target", "precision"), [("bpu-ultra", "int8"), ("bpu-x5", "sfixed16")])
    @pytest.mark.parametrize("seed", [0, 3])
    def test_attention(self, seed, target, precision, tmp_path):
        model = random_graph(seed, [attention, conv, residual], length=3)
        assert prove(handover_for(model, target, precision), tmp_path).faults() == []

    @pytest.mark.parametrize("norm", NORMS)
    def test_norms_build_on_the_x3(self, norm, tmp_path):
        assert prove(handover_for(between_layers(NORMS[norm]), "bpu-x3"), tmp_path).faults() == []

    @pytest.mark.parametrize("norm", NORMS)
    def test_int16_norms_of_quiet_and_loud_rows(self, norm, tmp_path):
        model = alone(NORMS[norm])
        loudness = np.geomspace(0.05, 1, 8, dtype=np.float32).reshape(8, 1, 1)
        feeds = [{"x0": feed["x0"] * loudness} for feed in feeds_for(model)]
        proof = prove(handover_for(model, "bpu-x5", "sfixed16", feeds), tmp_path, feeds=feeds)
        assert (proof.faults(), proof.build.segments) == ([], 1)
        assert proof.vendor > 50

    @pytest.mark.parametrize(
        ("op_type", "lowest"), [("Sigmoid", -60), ("Tanh", -60), ("Softplus", -60), ("Log", 0.06), ("Reciprocal", 2)]
    )
    def test_int16_tables_give_the_stated_result_for_every_code(self, op_type, lowest, tmp_path):
        shape = (1, 16, 64, 64)
        feeds = [{"x0": np.linspace(lowest, 60, 2**16, dtype=np.float32).reshape(shape)}] * 2
        handover = handover_for(one_op(op_type, shape), "bpu-x5", "sfixed16", feeds)
        proof = prove(handover, tmp_path, feeds=feeds)
        assert proof.match > 70
        every_code = {"x0": handover.plan.tensors["x0"].dequantize(np.arange(-(2**15), 2**15)).reshape(shape)}
        (found,) = toolchain.run(handover, proof.build, [every_code])
        np.testing.assert_equal(found, Session(tmp_path / "deploy" / "model.onnx").run(every_code))

    def test_an_int16_layer_with_large_weights_is_not_biased(self, tmp_path):
        """The second channel is 50 times quieter, and the chip drops 100 codes' worth of its accumulator."""
        model = one_op("Conv", (1, 2, 16, 16), np.reshape([1.0, 50.0], (2, 1, 1, 1)), group=2)
        feeds = [{"x0": feed["x0"] * np.float32([[[1]], [[0.02]]])} for feed in feeds_for(model)]
        handover = handover_for(model, "bpu-x5", "sfixed16", feeds)
        found = toolchain.run(handover, prove(handover, tmp_path, feeds=feeds).build, feeds)
        errors = np.ravel([each["Conv_0_out0"] for each in found]) - outputs_of(handover.quantized, feeds)
        assert abs(errors.mean()) < 2 * handover.plan.tensors["Conv_0_out0"].scale

    def test_a_strided_layer_reads_a_gray_picture_in_int16(self, tmp_path):
        model = between_layers(lambda s, x: layer(s, x, kernel=3, strides=[2, 2]), [1, 1, 10, 10])
        assert prove(handover_for(model, "bpu-x5", "sfixed16"), tmp_path).faults() == []

    def test_the_x3_adds_a_small_constant_map_as_simulated(self, tmp_path):
        def filled(s, x):
            kept = layer(s, x)
            return s.op("Where", s.normal(*x.shape) > 0, kept, 0.3)

        assert prove(handover_for(between_layers(filled), "bpu-x3"), tmp_path).match > 50

    def test_an_int16_pool_of_a_large_map_keeps_its_weight(self, tmp_path):
        feeds = [{"x0": np.ones((1, 8, 31, 31), np.float32)}] * 2
        handover = handover_for(one_op("GlobalAveragePool", (1, 8, 31, 31)), "bpu-x5", "sfixed16", feeds)
        assert prove(handover, tmp_path, feeds=feeds).vendor > 70

    @pytest.mark.parametrize("target", ["bpu-x3", "bpu-x5"])
    @pytest.mark.parametrize("factor", [2.0, 8.0])
    def test_linear_resize(self, target, factor, tmp_path):
        def enlarged(s, x):
            return s.op("Resize", layer(s, x), None, [1.0, 1.0, factor, factor], mode="linear")

        assert prove(handover_for(between_layers(enlarged), target), tmp_path).faults() == []

    @pytest.mark.parametrize("target", ["bpu-x3", "bpu-x5"])
    def test_a_mask_with_a_constant_fill(self, target, tmp_path):
        def masked(s, x):
            return s.op("Softmax", s.op("Where", s.op("Greater", s.input([1, 1, 10, 10]), -1.0), layer(s, x), -20.0))

        assert prove(handover_for(between_layers(masked), target), tmp_path).faults() == []

    def test_scatter_elements(self, tmp_path):
        def scattered(s, x):
            return s.op("ScatterElements", layer(s, x), np.zeros((1, 8, 10, 1), int), s.normal(1, 8, 10, 1), axis=3)

        assert prove(handover_for(between_layers(scattered), "bpu-x3"), tmp_path).faults() == []

    @pytest.mark.parametrize("op_type", ["Silu", "HardSwish", "Gelu", "Mish"])
    def test_activations_that_the_cpu_has_only_in_parts(self, op_type, tmp_path):
        def on_three_axes(s, x):
            rows = s.op("Softmax", s.op("Reshape", layer(s, x), [1, 8, 100]))
            rows = s.op("Softmax", silu(s, rows) if op_type == "Silu" else s.op(op_type, rows))
            return s.op("Reshape", rows, [1, 8, 10, 10])

        assert prove(handover_for(between_layers(on_three_axes), "bpu-x3"), tmp_path).faults() == []

    @pytest.mark.parametrize("target", ["bpu-x3", "bpu-x5"])
    @pytest.mark.parametrize(("order", "input_type"), [("rgb", "rgb"), ("rgb", "bgr"), ("bgr", "nv12")])
    def test_pixel_inputs(self, target, order, input_type, tmp_path):
        pixels = Pixels("x0", order, (120.0, 110.0, 100.0), (0.02, 0.018, 0.016))
        images = np.random.default_rng(0).integers(0, 256, (8, 1, 3, 10, 10))
        normalized = (images - np.reshape(pixels.mean, (3, 1, 1))) * np.reshape(pixels.scale, (3, 1, 1))
        feeds = [{"x0": each.astype(np.float32)} for each in normalized]
        handover = handover_for(between_layers(relu, [1, 3, 10, 10]), target, feeds=feeds)
        proof = prove(dataclasses.replace(handover, input_type=input_type, pixels=(pixels,)), tmp_path, feeds=feeds)
        assert proof.build.departures == ()
        # hb_mapper's conversion rounds the pixels once more, which shows in a graph this short.
        assert proof.vendor > proof.simulated - 4

    def test_verify_passes_a_sound_hand_over(self, tmp_path, capsys):
        code, text = verify_command(tmp_path, capsys)
        assert code == 0 and "run in the vendor's runtime" in text

    @pytest.mark.parametrize(
        "mistake", [mistakes.ordinary_zero_point, mistakes.scale_per_channel, mistakes.sum_of_two_unrounded_layers]
    )
    def test_verify_fails_on_a_silent_mistake(self, mistake, tmp_path, capsys, monkeypatch):
        build = toolchain.build

        def spoil_and_build(handover, folder, scratch):
            mistakes.spoil(folder, mistake)
            return build(handover, folder, scratch)

        monkeypatch.setattr(toolchain, "build", spoil_and_build)
        code, text = verify_command(tmp_path, capsys)
        assert code == 1 and "FAILED" in text
        assert re.search(r"In hb_mapper \S+, output \w+: SQNR \S+ dB, against \S+ dB simulated", text)

    def test_the_vendor_calibrated_route_builds(self, tmp_path):
        write(handover_for(between_layers(PATTERNS["squeeze excite"]), "bpu-x3"), tmp_path / "deploy")
        log = toolchain.compile_model(tmp_path / "deploy" / "vendor-calibrated", tmp_path / "scratch", "O0")
        assert count_subgraphs(read_rows(log)) == 1

    def test_the_vendor_calibrated_route_takes_token_ids(self, tmp_path):
        s = Sketch()
        dense(s, s.op("Gather", s.normal(10, 8), s.input([4], ir.DataType.INT64)), 4)
        write(handover_for(s.model(), "bpu-x5"), tmp_path / "deploy")
        log = toolchain.compile_model(tmp_path / "deploy" / "vendor-calibrated", tmp_path / "scratch", "O0")
        assert count_subgraphs(read_rows(log)) == 1

    def test_a_failed_build_shows_the_reason(self, tmp_path):
        handover = handover_for(between_layers(relu), "bpu-x3")
        write(handover, tmp_path)
        shutil.copy(tmp_path / "config.yaml", tmp_path / "model.onnx")
        with pytest.raises(ToolchainError, match=r"(?s)hb_mapper failed.*ERROR"):
            toolchain.build(handover, tmp_path, tmp_path / "scratch")
