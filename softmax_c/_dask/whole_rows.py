"""Makes any function of whole rows, or of single entries, lazy."""

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any

from .. import _softmax_c_kernel as kernel
from .._inputs.arrays import is_dask
from . import checks
from .graphs import Grid, Task
from .packing import Result

Arguments = Mapping[str, Any]


def on_whole_rows(
    function: Task,
    per_entry: Arguments,
    per_row: Arguments | None = None,
    *,
    where: object = None,
    out: object = None,
    **options: Any,
) -> Any:
    """The lazy result of ``function(**per_entry, **per_row, where=where, **options)``.

    The arrays in `per_entry` broadcast against each other to the logits' shape, and the first one
    names the logits in errors. Those in `per_row` broadcast to that shape less the option `axis`.
    Without that option, each entry is a row of its own. Any array may be a Dask array, and one must
    be. One that is None is not passed on.

    `function` returns an array or a tuple of them. Each has the logits' dimensions, with any
    lengths along `axis`, or lacks `axis`. It must accept a call without rows.
    """
    checks.refuse_out(out)
    options = copy.deepcopy(options)  # An option may be an array, which its owner may change.
    if options.get("dtype") is None:
        options.pop("dtype", None)
    per_entry, per_row = _operands(per_entry), _operands(per_row or {})
    logits = next(iter(per_entry))
    shape = checks.common_shape(function, per_entry)
    axes = kernel.check_axes(options.get("axis", ()), len(shape))
    if axes:
        checks.refuse_unknown_shape(shape, logits)
    if where is not None:
        per_entry["where"] = checks.mask_for_shape(where, shape, logits, logits)
    rows = tuple(size for d, size in enumerate(shape) if d not in axes)
    for name, array in per_row.items():
        checks.broadcasts(array, name, rows, "the rows")
    results = _rehearse(function, per_entry, per_row, tuple(shape[d] for d in axes), options)

    if not any(map(is_dask, per_entry.values())):
        per_entry[logits] = Grid(*per_row.values(), shape=rows).from_numpy(per_entry[logits], -1)
    grid = Grid(*per_entry.values(), shape=shape)
    grid.join(axes)
    operands = [grid.align(array) for array in per_entry.values()]
    operands += [grid.align(array, grid.without(axes)) for array in per_row.values()]
    task = partial(_call, function, (*per_entry, *per_row), options)
    return grid.map_rows(task, *operands, axes=axes, results=results)


def _operands(arrays: Arguments) -> dict[str, Any]:
    return {name: checks.operand(a, name) for name, a in arrays.items() if a is not None}


def _rehearse(
    function: Task,
    per_entry: Arguments,
    per_row: Arguments,
    row_shape: tuple[int, ...],
    options: Arguments,
) -> Result | list[Result]:
    """A call without rows, which refuses bad options now and shows what the results will be."""
    arrays = {name: checks.empty_like(a, (0, *row_shape)) for name, a in per_entry.items()}
    arrays |= {name: checks.empty_like(a, (0,)) for name, a in per_row.items()}
    if "axis" in options:
        axis = 1 if len(row_shape) == 1 else tuple(range(1, len(row_shape) + 1))
        options = {**options, "axis": axis}
    given = function(**arrays, **options)
    if isinstance(given, tuple):
        return [Result(part.dtype, part.shape[1:]) for part in given]
    return Result(given.dtype, given.shape[1:])


def _call(function: Task, names: tuple[str, ...], options: Arguments, *chunks: Any) -> Any:
    return function(**dict(zip(names, chunks, strict=True)), **options)
