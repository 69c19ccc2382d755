"""Gradients are those of the losses, and each fused call agrees with the separate ones."""

import numpy as np
import pytest
from inputs import SWEEPS, labels_for, one_hot, plain_logits, soft_targets
from numpy.testing import assert_allclose, assert_array_equal
from reference import logsumexp_scale, ulp_error

import softmax_c as sc

each_reduction = pytest.mark.parametrize("reduction", ["none", "sum", "mean"])


def assert_gradient(grad, function, x, step=1e-5):
    """`grad` matches the central differences of the sum of `function` at `x`."""
    nudges = step * np.eye(x.size).reshape(x.size, *x.shape)
    slopes = [np.sum(function(x + nudge) - function(x - nudge)) / (2 * step) for nudge in nudges]
    assert_allclose(grad, np.reshape(slopes, x.shape), rtol=1e-6, atol=1e-8)


@each_reduction
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("soft", [False, True], ids=["indices", "unnormalised distributions"])
@pytest.mark.parametrize("with_options", [False, True])
def test_cross_entropy(rng, with_options, soft, axis, reduction):
    x = plain_logits(rng, (3, 4, 5))
    labels = rng.random(x.shape) if soft else labels_for(rng, x, axis)
    options = {"axis": axis, "reduction": reduction}
    if with_options:
        options |= {
            "temperature": 1.7,
            "class_weight": rng.random(x.shape[axis]),
            "sample_weight": rng.random(x.sum(axis).shape),
            "label_smoothing": 0.2,
            "ignore_index": None if soft else 1,
        }
    _, grad = sc.cross_entropy_and_grad(x, labels, **options)
    assert_gradient(grad, lambda x: sc.cross_entropy(x, labels, **options), x)


@each_reduction
@pytest.mark.parametrize("with_weights", [False, True])
def test_binary_cross_entropy(rng, with_weights, reduction):
    x, labels = plain_logits(rng, (6, 5)), rng.choice([0, 1, 0.3], (6, 5))
    options = {"reduction": reduction}
    if with_weights:
        options |= {"pos_weight": 3 * rng.random(5), "sample_weight": rng.random((6, 1))}
    _, grad = sc.binary_cross_entropy_and_grad(x, labels, **options)
    assert_gradient(grad, lambda x: sc.binary_cross_entropy(x, labels, **options), x)


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("axis", [0, -1, (0, 2), None])
@pytest.mark.parametrize("temperature", [1.0, 0.6])
def test_backward(rng, name, axis, temperature):
    x, upstream = plain_logits(rng, (2, 3, 4, 2))
    forward, backward = getattr(sc, name), getattr(sc, name + "_backward")
    options = {"axis": axis, "temperature": temperature}
    grad = backward(upstream, forward(x, **options), **options)
    assert_gradient(grad, lambda x: upstream * forward(x, **options), x)


def test_linear_cross_entropy(rng):
    point = {"features": rng.normal(size=(2, 3, 4)), "coef": rng.normal(size=(5, 4))}
    point["intercept"] = rng.normal(size=5)
    options = {"target": rng.integers(5, size=(2, 3)), "temperature": 1.7, "label_smoothing": 0.2}
    result = sc.linear_cross_entropy_and_grad(**point, **options, features_grad=True)
    for key, value in point.items():
        assert_gradient(
            getattr(result, key),
            lambda moved, key=key: sc.linear_cross_entropy(**point | {key: moved}, **options),
            value,
        )


@pytest.mark.parametrize("sweep", SWEEPS)
def test_fused_calls_agree_with_separate_ones(rng, isa, dtype, sweep):
    """To within the sum of the two sides' bounds."""
    shape, axis = SWEEPS[sweep]
    x = plain_logits(rng, shape, dtype)
    labels, soft = labels_for(rng, x, axis), soft_targets(rng, x, axis)
    hot = one_hot(labels, shape, axis)

    probs, total = sc.softmax_and_logsumexp(x, axis)
    assert_allclose(probs, sc.softmax(x, axis), rtol=10 * np.finfo(dtype).eps)
    assert ulp_error(total, sc.logsumexp(x, axis), logsumexp_scale(x, axis)) <= 10

    losses, grad = sc.cross_entropy_and_grad(x, labels, axis, reduction="none")
    assert ulp_error(losses, sc.cross_entropy(x, labels, axis, reduction="none")) <= 10
    assert ulp_error(losses, sc.cross_entropy(x, hot, axis, reduction="none")) <= 10
    assert ulp_error(losses, -(sc.log_softmax(x, axis) * hot).sum(axis)) <= 10
    assert ulp_error(grad, probs - hot, scale=hot) <= 13

    fused, _ = sc.binary_cross_entropy_and_grad(x, soft)
    assert ulp_error(fused, sc.binary_cross_entropy(x, soft)) <= 16


def test_the_sigmoid_family_is_softmax_over_two_classes(rng, isa, dtype):
    x, labels = rng.uniform(-110, 110, 5000).astype(dtype), rng.integers(2, size=5000)
    pairs = np.stack([np.zeros_like(x), x], axis=1)
    assert ulp_error(sc.sigmoid(x), sc.softmax(pairs)[:, 1]) <= 10
    assert ulp_error(sc.log_sigmoid(x), sc.log_softmax(pairs)[:, 1]) <= 10
    losses, grad = sc.binary_cross_entropy_and_grad(x, labels, reduction="none")
    pair_losses, pair_grad = sc.cross_entropy_and_grad(pairs, labels, reduction="none")
    assert ulp_error(losses, pair_losses) <= 10
    assert ulp_error(grad, pair_grad[:, 1]) <= 16


@pytest.mark.parametrize(
    "options",
    [
        {"ignore_index": 1},
        {"sample_weight": 0},
        {"class_weight": [1, 0, 1]},
        {"class_weight": [1, 0, 1], "label_smoothing": 0.1},
    ],
    ids=str,
)
def test_mean_with_no_weight_is_nan_with_a_zero_gradient(rng, dtype, options):
    x = plain_logits(rng, (2, 3), dtype)
    loss, grad = sc.cross_entropy_and_grad(x, [1, 1], **options)
    assert np.isnan(loss) and np.isnan(sc.cross_entropy(x, [1, 1], **options))
    assert_array_equal(grad, 0)


def test_binary_mean_with_no_weight_is_nan_with_a_zero_gradient(rng, dtype):
    x = plain_logits(rng, 9, dtype)
    loss, grad = sc.binary_cross_entropy_and_grad(x, x > 0, sample_weight=np.zeros(9))
    assert np.isnan(loss)
    assert_array_equal(grad, 0)
