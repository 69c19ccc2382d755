"""sample, sampling_mask and top_k, whose rows lie along one axis."""

from functools import partial
from typing import Any

import numpy as np

from .. import _sampling
from .. import _softmax_c_kernel as kernel
from .._inputs.arrays import Array
from .._inputs.generators import as_generator
from . import checks
from .graphs import Lazy, Task
from .whole_rows import Call, Results, plan


def _plan(function: Task, x: Any, axis: object, **options: Any) -> tuple[Call, Results]:
    x = checks.sized(x, "x", keep_mask=True)
    return plan(function, {"x": x}, axis=kernel.check_axis(axis, x.ndim), **options)


def top_k(
    x: Any, k: object, axis: object, temperature: object, where: object, log: object, dtype: object
) -> Any:
    call, results = _plan(
        _sampling.top_k, x, axis, k=k, temperature=temperature, where=where, log=log, dtype=dtype
    )
    return call.map(results)


def sampling_mask(
    x: Any,
    axis: object,
    temperature: object,
    where: object,
    top_k: object,
    top_p: object,
    min_p: object,
) -> Lazy:
    call, result = _plan(
        _sampling.sampling_mask, x, axis,
        temperature=temperature, where=where, top_k=top_k, top_p=top_p, min_p=min_p,
    )  # fmt: skip
    return call.placing_errors().map(result)


def _draw(
    size: tuple[int, ...],
    x: Array,
    numbers: Array,
    axis: int,
    temperature: object,
    top_k: object,
    top_p: object,
    min_p: object,
    where: Array | None = None,
) -> Any:
    return kernel.sample_with_numbers(
        x, axis, size, temperature, where, top_k, top_p, min_p, numbers
    )


def sample(
    x: Any,
    axis: object,
    size: object,
    temperature: object,
    where: object,
    top_k: object,
    top_p: object,
    min_p: object,
    rng: object,
) -> Lazy:
    """The random numbers are taken now, so the generator advances as it does in an eager call."""
    call, _ = _plan(
        _sampling.sample, x, axis,
        temperature=temperature, where=where, top_k=top_k, top_p=top_p, min_p=min_p,
    )  # fmt: skip
    grid, rows = call.grid, call.grid.without(call.axes)
    size = () if size is None else kernel.check_size(size)
    numbers = as_generator(rng).random((*size, *(grid.shape[d] for d in rows)))
    arrays = {**call.arrays, "numbers": grid.align(numbers, (None,) * len(size) + rows)}
    call = call._replace(function=partial(_draw, size), arrays=arrays).placing_errors()
    return grid.map_stacked(
        call.task, *call.operands, axes=call.axes, leading=size, dtype=np.dtype(np.intp)
    )
