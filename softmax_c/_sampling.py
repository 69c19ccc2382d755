"""sample, sampling_mask and top_k, straight from the logits."""

from typing import Any, NamedTuple

from numpy.typing import ArrayLike, DTypeLike

from . import _dask
from . import _softmax_c_kernel as kernel
from ._inputs.arrays import Array, DaskArgument


class TopK(NamedTuple):
    """The result of `top_k`: probabilities or their logarithms, and their indices in `x`."""

    values: Array
    indices: Array


def sample(
    x: ArrayLike,
    axis: int = -1,
    *,
    size: int | tuple[int, ...] | None = None,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    rng: Any = None,
) -> Any:
    """Draw one index from the softmax of each row.

    The filters apply in the order of the parameters, each to what the previous one kept. Among
    equal logits, they keep the lower index first.

    Parameters
    ----------
    x : array_like
        The logits.
    axis : int
        The axis along which a row lies.
    size : int or tuple of int, optional
        Draw this many from each row, with replacement. The draws are those of `x` broadcast to
        `size` followed by its own shape, but each row is weighed and filtered only once.
    temperature : float
        The logits are divided by it. 0 gives the index of the largest.
    where : array_like of bool, optional
        Broadcasts to `x`. Entries that are False are never drawn.
    top_k : int, optional
        Keep this many of the likeliest entries.
    top_p : float, optional
        Keep the fewest of the likeliest entries whose total probability reaches it. In (0, 1].
    min_p : float, optional
        Keep the entries whose probability is at least `min_p` times the largest. In [0, 1].
    rng : Generator, int or None
        Anything that `np.random.default_rng` takes. The call uses ``rng.random(shape)`` for the
        shape of its result, so a seed gives the draws of ``rng.choice(n, size, p=probs)``.

    Returns
    -------
    ndarray or scalar
        Of `np.intp`, and of the shape `size` followed by that of `x` without `axis`.

    Raises
    ------
    ValueError
        If a row holds NaN or ``+inf``, or has no finite entry that takes part.

    Examples
    --------
    >>> import numpy as np, softmax_c as sc
    >>> rng = np.random.default_rng(0)
    >>> sc.sample([[0.0, 0.0, 0.0], [1.0, 7.0, 7.0]], top_k=2, rng=rng).tolist()
    [1, 1]
    """
    try:
        return kernel.sample(x, axis, size, temperature, where, top_k, top_p, min_p, rng)
    except DaskArgument:
        pass
    return _dask.sample(x, axis, size, temperature, where, top_k, top_p, min_p, rng)


def sampling_mask(
    x: ArrayLike,
    axis: int = -1,
    *,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
) -> Any:
    """True for the entries that `sample` keeps with the same options.

    Pass it as `where` to get the filtered distribution from `softmax`, its entropy from `entropy`,
    or minus a draw's log-probability from `cross_entropy`.

    Parameters
    ----------
    x, axis, temperature, where, top_k, top_p, min_p
        As for `sample`. An entry that is ``-inf``, or that `where` leaves out, is never kept.

    Returns
    -------
    ndarray
        Of bool, and of the shape of `x`.

    Raises
    ------
    ValueError
        If a row holds NaN or ``+inf``, or has no finite entry that takes part.

    Examples
    --------
    >>> import softmax_c as sc
    >>> logits = [1.0, 7.0, 7.0, 1.0]
    >>> kept = sc.sampling_mask(logits, top_p=0.9)
    >>> kept
    array([False,  True,  True, False])
    >>> sc.softmax(logits, where=kept)
    array([0. , 0.5, 0.5, 0. ])
    """
    try:
        return kernel.sampling_mask(x, axis, temperature, where, top_k, top_p, min_p)
    except DaskArgument:
        pass
    return _dask.sampling_mask(x, axis, temperature, where, top_k, top_p, min_p)


def top_k(
    x: ArrayLike,
    k: int,
    axis: int = -1,
    *,
    temperature: float = 1.0,
    where: ArrayLike | None = None,
    log: bool = False,
    dtype: DTypeLike | None = None,
) -> TopK:
    """Each row's `k` likeliest entries, likeliest first, and the lower index first among equals.

    Parameters
    ----------
    x, temperature, where
        As for `softmax`. An entry that `where` leaves out ranks as ``-inf``.
    k : int
        From 1 to the length of a row. With 1, the result is the label and its confidence.
    axis : int
        The axis along which a row lies.
    log : bool
        Give log-probabilities.
    dtype : dtype, optional
        Of the values, which are computed at least that wide. By default they are float32 for
        float32 and half-precision logits, and otherwise float64.

    Returns
    -------
    values : ndarray
        The probabilities, not renormalised. It has the shape of `x`, with `k` along `axis`.
    indices : ndarray
        Of `np.intp`, and of the same shape.

    Examples
    --------
    >>> import softmax_c as sc
    >>> values, indices = sc.top_k([1.0, 3.0, 2.0], 2)
    >>> values, indices
    (array([0.66524096, 0.24472847]), array([1, 2]))
    """
    try:
        # This takes a third of the time of TopK(...), which matters in a small call.
        return tuple.__new__(TopK, kernel.top_k(x, k, axis, temperature, where, log, dtype))
    except DaskArgument:
        pass
    return TopK(*_dask.top_k(x, k, axis, temperature, where, log, dtype))
