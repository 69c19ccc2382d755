"""The wording of the losses' errors about targets and weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import BadEntry, Shape, changed_meanwhile

_USE_BINARY = "For independent yes-or-no labels, use binary_cross_entropy"


def _entry(array: NDArray[Any], name: str, flat_index: Any, remedy: str) -> Exception:
    position: Any = np.unravel_index(flat_index, array.shape)
    return BadEntry(ValueError, f"{name} is {array[position]!s}", position, remedy).error()


def _first_outside(array: NDArray[Any], name: str, limit: float, remedy: str) -> Exception:
    with np.errstate(all="ignore"):
        inside = (array >= 0) & (array <= limit) & np.isfinite(array)
    return changed_meanwhile() if inside.all() else _entry(array, name, inside.argmin(), remedy)


def bad_weight(weights: NDArray[Any], name: str) -> Exception:
    return _first_outside(weights, name, np.inf, "pass weights that are finite and not negative")


def bad_distribution(target: NDArray[Any]) -> Exception:
    remedy = "a distribution's entries are finite and not negative"
    return _first_outside(target, "target", np.inf, remedy)


def bad_binary_target(target: NDArray[Any], mask: NDArray[Any] | None) -> Exception:
    live = target if mask is None else np.where(mask, target, np.zeros((), target.dtype))
    return _first_outside(live, "target", 1, "binary targets lie in [0, 1]")


def bad_label(target: NDArray[Any], flat_index: int, classes: int) -> Exception:
    if flat_index < 0:
        return changed_meanwhile()
    if float(target.flat[flat_index]).is_integer():
        remedy = f"class indices lie in [0, {classes}). To skip a label, pass it as ignore_index"
        remedy += f". {_USE_BINARY}" * (classes == 1)
    else:
        remedy = (
            f"class indices are whole numbers in [0, {classes}). A distribution has the shape of "
            "the logits"
        )
    return _entry(target, "target", flat_index, remedy)


def not_one_hot(row_sums: NDArray[Any]) -> Exception:
    remedy = f"a one-hot row has a single 1. {_USE_BINARY}"
    return _first_outside(row_sums, "the sum of target's row", 1, remedy)


def unknown_reduction(reduction: object) -> Exception:
    return ValueError(f"reduction is {reduction!r}; pass 'mean', 'sum' or 'none'")


def target_has_wrong_shape(target: Shape, logits: Shape, axis: int) -> Exception:
    rows = logits[:axis] + logits[axis + 1 :]
    return ValueError(
        f"target has shape {target} and the logits have shape {logits}; pass class indices of "
        f"shape {rows} (reshape or squeeze a column of them), or a distribution of shape {logits}"
    )


def distribution_over_one_class(shape: Shape) -> Exception:
    return ValueError(
        f"target has the logits' shape {shape}, which makes it a distribution over one class, and "
        f"its loss always 0. {_USE_BINARY}"
    )


def binary_target_has_wrong_shape(target: Shape, logits: Shape) -> Exception:
    return ValueError(
        f"target has shape {target} and the logits have shape {logits}; reshape one to the other, "
        "since they are not broadcast"
    )


def ignore_index_without_labels(index: int) -> Exception:
    return ValueError(
        f"ignore_index is {index}, but target is a distribution; leave rows out with a "
        "sample_weight of 0"
    )


def ignore_index_too_large(index: int) -> Exception:
    return ValueError(f"ignore_index is {index}; pass an integer that fits in int64")


def class_weight_has_wrong_shape(shape: Shape, classes: int) -> Exception:
    return ValueError(
        f"class_weight has shape {shape}; pass one weight per class, shape {(classes,)}"
    )


def weights_too_large(factors: str, product: float, limit: float) -> Exception:
    return ValueError(
        f"{factors} together multiply the loss or its gradient by up to {product:.3g}, and the "
        f"range is [0, {limit:g}]; divide the weights by a constant, and multiply the results by it"
    )


def pos_weight_too_small(value: float, limit: float) -> Exception:
    return ValueError(
        f"pos_weight holds {value:.3g}; pass values that are 0 or in [{1 / limit:g}, {limit:g}]"
    )


def coef_has_wrong_shape(features: Shape, coef: Shape) -> Exception:
    return ValueError(
        f"features has shape {features} and coef has shape {coef}; pass (..., n_features) and "
        "(classes, n_features), or coef.T if yours is transposed"
    )


def sparse_features_beside_dask() -> Exception:
    return TypeError(
        "features is sparse, and another argument is a Dask array; compute that one first, or pass "
        "a Dask array of sparse blocks of rows as features"
    )


def intercept_has_wrong_shape(shape: Shape, classes: int) -> Exception:
    return ValueError(f"intercept has shape {shape}; pass one value per class, shape {(classes,)}")
