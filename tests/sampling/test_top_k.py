"""top_k against a stable sort, and its values against softmax's reference."""

import numpy as np
import pytest
import reference
from bounds import Expected, assert_meets, expect
from inputs import ELEMENT_TYPES, LAYOUTS, hard_logits, logits_of_type, plain_logits, same_bits
from numpy import inf, nan

import softmax_c as sc
from softmax_c import _softmax_c_kernel as kernel


def check(x, counts, axis=-1, **options):
    order = reference.descending_order(x, axis, options.get("where"))
    for name in ("softmax", "log_softmax"):
        (whole,) = expect(name, x, axis, **options)
        for k in counts:
            values, indices = sc.top_k(x, k, axis, log=name == "log_softmax", **options)
            assert indices.dtype == np.intp and values.dtype == x.dtype.newbyteorder("=")
            assert np.array_equal(indices, order.take(range(k), axis)), (x.shape, k)
            exact = np.take_along_axis(whole.exact, indices, axis)
            assert_meets(values, [Expected(exact, None, whole.bound)], f"{name}, k={k}")


@pytest.mark.parametrize("shape", [(300, 1), (300, 7), (36, 128), (24, 129), (12, 2500)])
def test_against_a_stable_sort(rng, isa, dtype, shape):
    counts = {min(k, shape[1]) for k in (1, 2, 5, 30, 100, 1000, 2500)}
    check(hard_logits(rng, shape, dtype), counts)
    where = rng.random(shape) < rng.random((shape[0], 1)) ** 2  # Some rows have no True.
    x = hard_logits(rng, shape, dtype, temperature=0.7)
    check(x, counts, temperature=0.7, where=where & (x > -inf))


def test_rows_of_several_segments(rng, isa):
    x = np.stack([plain_logits(rng, 131_100, np.float32), np.linspace(0, 9, 131_100, dtype="f4")])
    check(x, [1, 50, 20_000], where=rng.random(x.shape[1]) < 0.9)


@pytest.mark.parametrize("length", [40, 300, 3000])
def test_sorted_rows_and_ties_for_every_size_of_k(rng, isa, dtype, length):
    rising = np.sort(plain_logits(rng, length, dtype))
    lowest = np.where(rng.random(length) < 0.02, rising, np.finfo(dtype).min / 2)
    x = np.stack([rising, rising[::-1], np.round(rising), 0 * rising, lowest]).astype(dtype)
    x[3, length // 2] = 20
    counts = {min(length, 2**power + more) for power in range(11) for more in (0, 1)}
    check(x, counts)
    check(np.asfortranarray(np.tile(x, (4, 1))), [1, 3, 33])


@pytest.mark.parametrize("length", [6, 600])
def test_zeros_of_both_signs_are_equal(isa, dtype, length):
    check(dtype([-0.0, 0.0, -1.0] * (length // 3)), [1, 4, length])


def test_every_axis_and_layout(rng, isa):
    for shape in [(5, 9, 37), (2, 600, 5), (140, 18)]:
        x = plain_logits(rng, shape, np.float32)
        for axis in range(x.ndim):
            check(x, [2], axis)
            expected = sc.top_k(x, 2, axis)
            for name, layout in LAYOUTS.items():
                values, indices = sc.top_k(layout(x), 2, axis)
                assert np.array_equal(indices, expected.indices), (axis, name)
                assert np.allclose(values, expected.values, rtol=1e-6, atol=0), (axis, name)


@pytest.mark.parametrize("element_type", ELEMENT_TYPES, ids=str)
def test_every_dtype(rng, element_type):
    is_narrow = element_type.kind not in "iub" and element_type.itemsize <= 4
    for shape in [(40, 7), (5, 300)]:
        x = logits_of_type(rng, shape, element_type)
        assert same_bits(sc.top_k(x, 3), sc.top_k(x.astype("f4" if is_narrow else "f8"), 3))


@pytest.mark.parametrize("shape", [(40, 7), (5, 300)])
@pytest.mark.parametrize("log", [False, True])
def test_dtype_is_that_of_the_values(rng, isa, shape, log):
    x = plain_logits(rng, shape, np.float32)
    exact = (reference.log_softmax if log else reference.softmax)(x)
    for logits, wanted, rtol in [(x, "f8", 1e-15), (x.astype("f8"), "f4", 6e-8), (x, "f2", 5e-4)]:
        values, indices = sc.top_k(logits, 3, log=log, dtype=wanted)
        assert values.dtype == wanted
        assert np.array_equal(indices, reference.descending_order(x)[:, :3])
        expected = np.take_along_axis(exact, indices, 1).astype(float)
        assert np.allclose(values, expected, rtol=rtol, atol=np.finfo(wanted).smallest_subnormal)
    with pytest.raises(TypeError, match="dtype"):
        sc.top_k(x, 3, dtype=int)


@pytest.mark.parametrize("k", [1, 5, 30])
def test_a_row_keeps_its_bits_in_any_batch(rng, isa, dtype, k):
    for length in range(k, 260, 7):
        x = plain_logits(rng, (20, length), dtype)
        assert same_bits(sc.top_k(x, k).values[11], sc.top_k(x[11], k).values), length


def test_threads_that_share_a_row_share_its_workspace(set_threads):
    x, peaks = np.zeros(1_000_000), []
    for threads in (1, 64):
        set_threads(threads)
        kernel.peak_scratch_bytes()
        assert np.array_equal(sc.top_k(x, 250_000).indices, np.arange(250_000))
        peaks.append(kernel.peak_scratch_bytes())
    assert peaks[0] < 10 * x.nbytes and peaks[1] < peaks[0] + 64 * 2 * 2**20


@pytest.mark.parametrize("length", [5, 700, 140_001])
@pytest.mark.parametrize("log", [False, True])
def test_rows_without_probabilities(rng, isa, dtype, length, log):
    x = plain_logits(rng, (5, length), dtype)
    x[0, -1], x[1, 2], x[2], x[3] = nan, inf, -inf, nan
    for k in (1, 5):
        values, indices = sc.top_k(x, k, log=log)
        assert np.isnan(values[:4]).all() and same_bits(values[4], sc.top_k(x[4], k, log=log)[0])
        assert all(len(set(row)) == k and 0 <= row.min() <= row.max() < length for row in indices)


def test_result_is_a_named_tuple():
    result = sc.top_k(np.ma.masked_invalid([0, nan, 0]), 3)
    assert type(result) is sc.TopK
    assert (result.values.tolist(), result.indices.tolist()) == ([0.5, 0.5, 0], [0, 2, 1])
    assert sc.top_k(np.zeros((0, 4)), 2).values.shape == (0, 2)


@pytest.mark.parametrize(
    ("error", "k"),
    [*((ValueError, k) for k in (0, -1, 4, 10**30)), *((TypeError, k) for k in (1.0, True, None))],
)
def test_bad_k(error, k):
    with pytest.raises(error, match=f"k is {k};"):
        sc.top_k(np.zeros((5, 3)), k)
