"""Applies the eager checks: to shapes and dtypes at once, to values when a chunk is computed."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import _softmax_c_kernel as kernel
from .._inputs.arrays import Array, as_array, floats_from_objects, is_dask, is_masked
from .._inputs.errors import Shape
from .graphs import Lazy, Task

Check = Callable[[Array], Array]


def refuse_unknown_shape(shape: Shape, name: str) -> None:
    if any(map(math.isnan, shape)):
        raise ValueError(
            f"{name} has shape {shape}, so it cannot be lined up with the other arguments; "
            f"call {name}.compute_chunk_sizes() first"
        )


def sized(value: Any, name: str, keep_mask: bool = False) -> Any:
    """A Dask array whose shape is known, or else an ndarray."""
    if not is_dask(value):
        return as_array(value, name, keep_mask)
    refuse_unknown_shape(value.shape, name)
    return value


@contextlib.contextmanager
def placing_errors(indices: Sequence[Any]) -> Iterator[None]:
    """Places an error about a chunk's entry in the whole array, where the chunk has `indices`."""
    try:
        yield
    except (TypeError, ValueError) as error:
        entry = getattr(error, "bad_entry", None)
        if entry is None or len(entry.position) != len(indices):
            raise
        position = tuple(along[i] for along, i in zip(indices, entry.position, strict=True))
        raise entry._replace(position=position).error() from None


def _check_chunk(check: Check, chunk: Array, block_info: Any = None) -> Array:
    with placing_errors([range(*span) for span in block_info[0]["array-location"]]):
        return check(chunk)


def checked(value: Any, check: Check) -> Any:
    """``check(value)``: at once for an ndarray, and chunk by chunk for a Dask array."""
    if not is_dask(value):
        return check(value)
    # Checking an empty array refuses a wrong dtype now, and gives the result's dtype.
    dtype = check(np.zeros(0, value.dtype)).dtype
    return value.map_blocks(partial(_check_chunk, check), meta=np.empty((0,) * value.ndim, dtype))


def numeric(x: Any, name: str) -> Any:
    """`x`, unless it holds Python objects, which become floats."""
    if x.dtype.kind != "O" or is_masked(x):
        return x
    return checked(x, partial(floats_from_objects, name=name))


def operand(value: Any, name: str) -> Any:
    """An array of numbers. A Python number stays one, since it does not widen the result."""
    if type(value) in (int, float, complex):
        return value
    return numeric(value if is_dask(value) else as_array(value, name, keep_mask=True), name)


def empty_like(value: Any, shape: Shape) -> Any:
    """An operand of the same kind and dtype in a shape without elements."""
    if is_dask(value):
        return np.empty(shape, value.dtype)
    return np.empty_like(value, shape=shape) if isinstance(value, np.ndarray) else value


def stand_in(array: Any) -> Any:
    """For a Dask array, an ndarray of its shape and dtype that takes no memory."""
    return np.broadcast_to(np.zeros((), array.dtype), array.shape) if is_dask(array) else array


def common_shape(function: Task, operands: Mapping[str, Any]) -> Shape:
    """The shape that these arguments of `function` broadcast to. A lone one's may be unknown."""
    shapes: dict[str, Shape] = {name: getattr(v, "shape", ()) for name, v in operands.items()}
    if len(shapes) == 1:
        return shapes.popitem()[1]
    for name, shape in shapes.items():
        refuse_unknown_shape(shape, name)
    with contextlib.suppress(ValueError):
        return np.broadcast_shapes(*shapes.values())
    # The function has the words for this, and raises before it reads anything.
    function(**{name: stand_in(value) for name, value in operands.items()})
    raise ValueError(f"the shapes {shapes} do not broadcast against each other")


def weights(value: object, name: str) -> Any:
    return checked(sized(value, name), partial(kernel.check_weights, name=name))


def weights_for_shape(value: object, name: str, shape: Shape, whose: str) -> Any:
    """Weights that broadcast to `shape`, or None."""
    if value is None:
        return None
    array = weights(value, name)
    kernel.check_shape_broadcasts(stand_in(array), name, np.broadcast_to(0, shape), whose)
    return array


def mask_for_shape(where: object, shape: Shape, name: str, whose: str) -> Any:
    """`where` for the argument `name`, which has this shape."""
    live = sized(where, "where")
    refuse_unknown_shape(shape, name)
    kernel.check_where(stand_in(live), np.broadcast_to(0, shape), whose)
    return live


def mask(where: object, x: Lazy, name: str, whose: str = "x") -> Any:
    """`where` for the array `x`, or None."""
    return None if where is None else mask_for_shape(where, x.shape, name, whose)


def refuse_out(out: object) -> None:
    if out is not None:
        raise TypeError(
            "out was given for a Dask array, whose result is lazy; leave it out, and write the "
            "result with dask.array.store(result, out)"
        )
