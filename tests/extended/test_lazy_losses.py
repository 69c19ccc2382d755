"""A Dask array's cross-entropy is the eager one with `dtype`, padded rows and masked chunks."""

import dask.array as da
import numpy as np
import pytest
from bounds import assert_meets, expect
from inputs import plain_logits, soft_targets

import softmax_c as sc

pytestmark = [
    pytest.mark.parametrize("reduction", ["none", "sum", "mean"]),
    pytest.mark.parametrize("chunks", [(5, 40), (5, 13), (12, 2)], ids=str),
]


def assert_lazy_loss(result, dtype, expected):
    computed = result.compute(scheduler="synchronous")
    assert result.dtype == computed.dtype == dtype
    assert_meets(computed, expected)


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_padded_rows(rng, dtype, smoothing, chunks, reduction):
    x, live = plain_logits(rng, (12, 40), dtype), rng.random((12, 40)) < 0.6
    live[[2, 7]], live[3, :26] = False, False
    options = {"label_smoothing": smoothing, "reduction": reduction}
    for target in (live.argmax(1), soft_targets(rng, x) * live):
        for where in (live, live.any(1, keepdims=True)):
            expected = expect("cross_entropy", x, target, where=where, **options)
            masked = np.ma.array(np.where(where, x, np.nan), mask=~np.broadcast_to(where, x.shape))
            for result in (
                sc.cross_entropy(da.from_array(x, chunks), target, where=where, **options),
                sc.cross_entropy(da.from_array(masked, chunks), target, **options),
                sc.cross_entropy(masked, da.from_array(target), **options),
            ):
                assert_lazy_loss(result, dtype, expected)


@pytest.mark.parametrize(
    ("given", "requested", "wanted"),
    [("f2", None, "f4"), ("f4", "f8", "f8"), ("f8", "f4", "f4"), ("f4", "f2", "f2")],
)
def test_dtype(rng, given, requested, wanted, chunks, reduction):
    x, labels = plain_logits(rng, (12, 40), given), rng.integers(40, size=12)
    result = sc.cross_entropy(
        da.from_array(x, chunks), labels, reduction=reduction, dtype=requested
    )
    assert_lazy_loss(result, wanted, expect("cross_entropy", x, labels, reduction=reduction))
