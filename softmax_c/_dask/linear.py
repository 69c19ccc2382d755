"""Softmax regression. Each block of rows gives its part of the loss and of the gradients.

No block waits for a mean's total weight, since Dask would load the features meanwhile. A block
divides its sums by a scale of its own instead, and the parts are averaged with the scales as
weights. A part is a vector: the scale as a fraction and an exponent, then the divisor, the loss and
any gradients of `coef` and `intercept`, all over that scale.
"""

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
from .means import as_sum, share_of_mean
from .packing import Result
from .whole_rows import Call

_FRACTION, _EXPONENT, _DIVISOR, _RESULTS = range(4)  # Where they lie in a part.


def _part(fraction: float, exponent: float, divisor: float, results: Any) -> Array:
    given = results if isinstance(results, tuple) else (results,)
    arrays = [result.ravel() for result in given if result is not None]
    return np.concatenate([[fraction, exponent, divisor], *arrays], dtype=FLOAT64)


def _part_of_sum(function: Task, /, **arguments: Any) -> Array:
    return _part(1, 0, 1, function(**arguments | {"reduction": "sum"}))


def _part_of_mean(function: Task, /, **arguments: Any) -> Array:
    rows, classes = arguments["features"].shape[:-1], len(arguments["coef"])
    labels = arguments["target"] if arguments["target"].shape == rows else None
    by_class = None if labels is None else arguments["class_weight"]
    others = arguments["sample_weight"], arguments["ignore_index"]
    scale = kernel.chunk_divisor(rows, labels, classes, by_class, *others)
    has_weight = bool(scale.flat[2])
    if not has_weight and by_class is not None and arguments["label_smoothing"]:
        # The labels weigh nothing, but smoothing gives the other classes a share.
        scale = kernel.chunk_divisor(rows, labels, classes, by_class.max().repeat(classes), *others)
    needs = () if by_class is None else ("class_weight",)
    results = share_of_mean(function, (-1,), needs, scale, **arguments)
    return _part(scale.flat[2], scale.flat[3], has_weight, results)


def _add(parts: list[Array]) -> Any:
    with np.errstate(all="ignore"):
        total = sum(parts[1:], parts[0].copy())
    total[:_RESULTS] = parts[0][:_RESULTS]
    return total


def _average(parts: list[Array]) -> Any:
    parts = [part for part in parts if part[_FRACTION].item()] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    fractions, shifts = np.frexp([part[_FRACTION].item() for part in parts])
    exponents = shifts + [int(part[_EXPONENT].item()) for part in parts]
    with np.errstate(all="ignore"):
        scales = np.ldexp(fractions, exponents - exponents.max())
        mean: Any = sum(
            part * share for part, share in zip(parts, scales / scales.sum(), strict=True)
        )
    mean[_FRACTION], mean[_EXPONENT] = scales.sum(), exponents.max()
    return mean


def _take(start: int, shape: Shape, dtype: DType, total: Array) -> Any:
    result = total.ravel()[start : start + math.prod(shape)].reshape(shape)
    divisor = total[_DIVISOR].item()
    if not divisor:  # The mean is NaN, and its gradients are 0.
        return np.full(shape, np.nan if start == _RESULTS else 0, dtype)[()]
    with np.errstate(all="ignore"):
        return (result / divisor).astype(dtype)


def _totals(call: Call, like: list[Any]) -> list[Lazy]:
    """The results that are sums or means over the rows. `like` has their shapes and dtypes."""
    is_mean = call.options["reduction"] == "mean"
    part_of, merge = (_part_of_mean, _average) if is_mean else (_part_of_sum, _add)
    # A block's part is not rounded to half precision.
    options = {**call.options, "dtype": FLOAT64 if like[0].dtype == FLOAT64 else FLOAT32}
    call = call._replace(function=partial(part_of, call.function), options=options)
    total = call.add_up(_RESULTS + sum(result.size for result in like), merge)
    grid, results, start = call.grid, [], _RESULTS
    for result in like:
        shape, dtype = result.shape, result.dtype
        task = partial(_take, start, shape, dtype)
        results += [grid.map_stacked(task, total, axes=grid.dims, leading=shape, dtype=dtype)]
        start += result.size
    return results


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
