import numpy as np
import pytest

from quantize.api import check, validate_request
from quantize.request import Request
from targets.base.errors import ConvertError
from targets.limits import find_mistakes
from targets.registry import load_target, target_names
from tests.support import feeds_for, graph, handover_for, sqnr_between
from tests.targets.qnn.edges import MAP, VOLUME, Computed, T, op, weights

NAMES = [name for name in target_names() if name.startswith("qnn-")]


@pytest.mark.parametrize("name", NAMES)
def test_a_small_network_converts_at_every_precision(name):
    model = graph(
        """(float[1,4,8,8] x) => (float[1,4,1,1] y) {
            conv = Conv(x, w)  relu = Relu(conv)  gate = Sigmoid(relu)  gated = Mul(gate, relu)
            y = GlobalAveragePool(gated)
        }""",
        w=weights(4, 4, 3, 3),
    )
    target = load_target(name, {"qnn-htp-v68": 39, "qnn-htp-v81": 88}.get(name))
    assert not list(find_mistakes(target))
    for precision in target.precisions:
        handover = handover_for(model, target, precision)
        assert {placement.place for placement in handover.plan.nodes.values()} == {"npu"}
        assert sqnr_between(model, handover.quantized, feeds_for(model, 4)) > 25


@pytest.mark.parametrize(
    ("name", "chip", "precision", "bits", "cure"),
    [
        ("qnn-htp", {}, "bf16", 8, "--target qnn-htp-v81 --soc 88"),
        ("qnn-htp-v81", {}, "bf16", 8, "--soc 88"),
        ("qnn-htp-v81", {"soc": 88, "sdk": "2.39"}, "bf16", 8, "--sdk 2.40"),
        ("qnn-htp-v68", {"soc": "QCS6490"}, "fp16", 8, "--soc 39"),
        ("qnn-htp-v68", {}, "uint16", 16, "--target qnn-htp-v73"),
        ("qnn-htp", {}, "int8", 16, "--precision uint16"),
        ("qnn-htp", {}, "sfixed16", 16, "--precision uint16"),
        ("qnn-htp", {"sdk": "2.30"}, "uint16", 16, "2.31"),
        ("qnn-htp", {"soc": "sm8650"}, "int8", 8, "--target qnn-htp-v75"),
    ],
)
def test_a_refusal_names_what_would_lift_it(name, chip, precision, bits, cure):
    with pytest.raises(ConvertError, match=cure):
        validate_request(Request(load_target(name, **chip), precision, weight_bits=bits))


def test_16_bit_weights_stop_where_the_multiplier_is_exact():
    handover = handover_for(op("Conv", MAP, weights(4, 4, 3, 3)), "qnn-htp", "uint16", weight_bits=16)
    stored = handover.tuned.graph[-1].inputs[1]
    assert np.abs(handover.plan.tensors[stored.name].quantize(stored.const_value.numpy())).max() == 0x7F7F


@pytest.mark.parametrize(("name", "second"), [("qnn-htp-v68", "uint8"), ("qnn-htp-v73", "int16")])
def test_the_second_input_of_a_16_bit_matmul_has_the_chips_type(name, second):
    handover = handover_for(op("MatMul", (2, 3, 8), (2, 8, 5)), name, "uint16")
    assert [handover.plan.read_as(handover.tuned.graph[-1], index).type for index in (0, 1)] == ["uint16", second]


def test_a_softmax_gets_a_finer_step_than_1_256_but_not_one_that_the_htp_garbles():
    def step(width):
        model = op("Softmax", (1, width))
        feeds = [{name: 0.3 * value for name, value in feed.items()} for feed in feeds_for(model)]
        encoding = handover_for(model, "qnn-htp", feeds=feeds).plan.tensors[model.graph.outputs[0].name]
        assert encoding.zero_point == 0
        return encoding.scale

    assert 2**-14 < step(50) < 2**-10
    assert [step(width) * 2**16 % 1 for width in (50, 140, 500)] == [0, 0, 0]
    assert step(40000) == 2**-22


def test_a_bf16_model_has_no_node_in_another_type():
    placed = check(op("Atan", MAP), Request(load_target("qnn-htp-v81", 88), "bf16"))
    assert [placement.place for placement in placed.nodes.values()] == ["cpu"]


def test_the_encoding_after_a_clip_clamps_even_where_nothing_is_fused():
    model = graph(
        "(float[1,64] x) => (float[1,64] y) { square = Mul(x, x)  y = Clip(square, low, top) }", low=0.0, top=1.0
    )
    assert handover_for(model, "qnn-htp", "uint16").plan.tensors["y"].bounds == pytest.approx((0, 1))


@pytest.mark.parametrize(
    "model",
    [
        op("Cast", Computed(T.UINT8, *VOLUME), to=int(T.INT64)),
        op("Cast", Computed(T.INT64, *VOLUME), to=int(T.BOOL)),
        op("Reshape", Computed(T.INT64, *VOLUME), [4, -1]),
        op("Gather", (4,), Computed(T.INT64, *VOLUME)),
        op("ArgMax", VOLUME, axis=1),
    ],
)
def test_an_int64_input_or_output_of_rank_5_is_refused(model):
    placed = check(model, Request(load_target("qnn-htp"), "int8"))
    assert placed.refusals and all("int64 tensor of rank 5" in line for line in placed.refusals)
