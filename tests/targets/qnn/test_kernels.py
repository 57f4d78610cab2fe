"""Graphs on which the HTP's kernels are silently less exact than Q/DQ in float, unless we steer round them."""

import numpy as np
import pytest

from targets.registry import load_target
from tests.random_graphs import random_graph
from tests.support import feeds_for, graph, handover_for, outputs_of
from tests.targets.qnn.edges import op, weights
from tests.targets.qnn.emulator import NEEDS_THE_COMPILER, built, emulated, gap_db

pytestmark = NEEDS_THE_COMPILER
SHUFFLE = "groups = Reshape(x, halves)  mixed = Transpose<perm=[0,2,1,3,4]>(groups)  map = Reshape(mixed, whole)"


def assert_follows(folder, model, target, precision, floor_db=50, **request):
    """On the calibration samples, where no clipping hides a gap."""
    feeds = feeds_for(model, 6)
    handover = handover_for(model, target, precision, feeds, **request)
    build = built(handover, folder)
    assert (build.departures, build.segments) == ((), 1)
    assert gap_db(model, handover, build, feeds, floor_db) < 1.5


@pytest.mark.parametrize(
    ("target", "precision", "bits", "stride"),
    [
        ("qnn-htp-v73", "uint16", 8, 1),
        ("qnn-htp-v73", "uint16", 8, 2),
        ("qnn-htp-v73", "uint16", 16, 1),
        ("qnn-htp-v81", "sfixed16", 8, 1),
        ("qnn-htp-v68", "uint16", 8, 1),
    ],
)
def test_a_16_bit_layer_shifts_no_channel_by_more_than_half_a_step_of_its_sum(
    tmp_path, target, precision, bits, stride
):
    """Edge filters on a map far from zero: the output's step is small beside the input's, so a shift spans many."""
    edges = weights(64, 1, 3, 3) - weights(64, 1, 3, 3).mean((2, 3), keepdims=True)
    model = op("Conv", (1, 64, 20, 20), edges, 0.1 * weights(64), group=64, strides=[stride] * 2)
    feeds = [{"x0": 0.1 * feed["x0"] - 5} for feed in feeds_for(model, 2)]
    handover = handover_for(model, load_target(target, sdk="2.53"), precision, feeds, weight_bits=bits)
    errors = emulated(handover, built(handover, tmp_path), feeds) - outputs_of(handover.quantized, feeds)
    step = 2**bits * handover.plan.read_as(handover.tuned.graph[-1], 2).scale
    assert np.abs(errors.reshape(2, 64, -1).mean((0, 2)) / step).max() < (0.6 if stride == 1 else 0.25)


@pytest.mark.parametrize(
    ("target", "model", "channels"),
    [
        ("qnn-htp-v68", op("Conv", (1, 8, 64, 64), weights(16, 8, 3, 3), weights(16)), (2, 16, -1)),
        ("qnn-htp-v73", op("Conv", (1, 8, 64, 64), weights(16, 8, 3, 3), weights(16)), (2, 16, -1)),
        ("qnn-htp-v73", op("LayerNormalization", (1, 2000, 16), 1 + weights(16) / 5, weights(16)), (-1, 16, 1)),
    ],
)
def test_an_8_bit_layer_shifts_no_channel(tmp_path, target, model, channels):
    feeds = feeds_for(model, 2)
    handover = handover_for(model, target, "int8", feeds)
    errors = emulated(handover, built(handover, tmp_path), feeds) - outputs_of(handover.quantized, feeds)
    step = handover.plan.rounded_as(handover.tuned.graph.outputs[0]).scale
    assert np.sqrt(np.mean(errors.reshape(channels).mean((0, 2)) ** 2)) < 0.02 * step


@pytest.mark.parametrize("precision", ["int8", "uint16"])
def test_a_channel_with_next_to_no_weights_does_not_saturate_on_v68(tmp_path, precision):
    quiet = weights(4, 4, 3, 3) * np.float32([1, 1e-5, 1e-7, 1e-9]).reshape(4, 1, 1, 1)
    assert_follows(tmp_path, op("Conv", (1, 4, 8, 8), quiet), "qnn-htp-v68", precision)


def test_a_strided_5x5_depthwise_conv_pads_with_its_zero_point(tmp_path):
    model = op("Conv", (1, 8, 14, 14), weights(8, 1, 5, 5), group=8, strides=[2, 2], pads=[2] * 4)
    feeds = feeds_for(model, 2)
    handover = handover_for(model, "qnn-htp", "uint16", feeds)
    errors = emulated(handover, built(handover, tmp_path), feeds) - outputs_of(handover.quantized, feeds)
    assert np.abs(errors).max() < 2.5 * handover.plan.rounded_as(handover.tuned.graph.outputs[0]).scale


@pytest.mark.parametrize(
    "model",
    [
        op("Conv", (1, 8, 14, 14), weights(8, 1, 9, 9), group=8),
        op("Conv", (1, 8, 14, 14), weights(8, 1, 3, 3), group=8, dilations=[4, 4]),
        op("Conv", (1, 8, 64), weights(8, 8, 15)),
        op("ConvTranspose", (1, 8, 8, 8), weights(8, 8, 9, 9)),
    ],
)
def test_a_long_window_with_16_bit_weights(tmp_path, model):
    assert_follows(tmp_path, model, "qnn-htp", "uint16", weight_bits=16)


@pytest.mark.parametrize(
    ("precision", "bits", "floor_db", "body"),
    [
        ("uint16", 16, 70, "gate = Sigmoid(conv)  y = Mul(conv, gate)"),
        ("uint16", 8, 50, "gate = Sigmoid(conv)  y = Mul(gate, conv)"),
        ("sfixed16", 8, 50, "gate = Sigmoid(conv)  y = Mul(conv, gate)"),
        ("fp16", 8, 60, "gate = Sigmoid(conv)  y = Mul(conv, gate)"),
        ("fp16", 8, 60, "y = Tanh(conv)"),
        ("fp16", 8, 55, "y = Gelu(conv)"),
    ],
)
def test_curves_after_a_layer(tmp_path, precision, bits, floor_db, body):
    text = f"(float[1,4,20,4] x) => (float[1,16,20,4] y) {{ conv = Conv(x, w)  {body} }}"
    assert_follows(tmp_path, graph(text, w=weights(16, 4, 1, 1) / 2), "qnn-htp", precision, floor_db, weight_bits=bits)


@pytest.mark.parametrize(("length", "spread"), [(16, 0.2), (140, 0.3), (197, 0.2), (600, 1.0)])
def test_a_uint8_softmax_with_a_fine_scale(tmp_path, length, spread):
    text = f"(float[1,64,{length}] x) => (float[1,64,{length}] y) {{ logits = Mul(x, spread)  y = Softmax(logits) }}"
    assert_follows(tmp_path, graph(text, spread=spread), "qnn-htp", "int8")


@pytest.mark.parametrize(
    ("precision", "body"),
    [
        ("int8", "left, unread = Split<axis=3, num_outputs=2>(x)  y = ConvTranspose<strides=[2,2]>(left, w)"),
        ("uint16", "unread, y = Split<axis=1, num_outputs=2>(x)"),
        ("int8", f"{SHUFFLE}  y = Pad(map, ends)"),
        ("fp16", "map = Conv<strides=[1,2]>(x, w)  cut = Slice(map, two, far, last)  y = Conv<pads=[1,1,1,1]>(cut, w)"),
        ("bf16", "map = Conv(x, w)  padded = Pad(map, uneven)  y = GlobalAveragePool(padded)"),
        ("fp16", "map = Conv(x, w)  padded = Pad(map, uneven)  y = GlobalAveragePool(padded)"),
    ],
)
def test_crops_and_paddings(tmp_path, precision, body):
    model = graph(
        f"(float[1,4,12,14] x) => (float[1,?,?,?] y) {{ {body} }}",
        w=weights(4, 4, 3, 3) / 6,
        halves=[1, 2, 2, 12, 14],
        whole=[1, 4, 12, 14],
        ends=[0, 0, 0, 0, 0, 0, 1, 1],
        uneven=[0, 0, 1, 2, 0, 0, 1, 1],
        two=[2],
        last=[3],
        far=[99],
    )
    assert_follows(tmp_path, model, load_target("qnn-htp-v81", 88) if precision == "bf16" else "qnn-htp", precision)


def test_a_constant_offset_after_a_conv_transpose(tmp_path):
    model = graph(
        """(float[1,4,8,8] x) => (float[1,4,16,16] y, float[1,4,16,16] z) {
            large = ConvTranspose<strides=[2,2]>(x, w, b)  y = Add(large, offsets)  z = Tanh(large)
        }""",
        w=weights(4, 4, 2, 2) / 2,
        b=weights(4),
        offsets=1 + 0.3 * weights(4, 1, 1),
    )
    assert_follows(tmp_path, model, "qnn-htp", "int8")


@pytest.mark.parametrize("seed", [1001, 1155, 2119], ids=["an average of a crop", "two paddings", "a Conv of two maps"])
def test_random_graphs_with_steps_that_the_compiler_would_merge(tmp_path, seed):
    assert_follows(tmp_path, random_graph(seed), "qnn-htp", "int8")


def test_a_3d_pool_in_sfixed16_leaves_no_transpose_on_the_cpu(tmp_path):
    model = op("MaxPool", (1, 2, 13, 6, 6), kernel_shape=[2, 3, 3], strides=[2, 2, 2])
    assert_follows(tmp_path, model, "qnn-htp", "sfixed16")
