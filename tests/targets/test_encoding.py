import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from targets.base.encoding import Encoding, encode_range

bound = st.floats(1e-6, 1e6)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(["int4", "int8", "uint8", "int16", "uint16"]), bound, bound, st.booleans())
def test_error_is_within_half_a_step_and_zero_is_exact(type_, below, above, symmetric):
    encoding = encode_range(type_, -below, above, symmetric=symmetric)
    values = np.linspace(-below, above, 101, dtype=np.float32)
    assert np.abs(encoding.round_trip(values) - values).max() <= 0.51 * encoding.scale
    assert encoding.round_trip(np.zeros(1, np.float32)) == 0


def test_rounds_ties_to_even_and_saturates():
    values = np.array([0.5, 1.5, -2.5, 1e9, -3e38], np.float32)
    assert Encoding.of("int8", 1.0).quantize(values).tolist() == [0, 2, -2, 127, -128]
    assert Encoding.of("int4", 1.0).quantize(values).astype(int).tolist() == [0, 2, -2, 7, -8]


@pytest.mark.parametrize("symmetric", [False, True])
def test_a_range_of_zero_gets_a_usable_scale(symmetric):
    assert 0 < encode_range("int8", 0, 0, symmetric=symmetric).scale < 1


def test_largest_code_is_honoured():
    encoding = encode_range("int16", -1, 2, symmetric=True, largest_code=32639)
    assert encoding.quantize(np.array([2], np.float32)) == 32639
