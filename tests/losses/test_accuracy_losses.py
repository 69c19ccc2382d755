"""Cross-entropy and its gradient keep their bounds, with every option and near underflow."""

import itertools

import numpy as np
import pytest
import reference
from bounds import check_loss
from inputs import (
    KINDS,
    SMALL_SWEEPS,
    SWEEPS,
    TEMPERATURES,
    hard_logits,
    labels_for,
    one_hot,
    plain_logits,
    soft_targets,
    weights,
)

import softmax_c as sc

pytestmark = pytest.mark.usefixtures("isa")


def check_rows(x, labels, axis=-1, **options):
    check_loss("cross_entropy", x, labels, axis, reduction="none", **options)


def test_every_row_length(rng, dtype):
    for length in range(1, 301):
        x = hard_logits(rng, (17 if length <= 70 else 2, length), dtype)
        check_rows(x, labels_for(rng, x))


def test_every_row_length_with_distributions(rng, dtype):
    for length in range(2, 301):
        x = hard_logits(rng, (17 if length <= 40 else 1, length), dtype)
        check_rows(x, soft_targets(rng, x))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("length", [2, 17, 67])
def test_label_and_winner_at_every_position(rng, dtype, length, axis):
    x = plain_logits(rng, (length, length), dtype) + dtype(40) * np.eye(length, dtype=dtype)
    check_rows(x, np.arange(length), axis)
    check_rows(x, np.arange(length)[::-1], axis)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_row(rng, dtype, kind):
    for shape, axis in [((1000, 2), -1), *SMALL_SWEEPS.values()]:
        x = hard_logits(rng, shape, dtype, axis, kind)
        check_rows(x, labels_for(rng, x, axis), axis)


@pytest.mark.parametrize("sweep", SMALL_SWEEPS)
def test_one_hot_rows_are_as_accurate_as_indices(rng, dtype, sweep):
    shape, axis = SWEEPS[sweep]
    x = hard_logits(rng, shape, dtype, axis, "confident")
    check_rows(x, one_hot(labels_for(rng, x, axis), shape, axis).astype(dtype), axis)


@pytest.mark.parametrize("case", ["winner", "smoothed and weighted", "soft"])
@pytest.mark.parametrize("length", [140_001, 262_201])
def test_long_row(rng, dtype, case, length):
    x = hard_logits(rng, (length,), dtype, kind="confident")
    if case == "winner":
        check_rows(x, x.argmax())
    elif case == "soft":
        check_rows(x, soft_targets(rng, x), temperature=0.7)
    else:
        check_rows(x, len(x) - 1, label_smoothing=0.1, class_weight=weights(rng, len(x)))


@pytest.mark.parametrize("temperature", TEMPERATURES)
def test_temperature(rng, dtype, temperature):
    for shape, axis in SMALL_SWEEPS.values():
        x = hard_logits(rng, shape, dtype, axis, temperature=temperature)
        check_rows(x, labels_for(rng, x, axis), axis, temperature=temperature)


@pytest.mark.parametrize("temperature", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("weight", [1e-6, 1e6])
@pytest.mark.parametrize("kind", ["barely_a_tail", "underflowing"])
def test_extreme_weights_near_underflow(rng, dtype, kind, weight, temperature):
    for shape, axis in [((100, 3), 1), ((20, 70), 1), ((2100, 2), 0)]:
        x = hard_logits(rng, shape, dtype, axis, kind, temperature)
        options = {"class_weight": np.full(shape[axis], weight), "sample_weight": weight}
        check_rows(x, x.argmax(axis), axis, temperature=temperature, **options)


@pytest.mark.parametrize("temperature", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("weight", [None, 1e6])
def test_targets_from_a_confident_teacher(rng, dtype, weight, temperature):
    """The targets' tail is as small as the probabilities', and may lie below float32's range."""
    for shape, axis in [((200, 3), 1), ((30, 70), 1), ((2100, 2), 0)]:
        x = hard_logits(rng, shape, dtype, axis, "barely_a_tail", temperature)
        teacher = reference.softmax(x, axis, temperature=temperature)
        for label_type in {dtype, np.float64}:
            shares = teacher.astype(label_type)
            check_rows(x, shares, axis, temperature=temperature, sample_weight=weight)


@pytest.mark.parametrize("temperature", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("weight", [1e-6, 1e6])
def test_extreme_weights_near_overflow(rng, dtype, weight, temperature):
    for shape in [(50, 3), (10, 70)]:
        x = (rng.uniform(-0.4, 0.4, shape) * float(np.finfo(dtype).max)).astype(dtype)
        options = {"temperature": temperature, "sample_weight": weight}
        check_rows(x, labels_for(rng, x), **options)
        check_rows(x, labels_for(rng, x), label_smoothing=0.1, **options)
        check_rows(x, soft_targets(rng, x), **options)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("soft", [False, True], ids=["indices", "distributions"])
def test_every_combination_of_options(rng, dtype, soft, reduction):
    for shape, axis in [((40, 5), 1), ((6, 70), 1), ((2, 9, 17), 1)]:
        choices = {
            "temperature": 0.37,
            "class_weight": weights(rng, shape[1]),
            "sample_weight": weights(rng, shape[:1] + shape[2:]),
            "label_smoothing": 0.1,
        } | ({} if soft else {"ignore_index": 2})
        for chosen in itertools.product([False, True], repeat=len(choices)):
            options = dict(itertools.compress(choices.items(), chosen))
            # One huge or infinite row would hide all others in a total.
            kind = None if reduction == "none" else rng.choice(["plain", "confident", "offset"])
            x = hard_logits(rng, shape, dtype, axis, kind, options.get("temperature", 1))
            labels = soft_targets(rng, x, axis) if soft else labels_for(rng, x, axis)
            check_loss("cross_entropy", x, labels, axis, reduction=reduction, **options)


@pytest.mark.parametrize("smoothing", [1e-9, 0.1, 0.9, 1.0])
def test_smoothing(rng, dtype, smoothing):
    for shape, axis in [((120, 5), 1), ((24, 70), 1), ((2100, 3), 0)]:
        x = hard_logits(rng, shape, dtype, axis)
        check_rows(x, labels_for(rng, x, axis), axis, label_smoothing=smoothing)
        check_rows(x, soft_targets(rng, x, axis), axis, label_smoothing=smoothing)


@pytest.mark.parametrize("reduction", ["sum", "mean"])
def test_total_of_many_equal_rows(dtype, reduction):
    x = np.tile(np.array([0.3, -1.1], dtype), (60_000, 1))
    labels, weight = np.zeros(len(x), int), np.full(len(x), 0.1, dtype)
    check_loss("cross_entropy", x, labels, reduction=reduction, sample_weight=weight)


@pytest.mark.parametrize("reduction", ["sum", "mean"])
def test_total_of_rows_that_each_underflow(dtype, reduction):
    gap = 1 - np.log(np.finfo(dtype).smallest_subnormal)
    x, labels = np.tile(np.array([gap, 0], dtype), (1000, 1)), np.zeros(1000, int)
    check_loss("cross_entropy", x, labels, reduction=reduction)
    check_loss("cross_entropy", x, labels, reduction=reduction, sample_weight=1e-6)


def test_mean_of_rows_whose_sum_overflows(dtype):
    x = np.tile(np.array([np.finfo(dtype).max / 4, 0], dtype), (100, 1))
    check_loss("cross_entropy", x, np.ones(100, int))


def test_class_weights_keep_a_tiny_target():
    logits, tiny = np.float32([0, -np.inf]), np.float32([1, 1e-45])
    assert sc.cross_entropy(logits, tiny, class_weight=[1, 1]) == np.inf
