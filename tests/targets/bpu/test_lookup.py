"""The tables that stand for a function of one tensor."""

import numpy as np
import pytest

from targets.base.encoding import Encoding
from targets.base.errors import UnsupportedError
from targets.bpu import lookup
from tests.random_graphs import one_op

CODES = np.arange(-(2**15), 2**15)


def node_of(op_type, *parameters):
    return one_op(op_type, (1, 8), *parameters).graph[0]


def up_to(largest):
    return Encoding.of("int16", largest / CODES[-1])


@pytest.mark.parametrize(
    ("node", "function", "lowest", "highest", "most_codes"),
    [
        (node_of("Relu"), lambda x: x.clip(0), -9, 9, 0),
        (node_of("Sigmoid"), lambda x: 1 / (1 + np.exp(-x)), -90, 90, 2),
        (node_of("Tanh"), np.tanh, -90, 90, 2),
        (node_of("HardSwish"), lambda x: x * np.clip(x / 6 + 0.5, 0, 1), -90, 90, 2),
        (node_of("Sin"), np.sin, -9, 9, 16),
        (node_of("Log"), np.log, 0.1, 10, 8),
        (node_of("Reciprocal"), np.reciprocal, 0.3, 10, 32),
        (node_of("Pow", -0.5), lambda x: x**-0.5, 0.1, 10, 16),
    ],
    ids=lambda each: getattr(each, "op_type", ""),
)
def test_int16_tables_follow_the_function(node, function, lowest, highest, most_codes):
    before = up_to(highest)
    reals = before.dequantize(CODES).astype(np.float64)
    exact = function(reals[reals >= lowest])
    after = up_to(np.abs(exact).max())
    found = lookup.interpolated(node, before, after).results()[reals >= lowest]
    assert np.abs(found.astype(int) - after.quantize(exact)).max() <= most_codes


def test_a_function_that_the_int16_tables_cannot_follow_is_refused():
    with pytest.raises(UnsupportedError, match=r"cannot follow this Sin up to 500.*precision: float"):
        lookup.interpolated(node_of("Sin"), up_to(500), up_to(1))


def test_a_code_just_outside_the_domain_gets_the_result_at_the_edge():
    tenths = Encoding.of("int8", 0.1)
    assert lookup.table(node_of("Sqrt"), tenths, tenths)[127:130].tolist() == [0, 0, 3]
    assert lookup.interpolated(node_of("Sqrt"), up_to(9), up_to(3)).results()[CODES == -1] == 0
