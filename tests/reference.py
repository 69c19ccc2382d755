"""Every function of softmax_c in plain NumPy on wide floats, and the measure of error in ULP.

The functions are named and shaped like the public ones, but return wide floats (see precision.py)
and check nothing. Where an error bound is relative to something other than the result, a `*_scale`
function gives that magnitude.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from precision import finfo, matmul, narrow, power_of_two, wide

Array = NDArray[Any]
Axis = int | tuple[int, ...] | None

# An integer below this has 11 bits, so its product with a float64 is exact in a wide float.
_EXACT_STEPS = 2048
_EXP_OF_MINUS = np.exp(-wide(np.arange(_EXACT_STEPS)))


@np.errstate(all="ignore")
def ulp_errors(result: ArrayLike, exact: ArrayLike, scale: ArrayLike | None = None) -> Array:
    """Each element's error in units in the last place of the larger of `exact` and `scale`.

    The unit is that of the result's dtype, and stops shrinking among the subnormals. A NaN or an
    infinity on one side only is an infinite error, unless the exact value overflows the dtype.
    """
    info = finfo(np.asarray(result).dtype)
    result, exact = wide(result), wide(exact)
    if result.shape != exact.shape:
        raise ValueError(f"the result has shape {result.shape}, the reference {exact.shape}")
    magnitude = np.abs(exact) if scale is None else np.fmax(np.abs(exact), np.abs(wide(scale)))
    _, exponent = np.frexp(np.maximum(magnitude, float(info.tiny)))
    errors = (np.abs(result - exact) * power_of_two(info.nmant + 1 - exponent)).astype(np.float64)
    overflowed = np.isinf(result) & (wide(narrow(exact, info.dtype)) == result)
    agree = overflowed | (np.isnan(result) & np.isnan(exact))
    return np.where(agree, 0.0, np.where(np.isnan(errors), np.inf, errors))


def ulp_error(result: ArrayLike, exact: ArrayLike, scale: ArrayLike | None = None) -> float:
    """The worst of `ulp_errors`; 0 for an empty result."""
    return float(ulp_errors(result, exact, scale).max(initial=0.0))


def _sum(terms: Array, axis: Axis) -> Array:
    """With kept dimensions. NumPy sums pairwise only along contiguous memory, so arrange that."""
    axes = np.arange(terms.ndim) if axis is None else np.arange(terms.ndim)[np.array(axis, int)]
    summed = np.atleast_1d(axes).tolist()
    kept = [d for d in range(terms.ndim) if d not in summed]
    shape = [1 if d in summed else n for d, n in enumerate(terms.shape)]
    length = math.prod(terms.shape[d] for d in summed)
    rows = np.ascontiguousarray(terms.transpose(kept + summed)).reshape(math.prod(shape), length)
    return rows.sum(axis=1, initial=0).reshape(shape)


def _times(coefficient: Array, term: Array) -> Array:
    """A product in which a zero coefficient beats an infinite or NaN term."""
    return np.where(coefficient == 0, 0, coefficient * term)


class _Rows(NamedTuple):
    probs: Array
    log_probs: Array
    logsumexp: Array  # With kept dimensions.


@np.errstate(all="ignore")
def _normalise(x: ArrayLike, axis: Axis, temperature: float, where: ArrayLike | None) -> _Rows:
    live = np.asarray(True if where is None else where)
    x, temperature = np.where(live, wide(x), -np.inf), wide(temperature)
    top = np.max(x, axis, keepdims=True, initial=-np.inf)

    # exp magnifies the rounding of (x - top) / T by up to 750. So recover what the subtraction
    # lost (Knuth's two-sum) and take out a whole number of steps exactly before dividing.
    gap = x - top
    top_seen = x - gap
    lost = np.where(np.isfinite(gap), (x - (gap + top_seen)) + (top_seen - top), 0)
    steps = np.fmin((-gap / temperature).astype(np.float64), _EXACT_STEPS - 1).astype(np.intp)
    terms = wide(_EXP_OF_MINUS)[steps] * np.exp(((gap + steps * temperature) + lost) / temperature)

    # One winner stays out of the sum, so that log1p sees a tail of any size.
    winners = np.asarray(x == top)
    rest = _sum(np.where(winners, 0, terms), axis) + (_sum(winners, axis) - 1)
    rest = np.where(np.isfinite(top), rest, np.nan)
    log_total = np.log1p(rest)
    return _Rows(
        np.where(live, terms / (1 + rest), 0),
        np.where(live, gap / temperature - log_total, -np.inf),
        np.where(np.isfinite(top), top / temperature + log_total, top),
    )


def softmax(
    x: ArrayLike, axis: Axis = -1, *, temperature: float = 1.0, where: ArrayLike | None = None
) -> Array:
    return _normalise(x, axis, temperature, where).probs


def log_softmax(
    x: ArrayLike, axis: Axis = -1, *, temperature: float = 1.0, where: ArrayLike | None = None
) -> Array:
    return _normalise(x, axis, temperature, where).log_probs


def logsumexp(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    keepdims: bool = False,
    where: ArrayLike | None = None,
) -> Array:
    result = _normalise(x, axis, temperature, where).logsumexp
    return result if keepdims else result.squeeze(axis)


def logsumexp_scale(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    keepdims: bool = False,
    where: ArrayLike | None = None,
) -> Array:
    """The magnitude of each row's maximum, over the temperature."""
    live = np.where(True if where is None else where, wide(x), -np.inf)
    return np.abs(np.max(live, axis, keepdims=keepdims, initial=-np.inf)) / temperature


def softmax_and_logsumexp(
    x: ArrayLike, axis: Axis = -1, *, temperature: float = 1.0, where: ArrayLike | None = None
) -> tuple[Array, Array]:
    rows = _normalise(x, axis, temperature, where)
    return rows.probs, rows.logsumexp.squeeze(axis)


def descending_order(x: ArrayLike, axis: int = -1, where: ArrayLike | None = None) -> Array:
    """By a stable sort, in which a masked entry is -inf."""
    live = np.where(True if where is None else where, np.asarray(x, np.float64), -np.inf)
    return np.argsort(-live, axis, kind="stable")


def filtered_softmax(
    x: ArrayLike,
    *,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    top_k: int | None = None,
    top_p: float = 1.0,
    min_p: float = 0.0,
) -> Array:
    """The distribution that `sample` draws from, along the last axis."""
    order = descending_order(x, -1, where)
    probs = np.take_along_axis(softmax(x, temperature=temperature, where=where), order, -1)
    if top_k is not None:
        probs[..., top_k:] = 0
    if top_p < 1:
        cumulative = probs.cumsum(-1)
        probs[..., 1:][cumulative[..., :-1] >= top_p * cumulative[..., -1:]] = 0
    probs[probs < min_p * probs[..., :1]] = 0
    return np.take_along_axis(probs / _sum(probs, -1), order.argsort(-1), -1)


def _per_row(values: Array, x: ArrayLike, axis: int, where: ArrayLike | None) -> Array:
    """Drops the kept axis. A row in which nothing takes part gives 0."""
    live = np.broadcast_to(True if where is None else where, np.shape(x))
    return np.where(live.any(axis), values.squeeze(axis), 0)


@np.errstate(all="ignore")
def entropy(
    x: ArrayLike, axis: int = -1, *, temperature: float = 1.0, where: ArrayLike | None = None
) -> Array:
    probs, log_probs, _ = _normalise(x, axis, temperature, where)
    return _per_row(_sum(_times(probs, -log_probs), axis), x, axis, where)


def _exact_difference(a: Array, b: Array) -> tuple[Array, Array]:
    """a - b, and what its rounding lost."""
    difference = a - b
    b_seen = a - difference
    return difference, (a - (difference + b_seen)) + (b_seen - b)


@np.errstate(all="ignore")
def kl_divergence(
    x: ArrayLike,
    y: ArrayLike,
    axis: int = -1,
    *,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
) -> Array:
    """The sum of q - p + p u, for u = log(p / q). No term is negative."""
    x, y = np.broadcast_arrays(wide(x), wide(y))
    p, log_p, _ = _normalise(x, axis, temperature, where)
    q, log_q, _ = _normalise(y, axis, temperature, where)
    possible = np.asarray(p > 0)

    # u is (x - y) / T less a constant, which makes the sum of p exp(-u) over the possible entries
    # equal to their q. Where the rows are close, that gives more digits than log_p - log_q has.
    high, low = _exact_difference(x, y)
    winner = np.where(possible, log_p, -np.inf).argmax(axis, keepdims=True)
    high, low = (part - np.take_along_axis(part, winner, axis) for part in (high, low))
    u = np.where(possible, (high + low) / wide(temperature), 0)
    rest = _sum(np.where(possible, 0, q), axis)
    change = np.where(u < -1, np.exp(log_p - u) - p, p * np.expm1(-u))
    u = u + np.log1p(_sum(change, axis)) - np.log1p(-rest)
    u = np.where(_sum(np.abs(p - q), axis) < 0.01, u, log_p - log_q)

    series = np.ones_like(u)
    for n in range(20, 2, -1):
        series = 1 - series * u / n
    terms = np.where(np.abs(u) < 0.25, p * u * u * series / 2, q - p + p * u)
    excluded = ((log_p > -np.inf) & (log_q == -np.inf)).any(axis, keepdims=True)
    terms = np.where(excluded, np.inf, np.where(possible, terms, q))
    return _per_row(_sum(terms + 0 * (p + q), axis), x, axis, where)


class Loss(NamedTuple):
    value: Array
    grad: Array
    grad_scale: Array  # The larger of the two terms subtracted where the target is soft, else 0.


def _reduce(rows: Loss, weights: Array, reduction: str) -> Loss:
    if reduction == "none":
        return rows
    divisor = wide(weights).ravel().sum(initial=0) if reduction == "mean" else wide(1)
    if divisor == 0:
        return Loss(wide(np.nan), np.zeros_like(rows.grad), np.zeros_like(rows.grad))
    return Loss(
        rows.value.ravel().sum(initial=0) / divisor, rows.grad / divisor, rows.grad_scale / divisor
    )


@np.errstate(all="ignore")
def cross_entropy_parts(
    logits: ArrayLike,
    target: ArrayLike,
    axis: int = -1,
    *,
    reduction: str = "mean",
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    class_weight: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
) -> Loss:
    """The loss -sum(coefficients * log_probs), its gradient, and the gradient's scale."""
    live = np.broadcast_to(True if where is None else where, np.shape(logits))
    logits = np.moveaxis(np.where(live, wide(logits), -np.inf), axis, -1)
    live, target = np.moveaxis(live, axis, -1), wide(target)
    classes, smoothing = logits.shape[-1], wide(label_smoothing)
    class_weight = wide(1 if class_weight is None else class_weight)
    row_weight = wide(1 if sample_weight is None else sample_weight)
    row_weight = np.broadcast_to(row_weight, logits.shape[:-1])[..., None]
    if where is not None:
        row_weight = np.where(live.any(-1, keepdims=True), row_weight, 0)
    if target.ndim == logits.ndim:
        shares, mean_weights = np.moveaxis(target, axis, -1), row_weight
    else:
        shares = target[..., None] == np.arange(classes)
        if ignore_index is not None:
            row_weight = np.where(target[..., None] == ignore_index, 0, row_weight)
        mean_weights = row_weight * _sum(shares * class_weight, -1)
    floor = np.where(live, smoothing / wide(live.sum(-1, keepdims=True)), 0)
    coefficients = row_weight * class_weight * ((1 - smoothing) * shares + floor)

    probs, log_probs, _ = _normalise(logits, -1, temperature, None)
    losses = _sum(_times(coefficients, -log_probs), -1)[..., 0]
    # total * p - coefficient, arranged so that a lone label's 1 - p does not cancel.
    total = _sum(coefficients, -1)
    grad = _times(total - coefficients, probs) + _times(coefficients, np.expm1(log_probs))
    grad = np.where(live, grad, 0)
    one_hot = (smoothing == 0) & (_sum(shares != 0, -1) == 1) & (_sum(shares, -1) == 1)
    scale = np.where(one_hot, 0, np.maximum(total * probs, coefficients))
    grad, scale = (np.moveaxis(part / temperature, -1, axis) for part in (grad, scale))
    return _reduce(Loss(losses, grad, scale), mean_weights, reduction)


def cross_entropy(logits: ArrayLike, target: ArrayLike, axis: int = -1, **options: Any) -> Array:
    return cross_entropy_parts(logits, target, axis, **options).value


def cross_entropy_and_grad(
    logits: ArrayLike, target: ArrayLike, axis: int = -1, **options: Any
) -> tuple[Array, Array]:
    return cross_entropy_parts(logits, target, axis, **options)[:2]


def _live(x: ArrayLike, where: ArrayLike | None, otherwise: float = 0) -> Array:
    return np.where(True if where is None else where, wide(x), otherwise)


@np.errstate(all="ignore")
def softmax_backward(
    grad: ArrayLike,
    probs: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
) -> Array:
    grad, probs = wide(grad), _live(probs, where)
    return _times(probs, grad - _sum(_times(probs, grad), axis)) / temperature


@np.errstate(all="ignore")
def softmax_backward_scale(
    grad: ArrayLike,
    probs: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
) -> Array:
    """The larger of the terms subtracted; the formula rounds each product that it sums."""
    size, probs = np.abs(wide(grad)), _live(probs, where)
    return _times(probs, np.maximum(size, _sum(_times(probs, size), axis))) / temperature


def _log_softmax_backward_terms(
    grad: ArrayLike, log_probs: ArrayLike, axis: Axis, where: ArrayLike | None
) -> tuple[Array, Array]:
    """The two terms of the difference, which for an entry that holds over half of its row's
    probability are `grad - sum` and `expm1(log_probs) * sum`."""
    grad, log_probs = _live(grad, where), _live(log_probs, where, -np.inf)
    total = _sum(grad, axis)
    likely = np.asarray(log_probs > -math.log(2))
    wins = likely & (_sum(likely, axis) == 1) & np.isfinite(total)
    first = np.where(wins, -_sum(np.where(wins, 0, grad), axis), grad)
    return first, _live(np.where(wins, np.expm1(log_probs), np.exp(log_probs)) * total, where)


@np.errstate(all="ignore")
def log_softmax_backward(
    grad: ArrayLike,
    log_probs: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
) -> Array:
    first, second = _log_softmax_backward_terms(grad, log_probs, axis, where)
    return (first - second) / temperature


@np.errstate(all="ignore")
def log_softmax_backward_scale(
    grad: ArrayLike,
    log_probs: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
) -> Array:
    """The larger of the terms subtracted."""
    first, second = _log_softmax_backward_terms(grad, log_probs, axis, where)
    return np.maximum(np.abs(first), np.abs(second)) / temperature


@np.errstate(all="ignore")
def sigmoid(x: ArrayLike) -> Array:
    x = wide(x)
    tail = np.exp(-np.abs(x))
    return np.where(x < 0, tail, 1) / (1 + tail)


@np.errstate(all="ignore")
def log_sigmoid(x: ArrayLike) -> Array:
    x = wide(x)
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


@np.errstate(all="ignore")
def binary_cross_entropy_parts(
    logits: ArrayLike,
    target: ArrayLike,
    *,
    reduction: str = "mean",
    where: ArrayLike | None = None,
    pos_weight: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> Loss:
    """The binary loss, its gradient, and the gradient's scale."""
    x, target = wide(logits), _live(target, where)
    weight = np.broadcast_to(_live(1 if sample_weight is None else sample_weight, where), x.shape)
    positive = weight * wide(1 if pos_weight is None else pos_weight) * target
    negative = weight * (1 - target)
    probs = sigmoid(x)
    losses = _times(positive, -log_sigmoid(x)) + _times(negative, -log_sigmoid(-x))
    grad = _times(negative, probs) - _times(positive, sigmoid(-x))
    hard = (target == 0) | (target == 1)
    scale = np.where(hard, 0, np.maximum((positive + negative) * probs, positive))
    return _reduce(Loss(losses, grad, scale), weight, reduction)


def binary_cross_entropy(logits: ArrayLike, target: ArrayLike, **options: Any) -> Array:
    return binary_cross_entropy_parts(logits, target, **options).value


def binary_cross_entropy_and_grad(
    logits: ArrayLike, target: ArrayLike, **options: Any
) -> tuple[Array, Array]:
    return binary_cross_entropy_parts(logits, target, **options)[:2]


class LinearGradients(NamedTuple):
    loss: Array
    coef: Array
    intercept: Array | None
    features: Array | None


def linear_cross_entropy_and_grad(
    features: ArrayLike,
    coef: ArrayLike,
    target: ArrayLike,
    *,
    intercept: ArrayLike | None = None,
    features_grad: bool = False,
    **options: Any,
) -> LinearGradients:
    features, coef = wide(features), wide(coef)
    logits = matmul(features, coef.T) + wide(0 if intercept is None else intercept)
    loss, grad = cross_entropy_and_grad(logits, target, **options)
    rows = grad.reshape(-1, len(coef))
    return LinearGradients(
        loss,
        matmul(rows.T, features.reshape(len(rows), coef.shape[1])),
        None if intercept is None else rows.sum(axis=0, initial=0),
        matmul(grad, coef) if features_grad else None,
    )


def linear_cross_entropy(
    features: ArrayLike, coef: ArrayLike, target: ArrayLike, **options: Any
) -> Array:
    return linear_cross_entropy_and_grad(features, coef, target, **options).loss
