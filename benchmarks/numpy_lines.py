"""The lines that people write in NumPy, with the signatures of softmax_c."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .cells import Array


def softmax(x: Array, axis: int = -1, where: Array | None = None) -> Array:
    if where is not None:
        x = np.where(where, x, -np.inf)
    e = np.exp(x - x.max(axis, keepdims=True))
    e /= e.sum(axis, keepdims=True)
    return e


def log_softmax(x: Array, axis: int = -1) -> Array:
    shifted = x - x.max(axis, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis, keepdims=True))
    return shifted


def logsumexp(x: Array, axis: int = -1, bias: Array | None = None) -> Array:
    if bias is not None:
        x = x + bias
    top = x.max(axis, keepdims=True)
    return np.log(np.exp(x - top).sum(axis)) + top.squeeze(axis)


def softmax_and_logsumexp(
    x: Array, axis: int = -1, bias: Array | None = None
) -> tuple[Array, Array]:
    if bias is not None:
        x = x + bias
    top = x.max(axis, keepdims=True)
    e = np.exp(x - top)
    total = e.sum(axis, keepdims=True)
    e /= total
    return e, (np.log(total) + top).squeeze(axis)


def row_losses(x: Array, target: Array, axis: int = -1) -> Array:
    picked = np.take_along_axis(x, np.expand_dims(target, axis), axis).squeeze(axis)
    return logsumexp(x, axis) - picked


def cross_entropy(x: Array, target: Array, axis: int = -1) -> Array:
    return row_losses(x, target, axis).mean()


def cross_entropy_and_grad(x: Array, target: Array, axis: int = -1) -> tuple[Array, Array]:
    labels = np.expand_dims(target, axis)
    grad = softmax(x, axis)
    picked = np.take_along_axis(grad, labels, axis)
    np.put_along_axis(grad, labels, picked - 1, axis)
    grad /= target.size
    return -np.log(picked).mean(), grad


def weighted_loss_and_grad(x: Array, target: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean over the rows of a matrix."""
    labels, shares = (np.arange(len(x)), target), weights / weights.sum()
    grad = softmax(x)
    loss = -np.log(grad[labels]) @ shares
    grad[labels] -= 1
    grad *= shares[:, None]
    return loss, grad


def smoothed(target: Array, x: Array, smoothing: float) -> Array:
    shares = np.full_like(x, smoothing / x.shape[-1])
    shares[np.arange(len(x)), target] += 1 - smoothing
    return shares


def soft_loss_and_grad(x: Array, target: Array) -> tuple[Array, Array]:
    """The mean over the rows of a matrix, whose targets are distributions."""
    log_probs = log_softmax(x)
    return -np.vdot(target, log_probs) / len(x), (np.exp(log_probs) - target) / len(x)


def linear_cross_entropy_and_grad(
    features: Any, coef: Array, target: Array, loss: Callable[..., Any] = cross_entropy_and_grad
) -> tuple[Array, Array]:
    value, grad = loss(features @ coef.T, target)
    return value, grad.T @ features


def softmax_backward(grad: Array, probs: Array) -> Array:
    return probs * (grad - np.einsum("...i,...i", grad, probs)[..., None])


def log_softmax_backward(grad: Array, log_probs: Array) -> Array:
    return grad - np.exp(log_probs) * grad.sum(-1, keepdims=True)


def log_sigmoid(x: Array) -> Array:
    # np.logaddexp is shorter, but it is not vectorised.
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _binary_losses(x: Array, target: Array) -> Array:
    return np.maximum(x, 0) - x * target + np.log1p(np.exp(-np.abs(x)))


def binary_cross_entropy(x: Array, target: Array) -> Array:
    return _binary_losses(x, target).mean()


def binary_cross_entropy_and_grad(x: Array, target: Array) -> tuple[Array, Array]:
    return binary_cross_entropy(x, target), (sigmoid(x) - target) / x.size


def _terms(x: Array, temperature: float) -> Array:
    """Probabilities times a factor per row, which a draw does not need to have removed."""
    shifted = x - x.max(-1, keepdims=True)
    if temperature != 1:
        shifted /= temperature
    return np.exp(shifted, out=shifted)


def _draw(terms: Array, rng: np.random.Generator) -> Any:
    """One index per row. `rng.choice` takes a single row, and is slower than this even there."""
    totals = terms.cumsum(-1)
    if terms.ndim == 1:
        return totals.searchsorted(totals[-1] * rng.random(), "right")
    points = totals[..., -1:] * rng.random((*terms.shape[:-1], 1), np.float32)
    return (totals > points).argmax(-1)


def _pick(indices: Array, places: Any) -> Any:
    if indices.ndim == 1:
        return indices[places]
    return np.take_along_axis(indices, places[..., None], -1)[..., 0]


def _gather(x: Array, indices: Array) -> Array:
    return x[indices] if x.ndim == 1 else np.take_along_axis(x, indices, -1)


def sample(
    x: Array,
    *,
    rng: np.random.Generator,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
) -> Any:
    """A draw with at most one of the filters."""
    if top_k is not None:
        kept = x.argpartition(-top_k)[..., -top_k:]
        return _pick(kept, _draw(_terms(_gather(x, kept), temperature), rng))
    terms = _terms(x, temperature)
    if top_p is not None:
        ranked = np.sort(terms)[..., ::-1]
        totals = ranked.cumsum(-1)
        last = (totals >= top_p * totals[..., -1:]).argmax(-1, keepdims=True)
        terms *= terms >= _gather(ranked, last)
    if min_p is not None:
        terms *= terms >= min_p
    return _draw(terms, rng)


def sample_by_argsort(
    x: Array, *, rng: np.random.Generator, temperature: float, top_p: float
) -> Any:
    """The other way to apply `top_p`: one running sum in the place of two, but a slower sort."""
    order = x.argsort()[..., ::-1]
    totals = _terms(_gather(x, order), temperature).cumsum(-1)
    last = (totals >= top_p * totals[..., -1:]).argmax(-1, keepdims=True)
    points = _gather(totals, last) * rng.random(last.shape, np.float32)
    return _pick(order, (totals >= points).argmax(-1))


def choice(probs: Array, size: int, rng: np.random.Generator) -> Array:
    """`size` draws from each row."""
    if probs.ndim == 1:
        return rng.choice(len(probs), size, p=probs)
    return np.stack([choice(row, size, rng) for row in probs], axis=-1)


def sampling_mask(
    x: Array, *, top_k: int | None = None, top_p: float | None = None, min_p: float | None = None
) -> Array:
    """With one of the filters, by a threshold. Unlike ours, it keeps all that tie at the cut."""
    if top_k is not None:
        return x >= np.partition(x, -top_k)[..., -top_k, None]
    if min_p is not None:
        return x >= x.max(-1, keepdims=True) + math.log(min_p)
    ranked = np.sort(x)[..., ::-1]
    totals = _terms(ranked, 1).cumsum(-1)
    return x >= _gather(ranked, (totals >= top_p * totals[..., -1:]).argmax(-1, keepdims=True))


def sampling_mask_by_argsort(x: Array, top_p: float) -> Array:
    order = x.argsort()[..., ::-1]
    probs = softmax(_gather(x, order))
    mask = np.empty(x.shape, bool)
    np.put_along_axis(mask, order, probs.cumsum(-1) - probs < top_p, -1)
    return mask


def top_k(x: Array, k: int) -> tuple[Array, Array]:
    if k == 1:
        indices = x.argmax(-1, keepdims=True)
        return 1 / np.exp(x - _gather(x, indices)).sum(-1, keepdims=True), indices
    if x.shape[-1] <= 32:  # A short row is not worth partitioning first.
        indices = x.argsort()[..., : -k - 1 : -1]
    else:
        kept = x.argpartition(-k)[..., -k:]
        indices = _gather(kept, _gather(x, kept).argsort()[..., ::-1])
    terms = np.exp(x - _gather(x, indices[..., :1]))
    return _gather(terms, indices) / terms.sum(-1, keepdims=True), indices


def entropy(x: Array) -> Array:
    shifted = x - x.max(-1, keepdims=True)
    terms = np.exp(shifted)
    total = terms.sum(-1)
    return np.log(total) - np.einsum("...i,...i", terms, shifted) / total


def kl_divergence(x: Array, y: Array) -> Array:
    log_probs = log_softmax(x)
    return np.einsum("...i,...i", np.exp(log_probs), log_probs - log_softmax(y))
