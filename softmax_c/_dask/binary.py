"""The binary losses."""

from functools import partial
from typing import Any

import numpy as np

from .. import _binary
from .. import _softmax_c_kernel as kernel
from .._inputs.arrays import FLOAT32, Array, Reduction
from .._inputs.loss_errors import binary_target_has_wrong_shape
from . import checks
from .graphs import Lazy
from .means import as_sum, counted_weights
from .packing import Result
from .whole_rows import Call, plan


def _loss_sums(**arguments: Any) -> Array:
    """A chunk's summed loss and its divisor, as `kernel.add_loss_sums` takes them."""
    loss = float(_binary.binary_cross_entropy(**arguments))
    if arguments["reduction"] == "sum":
        return np.array([loss, 0, 0, 0])
    logits = arguments["logits"]
    weights = counted_weights((), logits, arguments.get("where"), arguments.get("sample_weight"))
    sums = kernel.chunk_divisor(logits.shape, None, 1, None, weights, None).ravel()
    fraction, shift = np.frexp(sums[2])
    if fraction:  # The sum is the chunk's own mean times its divisor.
        sums[:2] = loss * fraction, sums[3] + shift
    return sums


def _finish(reduction: Reduction, result: Result, sums: Array) -> Any:
    return kernel.finish_loss_sums(reduction, result.dtype, [sums])


def _loss(call: Call, result: Result) -> Lazy:
    grid, reduction = call.grid, call.options["reduction"]
    if reduction == "none":
        return call._replace(function=_binary.binary_cross_entropy).placing_errors().map(result)
    options = {**call.options, "dtype": FLOAT32 if result.dtype.itemsize < 4 else result.dtype}
    chunks = call._replace(function=_loss_sums, options=options).placing_errors()
    sums = chunks.add_up(4, kernel.add_loss_sums)
    return grid.map_rows(partial(_finish, reduction, result), sums, axes=grid.dims, results=result)


def binary_cross_entropy(
    logits: Any,
    target: Any,
    reduction: Reduction,
    where: object,
    pos_weight: object,
    sample_weight: object,
    dtype: object,
    with_gradient: bool,
    out: object,
) -> Any:
    x, target = checks.sized(logits, "logits", True), checks.sized(target, "target")
    if target.shape != x.shape:
        raise binary_target_has_wrong_shape(target.shape, x.shape)
    arrays = {"logits": x, "target": target}
    for name, weights in ("pos_weight", pos_weight), ("sample_weight", sample_weight):
        arrays[name] = checks.weights_for_shape(weights, name, x.shape, "the logits")
    call, (of_loss, of_gradient) = plan(
        _binary.binary_cross_entropy_and_grad, arrays,
        reduction=reduction, where=where, dtype=dtype, out=out,
    )  # fmt: skip
    loss = _loss(call, of_loss)
    if not with_gradient:
        return loss
    return loss, as_sum(call).part(1).placing_errors().map(of_gradient)
