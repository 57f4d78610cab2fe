import numpy as np
import pytest

from quantize.rewrites.checker import RewriteError, assert_equivalent
from targets.base.runtime import Session
from tests.support import graph

FEEDS = [{"x": np.array([1, 1, -2], np.float32)}]


def scaled(factors, tail="y = Identity(s)", output="float[3] y"):
    return graph(f"(float[3] x) => ({output}) {{ s = Mul(x, f) {tail} }}", f=np.array(factors, np.float32), one=1)


def test_the_last_bits_may_differ():
    assert_equivalent(scaled([1, 1, 1]), scaled([1, 1 + 1e-6, 1]), FEEDS)


@pytest.mark.parametrize("factor", [1.01, np.nan, np.inf])
def test_a_changed_output_is_named(factor):
    with pytest.raises(RewriteError, match="output 'y': 1 of 3 values differ"):
        assert_equivalent(scaled([1, 1, 1]), scaled([1, factor, 1]), FEEDS)


def test_an_infinite_value_does_not_widen_the_tolerance():
    with pytest.raises(RewriteError):
        assert_equivalent(scaled([np.inf, 1, 1]), scaled([np.inf, 2, 1]), FEEDS)


def test_a_renamed_output_is_a_fault():
    with pytest.raises(RewriteError, match="changed its outputs"):
        assert_equivalent(scaled([1, 1, 1]), scaled([1, 1, 1], "z = Identity(s)", "float[3] z"), FEEDS)


def best(factor, tail="y = Identity(i)"):
    return scaled([1, factor, 1], f"i = ArgMax(s) {tail}", "int64[1] y")


def test_a_tie_may_break_the_other_way():
    assert_equivalent(best(1), best(1 + 1e-6), FEEDS)


@pytest.mark.parametrize("changed", [best(2), best(1, "y = Add(i, one)")])
def test_a_fault_on_either_side_of_a_decision_is_found(changed):
    with pytest.raises(RewriteError):
        assert_equivalent(best(1), changed, FEEDS)


def test_a_large_constant_that_nothing_reads_does_no_harm():
    model = graph("(float[1,4] x) => (float[1,4] y) { y = Relu(x) }", unread=np.ones(8192))
    assert Session(model).run({"x": -np.ones((1, 4), np.float32)})["y"].tolist() == [[0, 0, 0, 0]]
