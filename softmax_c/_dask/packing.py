"""Lets one task give several results, by laying them side by side in one array.

A tuple in place of a chunk would not do, since Dask's optimisers may slice any array of a graph.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import FLOAT64, DType, is_masked


class Result(NamedTuple):
    """What a task gives for each row."""

    dtype: DType
    row_shape: tuple[int, ...]  # The lengths along the rows' axes, or () if it lacks those axes.


class Packing:
    """The packed array has the dimensions that tell rows apart, and a last one of `width`."""

    def __init__(self, results: Sequence[Result], axes: tuple[int, ...]) -> None:
        self.results, self.axes = results, axes
        self.widths = [math.prod(result.row_shape) for result in results]
        self.width = sum(self.widths)
        # float64 holds every float, and every index into a row.
        self.dtype = results[0].dtype if len({r.dtype for r in results}) == 1 else FLOAT64

    def pack(self, task: Callable[..., Any], *chunks: Any) -> Any:
        columns = []
        for part, result, width in zip(task(*chunks), self.results, self.widths, strict=True):
            count = len(result.row_shape)
            part = np.moveaxis(np.asanyarray(part), self.axes[:count], range(-count, 0))
            part = part.reshape(*part.shape[: part.ndim - count], width)
            columns.append(part.astype(self.dtype, copy=False))
        library: Any = np.ma if any(map(is_masked, columns)) else np
        return library.concatenate(columns, axis=-1)

    def unpack(self, index: int, packed: Any) -> Any:
        dtype, row_shape = self.results[index]
        start, count = sum(self.widths[:index]), len(row_shape)
        part = packed[..., start : start + self.widths[index]]
        part = part.reshape(packed.shape[:-1] + row_shape)
        if not count:  # It takes no mask, and as a view it would keep the larger results alive.
            return np.array(part, dtype)[()]
        return np.moveaxis(part, range(-count, 0), self.axes).astype(dtype, copy=False)
