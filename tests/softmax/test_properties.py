"""What must hold of any softmax, on inputs that hypothesis picks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from precision import wide
from reference import ulp_error

import softmax_c as sc

pytestmark = pytest.mark.usefixtures("isa")

quick = settings(max_examples=40)
shapes = st.tuples(st.integers(1, 3), st.integers(1, 80))
axes = st.sampled_from([0, 1])
temperatures = st.just(1.0) | st.floats(1e-6, 1e6)


def finite_logits(dtype):
    width = np.finfo(dtype).bits
    anything = st.floats(allow_nan=False, allow_infinity=False, width=width)
    return arrays(dtype, shapes, elements=st.floats(-30, 30, width=width) | anything)


@quick
@given(data=st.data(), axis=axes, temperature=temperatures)
def test_rows_are_distributions(dtype, data, axis, temperature):
    x = data.draw(finite_logits(dtype))
    probs = sc.softmax(x, axis, temperature=temperature)
    assert ((probs >= 0) & (probs <= 1)).all()
    assert np.abs(wide(probs).sum(axis) - 1).max() <= 8 * np.finfo(dtype).eps
    assert (sc.log_softmax(x, axis, temperature=temperature) <= 0).all()


@quick
@given(
    steps=arrays(np.int16, shapes),
    shift=st.integers(-(2**23), 2**23),
    exponent=st.integers(-14, 0),
    axis=axes,
)
def test_an_exact_shift_changes_nothing_beyond_the_bound(dtype, steps, shift, exponent, axis):
    x, shifted = (np.ldexp(steps.astype(dtype) + by, exponent).astype(dtype) for by in (0, shift))
    for function in (sc.softmax, sc.log_softmax):
        assert ulp_error(function(shifted, axis), function(x, axis)) <= 2 * 5


@quick
@given(data=st.data(), temperature=temperatures)
def test_a_larger_logit_never_gets_a_smaller_result(dtype, data, temperature):
    x = data.draw(finite_logits(dtype))
    x = np.hstack([x, np.nextafter(x, dtype(0))])
    at_least = x[:, :, None] >= x[:, None, :]
    for function in (sc.softmax, sc.log_softmax):
        results = function(x, temperature=temperature)
        assert (results[:, :, None] >= results[:, None, :])[at_least].all()
