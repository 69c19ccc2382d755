"""The wording of the errors. Each names the argument, its value and the remedy."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]


class BadEntry(NamedTuple):
    """The parts of an error about one element of an array."""

    kind: type[Exception]
    finding: str
    position: tuple[int, ...]
    remedy: str

    def error(self) -> Exception:
        index = tuple(map(int, self.position))
        place = f" at position {index[0] if len(index) == 1 else index}" if index else ""
        error = self.kind(f"{self.finding}{place}; {self.remedy}")
        # For a caller that checked one chunk, and knows where that lies in the whole array.
        vars(error)["bad_entry"] = self
        return error


def not_an_integer(name: str, value: object) -> Exception:
    return TypeError(f"{name} is {value!r}; pass an integer")


def not_in_range(name: str, value: object, low: float, high: float) -> Exception:
    return ValueError(f"{name} is {value!r}; pass a real number in [{low:g}, {high:g}]")


def axis_out_of_range(axis: int, ndim: int) -> Exception:
    return np.exceptions.AxisError(axis, ndim)


def repeated_axis(axis: object) -> Exception:
    return ValueError(f"axis is {axis}, which repeats an axis; name each one once")


def list_of_axes(axis: object) -> Exception:
    return TypeError(f"axis is {axis}; pass an integer, a tuple of integers or None")


def unsupported_dtype(name: str, dtype: np.dtype[Any]) -> Exception:
    described = f"{dtype} (long double)" if dtype.char == "g" else str(dtype)
    real = f"np.real({name})" if dtype.kind == "c" else name
    return TypeError(
        f"{name} has dtype {described}; pass real numbers no wider than float64, for example "
        f"`np.asarray({real}, np.float64)`"
    )


def missing_value(name: str, spelling: object, position: Any) -> Exception:
    finding = f"{name} has a missing value ({spelling})"
    return BadEntry(ValueError, finding, position, "fill or drop it").error()


def nested_too_deeply(name: str, limit: int) -> Exception:
    return ValueError(
        f"{name} is a sequence that holds itself or has more than {limit} dimensions; pass an "
        "array of numbers"
    )


def list_of_masked_arrays(name: str) -> Exception:
    return TypeError(
        f"{name} holds masked arrays, and their masks would be lost; join them with "
        f"`np.ma.stack({name})`"
    )


def mask_would_be_lost(name: str, converted: bool) -> Exception:
    """`converted` says that the masked array came from the argument's `__array__`."""
    live = f"~np.ma.getmaskarray({name})"
    if name == "where":
        remedy = "pass `where.filled(False)`"
    elif name.endswith("_weight"):
        remedy = f"pass `{name}.filled(0)`"
    elif name == "target":
        remedy = f"pass `target.filled(0)`, and for labels `sample_weight={live}`"
    elif name in ("grad", "probs", "log_probs"):
        remedy = f"pass `{name}.data` with `where={live}`"
    else:
        remedy = f"pass `{name}.filled(value)` with a value that stands for the masked entries"
    first = f"take `{name} = np.asanyarray({name})` and " if converted else ""
    return TypeError(f"{name} is a masked array, and its mask would be lost; {first}{remedy}")


def unsupported_result_dtype(dtype: object) -> Exception:
    return TypeError(
        f"dtype is {dtype}; pass np.float16, np.float32, np.float64 or ml_dtypes.bfloat16"
    )


def does_not_broadcast(name: str, shape: Shape, wanted: Shape, whose: str) -> Exception:
    return ValueError(
        f"{name} has shape {shape}, which does not broadcast to the shape {wanted} of {whose}; "
        "reshape it so that their last dimensions agree"
    )


def shapes_clash(name: str, shape: Shape, other_name: str, other_shape: Shape) -> Exception:
    return ValueError(
        f"{other_name} has shape {other_shape} and {name} has shape {shape}, which do not "
        "broadcast; reshape one so that their last dimensions agree"
    )


def shapes_differ(name: str, shape: Shape, other_name: str, other_shape: Shape) -> Exception:
    return ValueError(
        f"{name} has shape {shape} and {other_name} has shape {other_shape}; pass the same shape, "
        "with np.broadcast_to() if need be"
    )


def mask_is_not_bool(mask: NDArray[Any]) -> Exception:
    """The two kinds of numeric mask mark opposite entries, so the advice follows the values."""
    ones = "for a mask of ones and zeros, such as a tokenizer's, that is `mask != 0`"
    additive = "for an additive mask, that is `mask == 0`"
    advice = f"{ones}, and {additive}"
    if mask.dtype.kind in "fiu":
        positive, negative = (mask > 0).any(), (mask < 0).any()
        if positive != negative:
            advice = ones if positive else additive
    return TypeError(
        f"where has dtype {mask.dtype}; pass bools that are True for the entries that take part: "
        f"{advice}"
    )


def out_is_no_array(out: object) -> Exception:
    return TypeError(f"out is a {type(out).__name__}; pass a NumPy array, or leave it out")


def out_is_masked() -> Exception:
    return TypeError("out is a masked array, and its mask would go stale; pass out.data")


def out_has_wrong_shape(shape: Shape, wanted: Shape) -> Exception:
    return ValueError(f"out has shape {shape}; pass one of the result's shape, {wanted}")


def out_has_wrong_dtype(dtype: np.dtype[Any], wanted: np.dtype[Any]) -> Exception:
    return TypeError(f"out has dtype {dtype}; pass one of the result's dtype, {wanted}")


def out_overlaps_itself(strides: Shape) -> Exception:
    return ValueError(f"out has strides {strides}, so its elements share memory; pass a copy")


def out_is_read_only() -> Exception:
    return ValueError("out is read-only; pass a writeable array, such as out.copy()")


def row_too_long(length: int, limit: int) -> Exception:
    return ValueError(
        f"a row has {length} entries, and the limit is {limit}; split it, or choose another axis"
    )


def changed_meanwhile() -> Exception:
    return ValueError(
        "an array changed during the call; give each thread that writes to one its own copy"
    )


def out_of_memory() -> Exception:
    return MemoryError("softmax_c could not allocate its scratch memory")


def keeps_nothing(name: str, value: object, wanted: str) -> Exception:
    return ValueError(
        f"{name} is {value!r}, which would keep no entry; pass {wanted}, or None to keep all"
    )


def k_out_of_range(k: int, length: int) -> Exception:
    return ValueError(f"k is {k}; pass an integer from 1 to the length of a row, which is {length}")


def no_distribution(position: Shape) -> Exception:
    finding = "x has a row without a distribution to draw from"
    remedy = "a row needs a finite logit that is not masked, and no NaN or +inf"
    return BadEntry(ValueError, finding, position, remedy).error()
