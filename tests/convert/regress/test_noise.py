import numpy as np
import pytest
from scipy import stats

from convert.regress.noise import SIGNIFICANCE, chance_of_drop


def named(values, start=0):
    return dict(enumerate(values, start))


def test_the_same_samples_give_the_paired_test():
    rng = np.random.default_rng(0)
    before = rng.normal(30, 5, 40)
    after = before + rng.normal(-0.2, 0.5, 40)
    expected = stats.ttest_rel(after, before, alternative="less").pvalue
    assert chance_of_drop(named(before), dict(reversed(named(after).items()))) == pytest.approx(expected)


@pytest.mark.parametrize("shift", [0, 16, 32])
def test_false_alarms_are_as_rare_as_promised_whatever_the_overlap(shift):
    rng = np.random.default_rng(shift)
    chances = []
    for _ in range(1000):
        difficulty = rng.normal(0, 3, 64)
        before, after = difficulty[:32] + rng.normal(size=32), difficulty[shift : shift + 32] + rng.normal(size=32)
        chances.append(chance_of_drop(named(before), named(after, shift)))
    assert 0.07 < np.mean(np.array(chances) < 0.1) < 0.13
    assert np.mean(np.array(chances) < SIGNIFICANCE) < 3 * SIGNIFICANCE


@pytest.mark.parametrize("before", [[3.0], [1.0, 2.0, 4.0]])
def test_a_drop_without_spread_is_certain(before):
    assert chance_of_drop(named(before), named(np.array(before) - 1)) < 1e-9
    assert chance_of_drop(named(before), named(np.array(before) + 1)) > 0.99
