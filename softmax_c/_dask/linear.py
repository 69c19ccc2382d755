"""Softmax regression. Each block of rows gives its share of the loss and of the gradients."""

import math
from functools import partial
from typing import Any

import numpy as np

from .. import _linear
from .. import _softmax_c_kernel as kernel
from .._inputs import blocks, loss_errors
from .._inputs.arrays import FLOAT32, FLOAT64, Array, DType, Reduction
from .._inputs.errors import Shape
from . import checks
from .graphs import Grid, Lazy, Operand, Task, as_lazy
from .loss import check_options, target_and_weights
from .means import as_sum
from .packing import Result
from .whole_rows import Call


def _side_by_side(function: Task, /, **arguments: Any) -> Array:
    """The loss, and then any gradients of `coef` and `intercept`, in one vector."""
    results = function(**arguments)
    parts = results if isinstance(results, tuple) else (results,)
    return np.concatenate([part.ravel() for part in parts if part is not None], dtype=FLOAT64)


def _add(parts: list[Array]) -> Any:
    with np.errstate(all="ignore"):
        return sum(parts[1:], parts[0])


def _take(start: int, shape: Shape, dtype: DType, sums: Array) -> Any:
    with np.errstate(all="ignore"):
        return sums.ravel()[start : start + math.prod(shape)].reshape(shape).astype(dtype)[()]


def _totals(call: Call, like: list[Any]) -> list[Lazy]:
    """The results that are sums over the rows. `like` has their shapes and dtypes."""
    # A block's share is not rounded to half precision.
    dtype = FLOAT64 if like[0].dtype == FLOAT64 else FLOAT32
    call = as_sum(call._replace(options={**call.options, "dtype": dtype}))
    call = call._replace(function=partial(_side_by_side, call.function))
    sums = call.add_up(sum(part.size for part in like), _add)
    grid, totals, start = call.grid, [], 0
    for part in like:
        task = partial(_take, start, part.shape, part.dtype)
        totals += [
            grid.map_stacked(task, sums, axes=grid.dims, leading=part.shape, dtype=part.dtype)
        ]
        start += part.size
    return totals


def _grid_of_logits(features: Lazy, classes: int) -> tuple[Grid, Operand]:
    """It has the features' blocks of rows. The operand is those features."""
    grid = Grid(features)
    *rows, last = grid.dims
    grid.join((last,))
    operand = grid.align(features, (*rows, None))
    grid.shape, grid.chunks[last] = (*grid.shape[:last], classes), (classes,)
    return grid, operand


def linear_cross_entropy(
    features: Any,
    coef: Any,
    target: Any,
    intercept: Any,
    reduction: Reduction,
    temperature: object,
    class_weight: object,
    sample_weight: object,
    ignore_index: object,
    label_smoothing: object,
    dtype: object,
    with_gradient: bool,
    with_features_grad: object,
) -> Any:
    if blocks.is_sparse(features):
        raise loss_errors.sparse_features_beside_dask()
    features = checks.numeric(checks.sized(features, "features"), "features")
    coef, target = (
        checks.numeric(checks.sized(coef, "coef"), "coef"),
        checks.sized(target, "target"),
    )
    if intercept is not None:
        intercept = checks.numeric(checks.sized(intercept, "intercept"), "intercept")
    if coef.ndim != 2 or features.shape[-1:] != coef.shape[1:]:
        raise loss_errors.coef_has_wrong_shape(features.shape, coef.shape)
    classes, width = coef.shape
    # A call without rows shows what the results will be.
    of_loss, of_coef, of_intercept, _ = kernel.linear_cross_entropy(
        np.empty((0, width), features.dtype), checks.stand_in(coef), (), checks.stand_in(intercept),
        "sum", 1.0, None, None, None, 0.0, dtype, True, False,
    )  # fmt: skip

    features = as_lazy(features, coef, target, intercept, class_weight, sample_weight)
    grid, chunks = _grid_of_logits(features, classes)
    options = check_options(
        grid.shape, target.shape, grid.dims[-1], reduction, temperature, ignore_index,
        label_smoothing, of_loss.dtype,
    )  # fmt: skip
    arrays = {
        "features": chunks,
        "coef": grid.align(coef, (options.axis, None)),
        "intercept": grid.for_every_task(intercept),
        **target_and_weights(grid, options, target, class_weight, sample_weight),
    }
    keywords = {**options.keywords(), "dtype": None if dtype is None else of_coef.dtype}
    for_loss = Call(_linear.linear_cross_entropy, grid, (options.axis,), arrays, keywords)
    row_losses = for_loss.map(Result(of_loss.dtype, ())) if reduction == "none" else None
    if not with_gradient:
        return _totals(for_loss, [of_loss])[0] if row_losses is None else row_losses

    call = for_loss._replace(function=_linear.linear_cross_entropy_and_grad)
    if intercept is None:
        (loss, coef_grad), intercept_grad = _totals(call, [of_loss, of_coef]), None
    else:
        loss, coef_grad, intercept_grad = _totals(call, [of_loss, of_coef, of_intercept])
    features_grad = None
    if with_features_grad:
        call = as_sum(call._replace(options={**keywords, "features_grad": True}))
        features_grad = call.part(3).map(Result(of_coef.dtype, (width,)))
    return loss if row_losses is None else row_losses, coef_grad, intercept_grad, features_grad
