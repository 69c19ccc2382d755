"""special.logsumexp with `b`, against mpmath: weights of any size, and terms that cancel."""

import numpy as np
import pytest
from inputs import plain_logits, same_bits
from numpy import inf, nan
from numpy.testing import assert_array_equal
from signed_sums import DEEP_SUMS, HARD_SUMS, UNBOUNDED_SUMS, assert_right

from softmax_c import special

pytestmark = pytest.mark.usefixtures("isa")


def signed(a, b, axis=-1):
    return special.logsumexp(a, axis, b, return_sign=True)


def spread_out(values, length, filler):
    """The values at equal distances in a longer row."""
    row = np.full(length, filler, np.asarray(values).dtype)
    row[np.linspace(0, length - 1, len(values)).astype(int)] = values
    return row


@pytest.mark.parametrize(("a", "b"), HARD_SUMS + DEEP_SUMS)
def test_hard_sums_in_every_layout(a, b):
    results = [signed(a, b), signed(a[::-1], b[::-1])]
    for length in 100, 140_000:  # along a row, and in several segments
        results += [signed(spread_out(a, length, -inf), spread_out(b, length, 1))]
    columns = np.tile(spread_out(a, 2100, 5)[:, None], 20)
    results += [[part[-1] for part in signed(columns, spread_out(b, 2100, 0)[:, None], 0)]]
    for result in results:
        assert_right(result, a, b)
    log, sign = results[0]
    assert_array_equal(special.logsumexp(a, b=b), log if sign >= 0 else nan)


@pytest.mark.parametrize(("a", "b", "log", "sign"), UNBOUNDED_SUMS)
def test_infinities_and_nan(dtype, a, b, log, sign):
    a, b = dtype(a), dtype(b)
    assert_array_equal(signed(a, b), (log, sign))
    long_row = spread_out(a, 140_000, -inf), spread_out(b, 140_000, 1)
    assert_array_equal(signed(*long_row), (log, sign))


@pytest.mark.parametrize("peak", [0, 0.3, -77.7, 3000])
def test_the_log_of_a_difference(dtype, peak):
    gaps = np.geomspace(np.finfo(dtype).tiny, 4, 60).tolist() + np.geomspace(1e-7, 1, 60).tolist()
    a, b = dtype([[peak, peak - gap] for gap in gaps]), dtype([1, -1])
    for row, *result in zip(a, *signed(a, b), strict=True):
        assert_right(result, row, b)


@pytest.mark.parametrize("length", [3, 70])
@pytest.mark.parametrize("signs", [(1,), (-1, 0, 1)])
def test_weights_of_any_size(rng, dtype, length, signs):
    """Rows with ordinary and with extreme weights, in one batch."""
    limits, shape = np.finfo(dtype), (40, length)
    ranges = rng.choice([0.002, 0.2, 1], (40, 1))
    octaves = rng.integers(limits.minexp - limits.nmant, limits.maxexp, shape) * ranges
    b = (
        np.ldexp(rng.uniform(0.5, 1, shape), octaves.astype(int)) * rng.choice(signs, shape)
    ).astype(dtype)
    a = (rng.standard_normal(shape) * ranges * limits.maxexp).astype(dtype)
    logs, row_signs = signed(a, b)
    for row, weights, log, sign in zip(a, b, logs, row_signs, strict=True):
        assert_right((log, sign), row, weights, may_cancel=True)
        assert same_bits(signed(row, weights)[0], log)


@pytest.mark.parametrize("scale", [1e-11, 1, 2.0**20, 1e11, 1e25])
@pytest.mark.parametrize("length", [3, 70])
def test_weights_of_one_scale(rng, dtype, length, scale):
    """On plain and confident rows, and on those whose total is 1 or nearly cancels."""
    a = plain_logits(rng, (30, length), dtype)
    b = (rng.uniform(-1, 1, a.shape) * scale).astype(dtype)
    a[:10, 0], a[:10, 1:], b[:5, 0] = 0, a[:10, 1:] - 150, 1
    a[10:20, :3], b[10:20, 0] = [20, 19.95, 19], scale / 2
    b[10:20, 1] = -(b[10:20, 0] + b[10:20, 2] / np.e) * np.exp(0.05)
    for row, weights, *result in zip(a, b, *signed(a, b), strict=True):
        assert_right(result, row, weights, may_cancel=True)


@pytest.mark.parametrize("b", [0.1, -3, 1e-42, 1e-300, -1e300, 5e-324, 10**30])
def test_one_weight_for_all(rng, dtype, b):
    a = plain_logits(rng, (5, 10), dtype)
    a[0] = 0
    logs, signs = signed(a, b)
    assert logs.dtype == signs.dtype == dtype
    for row, *result in zip(a, logs, signs, strict=True):
        assert_right(result, row, [b] * 10, may_cancel=True)


@pytest.mark.parametrize("b_type", [bool, np.int8, np.uint64, np.float16, np.float32, ">f8"])
@pytest.mark.parametrize("axis", [0, 1, (0, 2), None])
def test_b_of_any_dtype_and_layout(rng, b_type, axis):
    a = plain_logits(rng, (4, 70, 3))
    wide = rng.integers(0, 3, (3, 140, 4)).astype(b_type)
    for b in wide.T[:, ::-2], wide[0, :70, :1], wide[:, 0, 0], wide[0, 0, :, None, None]:
        clean = np.broadcast_to(b, a.shape).astype(np.float64)
        with np.errstate(divide="ignore"):
            exact = np.log((clean * np.exp(a)).sum(axis))
        np.testing.assert_allclose(special.logsumexp(a, axis, b), exact, 1e-14, 1e-14)


def test_a_masked_entry_drops_any_weight():
    a = np.ma.array([1.0, 2, nan, 3], mask=[0, 0, 1, 0])
    b = np.ma.array([1, -2, inf, nan], mask=[0, 0, 0, 1])
    assert_right(signed(a, b), [1, 2], [1, -2])


def test_no_bit_depends_on_the_threads(rng, dtype, set_threads):
    a, b = rng.standard_normal((2, 600_000)).astype(dtype)
    set_threads(1)
    alone = signed(a, b)
    set_threads(3)
    assert all(map(same_bits, signed(a, b), alone))
