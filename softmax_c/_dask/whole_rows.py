"""Makes any function of whole rows, or of single entries, lazy."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from .. import _softmax_c_kernel as kernel
from .._inputs.arrays import FLOAT64, Array
from . import checks
from .graphs import Axes, Grid, Operand, Task
from .packing import Result

Arguments = Mapping[str, Any]
Results = Result | list[Result]


class Call(NamedTuple):
    """``function(*positional, **arrays, **options)``, on each chunk of whole rows."""

    function: Task
    grid: Grid
    axes: Axes  # Those of a row.
    arrays: Arguments  # Operands, Python numbers or None.
    options: Arguments
    positional: tuple[Operand, ...] = ()

    @property
    def task(self) -> Task:
        """Takes a chunk of each of the `operands`."""
        return partial(_call, self.function, tuple(self.arrays), self.options)

    @property
    def operands(self) -> tuple[Any, ...]:
        return *self.arrays.values(), *self.positional

    def part(self, index: int) -> Call:
        """The call that gives only one of this one's results."""
        return self._replace(function=partial(_part, self.function, index))

    def placing_errors(self) -> Call:
        """The call whose error about a row gives that row's position in the whole array."""
        indices = tuple(map(self.grid.indices, self.grid.without(self.axes)))
        return self._replace(function=partial(_placing_errors, self.function), positional=indices)

    def map(self, results: Results) -> Any:
        return self.grid.map_rows(self.task, *self.operands, axes=self.axes, results=results)

    def add_up(self, fields: int, add: Task) -> Operand:
        """The total of a function that gives this many float64s for a chunk. `add` takes a list."""
        grid = self.grid
        task = partial(_as_summary, self.task, len(grid.dims))
        parts = grid.summarize(task, *self.operands, axes=grid.dims, fields=fields, dtype=FLOAT64)
        return grid.merge(add, parts, grid.dims)


def _call(function: Task, names: tuple[str, ...], options: Arguments, *chunks: Any) -> Any:
    return function(*chunks[len(names) :], **dict(zip(names, chunks, strict=False)), **options)


def _part(function: Task, index: int, /, **arguments: Any) -> Any:
    return function(**arguments)[index]


def _placing_errors(function: Task, *indices: Array, **arguments: Any) -> Any:
    with checks.placing_errors(indices):
        return function(**arguments)


def _as_summary(task: Task, ndim: int, *chunks: Any) -> Any:
    return task(*chunks).reshape(-1, *(1,) * ndim)


def plan(
    function: Task, arrays: Arguments, *, where: object = None, out: object = None, **options: Any
) -> tuple[Call, Any]:
    """Checks ``function(**arrays, where=where, **options)``, and finds its `Results`.

    The arrays broadcast against each other to the logits' shape, and the first one names the logits
    in errors. Any may be a Dask array, and one, or `where`, must be. One that is None is not passed
    on. Without the option `axis`, each entry is a row of its own.

    `function` returns an array or a tuple of them. Each has the logits' dimensions, with any
    lengths along `axis`, or lacks `axis`. It must accept a call without rows.
    """
    checks.refuse_out(out)
    options = copy.deepcopy(options)  # An option may be an array, which its owner may change.
    arrays = {name: checks.operand(a, name) for name, a in arrays.items() if a is not None}
    logits = next(iter(arrays))
    shape = checks.common_shape(function, arrays)
    axes = kernel.check_axes(options.get("axis", ()), len(shape))
    if axes:
        checks.refuse_unknown_shape(shape, logits)
    if where is not None:
        whose = "the logits" if logits == "logits" else logits
        arrays["where"] = checks.mask_for_shape(where, shape, logits, whose)
    results = _rehearse(function, arrays, tuple(shape[d] for d in axes), options)

    grid = Grid(*arrays.values(), shape=shape)
    grid.join(axes)
    operands = {name: grid.align(array) for name, array in arrays.items()}
    return Call(function, grid, axes, operands, options), results


def on_whole_rows(function: Task, arrays: Arguments, **options: Any) -> Any:
    """The lazy result of a call that `plan` takes."""
    call, results = plan(function, arrays, **options)
    return call.map(results)


def _rehearse(
    function: Task, arrays: Arguments, row_shape: tuple[int, ...], options: Arguments
) -> Results:
    """A call without rows, which refuses bad options now and shows what the results will be."""
    arrays = {name: checks.empty_like(a, (0, *row_shape)) for name, a in arrays.items()}
    if "axis" in options:
        axis = 1 if len(row_shape) == 1 else tuple(range(1, len(row_shape) + 1))
        options = {**options, "axis": axis}
    given = function(**arrays, **options)
    if isinstance(given, tuple):
        return [Result(part.dtype, part.shape[1:]) for part in given]
    return Result(given.dtype, given.shape[1:])
