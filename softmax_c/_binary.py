"""The two-class case: the sigmoid and its loss."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from . import _dask
from . import _softmax_c_kernel as kernel
from ._inputs.arrays import Array, DaskArgument, Reduction


def sigmoid(x: ArrayLike, *, out: Array | None = None) -> Any:
    """``1 / (1 + exp(-x))``, without overflow and accurate in both tails.

    Parameters
    ----------
    x : array_like
        The logits.
    out : ndarray, optional
        Receives the result. It may be `x`.

    Returns
    -------
    ndarray or scalar
        Of the shape of `x`.

    Examples
    --------
    >>> import softmax_c as sc
    >>> sc.sigmoid([-1000.0, 0.0, 1000.0])
    array([0. , 0.5, 1. ])
    """
    try:
        return kernel.sigmoid(x, out)
    except DaskArgument:
        pass
    return _dask.sigmoid(x, out)


def log_sigmoid(x: ArrayLike, *, out: Array | None = None) -> Any:
    """The logarithm of `sigmoid`, accurate in both tails.

    Parameters
    ----------
    x, out
        As for `sigmoid`.

    Returns
    -------
    ndarray or scalar
        Of the shape of `x`.

    Examples
    --------
    >>> import softmax_c as sc
    >>> sc.log_sigmoid([-1000.0, 50.0])
    array([-1.00000000e+03, -1.92874985e-22])
    """
    try:
        return kernel.log_sigmoid(x, out)
    except DaskArgument:
        pass
    return _dask.log_sigmoid(x, out)


def binary_cross_entropy(
    logits: ArrayLike,
    target: ArrayLike,
    *,
    reduction: Reduction = "mean",
    where: ArrayLike | None = None,
    pos_weight: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """The negative log-likelihood of yes-or-no targets under ``sigmoid(logits)``.

    Parameters
    ----------
    logits : array_like
        Scores, not probabilities.
    target : array_like
        Values in [0, 1], with exactly the shape of `logits`.
    reduction : {"mean", "sum", "none"}
        The mean divides by the total `sample_weight`.
    where : array_like of bool, optional
        Broadcasts to `logits`. An entry that is False takes no part: its logit and target may be
        anything, its loss is 0, and a mean leaves it out.
    pos_weight : array_like, optional
        Broadcasts to `logits`, and multiplies the positive class's term.
    sample_weight : array_like, optional
        Broadcasts to `logits`, and multiplies the losses.
    dtype : dtype, optional
        The dtype of the results, which are computed at least that wide. With ``np.float64``, an
        optimiser's finite differences work on float32 logits.

    Returns
    -------
    scalar or ndarray
        The loss; with ``reduction="none"``, one per element.

    Examples
    --------
    >>> import softmax_c as sc
    >>> sc.binary_cross_entropy([0.0, 2.0], [1, 0], reduction="none")
    array([0.69314718, 2.12692801])
    """
    try:
        return kernel.binary_cross_entropy(
            logits, target, reduction, where, pos_weight, sample_weight, dtype, False, None
        )
    except DaskArgument:
        pass
    return _dask.binary_cross_entropy(
        logits, target, reduction, where, pos_weight, sample_weight, dtype, False, None
    )


def binary_cross_entropy_and_grad(
    logits: ArrayLike,
    target: ArrayLike,
    *,
    reduction: Reduction = "mean",
    where: ArrayLike | None = None,
    pos_weight: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Any:
    """`binary_cross_entropy` and its gradient with respect to the logits, from one pass.

    Parameters
    ----------
    logits, target, reduction, where, pos_weight, sample_weight, dtype
        As for `binary_cross_entropy`.
    out : ndarray, optional
        Receives the gradient. It may be `logits`.

    Returns
    -------
    loss : scalar or ndarray
    grad : ndarray
        Of the shape of `logits`. With ``reduction="none"``, the gradient of the losses' sum.

    Examples
    --------
    >>> import softmax_c as sc
    >>> loss, grad = sc.binary_cross_entropy_and_grad([0.0, 0.0], [1, 0])
    >>> grad
    array([-0.25,  0.25])
    """
    try:
        return kernel.binary_cross_entropy(
            logits, target, reduction, where, pos_weight, sample_weight, dtype, True, out
        )
    except DaskArgument:
        pass
    return _dask.binary_cross_entropy(
        logits, target, reduction, where, pos_weight, sample_weight, dtype, True, out
    )
