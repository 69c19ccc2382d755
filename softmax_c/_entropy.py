"""entropy and kl_divergence, straight from the logits."""

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from . import _dask
from . import _softmax_c_kernel as kernel
from ._inputs.arrays import Axis, DaskArgument


def entropy(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """The entropy of ``p = softmax(x)`` in nats: ``-sum(p * log(p))``.

    Parameters
    ----------
    x, temperature, where
        As for `softmax`. An entry of probability 0 adds 0, and a row with no True gives 0.
    axis : int
        The axis along which a row lies.

    Returns
    -------
    ndarray or scalar
        Of the shape of `x` without `axis`.

    Examples
    --------
    >>> import numpy as np, softmax_c as sc
    >>> sc.entropy([[0.0, 0.0, -np.inf], [0.0, 1.0, 2.0]])
    array([0.69314718, 0.83239558])
    """
    try:
        return kernel.entropy(x, axis, temperature, where, dtype)
    except DaskArgument:
        pass
    return _dask.entropy(x, axis, temperature, where, dtype)


def kl_divergence(
    x: ArrayLike,
    y: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """``sum(p * log(p / q))`` for ``p = softmax(x)`` and ``q = softmax(y)``, in nats.

    It is never negative, and keeps its digits when the rows nearly agree.

    Parameters
    ----------
    x : array_like
        The logits of `p`. An entry that is ``-inf`` here adds 0.
    y : array_like
        The logits of `q`, which broadcast to `x`. A ``-inf`` only in `y` gives ``inf``.
    axis : int
        The axis along which a row lies.
    temperature, where
        As for `softmax`, on both `x` and `y`. A row with no True gives 0.

    Returns
    -------
    ndarray or scalar
        Of the shape of `x` without `axis`, and of the wider of the two dtypes.

    Examples
    --------
    >>> import numpy as np, softmax_c as sc
    >>> x, y = np.float32([0, 1, 2]), np.float32([0, 1, 2 + 2**-12])
    >>> print(f"{sc.kl_divergence(x, y):.4e}")
    6.6367e-09
    """
    try:
        return kernel.kl_divergence(x, y, axis, temperature, where, dtype)
    except DaskArgument:
        pass
    return _dask.kl_divergence(x, y, axis, temperature, where, dtype)
