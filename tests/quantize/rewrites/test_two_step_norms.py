import numpy as np
import pytest

from targets.registry import load_target
from targets.schema import Lowerings
from tests.quantize.rewrites.helpers import chip, lowered, normal, ops
from tests.random_graphs import Sketch, one_op
from tests.support import feeds_for, quantized, sqnr_between
from tests.targets.bpu.graphs import NORMS, alone, rms_norm

TWO_STEPS = chip(always=["norm_in_two_steps", "l2_norm_in_two_steps", "rms_norm_in_two_steps"])


@pytest.mark.parametrize("loudness", [0, 1e-3, 1, 1e3])
@pytest.mark.parametrize("norm", NORMS)
def test_the_result_is_kept_also_where_epsilon_matters(norm, loudness):
    model = alone(NORMS[norm])
    feeds = [{"x0": feed["x0"] * np.float32(loudness)} for feed in feeds_for(model, 2)]
    found = ops(lowered(model, TWO_STEPS, feeds=feeds))
    assert found.count("Pow") == 2 and not {"Div", "Sqrt"} & set(found)


@pytest.mark.parametrize(
    "model",
    [
        one_op("LayerNormalization", (2, 3, 4, 5), normal(4, 5), normal(5), axis=2),
        one_op("LayerNormalization", (6,), normal(6)),
        one_op("InstanceNormalization", (2, 3, 7), normal(3), normal(3)),
        one_op("GroupNormalization", (2, 6, 2, 3, 4), normal(6), normal(6), num_groups=2),
    ],
)
def test_other_ranks(model):
    assert ops(lowered(model, TWO_STEPS)).count("Pow") == 2


def test_an_rms_norm_is_found_before_other_lowerings_move_its_nodes():
    s = Sketch()
    rms_norm(s, s.op("MatMul", s.input([2, 3, 8]), s.normal(8, 8)))
    assert "Sqrt" not in ops(lowered(s.model(), chip(always=["matmul_as_gemm", "rms_norm_in_two_steps"])))


def test_a_quiet_row_survives_int8():
    """A tenth as loud, its variance would be one code."""
    model = alone(NORMS["layer"], [1, 16, 64])
    loudness = np.geomspace(0.1, 1, 16, dtype=np.float32)[:, None]
    feeds = [{"x0": feed["x0"] * loudness} for feed in feeds_for(model, 24)]
    target = load_target("bpu-x5")
    plain = target.model_copy(update={"lowerings": Lowerings(when_refused=("layernorm_as_parts", "div_as_mul"))})
    one_step, two_steps = (
        sqnr_between(model, quantized(model, each, feeds=feeds[:16]).model, feeds[16:]) for each in (plain, target)
    )
    assert two_steps > one_step + 5


@pytest.mark.parametrize("op_type", ["ReduceMax", "ReduceMean", "ReduceSum"])
def test_reduce_axis_by_axis(op_type):
    model = one_op(op_type, (2, 3, 4, 5), [1, -1], keepdims=0)
    assert ops(lowered(model, "reduce_axis_by_axis")) == [op_type, op_type, "Reshape"]
