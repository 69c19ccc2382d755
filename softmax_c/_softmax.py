"""softmax, log_softmax and logsumexp."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from . import _dask
from . import _softmax_c_kernel as kernel
from ._inputs.arrays import Array, Axis, DaskArgument


def softmax(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Any:
    """Turn logits into probabilities: ``exp(x) / exp(x).sum(axis)``, without overflow.

    Parameters
    ----------
    x : array_like
        The logits.
    axis : int, tuple of int or None
        The axes along which the result sums to 1. None means the whole array.
    bias : array_like, optional
        Added to `x`, without an array of the sum. The two broadcast against each other.
    temperature : float
        The logits are divided by it.
    where : array_like of bool, optional
        Broadcasts to `x`. Entries that are False take no part, and give 0.
    dtype : dtype, optional
        The result's dtype: float16, bfloat16, float32 or float64. For half-precision logits, prefer
        float32, since small probabilities are 0 in float16.
    out : ndarray, optional
        Receives the result. It may be `x`.

    Returns
    -------
    ndarray
        Of the shape of `x`. By default it has the dtype of `x`, or float64 if that is not floating.

    Examples
    --------
    >>> import softmax_c as sc
    >>> sc.softmax([1000.0, 1001.0, 1002.0])
    array([0.09003057, 0.24472847, 0.66524096])
    >>> sc.softmax([1.0, 1.0, 9.0], where=[True, True, False])
    array([0.5, 0.5, 0. ])
    """
    try:
        return kernel.softmax(x, axis, temperature, where, dtype, out, bias)
    except DaskArgument:
        pass
    return _dask.softmax(x, axis, temperature, where, dtype, out, bias)


def log_softmax(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Any:
    """The logarithm of `softmax`, accurate for both likely and unlikely classes.

    Parameters
    ----------
    x, axis, bias, temperature, where, dtype, out
        As for `softmax`. Entries that `where` leaves out give ``-inf``.

    Returns
    -------
    ndarray
        Of the shape of `x`.

    Examples
    --------
    >>> import numpy as np, softmax_c as sc
    >>> print(*(f"{value:.6g}" for value in sc.log_softmax(np.float32([25, 0]))))
    -1.38879e-11 -25
    """
    try:
        return kernel.log_softmax(x, axis, temperature, where, dtype, out, bias)
    except DaskArgument:
        pass
    return _dask.log_softmax(x, axis, temperature, where, dtype, out, bias)


def logsumexp(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """``log(exp(x / temperature).sum(axis))``, without overflow.

    Parameters
    ----------
    x, axis, bias, temperature, where, dtype
        As for `softmax`. A sum over nothing gives ``-inf``.
    keepdims : bool
        Keep the summed axes with length 1, so that the result broadcasts to `x`.

    Returns
    -------
    ndarray or scalar
        Of the shape of `x` without `axis`.

    Examples
    --------
    >>> import softmax_c as sc
    >>> sc.logsumexp([[1000.0, 1000.0], [0.0, 1.0]]).round(4).tolist()
    [1000.6931, 1.3133]
    """
    try:
        return kernel.logsumexp(x, axis, temperature, where, dtype, keepdims, bias)
    except DaskArgument:
        pass
    return _dask.logsumexp(x, axis, temperature, where, dtype, keepdims, bias)


def softmax_and_logsumexp(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    bias: ArrayLike | None = None,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Any:
    """`softmax` and `logsumexp` from one evaluation of exp, as an EM step needs them.

    Parameters
    ----------
    x, axis, bias, temperature, where, dtype, out
        As for `softmax`. `out` receives the probabilities.

    Returns
    -------
    probs : ndarray
        Of the shape of `x`.
    lse : ndarray or scalar
        Of the shape of `x` without `axis`.

    Examples
    --------
    >>> import softmax_c as sc
    >>> probs, lse = sc.softmax_and_logsumexp([[0.0, 0.0]])
    >>> probs, lse
    (array([[0.5, 0.5]]), array([0.69314718]))
    """
    try:
        return kernel.softmax_and_logsumexp(x, axis, temperature, where, dtype, out, bias)
    except DaskArgument:
        pass
    return _dask.softmax_and_logsumexp(x, axis, temperature, where, dtype, out, bias)
