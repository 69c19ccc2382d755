"""Builds task graphs: lines the chunks of several arrays up, and maps a function over them.

Only `arange`, `blockwise`, `from_array` and `rechunk` are used, which every kind of Dask array has.
"""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Array, DType, is_dask
from .packing import Packing, Result

Lazy = Any  # A Dask array.
Axes = tuple[int, ...]
Task = Callable[..., Any]

_FIELDS = -1  # The label of a leading dimension that holds several values for each row.
_PACKED = -2  # The label of a last dimension that holds several results.
_LEADING = -3  # From here down, the labels of dimensions that a result has before its rows'.
_MERGED_AT_ONCE = 16


class Operand(NamedTuple):
    """A Dask array, and for each of its dimensions the one of the grid that it follows.

    Along a dimension marked None it has a single chunk, which every task gets whole.
    """

    array: Lazy
    dims: tuple[int | None, ...]


def _library(array: Lazy) -> Any:
    package = sys.modules.get("dask_array")
    return package if package and isinstance(array, package.Array) else sys.modules["dask.array"]


def _flatten(nested: Any) -> Iterator[Any]:
    if type(nested) is list:
        for item in nested:
            yield from _flatten(item)
    else:
        yield nested


# Dask hands over nested lists of chunks along the dimensions that a result lacks.
def _on_chunks(function: Task, *nested: Any) -> Any:
    return function(*(next(_flatten(chunks)) for chunks in nested))


def _on_all_chunks(function: Task, nested: Any) -> Any:
    return function(list(_flatten(nested)))


def _merge_within_chunk(merge: Task, axis: int, chunk: Array) -> Any:
    return merge(np.split(chunk, chunk.shape[axis], axis))


def _results_like(like: Any, axes: Axes, length: int | None) -> Result | list[Result]:
    row_shape = () if length is None else (length,) * len(axes)
    if isinstance(like, tuple):
        return [Result(part.dtype, row_shape) for part in like]
    return Result(like.dtype, row_shape)


def as_lazy(array: Any, *others: Any) -> Lazy:
    """`array`, or if that is not a Dask array, a copy in one chunk. One of `others` then is one."""
    return array if is_dask(array) else Grid(next(filter(is_dask, others))).from_numpy(array, -1)


class Grid:
    """The chunks that all arrays of one call are cut into."""

    def __init__(self, *arrays: Any, shape: Sequence[int] | None = None) -> None:
        """For arrays that broadcast to `shape`, which is by default that of the first.

        Each dimension is cut as it is in the largest Dask array that extends along it.
        """
        lazy = sorted(filter(is_dask, arrays), key=lambda array: -array.size)
        self.library = _library(lazy[0])
        self.shape = tuple(arrays[0].shape if shape is None else shape)
        self.dims = tuple(range(len(self.shape)))
        if any(map(math.isnan, self.shape)):  # which rechunk() cannot change
            self.chunks = list(lazy[0].chunks)
            return
        self.chunks = [(size,) for size in self.shape]
        for array in reversed(lazy):
            for d, sizes in enumerate(array.chunks, len(self.shape) - array.ndim):
                # Dask confuses a dimension in the chunks (0, 1, 0) with one that broadcasts.
                if sum(sizes) > 1:
                    self.chunks[d] = tuple(n for n in sizes if n)

    def splits(self, axes: Axes) -> bool:
        return any(len(self.chunks[axis]) > 1 for axis in axes)

    def join(self, axes: Axes) -> None:
        """Makes the rows along `axes` whole. Chunks get fewer of them, and so keep their size."""
        if not self.splits(axes):
            return
        growth = math.prod(len(self.chunks[axis]) for axis in axes)
        for axis in axes:
            self.chunks[axis] = (self.shape[axis],)
        for d in self.without(axes):
            largest = max(self.chunks[d])
            if growth > 1 and largest > 1:
                size = max(1, largest // growth)
                self.chunks[d] = tuple(
                    min(size, n - start) for n in self.chunks[d] for start in range(0, n, size)
                )
                growth = growth * size // largest

    def without(self, axes: Axes) -> Axes:
        return tuple(d for d in self.dims if d not in axes)

    def from_numpy(self, array: Array, chunks: Any) -> Lazy:
        """A Dask array of the present values. Before 2024.12, Dask would keep `array` itself."""
        return self.library.from_array(np.array(array, subok=True), chunks)

    def align(self, value: Any, dims: Sequence[int | None] | None = None) -> Any:
        """An array that broadcasts to these dimensions, by default all, as an Operand.

        It is not cut along a dimension marked None. A NumPy array is copied now. None and Python
        numbers stay as they are.
        """
        if not hasattr(value, "shape"):
            return value
        dims = self.dims if dims is None else dims
        followed = tuple(
            None if d is None or (size == 1 and self.shape[d] != 1) else d
            for size, d in zip(value.shape, dims[len(dims) - value.ndim :], strict=True)
        )
        chunks = tuple(
            (size,) if d is None else self.chunks[d]
            for size, d in zip(value.shape, followed, strict=True)
        )
        if not is_dask(value):
            return Operand(self.from_numpy(value, chunks), followed)
        if _library(value) is not self.library:
            raise TypeError(
                "the arguments mix arrays of dask.array and of dask_array; make them all with one"
            )
        if value.chunks != chunks:
            value = value.rechunk(chunks)
        return Operand(value, followed)

    def for_every_task(self, array: Any) -> Any:
        return None if array is None else self.align(array, (None,) * array.ndim)

    def starts(self, axis: int) -> Operand:
        """Where each chunk begins along an axis, as an array of one element."""
        offsets = np.cumsum((0, *self.chunks[axis][:-1]))
        return Operand(self.library.from_array(offsets, 1), (axis,))

    def lengths(self, axis: int) -> Operand:
        """The same for the chunks' lengths."""
        return Operand(self.library.from_array(np.array(self.chunks[axis]), 1), (axis,))

    def indices(self, axis: int) -> Operand:
        """The indices of a chunk's entries. Unlike `starts`, an optimiser may slice them."""
        return Operand(self.library.arange(self.shape[axis], chunks=(self.chunks[axis],)), (axis,))

    def _blockwise(
        self, task: Task, operands: Sequence[Any], labels: Axes, dtype: DType, **options: Any
    ) -> Lazy:
        # A dimension that broadcasts gets a label of its own. An optimiser then neither pushes a
        # slice of the result into it, nor repeats the operand's tasks for each chunk.
        unused = iter(range(2 * len(self.dims), sys.maxsize))
        arguments = []
        for operand in operands:
            if isinstance(operand, Operand):
                own = tuple(next(unused) if d is None else d for d in operand.dims)
                arguments += [operand.array, own]
            else:
                arguments += [operand, None]
        meta = np.empty((0,) * len(labels), dtype)
        return self.library.blockwise(
            task, labels, *arguments, token="softmax_c", meta=meta, align_arrays=False, **options
        )

    def map(self, function: Task, *operands: Any, dtype: DType, whole: Axes = ()) -> Lazy:
        """A result of the grid's shape. `function` must see its chunks uncut along `whole`."""
        # Naming the sizes keeps an optimiser from slicing the operands in place of the result.
        sizes = {axis: self.chunks[axis] for axis in whole}
        task = partial(_on_chunks, function)
        return self._blockwise(task, operands, self.dims, dtype, adjust_chunks=sizes or None)

    def _row_labels(self, axes: Axes, row_shape: Sequence[int]) -> tuple[Axes, dict[int, int]]:
        """The labels of a result in which `axes` are new or absent, and the new ones' lengths."""
        if not row_shape:
            return self.without(axes), {}
        labels = tuple(d + len(self.dims) if d in axes else d for d in self.dims)
        return labels, {labels[axis]: n for axis, n in zip(axes, row_shape, strict=True)}

    def map_rows(
        self, function: Task, *operands: Any, axes: Axes, results: Result | list[Result]
    ) -> Any:
        """Maps over chunks of whole rows. A list of results gives a tuple of arrays."""
        return self._by_rows(partial(_on_chunks, function), operands, axes, results)

    def map_stacked(
        self, function: Task, *operands: Any, axes: Axes, leading: Sequence[int], dtype: DType
    ) -> Lazy:
        """`map_rows` for a result that lacks `axes`, and begins with the shape `leading`."""
        new_axes = {_LEADING - d: size for d, size in enumerate(leading)}
        labels, task = (*new_axes, *self.without(axes)), partial(_on_chunks, function)
        return self._blockwise(task, operands, labels, dtype, new_axes=new_axes)

    def reduce(
        self, function: Task, *operands: Any, axes: Axes, length: int | None, like: Any
    ) -> Any:
        """`map_rows` for a result in which `axes` have this length or are absent.

        `like` has the result's dtype. If it is a tuple, so are the results.
        """
        results = _results_like(like, axes, length)
        return self.map_rows(function, *operands, axes=axes, results=results)

    def _by_rows(
        self, task: Task, operands: Sequence[Any], axes: Axes, results: Result | list[Result]
    ) -> Any:
        if isinstance(results, Result):
            labels, new_axes = self._row_labels(axes, results.row_shape)
            return self._blockwise(task, operands, labels, results.dtype, new_axes=new_axes)
        packing, rows = Packing(results, axes), self.without(axes)
        packed = self._blockwise(
            partial(packing.pack, task),
            operands,
            (*rows, _PACKED),
            packing.dtype,
            new_axes={_PACKED: packing.width},
        )
        parts = Operand(packed, (*rows, None))
        return tuple(
            self.map_rows(partial(packing.unpack, index), parts, axes=axes, results=result)
            for index, result in enumerate(results)
        )

    def summarize(
        self, function: Task, *operands: Any, axes: Axes, fields: int, dtype: DType
    ) -> Operand:
        """Reduces each chunk to the shape (fields, *rows), in which `axes` have length 1."""
        labels = (_FIELDS, *self.dims)
        parts = self._blockwise(
            partial(_on_chunks, function),
            operands,
            labels,
            dtype,
            new_axes={_FIELDS: fields},
            adjust_chunks=dict.fromkeys(axes, 1),
        )
        return Operand(parts, labels)

    def _few(self, merge: Task, parts: Operand, axes: Axes) -> Operand:
        """Merges summaries in a tree, until one task can take all that remain of a row."""
        array = parts.array
        while math.prod(array.numblocks[axis + 1] for axis in axes) > _MERGED_AT_ONCE:
            axis = max(axes, key=lambda axis: array.numblocks[axis + 1])
            groups = Operand(array.rechunk({axis + 1: _MERGED_AT_ONCE}), parts.dims)
            task = partial(_merge_within_chunk, merge, axis + 1)
            sizes: Mapping[int, int] = {_FIELDS: array.shape[0], axis: 1}
            array = self._blockwise(
                task, [groups], (_FIELDS, *self.dims), array.dtype, adjust_chunks=sizes
            )
        return Operand(array, parts.dims)

    def merge(self, merge: Task, parts: Operand, axes: Axes) -> Operand:
        """The summaries of whole rows. `merge` makes one summary of a list of them."""
        labels, new_axes = self._row_labels(axes, (1,) * len(axes))
        merged = self._blockwise(
            partial(_on_all_chunks, merge),
            [self._few(merge, parts, axes)],
            (_FIELDS, *labels),
            parts.array.dtype,
            new_axes=new_axes,
        )
        return Operand(merged, (None, *(None if d in axes else d for d in self.dims)))

    def finish(
        self, merge: Task, finish: Task, parts: Operand, axes: Axes, length: int | None, like: Any
    ) -> Any:
        """As `reduce`, where `finish` makes the result of a list of summaries."""
        few = self._few(merge, parts, axes)
        results = _results_like(like, axes, length)
        return self._by_rows(partial(_on_all_chunks, finish), [few], axes, results)
