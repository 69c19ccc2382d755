"""sample draws what a reference that sorts each row draws from the same random numbers."""

import itertools
import os
import threading
import tracemalloc

import child
import numpy as np
import pytest
import reference
from draws import FILTERS, LARGEST_NUMBER, LENGTHS, check_draws, draws
from inputs import (
    ELEMENT_TYPES,
    LAYOUTS,
    as_tuple,
    distribution_calls,
    hard_logits,
    logits_of_type,
    plain_logits,
)
from numpy import inf, nan

import softmax_c as sc


@pytest.mark.parametrize("options", FILTERS, ids=str)
def test_against_a_sort(rng, isa, dtype, options):
    for shape in [(300, 1), (300, 6), (36, 33), (24, 129), (1, 40), (12, 2500)]:
        x = hard_logits(rng, shape, dtype, temperature=options.get("temperature", 1))
        check_draws(rng, x, **options)
        check_draws(rng, x, where=(rng.random(shape) < 0.6) | (x == x[:, :1]), **options)


@pytest.mark.parametrize("options", [{}, {"top_k": 50}, {"top_p": 0.9}], ids=str)
def test_rows_of_several_segments(rng, isa, options):
    x = plain_logits(rng, (2, 131_100), np.float32)
    x[1] = np.round(x[1])
    check_draws(rng, x, where=rng.random(x.shape[1]) < 0.9, **options)


@pytest.mark.parametrize("length", LENGTHS[:2])
def test_a_seed_gives_the_draws_of_generator_choice(rng, isa, length):
    x = plain_logits(rng, (50, length))
    ours, theirs = np.random.default_rng(7), np.random.default_rng(7)
    expected = [theirs.choice(length, p=probs) for probs in reference.softmax(x).astype(float)]
    assert [sc.sample(row, rng=ours) for row in x] == expected
    assert ours.random() == theirs.random()
    for seed in (7, np.random.SeedSequence(7), np.random.PCG64(7)):
        assert sc.sample(x, rng=seed).tolist() == expected


@pytest.mark.parametrize("length", [3, *LENGTHS])
@pytest.mark.parametrize("options", [{}, {"top_k": 3}, {"top_p": 0.99}, {"min_p": 0.01}], ids=str)
def test_smallest_and_largest_number_skip_what_has_no_mass(isa, dtype, length, options):
    x, first, last = np.full(length, -inf, dtype), length // 3, 2 * length // 3 - 1
    x[[first, last]] = 0.3, 0.1
    assert draws(x, [0, LARGEST_NUMBER], **options) == [first, last]
    masked = np.where(x > -inf, x, dtype(nan))
    assert draws(masked, [0, LARGEST_NUMBER], where=x > -inf, **options) == [first, last]


@pytest.mark.parametrize("length", LENGTHS)
def test_a_faint_tail_keeps_its_mass(isa, length):
    x = np.full(length, -35, np.float32)
    x[0] = 0
    each = np.exp(-35)  # Half of the tail lies beyond the first number, and none beyond the second.
    middle, winner = draws(x, [1 - each * (length - 1) / 2, 1 - each * length * 1.1])
    assert abs(middle - length / 2) <= 1 + length / 1000 and winner == 0


@pytest.mark.parametrize("length", [4, 10, 1000, 140_000])
@pytest.mark.parametrize("value", [0, 1.3, -1e30])
def test_equal_logits_keep_the_lowest_indices(isa, dtype, length, value):
    x, ends = np.full(length, value, dtype), [0, LARGEST_NUMBER]
    assert draws(x, ends, top_k=3) == [0, 2]
    assert draws(x, ends, top_p=0.5) == [0, length // 2 - 1]
    assert draws(x, ends, top_p=0.1) == [0, max(0, length // 10 - 1)]
    assert draws(x, ends, top_p=0.5 + 1e-9) == [0, length // 2]
    assert draws(x, ends, top_k=4, top_p=0.75) == [0, 2]
    assert draws(x, ends, top_p=1e-300) == [0, 0]
    assert draws(x, ends, top_p=1, min_p=1, top_k=10**30) == [0, length - 1]


@child.in_new_process
def test_top_p_just_below_1_returns():
    """Rounding may withhold the last of the mass. A process of its own can be stopped."""
    rng = np.random.default_rng(0)
    check_draws(rng, np.float32([[0] + [-15] * 6 + [-16] * 5]), top_p=LARGEST_NUMBER)
    for shape, dtype in itertools.product([(1000, 100), (20, 3000)], ["f2", "f4", "f8"]):
        check_draws(rng, rng.normal(0, 8, shape).astype(dtype), top_p=LARGEST_NUMBER)


@pytest.mark.parametrize("sign", [1, -1])
def test_top_p_among_logits_that_crowd_towards_0(isa, dtype, sign):
    """All have the same mass, and bins of equal width would hardly part them."""
    x = np.sort(sign * np.geomspace(np.finfo(dtype).tiny, 1e-20, 4000).astype(dtype))[::-1]
    for kept in (100, 2000, 3900):
        assert draws(x, [0, LARGEST_NUMBER], top_p=(kept - 0.5) / len(x)) == [0, kept - 1]


@pytest.mark.parametrize("length", LENGTHS[:2])
def test_each_filter_at_its_edge(isa, dtype, length):
    x, last = np.full(length, -inf, dtype), [LARGEST_NUMBER]
    x[:4] = np.log([1, 0.5, 0.25, 0.25])
    for options, kept in [
        ({"top_k": 3}, 3),
        ({"top_k": 5}, 4),
        ({"top_p": 0.7499}, 2),
        ({"top_p": 0.7501}, 3),
        ({"top_k": 2, "top_p": 0.66}, 1),  # of the renormalised mass
        ({"top_k": 2, "top_p": 0.67}, 2),
        ({"top_p": 0.7, "min_p": 0.4}, 2),  # min_p comes after top_p
        ({"min_p": 0}, 4),
        ({"min_p": 0.5}, 2),
        ({"min_p": 0.5001}, 1),
        ({"min_p": 0.4, "temperature": 2}, 4),
    ]:
        assert draws(x, last, **options) == [kept - 1], options
    x[:4] = 1e8, 1e8 - 8, 1e8 - 16, 1e8 - 24  # In float32, max + log(min_p) rounds to the second.
    assert draws(x, last, min_p=np.exp(-5)) == [0]


@pytest.mark.parametrize("length", LENGTHS)
def test_temperature_0_is_argmax(rng, isa, dtype, length):
    x = np.round(plain_logits(rng, (3, length), dtype))
    assert np.array_equal(sc.sample(x, temperature=0, top_k=5, top_p=0.9), x.argmax(-1))
    assert not sc.sample(np.zeros_like(x), temperature=0).any()
    used, advanced = np.random.default_rng(7), np.random.default_rng(7)
    assert np.array_equal(sc.sample(x, temperature=0, rng=used), x.argmax(-1))
    assert used.random() == advanced.random(len(x) + 1)[-1]
    assert draws(dtype([1, 7, 7]), [0, LARGEST_NUMBER], top_k=1) == [1, 1]


@pytest.mark.parametrize("order", "CF")
def test_argmax_at_every_column(isa, dtype, order):
    """The maximum comes again in each later column, and once more beside a NaN."""
    for length in (1, 15, 16, 63, 64, 65, 130, 600):
        x = np.array(np.triu(np.ones((length, length), dtype)) - 2, order=order)
        assert np.array_equal(sc.sample(x, temperature=0), np.arange(length))
        assert np.array_equal(sc.sample(x[0] + np.eye(length), top_k=1), np.arange(length))
        for column in range(0, length, 7):
            spoiled = x.copy(order)
            spoiled[-1, column] = nan
            with pytest.raises(ValueError, match=rf"position \(?{length - 1}\b"):
                sc.sample(spoiled, temperature=0)


@pytest.mark.parametrize(("shape", "axis"), [((2, 300_000), 1), ((5000, 40), 0)], ids=str)
def test_argmax_of_several_segments(rng, isa, dtype, shape, axis):
    x, where = np.round(plain_logits(rng, shape, dtype)), rng.random(shape) < 0.5
    drawn = sc.sample(x, axis, temperature=0, where=where)
    assert np.array_equal(drawn, np.where(where, x, -inf).argmax(axis))
    ends = rng.choice(dtype([-inf, np.finfo(dtype).min, np.finfo(dtype).max]), shape)
    assert np.array_equal(sc.sample(ends, axis, temperature=0), ends.argmax(axis))
    x[1, 1] = nan
    with pytest.raises(ValueError, match="without a distribution"):
        sc.sample(x, axis, temperature=0)


def test_the_random_numbers_take_no_memory_of_their_own():
    x = np.broadcast_to(np.float32([0, 0]), (4_000_000, 2))
    tracemalloc.start()
    try:
        drawn = sc.sample(x, rng=7)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < drawn.nbytes + 2**20
    assert np.array_equal(drawn, np.random.default_rng(7).random(len(x)) >= 0.5)


@pytest.mark.parametrize("length", [12, 200])
@pytest.mark.parametrize("options", [{}, {"top_k": 9}, {"top_p": 0.8}], ids=str)
def test_frequencies(rng, length, options):
    x, count = rng.normal(0, 1, length).astype(np.float32), 40_000
    drawn = sc.sample(np.broadcast_to(x, (count, length)), rng=rng, **options)
    seen = np.bincount(drawn, minlength=length)
    expected = count * reference.filtered_softmax(x, **options).astype(float)
    kept = expected > 0
    chi_squared, freedom = ((seen - expected)[kept] ** 2 / expected[kept]).sum(), kept.sum() - 1
    assert not seen[~kept].any() and chi_squared < freedom + 5 * np.sqrt(2 * freedom)


@pytest.mark.parametrize("options", [{}, {"top_k": 4}, {"top_p": 0.7}], ids=str)
def test_every_axis_and_layout(rng, isa, options):
    for shape in [(5, 9, 37), (2, 600, 5), (140, 18)]:
        x = plain_logits(rng, shape)
        for axis in range(x.ndim):
            expected = sc.sample(np.moveaxis(x, axis, -1).copy(), rng=1, **options)
            for name, layout in LAYOUTS.items():
                drawn = sc.sample(layout(x), axis, rng=1, **options)
                assert drawn.dtype == np.intp and np.array_equal(drawn, expected), (axis, name)


@pytest.mark.parametrize("element_type", ELEMENT_TYPES, ids=str)
def test_every_dtype(rng, element_type):
    for shape in [(40, 7), (5, 300)]:
        x = logits_of_type(rng, shape, element_type)
        expected = sc.sample(x.astype(np.float64), top_k=5, rng=1)
        assert np.array_equal(sc.sample(x, top_k=5, rng=1), expected)


def test_scalars_empty_batches_and_masked_arrays():
    assert type(sc.sample([0, 1])) is np.intp
    assert sc.sample(np.zeros((0, 3))).shape == sc.sample(np.zeros((0, 0))).shape == (0,)
    assert sc.sample(np.ma.masked_invalid([nan, 0, inf])) == 1


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("options", [*FILTERS[:5], {"min_p": 0.5}, {"temperature": 0}], ids=str)
def test_a_row_without_a_distribution(rng, isa, length, options):
    x = plain_logits(rng, (2, 2, length), np.float32)
    with pytest.raises(ValueError, match=r"position \(1, 0\)"):
        sc.sample(x, where=np.array([True, False])[:, None, None], **options)
    for columns, value in [(-1, nan), (length // 2, inf), (slice(None), -inf)]:
        spoiled = x.copy()
        spoiled[1, 1, columns] = value
        with pytest.raises(ValueError, match=r"position \(1, 1\)"):
            sc.sample(spoiled, **options)


def test_rows_without_entries():
    for shape in [(0,), (2, 0)]:
        with pytest.raises(ValueError, match="without a distribution"):
            sc.sample(np.zeros(shape))


@pytest.mark.parametrize(
    ("error", "name", "value"),
    [
        *((ValueError, "top_k", value) for value in (0, -1)),
        *((TypeError, "top_k", value) for value in (2.0, True, "3")),
        *((ValueError, "top_p", value) for value in (0, 1.5, -0.1, nan, "0.9")),
        *((ValueError, "min_p", value) for value in (-0.1, 1.5, nan)),
        *((ValueError, "temperature", value) for value in (-1, 1e-40, inf, nan)),
        *((TypeError, "rng", value) for value in (1.5, "seed")),
        (ValueError, "rng", -1),
        *((TypeError, "axis", value) for value in (None, (0,))),
    ],
)
def test_bad_options(error, name, value):
    with pytest.raises(error) as caught:
        sc.sample([0.0, 1.0], **{name: value})
    assert f"{name} is {value!r}" in str(caught.value)


@pytest.mark.parametrize("top_p", [0, 1.5, -1, "0.9"])
def test_the_advice_for_top_p_leaves_out_0(top_p):
    with pytest.raises(ValueError, match=r"in \(0, 1\]"):
        sc.sample([0.0, 1.0], top_p=top_p)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@child.in_new_process
def test_a_forked_child_does_not_repeat_unseeded_draws():
    x, (read, write) = np.zeros((20, 256)), os.pipe()
    sc.sample(x)
    is_child = os.fork() == 0
    drawn = sc.sample(x).astype(np.uint8).tobytes()
    if is_child:
        os._exit(os.write(write, drawn) != len(drawn))
    os.wait()
    assert os.read(read, len(drawn)) != drawn


@pytest.mark.parametrize("shape", [(3000, 9), (9, 3000), (1, 140_001)])
def test_logits_that_another_thread_changes(rng, isa, shape):
    """Each pass may see other values than the last. Any result will do, but no wild index."""
    x, done = plain_logits(rng, shape, np.float32), threading.Event()
    versions = [x.copy(), x - 500, np.sort(x), np.round(x), -inf, x * 1e30, 0, nan]

    def change():
        for version in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(versions)):
            x[...] = version

    writer = threading.Thread(target=change)
    writer.start()
    try:
        calls = [
            *distribution_calls(x, x[:, ::-1]),
            *(("sample", (x,), {"size": 3} | options) for options in FILTERS[:5]),
            *(("sampling_mask", (x,), options) for options in FILTERS[:5]),
        ]
        for name, args, options in calls * 8:
            try:
                result = getattr(sc, name)(*args, **options)
            except ValueError as error:
                assert "without a distribution" in str(error)
                continue
            if name in ("sample", "top_k"):
                indices = as_tuple(result)[-1]
                assert 0 <= indices.min() <= indices.max() < shape[1]
    finally:
        done.set()
        writer.join()
