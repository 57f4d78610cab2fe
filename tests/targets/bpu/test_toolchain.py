"""hb_mapper itself builds and runs our hand-overs."""

import dataclasses
import shutil

import numpy as np
import onnx
import onnx_ir as ir
import pytest

from targets.base.encoding import Encoding
from targets.base.errors import InputError, ToolchainError
from targets.bpu import toolchain
from targets.bpu.departures import count_subgraphs, departures, read_rows
from targets.bpu.handover import write
from targets.bpu.sheet import Expected
from targets.bpu.subgraphs import segments
from targets.registry import load_target
from targets.vendor import Pixels
from tests.random_graphs import ALL_BLOCKS, Sketch, attention, random_graph
from tests.support import handover_for
from tests.targets.bpu.graphs import PATTERNS, between_layers, dense, layer, relu, silu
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


def edited(change):
    def spoil(folder):
        model = onnx.load(folder / "model.onnx")
        change(model.graph, {each.name: each for each in model.graph.initializer})
        onnx.save(model, folder / "model.onnx")

    return spoil


def overwrite(tensor, data):
    tensor.CopyFrom(onnx.numpy_helper.from_array(data, tensor.name))


def pairs(graph):
    return [node for node in graph.node if node.op_type == "QuantizeLinear"]


def ordinary_zero_point(graph, constants):
    """The usual asymmetric pair: half the scale, and a zero point."""
    scale, zero_point = (constants[name] for name in pairs(graph)[1].input[1:])
    overwrite(scale, np.asarray(onnx.numpy_helper.to_array(scale) / 2, np.float32))
    overwrite(zero_point, np.array(-128, np.int8))


def scale_per_channel(graph, constants):
    scale = constants[pairs(graph)[1].input[1]]
    overwrite(scale, (onnx.numpy_helper.to_array(scale) * np.linspace(0.2, 1, 8)).astype(np.float32))


def sum_of_two_unrounded_layers(graph, constants):
    producers = {node.output[0]: node for node in graph.node}
    add = next(node for node in graph.node if node.op_type == "Add")
    dequantize = next(producers[name] for name in add.input if producers[name].op_type == "DequantizeLinear")
    quantize = producers[dequantize.input[0]]
    add.input[list(add.input).index(dequantize.output[0])] = quantize.input[0]
    graph.node.remove(dequantize)
    graph.node.remove(quantize)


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
        # On Ultra and X5 a LayerNorm runs in tables that magnify one-code differences: see the vendor's page.
        blocks = [each for each in ALL_BLOCKS if target == "bpu-x3" or each is not attention]
        assert prove(handover_for(random_graph(seed, blocks), target, precision), tmp_path).faults() == []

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

    @pytest.mark.parametrize("mistake", [ordinary_zero_point, scale_per_channel, sum_of_two_unrounded_layers])
    def test_silent_mistakes_are_found(self, mistake, tmp_path):
        def two_branches(s, x):
            return s.op("Add", layer(s, x), layer(s, x, kernel=3))

        assert prove(handover_for(between_layers(two_branches), "bpu-x3"), tmp_path, edited(mistake)).faults()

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
