"""Cross-entropy."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _softmax_c_kernel as kernel
from .._inputs.arrays import FLOAT64, Array, DType, Reduction, is_dask
from . import checks
from .activations import Logits
from .graphs import Grid, Lazy, Task

_LEAST_FLOAT32_OPTION = 1e-9  # A temperature or smoothing below it makes the totals float64.


class Options(NamedTuple):
    axis: int
    classes: int
    reduction: Reduction
    temperature: float
    ignore_index: int | None
    smoothing: float
    dtype: DType  # Of the loss.


def _labels(classes: int, ignore_index: int | None, target: Array) -> Array:
    return kernel.check_labels(target, classes, ignore_index)


def _weights(weights: Array) -> Array:
    return kernel.check_weights(weights, "sample_weight")


def _first(first: Array, _: Array) -> Array:
    return first


def _distribution(grid: Grid, target: Any, axis: int) -> Any:
    shares = checks.checked(target, kernel.check_distribution)
    operand = grid.align(shares)
    if target.dtype.kind not in "iub":
        return operand
    sums = checks.checked(shares.sum(axis, FLOAT64), kernel.check_one_hot)
    if not is_dask(sums):
        return operand
    # The sums are checked only if the result depends on them.
    sums = grid.align(sums, grid.without((axis,)))
    return grid.align(grid.map(_first, operand, sums, dtype=shares.dtype))


def _row_weights(grid: Grid, sample_weight: object, axis: int) -> Any:
    if sample_weight is None:
        return None
    weights, dims = checks.sized(sample_weight, "sample_weight"), grid.without((axis,))
    rows = tuple(grid.shape[d] for d in dims)
    checks.broadcasts(weights, "sample_weight", rows, "the rows' losses")
    return grid.align(checks.checked(weights, _weights), dims)


def _merge_totals(temperature: float, parts: list[Array]) -> Array:
    merged = kernel.merge_totals(parts, temperature, None)
    merged[3] = np.sum([part[3] for part in parts], 0, FLOAT64)
    return merged


def _whole_rows(
    options: Options, x: Array, target: Array, by_class: Any, by_row: Any, where: Any
) -> Any:
    axis, _, reduction, temperature, ignore_index, smoothing, dtype = options
    weighing = by_class, by_row, ignore_index, smoothing
    return kernel.cross_entropy(
        x, target, axis, reduction, temperature, *weighing, where, dtype, False, None
    )


def _finish_rows(axis: int, dtype: DType, parts: list[Array]) -> Any:
    with np.errstate(all="ignore"):
        return kernel.add_row_losses(parts).squeeze((0, axis + 1)).astype(dtype)[()]


def cross_entropy(
    logits: Any,
    target: Any,
    axis: int,
    reduction: Reduction,
    temperature: float,
    class_weight: object,
    sample_weight: object,
    ignore_index: object,
    label_smoothing: object,
    where: object,
    dtype: object,
) -> Lazy:
    x, target = checks.sized(logits, "logits", True), checks.sized(target, "target")
    axis = kernel.check_axis(axis, x.ndim)
    scores = Logits(x, axis, temperature, dtype, "logits")
    smoothing = kernel.check_real(label_smoothing, "label_smoothing", 0, 1)
    kernel.check_reduction(reduction)
    kernel.check_target_shape(target.shape, x.shape, axis)
    classes, has_labels = x.shape[axis], target.ndim < x.ndim
    ignored = kernel.check_ignore_index(ignore_index, has_labels)
    like = np.empty(0, kernel.loss_dtype(scores.dtype, dtype))
    options = Options(axis, classes, reduction, scores.temperature, ignored, smoothing, like.dtype)

    if not is_dask(x):
        x = Grid(target).library.from_array(x, -1)
    grid, axes = Grid(x), scores.axes
    chunks = grid.align(checks.numeric(x, "logits"))
    live = grid.align(checks.mask(where, x, "logits", "the logits"))
    if has_labels:
        labels = checks.checked(target, partial(_labels, classes, ignored))
        target = grid.align(labels, grid.without(axes))
    else:
        target = _distribution(grid, target, axis)
    if class_weight is not None:
        class_weight = grid.for_every_task(kernel.check_class_weight(class_weight, classes))
    row_weights = _row_weights(grid, sample_weight, axis)
    operands = chunks, target, class_weight, row_weights, live

    task: Task
    of_whole_rows: tuple[Any, ...] = None, None
    if grid.splits(axes):
        # The totals are summed before the weights are known, and a large weight could make a term
        # that underflows in float32 matter.
        is_weighted = not has_labels or class_weight is not None or row_weights is not None
        if is_weighted or min(scores.temperature, smoothing or 1) < _LEAST_FLOAT32_OPTION:
            scores.totals_dtype = FLOAT64
        task = partial(kernel.chunk_loss_totals, axis, scores.temperature, scores.totals_dtype)
        parts = grid.summarize(task, chunks, live, axes=axes, fields=4, dtype=scores.totals_dtype)
        totals = grid.merge(partial(_merge_totals, scores.temperature), parts, axes)
        of_whole_rows = totals, grid.starts(axis)
    elif reduction == "none":
        task = partial(_whole_rows, options)
        return grid.reduce(task, *operands, axes=axes, length=None, like=like)

    # Each chunk gives its part of each row's loss, or of the sum over all rows and its divisor.
    if reduction == "none":
        fields, merge = 1, kernel.add_row_losses
        finish = partial(_finish_rows, axis, like.dtype)
    else:
        fields, merge = 4, kernel.add_loss_sums
        finish = partial(kernel.finish_loss_sums, reduction, like.dtype)
        axes, like = grid.dims, finish([])
    task = partial(kernel.chunk_cross_entropy, options)
    parts = grid.summarize(task, *operands, *of_whole_rows, axes=axes, fields=fields, dtype=FLOAT64)
    return grid.finish(merge, finish, parts, axes, None, like)
