"""The two-class functions keep their bounds in both tails."""

import itertools

import numpy as np
import pytest
import reference
from bounds import check, check_loss
from inputs import (
    SIGMOID,
    elementwise_logits,
    log_uniform,
    plain_logits,
    same_bits,
    vanishing_gap,
    weights,
)

import softmax_c as sc

pytestmark = pytest.mark.usefixtures("isa")


@pytest.mark.parametrize("name", SIGMOID)
def test_sigmoids(rng, dtype, name):
    check(name, elementwise_logits(rng, 120_000, dtype))


def test_every_length(rng, dtype):
    for length in range(1, 140):
        x = plain_logits(rng, length, dtype)
        check("sigmoid", x)
        check("log_sigmoid", x)
        check_loss("binary_cross_entropy", x, rng.random(length) < 0.5)


@pytest.mark.parametrize("soft", [False, True], ids=["hard", "soft"])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_binary_loss_with_every_combination_of_options(rng, dtype, reduction, soft):
    shape = (300, 21)
    x = elementwise_logits(rng, shape, dtype)
    if reduction != "none":
        x = x.clip(-vanishing_gap(dtype), vanishing_gap(dtype))  # Or one term would be the total.
    labels = (rng.random(shape) ** 3 if soft else rng.integers(2, size=shape)).astype(dtype)
    choices = {"pos_weight": weights(rng, 21), "sample_weight": weights(rng, (300, 1))}
    for chosen in itertools.product([False, True], repeat=2):
        options = dict(itertools.compress(choices.items(), chosen))
        check_loss("binary_cross_entropy", x, labels, reduction=reduction, **options)


@pytest.mark.parametrize("weight", [1e-6, 1e6])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_extreme_weights_near_underflow(rng, dtype, reduction, weight):
    gap = vanishing_gap(dtype)
    x = (rng.uniform(gap - 47, gap, 1000) * rng.choice([-1, 1], 1000)).astype(dtype)
    options = {"reduction": reduction, "pos_weight": weight, "sample_weight": weight}
    check_loss("binary_cross_entropy", x, x > 0, **options)


@pytest.mark.parametrize("weight", [None, 1e-6, 1e6])
def test_targets_from_a_teacher(rng, dtype, weight):
    """Targets as small as the probabilities, which may lie below float32's range."""
    x = elementwise_logits(rng, 3000, dtype)
    options = {"reduction": "none", "pos_weight": weight, "sample_weight": weight}
    for label_type in {dtype, np.float64}:
        check_loss("binary_cross_entropy", x, reference.sigmoid(x).astype(label_type), **options)


@pytest.mark.parametrize("weight", [1e-6, 1e6])
def test_extreme_weights_near_overflow(rng, dtype, weight):
    x = (rng.uniform(-1, 1, 3000) * float(np.finfo(dtype).max)).astype(dtype)
    labels = log_uniform(rng, 1e-30, 10, x.size).clip(max=1).astype(dtype)
    options = {"reduction": "none", "pos_weight": 1 / weight, "sample_weight": weight}
    check_loss("binary_cross_entropy", x, labels, **options)


def test_float64_targets_next_to_0_and_1(dtype):
    """Rounding such a target to float32 would lose all of 1 - target."""
    labels = np.array([1e-12, 1e-7, 1 - 1e-7, 1 - 1e-12])
    x = np.array([-40, -30, 30, 40], dtype)
    check_loss("binary_cross_entropy", x, labels, reduction="none")


@pytest.mark.parametrize("reduction", ["sum", "mean"])
def test_total_of_many_equal_terms(dtype, reduction):
    x = np.full(120_000, 0.3, dtype)
    check_loss("binary_cross_entropy", x, np.ones_like(x), reduction=reduction)


def test_mean_of_terms_whose_sum_overflows(dtype):
    x = np.full(100, np.finfo(dtype).max / 4, dtype)
    check_loss("binary_cross_entropy", x, np.zeros_like(x))


@pytest.mark.parametrize("name", ["sigmoid", "log_sigmoid"])
def test_a_neighbour_that_underflows_changes_no_bit(rng, dtype, name):
    x = rng.uniform(-800, 800, 4000).astype(dtype) * dtype(0.1) ** rng.integers(
        3, size=4000, dtype="i1"
    )
    x = np.sort(np.append(x, dtype(np.nan)))
    mixed = np.stack([x, np.full_like(x, -np.inf)], 1)
    assert same_bits(getattr(sc, name)(mixed)[:, 0], getattr(sc, name)(x))
