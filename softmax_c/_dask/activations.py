"""softmax, log_softmax and logsumexp, whose rows may stay split across chunks."""

import math
from functools import partial
from typing import Any

import numpy as np

from .. import _softmax
from .. import _softmax_c_kernel as kernel
from .._inputs.arrays import FLOAT32, FLOAT64, Array, Axis, DType, is_dask
from . import checks
from .graphs import Axes, Grid, Lazy, Operand


class Logits:
    """Checked logits with their options, and the tasks that run on a chunk of them."""

    def __init__(
        self, x: Lazy, axis: Axis, temperature: object, dtype: object, name: str = "x"
    ) -> None:
        self.temperature = kernel.check_temperature(temperature)
        own_dtype = kernel.default_result_dtype(x.dtype, name)
        self.dtype = own_dtype if dtype is None else kernel.check_dtype(dtype)
        self.axes: Axes = kernel.check_axes(axis, x.ndim)
        # The sum of a longer row, or of one of unknown length, could overflow float32.
        fits = math.prod(x.shape[axis] for axis in self.axes) <= kernel.MAX_ROW_LENGTH
        narrow = fits and max(own_dtype.itemsize, self.dtype.itemsize) <= 4
        self.totals_dtype: DType = FLOAT32 if narrow else FLOAT64

    def chunk_totals(self, grid: Grid, x: Operand, where: Operand | None) -> Operand:
        return grid.summarize(
            self._totals, x, where, axes=self.axes, fields=3, dtype=self.totals_dtype
        )

    def row_totals(self, grid: Grid, x: Operand, where: Operand | None) -> Operand:
        return grid.merge(self.merge, self.chunk_totals(grid, x, where), self.axes)

    def _totals(self, x: Array, where: Array | None) -> Array:
        return kernel.chunk_totals(x, where, self.axes, self.temperature, self.totals_dtype)

    def merge(self, parts: list[Array]) -> Array:
        return kernel.merge_totals(parts, self.temperature, None)

    def normalize_whole(self, log: bool, x: Array, where: Array | None) -> Any:
        function = _softmax.log_softmax if log else _softmax.softmax
        return function(x, self.axes, temperature=self.temperature, where=where, dtype=self.dtype)

    def normalize_split(self, log: bool, x: Array, where: Array | None, totals: Array) -> Any:
        return kernel.normalize_chunk(
            x, where, totals, self.axes, self.temperature, self.dtype, log
        )

    def logsumexp_whole(self, keepdims: bool, x: Array, where: Array | None) -> Any:
        return _softmax.logsumexp(
            x, self.axes, temperature=self.temperature, keepdims=keepdims, where=where,
            dtype=self.dtype,
        )  # fmt: skip

    def logsumexp_split(self, keepdims: bool, parts: list[Array]) -> Any:
        result = kernel.merge_totals(parts, self.temperature, self.dtype)
        return result if keepdims else result.squeeze(self.axes)[()]


def _add(dtype: DType, x: Any, bias: Any) -> Any:
    with np.errstate(all="ignore"):
        return np.add(x, bias, dtype=dtype, casting="unsafe")


def _operands(
    x: Any, axis: Axis, temperature: object, where: object, dtype: object, bias: Any
) -> tuple[Logits, Grid, Operand, Operand | None]:
    """The logits' description and grid, their chunks with the bias added, and those of `where`."""
    x = checks.operand(x, "x")
    terms = {"x": x} if bias is None else {"x": x, "bias": checks.operand(bias, "bias")}
    shape = checks.common_shape(_softmax.softmax, terms)
    live = None if where is None else checks.mask_for_shape(where, shape, "x", "x")
    grid = Grid(*terms.values(), live, shape=shape)
    if bias is not None:
        empty = {name: checks.empty_like(term, (0,)) for name, term in terms.items()}
        own_dtype = _softmax.softmax(**empty).dtype
        dtype = own_dtype if dtype is None else dtype
        sum_dtype = FLOAT64 if own_dtype == FLOAT64 else FLOAT32
        x = grid.map(partial(_add, sum_dtype), *map(grid.align, terms.values()), dtype=sum_dtype)
    elif not is_dask(x):
        x = grid.from_numpy(x, tuple(grid.chunks))
    return Logits(x, axis, temperature, dtype), grid, grid.align(x), grid.align(live)


def _normalize(
    log: bool,
    x: Any,
    axis: Axis,
    temperature: object,
    where: object,
    dtype: object,
    out: object,
    bias: Any,
) -> Lazy:
    checks.refuse_out(out)
    logits, grid, chunks, live = _operands(x, axis, temperature, where, dtype, bias)
    if not grid.splits(logits.axes):
        task = partial(logits.normalize_whole, log)
        return grid.map(task, chunks, live, dtype=logits.dtype, whole=logits.axes)
    totals = logits.row_totals(grid, chunks, live)
    return grid.map(partial(logits.normalize_split, log), chunks, live, totals, dtype=logits.dtype)


softmax = partial(_normalize, False)
log_softmax = partial(_normalize, True)


def logsumexp(
    x: Any,
    axis: Axis,
    temperature: object,
    where: object,
    dtype: object,
    keepdims: object,
    bias: Any,
) -> Lazy:
    logits, grid, chunks, live = _operands(x, axis, temperature, where, dtype, bias)
    keepdims = bool(keepdims)
    length, like = 1 if keepdims else None, np.empty(0, logits.dtype)
    if not grid.splits(logits.axes):
        task = partial(logits.logsumexp_whole, keepdims)
        return grid.reduce(task, chunks, live, axes=logits.axes, length=length, like=like)
    parts = logits.chunk_totals(grid, chunks, live)
    finish = partial(logits.logsumexp_split, keepdims)
    return grid.finish(logits.merge, finish, parts, logits.axes, length, like)
