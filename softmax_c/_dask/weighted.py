"""logsumexp with weights. A chunk of split rows is condensed to three terms with the same sum."""

from functools import partial
from typing import Any

import numpy as np

from .. import _softmax_c_kernel as kernel
from .._inputs.arrays import FLOAT64, Array, Axis, DType, is_dask
from .._inputs.errors import Shape
from . import checks
from .graphs import Axes, Grid, Task
from .whole_rows import plan

_TERMS = 3


def _whole(options: tuple[Axes, bool, bool], a: Any, b: Any) -> Any:
    axes, keepdims, return_sign = options
    return kernel.weighted_logsumexp(a, axes, b, keepdims, return_sign, None)


def _condense(axes: Axes, a: Any, b: Any) -> Array:
    return kernel.condense_terms(a, axes, b)


def _exponents_and_weights(parts: list[Array]) -> tuple[Array, Array]:
    """All terms of these summaries, along a leading axis."""
    exponents = np.concatenate([part[:_TERMS] for part in parts])
    return exponents, np.concatenate([part[_TERMS:] for part in parts])


def _merge(parts: list[Array]) -> Array:
    return _condense((0,), *_exponents_and_weights(parts))[:, 0]


def _finish(options: tuple[Axes, bool, bool], dtype: DType, parts: list[Array]) -> Any:
    axes, keepdims, return_sign = options
    a, b = _exponents_and_weights(parts)
    summed = (0,) if keepdims else (0, *(axis + 1 for axis in axes))
    return kernel.weighted_logsumexp(a, summed, b, False, return_sign, dtype)


def _may_cancel_in_rows_that_fit(b: Any, shape: Shape, axes: Axes) -> bool:
    """Whether `b` has both signs, and shows that a row fits in memory by holding a whole one."""
    if not isinstance(b, np.ndarray):
        return False
    own_shape = (1,) * (len(shape) - b.ndim) + b.shape
    with np.errstate(invalid="ignore"):
        return all(own_shape[d] == shape[d] for d in axes) and bool((b < 0).any() and (b > 0).any())


def _at_least_1d(value: Any) -> Any:
    """As in SciPy, a scalar counts as one entry of a row."""
    return value[None] if is_dask(value) and not value.ndim else value


def weighted_logsumexp(a: Any, axis: Axis, b: Any, keepdims: object, return_sign: object) -> Any:
    a, b = checks.operand(a, "a"), checks.operand(b, "b")
    keepdims, return_sign = bool(keepdims), bool(return_sign)
    stand_ins = (np.zeros(1, v.dtype) if hasattr(v, "dtype") else v for v in (a, b))
    like = _whole(((0,), False, return_sign), *stand_ins)
    weigh = partial(_whole, ((), False, False))
    a, b = _at_least_1d(a), _at_least_1d(b)
    shape = checks.common_shape(weigh, {"a": a, "b": b})
    axes = kernel.check_axes(axis, len(shape))
    grid = Grid(a, b, shape=shape)
    if _may_cancel_in_rows_that_fit(b, shape, axes):
        grid.join(axes)  # A sum can cancel over more digits than condensed terms have.

    operands = grid.align(a), grid.align(b)
    options, length = (axes, keepdims, return_sign), 1 if keepdims else None
    if not grid.splits(axes):
        return grid.reduce(partial(_whole, options), *operands, axes=axes, length=length, like=like)
    condense = partial(_condense, axes)
    parts = grid.summarize(condense, *operands, axes=axes, fields=2 * _TERMS, dtype=FLOAT64)
    finish = partial(_finish, options, (like[0] if return_sign else like).dtype)
    return grid.finish(_merge, finish, parts, axes, length, like)


def _weighted_sum(a: Any, b: Any = 1, **options: Any) -> Any:
    return np.sum(a * b, **options)


def _log_magnitude(logsumexp: Task, /, **arguments: Any) -> Any:
    return np.real(logsumexp(**arguments)[0])  # For empty input, SciPy's is complex.


def logsumexp_of_whole_rows(
    logsumexp: Task, a: Any, axis: Axis, b: Any, keepdims: object, return_sign: object
) -> Any:
    """For the dtypes that go to SciPy, which the kernel cannot condense."""
    # SciPy fails on some calls without rows, so a sum shows the result's shape and dtype.
    arrays = {"a": _at_least_1d(a), "b": _at_least_1d(b)}
    call, total = plan(_weighted_sum, arrays, axis=axis, keepdims=bool(keepdims))
    call = call._replace(function=partial(logsumexp, return_sign=bool(return_sign)))
    if not return_sign:
        return call.map(total)
    real = total._replace(dtype=np.finfo(total.dtype).dtype)
    of_magnitude = call._replace(function=partial(_log_magnitude, call.function))
    return of_magnitude.map(real), call.part(1).map(total)
