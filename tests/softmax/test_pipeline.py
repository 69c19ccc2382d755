"""A loop also reads the next tile and writes the last. No bit may show where a tile stood."""

import numpy as np
import pytest
from bounds import check_loss, check_softmax_family
from inputs import CROSS_ENTROPY, SOFTMAX_FAMILY, as_tuple, labels_for, plain_logits, same_bits

import softmax_c as sc

pytestmark = pytest.mark.usefixtures("isa")


@pytest.fixture(autouse=True)
def one_thread(set_threads):
    """Threads would take so few tiles each that most had no neighbour on one side."""
    set_threads(1)


def per_row(name, x, labels, axis=-1, **options):
    if name in CROSS_ENTROPY:
        return as_tuple(getattr(sc, name)(x, labels, axis, reduction="none", **options))
    return as_tuple(getattr(sc, name)(x, axis, **options))


def with_odd_rows(rng, shape, dtype):
    """Mostly plain rows, so that tiles of both kinds follow each other."""
    x = plain_logits(rng, shape, dtype)
    for value in 1e10, -np.inf, np.nan:
        x[rng.integers(len(x))] += value
    return x


@pytest.mark.parametrize(
    "shape", [(1100, 64), (900, 83), (300, 365), (21, 4096), (21, 4097)], ids=str
)
@pytest.mark.parametrize("masked", [False, True])
def test_rows_have_the_bits_of_a_call_of_their_own(rng, dtype, shape, masked):
    x = with_odd_rows(rng, shape, dtype)
    labels, live = rng.integers(shape[1], size=len(x)), rng.random(shape) < 0.7
    live[len(x) // 2] = False
    for name in SOFTMAX_FAMILY + CROSS_ENTROPY:
        whole = per_row(name, x, labels, where=live if masked else None)
        pieces = [
            per_row(name, x[rows], labels[rows], where=live[rows] if masked else None)
            for rows in np.array_split(np.arange(len(x)), 21)
        ]
        assert same_bits(whole, tuple(map(np.concatenate, zip(*pieces, strict=True)))), name


@pytest.mark.parametrize(
    ("shape", "axis"), [((900, 83), 1), ((12, 4100), 1), ((70, 1024), 0)], ids=str
)
def test_a_masked_gradient_with_padding_and_one_masked_label(rng, dtype, shape, axis):
    x, live = plain_logits(rng, shape, dtype), rng.random(shape) < 0.7
    labels = labels_for(rng, x, axis)
    rows = np.moveaxis(live, axis, -1)
    rows[np.arange(len(rows)), labels] = True
    rows[1::5] = rows[len(rows) // 2, labels[len(rows) // 2]] = False
    x[~live] = np.nan
    for reduction in "none", "mean":
        check_loss("cross_entropy", x, labels, axis, where=live, reduction=reduction)
    assert not sc.cross_entropy_and_grad(x, labels, axis, where=live)[1][~live].any()


@pytest.mark.parametrize("shape", [(900, 83), (12, 4100)], ids=str)
def test_a_bias_gives_the_bits_of_the_ready_sum(rng, dtype, shape):
    x, live = with_odd_rows(rng, shape, dtype), rng.random(shape) < 0.7
    for of_bias in shape, shape[1:], (shape[0], 1), ():
        bias = rng.normal(size=of_bias).astype(dtype)
        for name in SOFTMAX_FAMILY:
            for where in None, live, live[0]:
                expected = per_row(name, x + bias, None, where=where)
                assert same_bits(per_row(name, x, None, bias=bias, where=where), expected), name


def test_edited_rows_with_every_ending(rng, dtype):
    """The next tile's logits take the place of this one's, partial vectors included."""
    for length in range(64, 128):
        x, bias = plain_logits(rng, (2, 260, length), dtype)
        live = rng.random(x.shape) < 0.9
        for name in SOFTMAX_FAMILY:
            expected = per_row(name, np.where(live, x + bias, -np.inf), None)
            assert same_bits(per_row(name, x, None, bias=bias, where=live), expected), (
                name,
                length,
            )


@pytest.mark.parametrize("shape", [(3, 5, 1000), (2, 21, 643), (1, 70, 528)], ids=str)
def test_columns_whose_lines_end_in_a_narrower_tile(rng, dtype, shape):
    x = plain_logits(rng, shape, dtype)
    x[0, :, 300] += 1e10
    for options in {}, {"where": rng.random(shape) < 0.9}:
        check_softmax_family(x, 1, **options)
        check_loss("cross_entropy", x, labels_for(rng, x, 1), 1, **options)


@pytest.mark.parametrize(("shape", "axis"), [((700, 100), 1), ((21, 2000), 0)], ids=str)
def test_in_place_and_into_other_layouts(rng, dtype, shape, axis):
    x = plain_logits(rng, shape, dtype)
    labels = labels_for(rng, x, axis)
    for name in "softmax", "log_softmax", "cross_entropy_and_grad":
        expected, copy = per_row(name, x, labels, axis), x.copy()
        assert same_bits(per_row(name, copy, labels, axis, out=copy), expected)
        assert same_bits(per_row(name, x, labels, axis, out=np.empty_like(x, order="F")), expected)


@pytest.mark.parametrize("length", [4100, 70001])
def test_an_output_that_is_streamed_past_the_cache(rng, length):
    rows = plain_logits(rng, (7, length), np.float32)
    x = np.tile(rows, (2**23 // rows.size + 1, 1))
    labels, out = np.arange(len(x)) % 7, np.zeros_like(x)
    for name in "softmax", "log_softmax", "cross_entropy_and_grad":
        per_row(name, x, labels, out=out)
        assert (out.reshape(-1, *rows.shape) == per_row(name, rows, labels[:7])[-1]).all()


@pytest.mark.parametrize("length", [63, 1000, 4096])
def test_a_flat_tail_at_any_depth(dtype, length):
    """Equal terms that vanish beside the sum's first part all pile up in its second."""
    x = np.repeat(np.linspace(-20, 0, 83)[:, None], length, 1).astype(dtype)
    x[:, 0] = 0
    check_softmax_family(x)
