import numpy as np
import pytest

from calibrate.metrics.basic import log_softmax
from calibrate.metrics.kinds import OutputKind
from convert.validation import check_gates_apply
from quantize.request import Budget
from targets.base.errors import InputError
from tests.convert.validation.scored import CLASSES, at_8_bits, scored

NUMBERS = OutputKind("regression")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("changed", "broken"), [(5, False), (6, True)])
def test_agreement_under_half_is_broken(changed, broken):
    expected = 9 * np.eye(10)[:, None]
    actual = np.concatenate([np.roll(expected[:changed], 1, -1), expected[changed:]])
    assert bool(scored(CLASSES, expected, actual).broken) == broken


@pytest.mark.parametrize(("factor", "broken", "over"), [(0.28, True, True), (0.3, False, True), (0.95, False, False)])
def test_other_outputs_are_judged_by_sqnr(rng, factor, broken, over):
    expected = rng.normal(size=(8, 1, 6))
    validation = scored(NUMBERS, expected, expected * factor)
    assert (bool(validation.failures), bool(validation.over_budget)) == (broken, over)


def test_class_scores_are_held_to_kl_and_not_to_sqnr(rng):
    expected = 3 * rng.normal(size=(8, 1, 10))
    assert not scored(CLASSES, expected, expected + 5).over_budget
    assert "over the budget of 0.01" in scored(CLASSES, expected + 500, 1.5 * expected + 500).over_budget[0]


def test_an_embedding_whose_largest_element_moves_is_not_broken(rng):
    expected = 1 + 0.01 * rng.normal(size=(16, 1, 128))
    actual = expected + 0.02 * rng.normal(size=expected.shape)
    assert not scored(OutputKind("embedding"), expected, actual).broken
    assert scored(CLASSES, expected, actual).broken


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_one_value_that_is_not_finite_is_broken(rng, fault):
    expected = rng.normal(size=(8, 1, 500))
    actual = expected.copy()
    actual[3, 0, 7] = fault
    assert "NaN or infinite" in scored(NUMBERS, expected, actual).broken[0]


def test_nan_in_fp32_is_no_pass():
    assert "fp32 model already" in scored(NUMBERS, [[np.nan]], [[np.nan]]).broken[0]


def test_a_class_ruled_out_with_minus_infinity_is_no_fault():
    output = scored(CLASSES, [[[-2, -3, -np.inf]]], [[[-2, -3, -40]]])
    assert (output.broken, output.outputs[0].kl) == ((), 0)


def test_a_constant_output_is_dead_though_its_sqnr_is_fine(rng):
    expected = 10 + rng.normal(size=(1, 1, 64))
    assert "is dead" in scored(NUMBERS, expected, np.full_like(expected, 10)).broken[0]


@pytest.mark.parametrize(
    ("shape", "axis"), [((16, 1, 5), -1), ((16, 1, 84), -1), ((2, 1, 84, 50), -2), ((2, 1, 3, 6, 6, 85), -1)]
)
def test_scores_beside_coordinates_cannot_die_unseen(rng, shape, axis):
    expected = rng.random(shape)
    np.moveaxis(expected, axis, 0)[:4] *= 640
    validation = scored(OutputKind("regression", axis=1), expected, at_8_bits(expected))
    assert validation.outputs[0].cosine > 0.9999
    assert "dead channels" in validation.broken[0]


def test_channels_that_are_all_but_constant_raise_no_alarm(rng):
    expected = 50 * rng.normal(size=(32, 1, 8))
    expected[..., 0] = 0.3
    expected[..., 1] = 20 + 0.001 * rng.normal(size=(32, 1))
    expected[..., 2] = 1e-3 * rng.random((32, 1))
    assert not scored(NUMBERS, expected, at_8_bits(expected)).broken


def test_features_that_seldom_fire_and_classes_that_never_win_raise_no_alarm(rng):
    features = np.maximum(rng.normal(size=(8, 1, 512, 2, 2)) - 1, 0) * np.geomspace(0.01, 300, 512)[:, None, None]
    assert not scored(OutputKind("regression", axis=1), features, at_8_bits(features)).broken
    probabilities = np.exp(log_softmax(4 * rng.normal(size=(32, 1, 1000))))
    assert not scored(OutputKind("classes", probabilities=True), probabilities, at_8_bits(probabilities)).broken


def test_the_weakest_channel_is_named(rng):
    expected = rng.normal(size=(8, 1, 6))
    weakest = scored(NUMBERS, expected, expected * [1, 1, 1, 0.9, 1, 0.99]).outputs[0].weakest_channel
    assert (weakest.index, weakest.sqnr_db) == (3, pytest.approx(20, abs=1e-3))


def test_whole_numbers_are_judged_by_agreement():
    assert not scored(OutputKind("labels"), [[0], [0], [1]], [[0], [900], [1]]).broken
    assert scored(OutputKind("labels"), [[900], [900], [1]], [[901], [901], [1]]).broken
    assert not scored(OutputKind("labels", selected=True), [[1, 2, 3]], [[3, 1, 2]]).broken


@pytest.mark.parametrize(
    ("gate", "passes", "fails"), [("min_agreement", 90, 90.1), ("max_drop", 10, 9.9), ("min_sqnr", 6.9, 7.1)]
)
def test_gates_on_both_sides_of_their_limit(gate, passes, fails):
    expected, actual = 9 * np.eye(10)[:, None], 9 * np.eye(10)[[1, *range(1, 10)], None]
    assert not scored(CLASSES, expected, actual, budget=Budget(**{gate: passes})).failures
    (failure,) = scored(CLASSES, expected, actual, budget=Budget(**{gate: fails})).failures
    assert failure.startswith(f"--{gate.replace('_', '-')} {fails} failed")


@pytest.mark.parametrize("gate", ["min_agreement", "max_drop"])
def test_a_gate_that_could_never_fail_is_refused(gate):
    check_gates_apply(Budget(**{gate: 1}), {"y": CLASSES, "z": NUMBERS})
    with pytest.raises(InputError, match="--task"):
        check_gates_apply(Budget(**{gate: 1}), {"z": NUMBERS})
