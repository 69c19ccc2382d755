"""Cross-entropy. Its rows may stay split across chunks, but not those of its gradient."""

from functools import partial
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from .. import _cross_entropy
from .. import _softmax_c_kernel as kernel
from .._inputs.arrays import FLOAT64, Array, DType, Reduction, is_dask
from .._inputs.errors import Shape
from . import checks
from .activations import Logits
from .graphs import Grid, Lazy, Task, as_lazy
from .means import as_sum
from .packing import Result
from .whole_rows import Call

_LEAST_FLOAT32_OPTION = 1e-9  # A temperature or smoothing below it makes the totals float64.


class Options(NamedTuple):
    axis: int
    classes: int
    reduction: Reduction
    temperature: float
    ignore_index: int | None
    smoothing: float
    dtype: DType  # Of the loss.

    def keywords(self) -> dict[str, Any]:
        """Those that the public cross-entropies share, apart from the dtype."""
        return {
            "reduction": self.reduction,
            "temperature": self.temperature,
            "ignore_index": self.ignore_index,
            "label_smoothing": self.smoothing,
        }


def check_options(
    logits: Shape,
    target: Shape,
    axis: int,
    reduction: Reduction,
    temperature: object,
    ignore_index: object,
    label_smoothing: object,
    dtype: DType,
) -> Options:
    kernel.check_target_shape(target, logits, axis)
    kernel.check_reduction(reduction)
    return Options(
        axis,
        logits[axis],
        reduction,
        kernel.check_temperature(temperature),
        kernel.check_ignore_index(ignore_index, len(target) < len(logits)),
        kernel.check_real(label_smoothing, "label_smoothing", 0, 1),
        dtype,
    )


def _labels(classes: int, ignore_index: int | None, target: Array) -> Array:
    return kernel.check_labels(target, classes, ignore_index)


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


def target_and_weights(
    grid: Grid, options: Options, target: Any, class_weight: object, sample_weight: object
) -> dict[str, Any]:
    """These arguments by name, checked, and as operands on the logits' grid."""
    dims = grid.without((options.axis,))
    if target.ndim == len(dims):
        labels = checks.checked(target, partial(_labels, options.classes, options.ignore_index))
        target = grid.align(labels, dims)
    else:
        target = _distribution(grid, target, options.axis)
    if class_weight is not None:
        class_weight = checks.weights(class_weight, "class_weight")
        kernel.check_class_weight(checks.stand_in(class_weight), options.classes)
    rows = tuple(grid.shape[d] for d in dims)
    by_row = checks.weights_for_shape(sample_weight, "sample_weight", rows, "the rows' losses")
    return {
        "target": target,
        "class_weight": grid.for_every_task(class_weight),
        "sample_weight": grid.align(by_row, dims),
    }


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


def _loss(grid: Grid, scores: Logits, options: Options, arrays: dict[str, Any]) -> Lazy:
    axis, reduction, smoothing = options.axis, options.reduction, options.smoothing
    operands = chunks, target, class_weight, row_weights, live = tuple(arrays.values())
    axes, like = scores.axes, np.empty(0, options.dtype)
    has_labels = target.array.ndim < len(grid.dims)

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


def cross_entropy(
    logits: Any,
    target: Any,
    axis: SupportsIndex,
    reduction: Reduction,
    temperature: object,
    class_weight: object,
    sample_weight: object,
    ignore_index: object,
    label_smoothing: object,
    where: object,
    dtype: object,
    with_gradient: bool,
    out: object,
) -> Any:
    """The loss and the gradient have tasks of their own, so that neither waits for the other."""
    checks.refuse_out(out)
    x, target = checks.sized(logits, "logits", True), checks.sized(target, "target")
    axis = kernel.check_axis(axis, x.ndim)
    scores = Logits(x, axis, temperature, dtype, "logits")
    options = check_options(
        x.shape, target.shape, axis, reduction, temperature, ignore_index, label_smoothing,
        kernel.loss_dtype(scores.dtype, dtype),
    )  # fmt: skip
    x = as_lazy(checks.numeric(x, "logits"), target, class_weight, sample_weight, where)
    live = checks.mask(where, x, "logits", "the logits")

    def arrays_on(grid: Grid) -> dict[str, Any]:
        objective = target_and_weights(grid, options, target, class_weight, sample_weight)
        return {"logits": grid.align(x), **objective, "where": grid.align(live)}

    grid = Grid(x)
    loss = _loss(grid, scores, options, arrays_on(grid))
    if not with_gradient:
        return loss
    grid.join(scores.axes)
    keywords = {**options.keywords(), "axis": axis, "dtype": scores.dtype}
    call = Call(_cross_entropy.cross_entropy_and_grad, grid, scores.axes, arrays_on(grid), keywords)
    return loss, as_sum(call).part(1).map(Result(scores.dtype, (options.classes,)))
