"""Each result against the tests' reference, at a cost that suits 13 million logits."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import bounds
import inputs
import numpy as np
import reference

import softmax_c as sc

from .cells import Array, Cell, Shape, logits

SAMPLE_ELEMENTS = 100_000


@lru_cache(maxsize=1)
def _log_probs(shape: str, dtype: str) -> Array:
    return reference.log_softmax(logits(shape, dtype), Shape.parse(shape).axis)


@lru_cache(maxsize=1)
def _probs(shape: str, dtype: str) -> Array:
    return np.exp(_log_probs(shape, dtype))


def _exact(cell: Cell) -> list[Array]:
    """The cell's results. The row-wise functions share one slow evaluation of the reference."""
    (x, *target), options = cell.inputs()
    if cell.function == "sigmoid":
        return [reference.sigmoid(x)]
    if cell.function == "binary_cross_entropy_and_grad":
        return list(reference.binary_cross_entropy_and_grad(x, *target))
    axis, log_probs = options["axis"], _log_probs(cell.shape, cell.dtype)
    if cell.function == "softmax":
        return [_probs(cell.shape, cell.dtype)]
    if cell.function == "log_softmax":
        return [log_probs]
    if cell.function == "logsumexp":
        return [x.max(axis) - log_probs.max(axis)]
    labels = np.expand_dims(target[0], axis)
    picked = np.take_along_axis(log_probs, labels, axis)
    loss = -picked.ravel().mean()
    if cell.function == "cross_entropy":
        return [loss]
    grad = _probs(cell.shape, cell.dtype) / labels.size
    np.put_along_axis(grad, labels, np.expm1(picked) / labels.size, axis)
    return [loss, grad]


@np.errstate(invalid="ignore")
def _gauge(exact: Array, scale: Array | None, dtype: str) -> Callable[[Any], float]:
    """Find a result's worst element in float64 arithmetic; only that one goes to long double."""
    exact = np.ravel(exact)
    high = exact.astype(np.float64)
    masked = np.flatnonzero(high == -np.inf)
    low = (exact - high).astype(np.float64)
    magnitude = np.abs(high) if scale is None else np.fmax(np.abs(high), np.abs(np.ravel(scale)))
    unit = np.spacing(magnitude.astype(dtype))

    def worst_error(result: Any) -> float:
        values = np.asarray(result).ravel()
        with np.errstate(invalid="ignore"):
            errors = values - high
            errors -= low
            errors /= unit
        errors[masked[values[masked] == -np.inf]] = 0
        worst = np.abs(errors, out=errors).argmax()
        return reference.ulp_error(values[worst], exact[worst], magnitude[worst])

    return worst_error


def error_gauge(cell: Cell) -> Callable[[Any], float]:
    """A function from any contender's result for `cell` to its worst error in ULP."""
    (x, *_), options = cell.inputs()
    scale = x.max(options["axis"]) if cell.function == "logsumexp" else None
    gauges = [_gauge(exact, scale, cell.dtype) for exact in _exact(cell)]

    def worst_error(result: Any) -> float:
        if callable(result):  # LiteRT's result is fetched by a second call.
            result = result()
        return max(gauge(part) for gauge, part in zip(gauges, inputs.as_tuple(result), strict=True))

    return worst_error


def require_bound(function: str, error: float, what: object) -> None:
    bound = bounds.OPTIONS_BOUND if "cross_entropy" in function else bounds.PLAIN_BOUND
    if not error <= bound:
        raise ArithmeticError(f"softmax_c is {error:.3g} ULP off, above {bound}, on {what}")


def require_bits_of_one_thread(call: Callable[[], Any], what: object) -> None:
    threads, results = sc.get_num_threads(), []
    for count in 1, threads:
        sc.set_num_threads(count)
        results.append([part.tobytes() for part in inputs.as_tuple(call())])
    if results[0] != results[1]:
        raise ArithmeticError(f"softmax_c gives other bits on {threads} threads, on {what}")


def check_first_rows(function: str, arrays: tuple[Array, ...], options: dict[str, Any]) -> None:
    """Hold ours to its bound on the first rows of a call along the last axis, with any options."""
    rows = slice(max(1, SAMPLE_ELEMENTS // arrays[0][0].size))
    x, *target = (array[rows] for array in arrays)
    if "where" in options:
        options = {**options, "where": np.broadcast_to(options["where"], arrays[0].shape)[rows]}
    bounds.check(function, x, *target, **options)
