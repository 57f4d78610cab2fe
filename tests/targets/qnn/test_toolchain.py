from dataclasses import replace

import numpy as np
import pytest

from quantize.request import Override
from targets.base.errors import ToolchainError
from targets.registry import load_target
from tests.random_graphs import random_graph
from tests.support import graph, handover_for
from tests.targets.qnn.edges import htp_edges, weights
from tests.targets.qnn.emulator import NEEDS_THE_COMPILER, built, gap_db

pytestmark = NEEDS_THE_COMPILER
BESIDE_A_RELU = "other = Conv(x, w)  high = Relu(other)  y = Concat<axis=2>(high, low)"


def network(activation="Tanh"):
    return graph(
        f"""(float[1,3,8,8] x) => (float[1,4,6,6] y) {{
            conv = Conv(x, w)  bent = {activation}(conv)  y = Add(bent, conv)
        }}""",
        w=0.3 * weights(4, 3, 3, 3),
    )


@pytest.mark.parametrize(
    ("name", "soc", "precision", "bits"),
    [
        ("qnn-htp-v68", 30, "uint16", 4),
        ("qnn-htp-v73", 43, "int8", 8),
        ("qnn-htp-v73", 43, "uint16", 16),
        ("qnn-htp-v75", 57, "sfixed16", 8),
        ("qnn-htp-v79", 69, "fp16", 8),
        ("qnn-htp-v81", 88, "bf16", 8),
    ],
)
def test_the_context_binary_follows_the_simulation(tmp_path, name, soc, precision, bits):
    model, folder = network("Sigmoid"), tmp_path / "mon modèle 模型"
    folder.mkdir()
    handover = handover_for(model, load_target(name, soc), precision, weight_bits=bits)
    build = built(handover, folder)
    assert (build.departures, build.segments) == ((), 1)
    assert build.artifacts[0].suffix == ".bin" and build.artifacts[0].stat().st_size > 0
    assert gap_db(model, handover, build) < 1.5


@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_have_no_silent_mismatch(tmp_path, seed):
    model = random_graph(seed)
    handover = handover_for(model, "qnn-htp", ("int8", "uint16", "sfixed16")[seed % 3])
    build = built(handover, tmp_path)
    assert (build.departures, build.segments) == ((), 1)
    assert gap_db(model, handover, build) < 1.5


@pytest.mark.parametrize(
    ("precision", "bits", "body"),
    [
        ("sfixed16", 8, "bent = HardSwish(conv)  y = Conv(bent, w, b)"),
        ("sfixed16", 8, "bent = Clip(conv, zero, one)  y = Conv(bent, w, b)"),
        ("uint16", 8, "square = Mul(conv, conv)  y = Clip(square, zero, one)"),
        ("int8", 8, f"low = Clip(conv, zero, one)  {BESIDE_A_RELU}"),
        ("uint16", 8, f"low = Clip(conv, zero, one)  {BESIDE_A_RELU}"),
        ("int8", 8, "y = Clip(conv, half, one)"),
        ("int8", 8, "padded = Pad(conv, pads)  y = GlobalAveragePool(padded)"),
        ("int8", 8, "y = AveragePool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], count_include_pad=1>(conv)"),
        ("int8", 8, "padded = Pad(conv, pads)  y = Pad(padded, pads)"),
        ("fp16", 8, "y = Pad(conv, pads)"),
        ("uint16", 16, "y = Conv<dilations=[2,2]>(conv, w, b)"),
        ("uint16", 8, "gate = Sigmoid(conv)  shifted = Add(gate, one)  y = Log(shifted)"),
    ],
)
def test_what_the_compiler_would_get_wrong_is_steered_round(tmp_path, precision, bits, body):
    model = graph(
        f"(float[1,4,12,12] x) => (float[1,4,?,?] y) {{ conv = Conv(x, w, b)  {body} }}",
        w=0.2 * weights(4, 4, 3, 3),
        b=weights(4),
        zero=0.0,
        half=0.5,
        one=1.0,
        pads=[0, 0, 0, 0, 0, 0, 1, 1],
    )
    handover = handover_for(model, "qnn-htp", precision, weight_bits=bits)
    build = built(handover, tmp_path)
    assert not build.departures
    assert gap_db(model, handover, build) < 1.5


@pytest.mark.parametrize(
    ("precision", "override", "sdk", "body"),
    [
        ("sfixed16", Override(node="conv_node", precision="uint16"), None, "y = Conv(conv, w, b)"),
        ("sfixed16", Override(node="conv_node", precision="uint16"), None, "y = ConvTranspose(conv, w, b)"),
        ("uint16", Override(node="y_node", precision="sfixed16"), None, "y = Conv(conv, w, b)"),
        (
            "uint16",
            Override(node="y_node", precision="sfixed16"),
            None,
            "rows = Reshape(conv, s)  y = Gemm(rows, m, b)",
        ),
        ("sfixed16", Override(node="y_node", precision="uint16"), None, "y = Conv(conv, w, b)"),
        ("uint16", Override(node="conv_node", precision="sfixed16"), None, "y = Conv(conv, w, b)"),
        ("sfixed16", None, "2.30", "bent = Gelu(conv)  y = Conv(bent, w, b)"),
    ],
)
def test_a_bias_is_right_after_a_conversion_between_16_bit_types(tmp_path, precision, override, sdk, body):
    output = "float[?,4]" if "Gemm" in body else "float[1,4,?,?]"
    model = graph(
        f"(float[1,4,12,12] x) => ({output} y) {{ conv = Conv(x, w, b)  {body} }}",
        w=0.2 * weights(4, 4, 3, 3),
        b=1 + weights(4),
        s=[40, 10],
        m=weights(10, 4),
    )
    handover = handover_for(model, load_target("qnn-htp", sdk=sdk), precision, overrides=(override,) * bool(override))
    assert {each.type for each in list(handover.plan.nodes.values())[-2:]} == {"uint16", "int16"}
    build = built(handover, tmp_path)
    assert not build.departures
    assert gap_db(model, handover, build) < 1.5


@pytest.mark.parametrize(
    ("precision", "body"),
    [
        ("int8", "cut = Slice(map, start, end, axis)  y = Conv(cut, w)"),
        ("uint16", "padded = Pad(map, pads)  y = ConvTranspose<strides=[2,2], pads=[1,1,1,1]>(padded, w)"),
        ("fp16", "cut = Slice(map, start, end, axis)  y = ConvTranspose<strides=[2,2], pads=[1,1,1,1]>(cut, w)"),
        ("sfixed16", "y = Gather<axis=2>(map, twice)"),
    ],
)
def test_tokens_that_become_a_map_stay_right(tmp_path, precision, body):
    model = graph(
        f"""(float[1,320,12] x) => (float[1,?,?,?] y) {{
            bent = Tanh(x)  planes = Transpose<perm=[0,2,1]>(bent)  map = Reshape(planes, shape)  {body}
        }}""",
        shape=[1, 12, 20, 16],
        w=weights(12, 12, 4, 4),
        start=[3],
        end=[11],
        axis=[3],
        pads=[0, 0, 1, 1] * 2,
        twice=np.arange(40) // 2,
    )
    handover = handover_for(model, "qnn-htp", precision)
    build = built(handover, tmp_path)
    assert not build.departures
    assert gap_db(model, handover, build) < 1.5


def test_a_transformers_mask_has_no_float_node(tmp_path):
    model = graph(
        """(float[1,2,4,4] scores, int64[1,4] mask) => (float[1,2,4,4] y) {
            kept = Cast<to=9>(mask)  keys = GatherND(kept, positions)  both = And(queries, keys)
            bias = Where(both, zero, low)  masked = Add(scores, bias)  y = Softmax(masked)
        }""",
        positions=np.array([[0, key] for key in range(4)]).reshape(1, 1, 1, 4, 2),
        queries=np.ones((1, 1, 4, 1), bool),
        zero=0.0,
        low=-16.0,
    )
    handover = handover_for(model, "qnn-htp")
    build = built(handover, tmp_path)
    assert {placement.type for placement in handover.plan.nodes.values()} == {"plain", "uint8"}
    assert (build.departures, build.segments) == ((), 1)
    assert gap_db(model, handover, build) < 1.5


def test_planned_cpu_and_float_nodes_are_no_departures(tmp_path):
    model = network("Erf")
    handover = handover_for(model, "qnn-htp", overrides=(Override(op="Add", precision="float"),))
    build = built(handover, tmp_path)
    assert [(each.place, each.type) for each in handover.plan.nodes.values()][1:] == [("cpu", "fp32"), ("npu", "fp16")]
    assert (build.departures, build.segments) == ((), 2)
    assert gap_db(model, handover, build) < 1.5


def test_a_silent_float_node_is_found(tmp_path):
    def skip_one_rounding(graph):
        graph.node("y_node").replace_input_with(0, graph.node("bent_node").outputs[0])

    build = built(handover_for(network(), "qnn-htp"), tmp_path, skip_one_rounding)
    assert any(each.startswith("y_node") and each.endswith("runs in float") for each in build.departures)


def test_a_scale_that_the_compiler_changes_is_found(tmp_path):
    target = load_target("qnn-htp")
    unpinned = target.model_copy(
        update={"ops": target.ops | {"Tanh": target.ops["Tanh"].model_copy(update={"fixed": {}})}}
    )
    (departure,) = built(handover_for(network(), unpinned, "uint16"), tmp_path).departures
    assert "uint16 with scale 3.05176e-05 and zero point 32768" in departure


def test_a_node_that_the_compiler_leaves_on_the_cpu_is_found(tmp_path):
    target = load_target("qnn-htp")
    hopeful = target.model_copy(update={"ops": target.ops | {"Erf": target.ops["Tanh"]}})
    build = built(handover_for(network("Erf"), hopeful), tmp_path)
    assert build.departures == ("bent_node: the compiler left this Erf on the CPU",)
    assert build.segments == 2


def test_a_failure_of_the_compiler_becomes_a_message(tmp_path):
    handover = handover_for(network(), "qnn-htp")
    with pytest.raises(ToolchainError, match="The HTP compiler"):
        built(replace(handover, target=handover.target.model_copy(update={"soc": 9999})), tmp_path)


def test_the_compiler_takes_the_inside_of_every_limit():
    from benchmarks.agreement_qnn import compiler_verdict, in_turn  # needs the compiler's package

    target = load_target("qnn-htp-v81", 88)
    edges = htp_edges(target)
    precisions = {None: "int8", "plain": "int8", "int16": "sfixed16"}

    def verdict(index):
        edge = edges[index]
        return compiler_verdict(edge.inside, target, precisions.get(edge.type, edge.type))

    verdicts = zip(edges, in_turn(verdict, [(index,) for index in range(len(edges))]))
    assert not [(edge.inside.graph[-1].op_type, edge.type, found) for edge, found in verdicts if found[0] != "npu"]
