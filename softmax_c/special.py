"""Five functions of `scipy.special`, with its signatures and defaults, on softmax_c's kernels.

Unlike the top level of the package, they work on the whole array unless given an `axis`.
`expit` and `log_expit` are NumPy ufuncs.
"""

import contextlib
from typing import Any, Literal, TypeVar, overload

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike, NDArray

from . import _dask
from . import _softmax_c_kernel as kernel
from ._inputs.arrays import Axis, DaskArgument, as_array, is_dask, is_masked
from ._softmax import log_softmax as _log_softmax
from ._softmax import logsumexp as _logsumexp
from ._softmax import softmax as _softmax
from ._softmax_c_kernel import expit, log_expit

__all__ = ["expit", "log_expit", "log_softmax", "logsumexp", "softmax"]

# Without a module, pickle names the first one that it finds a ufunc in, which may be SciPy's if a
# program has assigned ours there. A ufunc takes attributes from NumPy 2.2 on.
with contextlib.suppress(AttributeError):
    expit.__module__ = log_expit.__module__ = __name__

_Float = TypeVar("_Float", bound=np.floating[Any])


def _as_operand(value: Any, name: str) -> Any:
    return value if is_dask(value) else as_array(value, name, keep_mask=True)


def _at_least_1d(array: Any) -> Any:
    """SciPy's logsumexp gives a scalar one dimension."""
    return array if array.ndim else array[None]


def _scipy_for(error: TypeError, *values: Any) -> Any:
    """SciPy's own implementation if a value is complex or long double; otherwise raises `error`.

    It is the module that defines the functions, since a program may have assigned ours over them in
    `scipy.special`. Asking only after our function has refused keeps this off the common path.
    """
    operands = [_as_operand(value, "x") for value in values]
    foreign = [operand.dtype for operand in operands if operand.dtype.char in "gFDG"]
    if not foreign or any(map(is_masked, operands)):  # SciPy would drop a mask
        raise error
    try:
        from scipy.special import _logsumexp as implementation
    except ImportError as missing:
        raise ImportError(
            f"softmax_c.special hands {foreign[0]} input to SciPy, which is not installed. Run "
            "`pip install scipy`, or pass real numbers no wider than float64"
        ) from missing
    return implementation


@overload
def softmax(x: NDArray[_Float], axis: Axis = None) -> NDArray[_Float]: ...
@overload
def softmax(x: ArrayLike, axis: Axis = None) -> Any: ...
def softmax(x: ArrayLike, axis: Axis = None) -> Any:
    """``exp(x) / exp(x).sum(axis)``, without overflow.

    Parameters
    ----------
    x : array_like
        The logits.
    axis : int, tuple of int or None
        The axes along which the result sums to 1; by default, all of them together.

    Returns
    -------
    ndarray
        Of the shape of `x` and, if that is floating, its dtype; otherwise float64.

    Examples
    --------
    >>> from softmax_c.special import softmax
    >>> softmax([[7.0, 7.0], [7.0, 7.0]])
    array([[0.25, 0.25],
           [0.25, 0.25]])
    >>> softmax([[7.0, 7.0], [7.0, 7.0]], axis=1)
    array([[0.5, 0.5],
           [0.5, 0.5]])
    """
    try:
        if type(x) is ndarray:
            return kernel.softmax(x, axis, 1.0, None, None, None, None)
        return _softmax(x, axis)
    except TypeError as error:
        scipy_special = _scipy_for(error, x)
    return scipy_special.softmax(x, axis)


@overload
def log_softmax(x: NDArray[_Float], axis: Axis = None) -> NDArray[_Float]: ...
@overload
def log_softmax(x: ArrayLike, axis: Axis = None) -> Any: ...
def log_softmax(x: ArrayLike, axis: Axis = None) -> Any:
    """The logarithm of `softmax`, accurate for both likely and unlikely entries.

    Parameters
    ----------
    x, axis
        As for `softmax`.

    Returns
    -------
    ndarray
        Of the shape of `x`.

    Examples
    --------
    >>> from softmax_c.special import log_softmax
    >>> log_softmax([50.0, 0.0])
    array([-1.92874985e-22, -5.00000000e+01])
    """
    try:
        if type(x) is ndarray:
            return kernel.log_softmax(x, axis, 1.0, None, None, None, None)
        return _log_softmax(x, axis)
    except TypeError as error:
        scipy_special = _scipy_for(error, x)
    return scipy_special.log_softmax(x, axis)


@overload
def logsumexp(
    a: NDArray[_Float],
    axis: None = None,
    b: NDArray[_Float] | None = None,
    keepdims: Literal[False] = False,
    return_sign: Literal[False] = False,
) -> _Float: ...
@overload
def logsumexp(
    a: NDArray[_Float],
    axis: Axis = None,
    b: NDArray[_Float] | None = None,
    keepdims: bool = False,
    return_sign: Literal[False] = False,
) -> NDArray[_Float]: ...
@overload
def logsumexp(
    a: ArrayLike,
    axis: Axis = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any: ...
def logsumexp(
    a: ArrayLike,
    axis: Axis = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any:
    """``log((b * exp(a)).sum(axis))``, without overflow.

    Parameters
    ----------
    a : array_like
        The exponents.
    axis : int, tuple of int or None
        The axes to sum over; by default, all of them.
    b : array_like, optional
        Weights of either sign, which broadcast with `a`. A weight of 0 drops its term, even an
        infinite or NaN one. An array of a wider dtype than `a` widens the result.
    keepdims : bool
        Keep the summed axes with length 1.
    return_sign : bool
        Give the logarithm of the sum's magnitude, and its sign. Otherwise a negative sum gives NaN.

    Returns
    -------
    log : ndarray or scalar
    sign : ndarray or scalar
        Only with `return_sign`: 1, 0 or -1, or NaN where `log` is NaN.

    Examples
    --------
    >>> from softmax_c.special import logsumexp
    >>> print(f"{logsumexp([1000.0, 1000.0]):.4f}")
    1000.6931
    >>> log, sign = logsumexp([1000.0, 1000.0], b=[2, -3], return_sign=True)
    >>> print(log, sign)
    1000.0 -1.0
    """
    try:
        if b is not None or return_sign:
            weights = 1.0 if b is None else b
            try:
                return kernel.weighted_logsumexp(a, axis, weights, keepdims, return_sign, None)
            except DaskArgument:
                pass
            return _dask.weighted_logsumexp(a, axis, weights, keepdims, return_sign)
        if type(a) is ndarray and a.ndim:
            return kernel.logsumexp(a, axis, 1.0, None, None, keepdims, None)
        if keepdims or type(axis) is tuple:  # Only then does a scalar's extra dimension matter.
            return _logsumexp(_at_least_1d(_as_operand(a, "x")), axis, keepdims=keepdims)
        return _logsumexp(a, axis)
    except TypeError as error:
        scipy_special = _scipy_for(error, a, b)
    return scipy_special.logsumexp(a, axis, b, keepdims, return_sign)
