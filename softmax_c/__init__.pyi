"""The public functions, with the result's dtype following the input's."""

from typing import Any, Literal, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._config import show_config as show_config
from ._entropy import entropy as entropy
from ._entropy import kl_divergence as kl_divergence
from ._inputs.arrays import Axis, Reduction
from ._linear import LinearGradients as LinearGradients
from ._linear import linear_cross_entropy as linear_cross_entropy
from ._linear import linear_cross_entropy_and_grad as linear_cross_entropy_and_grad
from ._sampling import TopK as TopK
from ._sampling import sample as sample
from ._sampling import top_k as top_k
from ._threads import get_num_threads as get_num_threads
from ._threads import set_num_threads as set_num_threads

__version__: str

_F = TypeVar("_F", np.float32, np.float64)
_Out: TypeAlias = NDArray[Any] | None
_Optional: TypeAlias = ArrayLike | None

@overload
def softmax(
    x: NDArray[_F],
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: _Optional = None,
    dtype: None = None,
    out: _Out = None,
) -> NDArray[_F]: ...
@overload
def softmax(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: _Optional = None,
    dtype: DTypeLike | None = None,
    out: _Out = None,
) -> Any: ...
@overload
def log_softmax(
    x: NDArray[_F],
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: _Optional = None,
    dtype: None = None,
    out: _Out = None,
) -> NDArray[_F]: ...
@overload
def log_softmax(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: _Optional = None,
    dtype: DTypeLike | None = None,
    out: _Out = None,
) -> Any: ...
@overload
def logsumexp(  # type: ignore[overload-overlap]
    x: NDArray[_F],
    axis: None,
    *,
    temperature: float = 1.0,
    keepdims: Literal[False] = False,
    where: _Optional = None,
    dtype: None = None,
) -> _F: ...
@overload
def logsumexp(
    x: NDArray[_F],
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    keepdims: bool = False,
    where: _Optional = None,
    dtype: None = None,
) -> NDArray[_F]: ...
@overload
def logsumexp(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    keepdims: bool = False,
    where: _Optional = None,
    dtype: DTypeLike | None = None,
) -> Any: ...
@overload
def softmax_and_logsumexp(
    x: NDArray[_F],
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: _Optional = None,
    dtype: None = None,
    out: _Out = None,
) -> tuple[NDArray[_F], NDArray[_F]]: ...
@overload
def softmax_and_logsumexp(
    x: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: _Optional = None,
    dtype: DTypeLike | None = None,
    out: _Out = None,
) -> tuple[Any, Any]: ...
@overload
def softmax_backward(
    grad: NDArray[_F],
    probs: NDArray[_F],
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: _Optional = None,
    out: _Out = None,
) -> NDArray[_F]: ...
@overload
def softmax_backward(
    grad: ArrayLike,
    probs: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: _Optional = None,
    out: _Out = None,
) -> Any: ...
@overload
def log_softmax_backward(
    grad: NDArray[_F],
    log_probs: NDArray[_F],
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: _Optional = None,
    out: _Out = None,
) -> NDArray[_F]: ...
@overload
def log_softmax_backward(
    grad: ArrayLike,
    log_probs: ArrayLike,
    axis: Axis = -1,
    *,
    temperature: float = 1.0,
    where: _Optional = None,
    out: _Out = None,
) -> Any: ...
@overload
def sigmoid(x: NDArray[_F], *, out: _Out = None) -> NDArray[_F]: ...
@overload
def sigmoid(x: ArrayLike, *, out: _Out = None) -> Any: ...
@overload
def log_sigmoid(x: NDArray[_F], *, out: _Out = None) -> NDArray[_F]: ...
@overload
def log_sigmoid(x: ArrayLike, *, out: _Out = None) -> Any: ...
@overload
def cross_entropy(
    logits: NDArray[_F],
    target: ArrayLike,
    axis: int = -1,
    *,
    reduction: Literal["mean", "sum"] = "mean",
    temperature: float = 1.0,
    where: _Optional = None,
    class_weight: _Optional = None,
    sample_weight: _Optional = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
) -> _F: ...
@overload
def cross_entropy(
    logits: NDArray[_F],
    target: ArrayLike,
    axis: int = -1,
    *,
    reduction: Literal["none"],
    temperature: float = 1.0,
    where: _Optional = None,
    class_weight: _Optional = None,
    sample_weight: _Optional = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
) -> NDArray[_F]: ...
@overload
def cross_entropy(
    logits: ArrayLike,
    target: ArrayLike,
    axis: int = -1,
    *,
    reduction: Reduction = "mean",
    temperature: float = 1.0,
    where: _Optional = None,
    class_weight: _Optional = None,
    sample_weight: _Optional = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
) -> Any: ...
@overload
def cross_entropy_and_grad(
    logits: NDArray[_F],
    target: ArrayLike,
    axis: int = -1,
    *,
    reduction: Literal["mean", "sum"] = "mean",
    temperature: float = 1.0,
    where: _Optional = None,
    class_weight: _Optional = None,
    sample_weight: _Optional = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    out: _Out = None,
) -> tuple[_F, NDArray[_F]]: ...
@overload
def cross_entropy_and_grad(
    logits: NDArray[_F],
    target: ArrayLike,
    axis: int = -1,
    *,
    reduction: Literal["none"],
    temperature: float = 1.0,
    where: _Optional = None,
    class_weight: _Optional = None,
    sample_weight: _Optional = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    out: _Out = None,
) -> tuple[NDArray[_F], NDArray[_F]]: ...
@overload
def cross_entropy_and_grad(
    logits: ArrayLike,
    target: ArrayLike,
    axis: int = -1,
    *,
    reduction: Reduction = "mean",
    temperature: float = 1.0,
    where: _Optional = None,
    class_weight: _Optional = None,
    sample_weight: _Optional = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    out: _Out = None,
) -> tuple[Any, Any]: ...
@overload
def binary_cross_entropy(
    logits: NDArray[_F],
    target: ArrayLike,
    *,
    reduction: Literal["mean", "sum"] = "mean",
    pos_weight: _Optional = None,
    sample_weight: _Optional = None,
) -> _F: ...
@overload
def binary_cross_entropy(
    logits: NDArray[_F],
    target: ArrayLike,
    *,
    reduction: Literal["none"],
    pos_weight: _Optional = None,
    sample_weight: _Optional = None,
) -> NDArray[_F]: ...
@overload
def binary_cross_entropy(
    logits: ArrayLike,
    target: ArrayLike,
    *,
    reduction: Reduction = "mean",
    pos_weight: _Optional = None,
    sample_weight: _Optional = None,
) -> Any: ...
@overload
def binary_cross_entropy_and_grad(
    logits: NDArray[_F],
    target: ArrayLike,
    *,
    reduction: Literal["mean", "sum"] = "mean",
    pos_weight: _Optional = None,
    sample_weight: _Optional = None,
    out: _Out = None,
) -> tuple[_F, NDArray[_F]]: ...
@overload
def binary_cross_entropy_and_grad(
    logits: NDArray[_F],
    target: ArrayLike,
    *,
    reduction: Literal["none"],
    pos_weight: _Optional = None,
    sample_weight: _Optional = None,
    out: _Out = None,
) -> tuple[NDArray[_F], NDArray[_F]]: ...
@overload
def binary_cross_entropy_and_grad(
    logits: ArrayLike,
    target: ArrayLike,
    *,
    reduction: Reduction = "mean",
    pos_weight: _Optional = None,
    sample_weight: _Optional = None,
    out: _Out = None,
) -> tuple[Any, Any]: ...
