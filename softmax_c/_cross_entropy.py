"""Cross-entropy from logits."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from . import _dask
from . import _softmax_c_kernel as kernel
from ._inputs.arrays import Array, DaskArgument, Reduction


def cross_entropy(
    logits: ArrayLike,
    target: ArrayLike,
    axis: int = -1,
    *,
    reduction: Reduction = "mean",
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    class_weight: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    dtype: DTypeLike | None = None,
) -> Any:
    """The negative log-likelihood of `target` under ``softmax(logits)``.

    Parameters
    ----------
    logits : array_like
        Scores, not probabilities. For probabilities ``p``, pass ``np.log(p)``.
    target : array_like
        Class indices, with the shape of `logits` without `axis`; or a distribution over the
        classes, with the shape of `logits`, which is used as given.
    axis : int
        The axis of the classes.
    reduction : {"mean", "sum", "none"}
        The mean divides by the total weight of the rows that are not ignored.
    temperature : float
        The logits are divided by it.
    where : array_like of bool, optional
        Broadcasts to `logits`. A class that is False counts as a logit of ``-inf``, even if it is
        NaN, and gets no share from `label_smoothing`. A row that is all False is ignored.
    class_weight : array_like, optional
        One weight per class.
    sample_weight : array_like, optional
        Broadcasts to the rows' losses, and multiplies them.
    ignore_index : int, optional
        Rows with this class index add nothing to the loss.
    label_smoothing : float
        The fraction of the target, from 0 to 1, that is spread evenly over all classes.
    dtype : dtype, optional
        The dtype of the results, which are computed at least that wide. With ``np.float64``, an
        optimiser's finite differences work on float32 logits.

    Returns
    -------
    scalar or ndarray
        The loss; with ``reduction="none"``, one per row.

    Examples
    --------
    >>> import softmax_c as sc
    >>> logits = [[2.0, 1.0, 0.0], [0.0, 0.0, 0.0]]
    >>> sc.cross_entropy(logits, [0, 2], reduction="none")
    array([0.40760596, 1.09861229])
    >>> print(f"{sc.cross_entropy(logits, [0, -100], ignore_index=-100):.8f}")
    0.40760596
    """
    try:
        return kernel.cross_entropy(
            logits, target, axis, reduction, temperature, class_weight, sample_weight,
            ignore_index, label_smoothing, where, dtype, False, None,
        )  # fmt: skip
    except DaskArgument:
        pass
    return _dask.cross_entropy(
        logits, target, axis, reduction, temperature, class_weight, sample_weight, ignore_index,
        label_smoothing, where, dtype, False, None,
    )  # fmt: skip


def cross_entropy_and_grad(
    logits: ArrayLike,
    target: ArrayLike,
    axis: int = -1,
    *,
    reduction: Reduction = "mean",
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    class_weight: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Any:
    """`cross_entropy` and its gradient with respect to the logits, from one evaluation of exp.

    Parameters
    ----------
    logits, target, axis, reduction, temperature, where
        As for `cross_entropy`. The gradient is 0 at the classes that `where` leaves out.
    class_weight, sample_weight, ignore_index, label_smoothing, dtype
        As for `cross_entropy`.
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
    >>> loss, grad = sc.cross_entropy_and_grad([45.0, 0.0], 0)
    >>> grad
    array([-2.86251858e-20,  2.86251858e-20])
    """
    try:
        return kernel.cross_entropy(
            logits, target, axis, reduction, temperature, class_weight, sample_weight,
            ignore_index, label_smoothing, where, dtype, True, out,
        )  # fmt: skip
    except DaskArgument:
        pass
    return _dask.cross_entropy(
        logits, target, axis, reduction, temperature, class_weight, sample_weight, ignore_index,
        label_smoothing, where, dtype, True, out,
    )  # fmt: skip
