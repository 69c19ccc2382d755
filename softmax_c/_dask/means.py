"""A mean's gradient in one chunk depends on the total weight of all chunks.

So that total is found first, from the labels, weights and masks alone. The mean is then the sum
with the sample weights divided by it, and each chunk can be finished on its own.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from .. import _softmax_c_kernel as kernel
from .._inputs.arrays import FLOAT64, Array, is_masked
from .graphs import Axes, Task
from .whole_rows import Call


def counted_weights(axes: Axes, logits: Any, where: Any, sample_weight: Any) -> Any:
    """The sample weights, with 0 for each fully masked row. `axes` count from the end."""
    live = where
    if is_masked(logits):
        unmasked = ~np.ma.getmaskarray(logits)
        live = unmasked if where is None else unmasked & where
    if live is None:
        return sample_weight
    live_rows = live.any(tuple(axis for axis in axes if -axis <= live.ndim))
    return live_rows if sample_weight is None else sample_weight * live_rows


def _divisor(
    *lengths: Array,
    axes: Axes,
    classes: int,
    ignore_index: int | None,
    logits: Any = None,
    where: Any = None,
    target: Any = None,
    class_weight: Any = None,
    sample_weight: Any = None,
) -> Array:
    """That of a chunk with these lengths along the dimensions of the logits."""
    rows = tuple(size.item() for d, size in enumerate(lengths, -len(lengths)) if d not in axes)
    weights = counted_weights(axes, logits, where, sample_weight)
    return kernel.chunk_divisor(rows, target, classes, class_weight, weights, ignore_index)


def share_of_mean(
    function: Task, axes: Axes, needs: tuple[str, ...], /, divisor: Array, **arguments: Any
) -> Any:
    """The loss function's sum over `divisor`, which was found from the arguments in `needs`."""
    logits = arguments.get("logits")
    if is_masked(logits) and "logits" not in needs:
        raise TypeError(
            "logits has masked chunks, which Dask does not know of; pass "
            "`dask.array.ma.getdata(logits)` with `where=~dask.array.ma.getmaskarray(logits)`"
        )
    fraction, exponent = divisor.ravel()[2:].tolist()
    if not fraction:  # The mean is NaN, and its gradient 0.
        return function(**arguments | {"sample_weight": 0})
    fraction, shift = math.frexp(fraction)
    exponent = int(exponent) + shift
    # Beside the total, the weight of a row that does not count may be of any size.
    weights = counted_weights(axes, logits, arguments.get("where"), arguments.get("sample_weight"))
    weights = np.asarray(1 if weights is None else weights, FLOAT64)
    if arguments.get("ignore_index") is not None:
        weights = weights * (arguments["target"].astype(FLOAT64) != arguments["ignore_index"])
    with np.errstate(all="ignore"):
        if "class_weight" in needs:  # Their scale is in the total too, and cancels.
            by_class = arguments["class_weight"].astype(FLOAT64)
            _, scale = math.frexp(by_class.max())
            arguments["class_weight"], exponent = np.ldexp(by_class, -scale), exponent - scale
        weights = np.ldexp(weights, -exponent) / fraction
    return function(**arguments | {"sample_weight": weights, "reduction": "sum"})


def as_sum(call: Call) -> Call:
    """For a loss's call, one whose chunks add up to its loss and make up its gradient."""
    if call.options["reduction"] != "mean":
        return call._replace(options={**call.options, "reduction": "sum"})
    grid, given = call.grid, {name: a for name, a in call.arrays.items() if a is not None}
    ignore_index = call.options.get("ignore_index")
    # Dask has to keep every chunk that the divisor needs, so it is given no other.
    needs = ["where", "sample_weight"]
    if "logits" in given and is_masked(given["logits"].array._meta):
        needs += ["logits"]
    has_labels = given["target"].array.ndim < len(grid.dims)
    if has_labels and ("class_weight" in given or ignore_index is not None):
        needs += ["target", "class_weight"]
    arrays = {name: given[name] for name in needs if name in given}

    axes = tuple(axis - len(grid.dims) for axis in call.axes)
    classes = math.prod(grid.shape[axis] for axis in axes)
    options: dict[str, Any] = {"axes": axes, "classes": classes, "ignore_index": ignore_index}
    if arrays:
        lengths = tuple(map(grid.lengths, grid.dims))
        chunks = Call(_divisor, grid, call.axes, arrays, options, lengths)
        divisor = chunks.add_up(4, kernel.add_loss_sums)
    else:
        divisor = grid.for_every_task(_divisor(*map(np.array, grid.shape), **options))
    function = partial(share_of_mean, call.function, axes, tuple(arrays))
    return call._replace(function=function, arrays={**call.arrays, "divisor": divisor})
