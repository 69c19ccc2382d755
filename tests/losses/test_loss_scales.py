"""Tiny, huge and infinite losses keep their bounds, as do those of half-precision logits."""

import numpy as np
import pytest
from bounds import check, check_loss
from inputs import HALVES, labels_for, log_uniform, one_hot, plain_logits, same_bits, soft_targets
from numpy.testing import assert_allclose

import softmax_c as sc

pytestmark = pytest.mark.usefixtures("isa")
each_reduction = pytest.mark.parametrize("reduction", ["none", "sum", "mean"])


@each_reduction
@pytest.mark.parametrize("lead", [19, 40, 80, 120, 140, 720, 1e4])
def test_a_label_that_is_far_ahead(rng, dtype, lead, reduction):
    x, labels = plain_logits(rng, (70, 3), dtype), rng.integers(3, size=70)
    x[np.arange(70), labels] += lead
    for target in (labels, np.where(one_hot(labels, x.shape), 0.5, 0).astype(dtype)):
        for weight in (None, 1e-25, 1, 1e17):
            by_row = None if weight is None else weight * rng.random(70)
            check_loss("cross_entropy", x, target, reduction=reduction, sample_weight=by_row)


@each_reduction
@pytest.mark.parametrize("low", [-np.inf, -1e9, -1e30])
@pytest.mark.parametrize("temperature", [1.0, 1e-4])
def test_targets_on_masked_logits(rng, dtype, temperature, low, reduction):
    x = plain_logits(rng, (70, 5), dtype)
    labels, soft = labels_for(rng, x), soft_targets(rng, x)
    x[::3, 1:3] = low
    options = {"reduction": reduction, "temperature": temperature}
    for target, smoothing in [(labels, 0), (labels, 0.1), (soft, 0)]:
        check_loss("cross_entropy", x, target, label_smoothing=smoothing, **options)


@pytest.mark.parametrize("classes", [2**15, 2**15 + 1])
def test_the_mean_of_many_uniform_rows(classes):
    x = np.broadcast_to(np.float32(0), (64, classes)).copy(order="F")
    assert_allclose(sc.cross_entropy(x, np.zeros(64, int)), np.log(classes), rtol=3e-7)


def test_a_row_keeps_its_bits_beside_a_much_larger_weight(rng):
    x, weights = plain_logits(rng, (50, 4), np.float32), log_uniform(rng, 1e-30, 1e-25, 50)
    options = {"target": labels_for(rng, x), "reduction": "none", "temperature": 0.7}
    before = sc.cross_entropy_and_grad(x, sample_weight=weights, **options)
    weights[-1] = 1e15
    after = sc.cross_entropy_and_grad(x, sample_weight=weights, **options)
    assert all(same_bits(a[:-1], b[:-1]) for a, b in zip(before, after, strict=True))


@pytest.mark.parametrize("shape", [(65, 151_936), (9, 300_000)])
def test_long_one_hot_rows_keep_their_bits_beside_a_soft_one(rng, shape):
    x = 3 * rng.standard_normal(shape, np.float32)
    target = one_hot(rng.integers(shape[1], size=len(x)), shape).astype(np.float32)
    before = sc.cross_entropy(x, target, reduction="none")
    before_grad = sc.cross_entropy_and_grad(x[-9:], target[-9:], reduction="none")[1]
    target[-1] = 1 / shape[1]
    assert same_bits(before[:-1], sc.cross_entropy(x, target, reduction="none")[:-1])
    after_grad = sc.cross_entropy_and_grad(x[-9:], target[-9:], reduction="none")[1]
    assert same_bits(before_grad[:-1], after_grad[:-1])


@pytest.mark.parametrize("half", HALVES, ids=str)
def test_losses_of_half_precision_are_float32(half):
    x, labels = np.zeros((2048, 20), half), np.zeros(2048, int)
    assert_allclose(sc.cross_entropy(x, labels, reduction="none").mean(), np.log(20), rtol=1e-6)
    close = np.array([[0, 0.5, 9], [0, 0.515625, 9]], half)
    losses, _ = check("cross_entropy_and_grad", close, [1, 1], reduction="none")
    assert_allclose(losses, [8.5003268, 8.4847050], rtol=2e-7)
    check("binary_cross_entropy_and_grad", close, close > 1, reduction="none")
    step = sc.linear_cross_entropy_and_grad(close, np.eye(3, dtype=half), [1, 1], reduction="none")
    assert step.coef.dtype == half and same_bits(step.loss, losses)


def test_a_loss_beyond_the_range_of_float16():
    assert sc.cross_entropy(np.float16([[4e4, -4e4]]), [1], reduction="none") == 80_000


@each_reduction
@pytest.mark.parametrize("size", [1e-42, 1e-35, 1e35])
def test_binary_float32_weights_of_one_scale(rng, size, reduction):
    x = rng.uniform(-130, 130, 500).astype(np.float32)
    weights = (size * rng.uniform(0.5, 1, 500)).astype(np.float32)
    for target in (x > 0, x < 0, rng.random(500, np.float32)):
        check_loss("binary_cross_entropy", x, target, sample_weight=weights, reduction=reduction)
