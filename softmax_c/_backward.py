"""The backward passes of softmax and log_softmax."""

from typing import Any

from numpy.typing import ArrayLike

from . import _dask
from . import _softmax_c_kernel as kernel
from ._inputs.arrays import Array, Axis, DaskArgument


def softmax_backward(
    grad: ArrayLike,
    probs: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    out: Array | None = None,
) -> Any:
    """The logits' gradient: ``probs * (grad - (grad * probs).sum(axis)) / temperature``.

    Parameters
    ----------
    grad : array_like
        The gradient with respect to the result of `softmax`. Where a probability is 0 it is
        ignored, even if it is infinite or NaN.
    probs : array_like
        That result, of the same shape.
    axis, temperature, where
        As they were given to `softmax`. Where `where` is False, `grad` takes no part and the result
        is 0.
    out : ndarray, optional
        Receives the result. It may be `grad` or `probs`.

    Returns
    -------
    ndarray
        Of the arguments' shape, and the wider of their dtypes.

    Examples
    --------
    >>> import softmax_c as sc
    >>> sc.softmax_backward([1.0, 0.0], [0.5, 0.5])
    array([ 0.25, -0.25])
    """
    try:
        return kernel.softmax_backward(grad, probs, axis, temperature, where, out)
    except DaskArgument:
        pass
    return _dask.softmax_backward(grad, probs, axis, temperature, where, out)


def log_softmax_backward(
    grad: ArrayLike,
    log_probs: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    out: Array | None = None,
) -> Any:
    """The logits' gradient: ``(grad - exp(log_probs) * grad.sum(axis)) / temperature``.

    Parameters
    ----------
    grad : array_like
        The gradient with respect to the result of `log_softmax`.
    log_probs : array_like
        That result, of the same shape.
    axis, temperature, where, out
        As for `softmax_backward`.

    Returns
    -------
    ndarray
        Of the arguments' shape, and the wider of their dtypes.

    Examples
    --------
    >>> import softmax_c as sc
    >>> sc.log_softmax_backward([1.0, 0.0], sc.log_softmax([0.0, 0.0]))
    array([ 0.5, -0.5])
    """
    try:
        return kernel.log_softmax_backward(grad, log_probs, axis, temperature, where, out)
    except DaskArgument:
        pass
    return _dask.log_softmax_backward(grad, log_probs, axis, temperature, where, out)
