import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special, stats

from calibrate.metrics.basic import MOST_DB, cosine, kl_divergence, sqnr_db
from calibrate.metrics.intervals import bootstrap, wilson

LOGITS = arrays(np.float32, (3, 5), elements=st.floats(-50, 50, width=32))


def test_an_error_of_a_tenth_is_20_db():
    values = np.arange(1.0, 9.0)
    assert sqnr_db(values, values * 1.1) == pytest.approx(20)


@pytest.mark.parametrize(
    ("expected", "actual", "db"),
    [([1, 2], [1, 2], MOST_DB), ([0, 0], [0, 0], MOST_DB), ([0, 0], [0, 1], -MOST_DB), ([1, 2], [1, np.nan], -MOST_DB)],
)
def test_sqnr_is_always_finite(expected, actual, db):
    assert sqnr_db(np.array(expected), np.array(actual)) == db


def test_sqnr_does_not_overflow_its_arguments_type():
    assert sqnr_db(np.uint8([100]), np.uint8([110])) == pytest.approx(20)
    assert sqnr_db(np.float32([1e30]), np.float32([1.1e30])) == pytest.approx(20)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(LOGITS, LOGITS)
def test_kl_agrees_with_scipy(expected, actual):
    wanted = stats.entropy(*(special.softmax(np.float64(each), axis=1) for each in (expected, actual)), axis=1)
    np.testing.assert_allclose(kl_divergence(expected, actual), wanted, rtol=1e-6, atol=1e-9)


def test_kl_ignores_a_class_that_is_ruled_out():
    assert kl_divergence(np.array([[0, 1, -np.inf]]), np.array([[5, 6, -np.inf]])) == pytest.approx([0])


def test_cosine_of_rows_with_zeros():
    np.testing.assert_allclose(cosine([[1, 0], [0, 0], [1, 1]], [[1, 1], [0, 0], [0, 0]]), [0.5**0.5, 1, 0])


@pytest.mark.parametrize(("hits", "count"), [(25, 25), (0, 10), (40, 64)])
def test_wilson_agrees_with_scipy(hits, count):
    wanted = stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert wilson(hits, count) == pytest.approx(tuple(wanted), abs=1e-4)


def test_the_bootstrap_covers_the_true_mean_about_95_times_in_100():
    draws = np.random.default_rng(0).normal(size=(100, 50))
    intervals = [bootstrap(lambda weights, values=values: weights @ values / 50, 50) for values in draws]
    assert 88 <= sum(low < 0 < high for low, high in intervals) <= 99
