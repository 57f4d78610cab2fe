import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calibrate.histogram import Histogram
from calibrate.observe import observe
from calibrate.ranges import METHODS, cheapest, squared_error
from calibrate.statistics import Statistics
from tests.support import feeds_for, graph


def statistics_of(values):
    found = Statistics.empty(0, 1)
    found.add_whole(np.asarray(values, np.float32).reshape(1, -1, 1))
    return found


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.floats(-12, 12), min_size=1, max_size=4))
def test_a_histogram_filled_in_parts_equals_one_pass(exponents):
    rng = np.random.default_rng(0)
    parts = [(rng.normal(size=200) * 10**exponent).astype(np.float32) for exponent in exponents]
    whole, streamed = Histogram(), Histogram()
    whole.add(np.concatenate(parts))
    for part in parts:
        streamed.add(part)
    assert np.array_equal(whole.counts, streamed.counts)
    assert whole.counts.sum() == 200 * len(parts)


def test_counts_do_not_saturate():
    histogram = Histogram()
    for _ in range(3):
        histogram.add(np.zeros(1001, np.float32), weight=10_000_001)
    assert histogram.counts.sum() == 3 * 1001 * 10_000_001


@pytest.mark.parametrize("size", [4, 128])
def test_extremes_and_means_are_exact_whether_or_not_the_tensor_is_summarized(size):
    model = graph(f"(float[1,3,{size},{size}] x) => (float[1,3,{size},{size}] y) {{ y = Abs(x) }}")
    feeds = feeds_for(model, 20)
    values = np.abs(np.concatenate([feed["x"] for feed in feeds]))
    found = observe(model, ["y"], feeds)["y"]
    assert np.array_equal(found.channel_high, values.max((0, 2, 3)))
    assert np.allclose(found.channel_mean, values.mean((0, 2, 3)), rtol=1e-4)
    assert found.power == pytest.approx(np.mean(values**2), rel=0.03)


@pytest.mark.parametrize("size", [16, 40_000])
def test_values_that_are_not_finite_are_counted_and_left_out(size):
    model = graph(f"(float[1,2,{size}] x) => (float[1,2,{size}] y) {{ y = Log(x) }}")
    feeds = [{"x": np.full((1, 2, size), np.e, np.float32)} for _ in range(20)]
    feeds[3]["x"][0, 0, 1:3] = 0, -1
    found = observe(model, ["y"], feeds)["y"]
    assert found.non_finite == 2
    assert found.seen == pytest.approx((1, 1))


def test_a_tensor_that_is_always_empty_has_no_values():
    model = graph("(float[1,4] x) => (float[1,0] y) { y = Slice(x, at, at, axes) }", at=[2], axes=[1])
    assert not observe(model, ["y"], feeds_for(model, 2))["y"].has_values


@pytest.mark.parametrize("method", ["percentile", "entropy", "mse"])
def test_methods_clip_a_long_tail(method):
    found = statistics_of(np.random.default_rng(0).standard_t(4, 2_000_000))
    low, high = METHODS[method](found, 255, False)
    assert 4 < high < 0.8 * found.seen[1]
    assert 0.8 * found.seen[0] < low < -4
    assert METHODS["minmax"](found, 255, False) == found.seen


def test_what_an_activation_function_hides_is_clipped():
    found = statistics_of(np.random.default_rng(0).uniform(-100, 10, 100_000))
    low, high = cheapest([squared_error(found, lambda x: x * np.clip(x / 6 + 0.5, 0, 1))], 255, symmetric=False)
    assert -3.5 < low < -2.5
    assert high == pytest.approx(10, rel=0.02)


def test_one_layer_of_a_sum_can_be_observed():
    text = (
        "(float[1,8,4,4] x) => (float[1,8,4,4] y) { a = Conv<group=2>(x, w) b = Conv<group=2>(x, v, c) y = Add(b, a) }"
    )
    model = graph(text, w=np.ones((8, 4, 1, 1)), v=np.full((8, 4, 1, 1), 2.0), c=np.zeros(8))
    found = observe(model, ["b", "y"], [{"x": np.ones((1, 8, 4, 4), np.float32)}])
    assert [found[name].seen[1] for name in "by"] == [8, 12]
