import re

import numpy as np
import onnx_ir as ir
import pytest

from targets.limits import find_mistakes, unchecked
from targets.registry import load_target
from tests.limit_cases import Edge, assert_both_sides
from tests.random_graphs import Sketch, one_op
from tests.support import SHARED

TARGET = load_target("axera-m57")
MAP = (1, 4, 8, 8)

# What the published table calls each restriction, where our limit on it has another name.
MEASURES = {
    "activation_alpha": "custom_activations",
    "activation_beta": "custom_activations",
    "activations": "custom_activations",
    "axes": "axes_input",
    "axis": "on_last_axis",
    "clip": "cell_clip",
    "exponent": "scalar_constant_exponent",
    "indices": "index_rank",
    "output_padding": "output_padding_beyond_pads",
    "output_shape": "output_shape_given",
    "P": "peepholes",
    "sequence_lens": "sequence_lengths",
    "slope": "one_slope_per_channel",
    "to": "result_type",
}


def published_rows():
    path = SHARED / "tables" / "axera-m57.txt"
    if not path.is_file():
        pytest.skip("Axera's published table is not beside the repository")
    lines = path.read_text(encoding="utf-8").partition("Operators\tAttrs limitation\n")[2].splitlines()
    return {name.replace("Topk", "TopK"): text for name, text in (line.split("\t") for line in lines if line)}


def restrictions(text):
    """By attribute or input, what the row says of it, unless that is no restriction."""
    items = [item.strip() for item in re.split(r"(?:^| )- (?=\w)", text) if item.strip()]
    found = {(re.search(r"exponent|slope", item) or re.match(r"\w+", item)).group(): item for item in items}
    return {key: item for key, item in found.items() if "Unlimited" not in item and key != "note"}


def test_every_published_row_is_ours():
    rows = published_rows()
    assert len(rows) == 95
    assert rows.keys() == TARGET.ops.keys()
    assert {name for name, op in TARGET.ops.items() if not op.types} == {
        "Bevpool",
        "InverseSigmoid",
        "SpatialTransformer",
    }


def test_every_published_restriction_is_a_limit_and_no_other():
    for name, text in published_rows().items():
        op, stated = TARGET.ops[name], restrictions(text)
        stated.pop("direction", None)  # the row allows all three that ONNX has
        if stated.pop("momentum", None):
            assert "momentum" in op.note
        ours = {limit.of: limit for limit in op.limits if not limit.unchecked}
        if op.types:
            assert ours.keys() == {MEASURES.get(key, key) for key in stated}, name
        for key in stated.keys() & ours.keys():
            if ours[key].one_of and "Not supported" not in stated[key] and "not supported" not in stated[key]:
                named = re.findall(r"\d|NOTSET|constant|linear|nearest\b|round_\w+", stated[key])
                assert sorted(named) == sorted(map(str, ours[key].one_of)), (name, key)


def test_the_cast_types_are_the_published_ones():
    assert TARGET.ops["Cast"].limits[0].one_of == tuple(published_rows()["Cast"].removeprefix("to:").split("/"))


def test_the_table_names_only_what_exists():
    assert list(find_mistakes(TARGET)) == []


def ones(*shape):
    return np.ones(shape, np.float32)


def changed(op_type, *inputs, inside=None, **outside):
    """One node, and the same with some attributes changed."""
    inside = inside or {}
    return Edge(one_op(op_type, *inputs, **inside), one_op(op_type, *inputs, **inside | outside))


def lstm(*more_inputs, **attributes):
    return one_op("LSTM", (3, 1, 4), ones(1, 8, 4), ones(1, 8, 2), *more_inputs, hidden_size=2, **attributes)


def batch_norm(training):
    s = Sketch()
    s.op("BatchNormalization", s.input(MAP), *[ones(4)] * 4, training_mode=training, outputs=1 + 2 * training)
    return s.model()


def dynamic_relu():
    s = Sketch()
    s.op("Relu", s.input(["n", 4]))
    return s.model()


def test_each_limit_has_a_case_on_either_side():
    pool, average = {"kernel_shape": [2, 2]}, {"kernel_shape": [2, 2], "count_include_pad": 1}
    upward, twice = {"strides": [2, 2], "pads": [0, 0, 1, 0], "output_padding": [1, 0]}, [1.0, 1.0, 2.0, 2.0]
    boxes = (MAP, (2, 4), [0, 0])
    edges = [
        *(changed(op, MAP, select_last_index=1) for op in ("ArgMax", "ArgMin")),
        changed("AveragePool", MAP, inside=average, auto_pad="SAME_UPPER"),
        Edge(one_op("AveragePool", MAP, **average), one_op("AveragePool", MAP, **pool)),
        Edge(batch_norm(0), batch_norm(1)),
        changed("Cast", MAP, inside={"to": ir.DataType.INT32}, to=ir.DataType.INT64),
        *(changed(op, MAP, ones(4, 4, 3, 3), auto_pad="VALID") for op in ("Conv", "ConvTranspose")),
        changed("ConvTranspose", MAP, ones(4, 4, 3, 3), inside={"dilations": [1, 1]}, dilations=[1, 2]),
        changed("ConvTranspose", MAP, ones(4, 4, 3, 3), output_shape=[10, 10]),
        changed("ConvTranspose", MAP, ones(4, 4, 3, 3), inside=upward, output_padding=[1, 1]),
        *(changed("CumSum", MAP, 1, **{name: 1}) for name in ("exclusive", "reverse")),
        *(Edge(one_op("Gather", MAP, [0]), one_op("Gather", MAP, indices)) for indices in (0, [[0]])),
        *(changed("Gemm", (2, 3), ones(3, 4), ones(4), **{name: 0.5}) for name in ("alpha", "beta")),
        Edge(one_op("LayerNormalization", MAP, ones(8), axis=3), one_op("LayerNormalization", MAP, ones(8, 8), axis=2)),
        changed("LpNormalization", MAP, axis=1),
        changed("LpNormalization", MAP, inside={"p": 1}, p=3),
        Edge(lstm(activations=["Sigmoid", "Tanh", "Tanh"]), lstm(activations=["Sigmoid", "Relu", "Tanh"])),
        *(Edge(lstm(), lstm(**change)) for change in ({"clip": 1.0}, {"input_forget": 1}, {"layout": 1})),
        Edge(lstm(ones(1, 16)), lstm(ones(1, 16), np.int32([3]))),
        Edge(lstm(None, None, ones(1, 1, 2), ones(1, 1, 2)), lstm(None, None, None, None, ones(1, 6))),
        changed("MaxPool", MAP, inside=pool, auto_pad="SAME_UPPER"),
        changed("MaxPool", MAP, inside=pool | {"ceil_mode": 1}, dilations=[2, 2]),
        changed("MaxPool", MAP, inside=pool, storage_order=1),
        changed("Pad", MAP, [0, 0, 1, 1] * 2, mode="edge"),
        Edge(one_op("Pad", MAP, [0, 0, 0, 1] * 2, 0.5), one_op("Pad", MAP, [1, 1], 0.5, [3])),
        *(Edge(one_op("Pow", MAP, 2.0), one_op("Pow", MAP, exponent)) for exponent in (ones(8), ())),
        Edge(one_op("PRelu", MAP, ones(1, 4, 1, 1)), one_op("PRelu", MAP, ones(4, 1, 1))),
        Edge(one_op("PRelu", (2, 8), ones(8)), one_op("PRelu", (1, 8, 8, 8), ones(8))),
        *(changed(f"Reduce{op}", MAP, noop_with_empty_axes=1) for op in ("L2", "Max", "Mean", "Min", "Sum")),
        changed("Resize", MAP, None, twice, inside={"mode": "linear"}, mode="cubic"),
        changed("Resize", MAP, None, twice, inside={"nearest_mode": "round_prefer_ceil"}, nearest_mode="floor"),
        Edge(one_op("RoiAlign", *boxes, sampling_ratio=1), one_op("RoiAlign", *boxes)),
        Edge(one_op("Relu", MAP), dynamic_relu()),
    ]
    assert_both_sides(TARGET, edges)


def test_an_attribute_that_the_table_leaves_out_is_unchecked():
    plain, rounded_up = (one_op("AveragePool", MAP, kernel_shape=[3, 3], ceil_mode=mode).graph[0] for mode in (0, 1))
    assert unchecked(TARGET, plain, "uint8") == ()
    assert "ceil_mode" in unchecked(TARGET, rounded_up, "uint8")[0]
