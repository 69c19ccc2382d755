"""Softmax regression, a block of rows at a time, so that the logits are never held whole."""

from typing import Any, NamedTuple

from numpy.typing import ArrayLike, DTypeLike

from . import _dask
from . import _softmax_c_kernel as kernel
from ._inputs.arrays import Array, DaskArgument, Reduction
from ._inputs.blocks import SparseMatrix


class LinearGradients(NamedTuple):
    """The loss of a softmax regression, and its gradient with respect to each argument."""

    loss: Any
    coef: Array
    intercept: Array | None
    features: Array | None


def linear_cross_entropy(
    features: ArrayLike | SparseMatrix,
    coef: ArrayLike,
    target: ArrayLike,
    *,
    intercept: ArrayLike | None = None,
    reduction: Reduction = "mean",
    temperature: float = 1.0,
    class_weight: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    dtype: DTypeLike | None = None,
) -> Any:
    """`cross_entropy` of the logits ``features @ coef.T + intercept``, which are never held whole.

    Parameters
    ----------
    features : array_like or SciPy sparse array or matrix
        Of shape (..., n_features). Integers and bools take the dtype of `coef`.
    coef : array_like
        Of shape (classes, n_features).
    target : array_like
        Class indices of shape (...), or a distribution of shape (..., classes).
    intercept : array_like, optional
        Of shape (classes,).
    reduction, temperature, class_weight, sample_weight, ignore_index, label_smoothing, dtype
        As for `cross_entropy`.

    Returns
    -------
    scalar or ndarray
        The loss, by default in the widest dtype of `coef`, `intercept` and floating `features`,
        and at least in float32.

    Examples
    --------
    >>> import numpy as np, softmax_c as sc
    >>> print(f"{sc.linear_cross_entropy(np.ones((5, 3)), np.zeros((2, 3)), [0, 1, 1, 0, 1]):.6f}")
    0.693147
    """
    try:
        return kernel.linear_cross_entropy(
            features, coef, target, intercept, reduction, temperature, class_weight, sample_weight,
            ignore_index, label_smoothing, dtype, False, False,
        )  # fmt: skip
    except DaskArgument:
        pass
    return _dask.linear_cross_entropy(
        features, coef, target, intercept, reduction, temperature, class_weight, sample_weight,
        ignore_index, label_smoothing, dtype, False, False,
    )  # fmt: skip


def linear_cross_entropy_and_grad(
    features: ArrayLike | SparseMatrix,
    coef: ArrayLike,
    target: ArrayLike,
    *,
    intercept: ArrayLike | None = None,
    reduction: Reduction = "mean",
    temperature: float = 1.0,
    class_weight: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    dtype: DTypeLike | None = None,
    features_grad: bool = False,
) -> Any:
    """`linear_cross_entropy` and its gradients: one training step of a softmax regression.

    Parameters
    ----------
    features, coef, target, intercept
        As for `linear_cross_entropy`.
    reduction, temperature, class_weight, sample_weight, ignore_index, label_smoothing, dtype
        As for `cross_entropy`.
    features_grad : bool
        Also compute the gradient of `features`, for an earlier layer. It is a dense array.

    Returns
    -------
    LinearGradients
        The named tuple ``(loss, coef, intercept, features)``. The last two are None where
        `intercept` was not given or `features_grad` not set. With sparse `features`, the
        gradient of `coef` is in Fortran order.

    Examples
    --------
    >>> import numpy as np, softmax_c as sc
    >>> step = sc.linear_cross_entropy_and_grad([[1.0, 2.0]], np.zeros((2, 2)), [0])
    >>> step.coef
    array([[-0.5, -1. ],
           [ 0.5,  1. ]])
    """
    try:
        results = kernel.linear_cross_entropy(
            features, coef, target, intercept, reduction, temperature, class_weight, sample_weight,
            ignore_index, label_smoothing, dtype, True, features_grad,
        )  # fmt: skip
        return tuple.__new__(LinearGradients, results)  # _make(), without the cost of its call
    except DaskArgument:
        pass
    results = _dask.linear_cross_entropy(
        features, coef, target, intercept, reduction, temperature, class_weight, sample_weight,
        ignore_index, label_smoothing, dtype, True, features_grad,
    )  # fmt: skip
    return LinearGradients(*results)
