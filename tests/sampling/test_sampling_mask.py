"""sampling_mask against a reference that sorts each row, and against sample's own draws."""

import numpy as np
import pytest
import reference
from draws import FILTERS, LENGTHS, Given
from inputs import ELEMENT_TYPES, LAYOUTS, logits_of_type, plain_logits
from numpy import inf, nan

import softmax_c as sc


def check(x, **options):
    """A top_p that lies within rounding of an edge may go either way."""
    kept = sc.sampling_mask(x, **options)
    assert kept.dtype == bool and kept.shape == x.shape
    fewest = most = reference.filtered_softmax(x, **options) > 0
    if "top_p" in options:
        rounding = 1e-6 if x.dtype == np.float32 else 1e-12
        fewest, most = (
            reference.filtered_softmax(x, **options | {"top_p": options["top_p"] + nudge}) > 0
            for nudge in (-rounding, rounding)
        )
    assert (fewest <= kept).all() and (kept <= most).all(), (x.shape, options)


@pytest.mark.parametrize("options", FILTERS, ids=str)
def test_against_a_sort(rng, isa, dtype, options):
    for shape in [(30, 1), (100, 6), (36, 33), (1, 40), (24, 129), (4, 2500)]:
        x = plain_logits(rng, shape, dtype)
        x[::2] = np.round(x[::2])
        x[:, 1:][rng.random(x[:, 1:].shape) < 0.1] = -inf
        check(x, **options)
        check(x, where=(rng.random(shape) < 0.6) | (x == x[:, :1]), **options)


@pytest.mark.parametrize("options", [{"top_k": 20_000}, {"top_p": 0.9}, {"min_p": 0.01}], ids=str)
def test_rows_of_several_segments(rng, isa, options):
    x = plain_logits(rng, (2, 131_100), np.float32)
    x[1] = np.round(x[1])
    check(x, where=rng.random(x.shape[1]) < 0.9, **options)


@pytest.mark.parametrize("rows", [5, 37, 300])
def test_columns_of_several_segments(rng, isa, dtype, rows):
    x = np.asfortranarray(plain_logits(rng, (rows, 2200), dtype))
    check(x, min_p=0.01)
    check(x, where=rng.random(x.shape) < 0.9, min_p=0.01)
    for columns, value in [(0, nan), (-1, nan), (1500, inf), (slice(None), -inf)]:
        spoiled = x.copy("F")
        spoiled[rows - 2, columns] = value
        with pytest.raises(ValueError, match=rf"position \(?{rows - 2}\b"):
            sc.sampling_mask(spoiled, min_p=0.01)


@pytest.mark.parametrize("length", [10, 50, 700])
def test_it_is_what_sample_draws_where_rounding_decides(rng, isa, dtype, length):
    x = np.round(rng.normal(0, 0.5, length), 1).astype(dtype)
    probs = np.sort(reference.softmax(x).astype(float))[::-1]
    numbers = np.linspace(0, 1, 100 * length, endpoint=False)
    for place in rng.integers(length - 1, size=8):
        for options in {"top_p": probs[: place + 1].sum()}, {"min_p": probs[place] / probs[0]}:
            drawn = sc.sample(x, size=len(numbers), rng=Given(numbers), **options)
            assert np.array_equal(np.unique(drawn), np.flatnonzero(sc.sampling_mask(x, **options)))


@pytest.mark.parametrize("length", [10, 1000, 140_000])
def test_equal_logits_keep_the_lowest_indices(isa, dtype, length):
    x = np.full(length, 1.3, dtype)
    for options, kept in [
        ({"temperature": 0}, 1),
        ({"top_k": 3}, 3),
        ({"top_p": 0.1}, length // 10),
        ({"top_k": 4, "top_p": 0.75}, 3),
        ({"min_p": 1}, length),
    ]:
        assert np.array_equal(sc.sampling_mask(x, **options), np.arange(length) < kept), options


@pytest.mark.parametrize("length", LENGTHS[:2])
def test_a_finite_logit_is_kept_however_low(isa, dtype, length):
    x = np.full(length, -inf, dtype)
    x[:3] = np.finfo(dtype).min, 0, -1e9
    for options in {}, {"top_k": 5}:
        assert np.flatnonzero(sc.sampling_mask(x, **options)).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "options", [{"top_k": 1}, {"top_k": 4}, {"top_p": 0.7}, {"min_p": 0.1}], ids=str
)
def test_every_axis_and_layout(rng, isa, options):
    for shape in [(5, 9, 37), (2, 2100, 5), (140, 18)]:
        x = plain_logits(rng, shape)
        for axis in range(x.ndim):
            expected = reference.filtered_softmax(np.moveaxis(x, axis, -1), **options) > 0
            for name, layout in LAYOUTS.items():
                kept = sc.sampling_mask(layout(x), axis, **options)
                assert np.array_equal(np.moveaxis(kept, axis, -1), expected), (axis, name)


@pytest.mark.parametrize("element_type", ELEMENT_TYPES, ids=str)
def test_every_dtype(rng, element_type):
    for shape in [(40, 7), (5, 300)]:
        x = logits_of_type(rng, shape, element_type)
        expected = sc.sampling_mask(x.astype(np.float64), top_k=5)
        assert np.array_equal(sc.sampling_mask(x, top_k=5), expected)


def test_empty_batches_and_masked_arrays():
    assert sc.sampling_mask(np.zeros((0, 3))).shape == (0, 3)
    assert sc.sampling_mask(np.ma.masked_invalid([nan, 0, inf])).tolist() == [False, True, False]


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("options", [*FILTERS[:5], {"min_p": 0.5}], ids=str)
def test_a_row_without_a_distribution(rng, isa, length, options):
    for columns, value in [(-1, nan), (length // 2, inf), (slice(None), -inf)]:
        x = plain_logits(rng, (2, 2, length), np.float32)
        x[1, 0, columns] = value
        with pytest.raises(ValueError, match=r"position \(1, 0\)"):
            sc.sampling_mask(x, **options)
    for row in [], [nan]:
        with pytest.raises(ValueError, match="without a distribution"):
            sc.sampling_mask(row, **options)


@pytest.mark.parametrize(
    ("name", "value"), [("top_k", 0), ("top_p", 1.5), ("min_p", -1), ("temperature", -1)]
)
def test_bad_options(name, value):
    with pytest.raises(ValueError, match=f"{name} is {value}"):
        sc.sampling_mask([0.0, 1.0], **{name: value})
