"""Every public function, option and kind of array, beside the peers and our own plain call.

This module makes the inputs. breadth_cases.py lists the calls.
"""

import math
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import dask
import dask.array
import ml_dtypes
import numpy as np
import pandas
import polars
import pyarrow
import scipy.sparse
import scipy.special
import torch
import xarray

import softmax_c as sc
import softmax_c.special

from . import cases, numpy_lines, torch_lines
from .breadth_cases import CASES, FIXED_SIZE_CASES
from .cases import Names
from .cells import Array, Settings, Shape, logits
from .results import FIXED_SIZE, Row

SHAPES = ("32x10", "50000x12", "300x1500")
FEATURES, SPARSE_FEATURES = 20, 1000


def _narrowed(result: Any, dtype: Any) -> Any:
    """A float32 result in half precision. Sums over the whole input stay float32, as ours do."""
    if isinstance(result, tuple):
        return tuple(_narrowed(part, dtype) for part in result)
    if result.ndim == 0:
        return result
    return result.to(dtype) if isinstance(result, torch.Tensor) else result.astype(dtype)


LIBRARIES = {
    "sc": sc,
    "special": softmax_c.special,
    "np": np,
    "dask": dask,
    "scipy_special": scipy.special,
    "math": math,
    "torch": torch,
    "F": torch.nn.functional,
    "lines": numpy_lines,
    "torch_lines": torch_lines,
    "with_grad": torch_lines.with_grad,
    "narrowed": _narrowed,
    "inf": np.inf,
}


@lru_cache(maxsize=1)
def _inputs(shape: str) -> tuple[dict[str, Array], Names]:
    """The float arrays that take a case's dtype, and all the inputs that keep their own."""
    x, rng = logits(shape, "float32"), np.random.default_rng(1)
    if x.ndim != 2 or Shape.parse(shape).axis != -1 or min(x.shape) < 2:
        raise ValueError(f"the breadth section needs a matrix such as 300x1500, not {shape}")
    rows, classes = x.shape

    def normal(*lengths: int) -> Array:
        return rng.standard_normal(lengths, np.float32)

    def positive(*lengths: int) -> Array:
        return 0.5 + rng.random(lengths, np.float32)

    labels = rng.integers(classes, size=rows)
    one_hot = labels[:, None] == np.arange(classes)
    mask = (rng.random(x.shape) < 0.9) | one_hot
    masked_x = np.where(mask, x, -np.inf)
    bools = rng.random(x.shape) < 0.5
    floats = {
        "x": x,
        "y": x + normal(rows, classes),
        "one_row": normal(classes),
        "out": np.zeros_like(x),
        "grad": normal(rows, classes),
        "probs": numpy_lines.softmax(x),
        "log_probs": numpy_lines.log_softmax(x),
        "masked_probs": numpy_lines.softmax(masked_x),
        "masked_log_probs": numpy_lines.log_softmax(masked_x),
        "soft": numpy_lines.softmax(normal(rows, classes)),
        "binary": bools.astype(np.float32),
        "features": normal(rows, FEATURES),
        "coef": normal(classes, FEATURES) / 2,
    }
    others = {
        "numpy_scalar": np.sqrt(64),
        "rng": np.random.default_rng(2),
        "k": min(5, classes),
        "mask": mask,
        "real_rows": rng.random((rows, 1)) < 0.9,
        "bools": bools,
        "integers": x.round().astype(np.int64),
        "int8s": x.round().astype(np.int8),
        "fortran": np.asfortranarray(x),
        "every_other_column": np.repeat(x, 2, axis=1)[:, ::2],
        "labels": labels,
        "labels_int32": labels.astype(np.int32),
        "labels_uint8": (labels % 256).astype(np.uint8),
        "labels_float": labels.astype(np.float64),
        "labels_list": labels.tolist(),
        "padded_labels": np.where(rng.random(rows) < 0.1, -100, labels),
        "one_hot": one_hot.astype(np.float64),  # What np.eye(classes)[labels] gives.
        "one_hot_float32": one_hot.astype(np.float32),
        "one_hot_bool": one_hot,
        "per_class": positive(classes),
        "per_row": positive(rows),
        "per_entry": positive(rows, classes),
        "signed_weights": normal(rows, classes),
        "pixels": rng.integers(256, size=(rows, FEATURES), dtype=np.uint8),
        "pixel_coef": normal(classes, FEATURES) / 256,
        "sparse": scipy.sparse.random_array(
            (rows, SPARSE_FEATURES), density=0.01, format="csr", dtype=np.float32, rng=rng
        ),
        "sparse_coef": normal(classes, SPARSE_FEATURES),
        "tensor": torch.from_numpy(x),
        "pandas_frame": pandas.DataFrame(x),
        "polars_frame": polars.from_numpy(x),
        "arrow_column": pyarrow.array(x.ravel()),
        "data_array": xarray.DataArray(x),
        "nested_lists": x.tolist(),
        "masked_array": np.ma.array(x, mask=~mask),
        "dask_whole_rows": dask.array.from_array(x, (-(-rows // 4), classes)),
        "dask_split_rows": dask.array.from_array(x, (rows, -(-classes // 4))),
        "dask_features": dask.array.from_array(floats["features"], (-(-rows // 4), FEATURES)),
        "bfloat16_tensor": torch.from_numpy(x).bfloat16(),
        "float64_scalar": np.float64(0.5),
        "float32_scalar": np.float32(0.5),
        "three_values": rng.standard_normal(3),
        "thirty_values": rng.standard_normal(30),
    }
    for name in "grad", "probs", "log_probs":
        others[f"dask_{name}"] = dask.array.from_array(
            floats[name], others["dask_whole_rows"].chunks
        )
    return floats, others


def _as_tensor(value: Any) -> Any:
    if type(value) is not np.ndarray:
        return value
    if value.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(value.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(value)


def _names(shape: str, dtype: str, contender: str) -> Names:
    """PyTorch's statements see each ndarray as a tensor, made before the clock starts."""
    floats, others = _inputs(SHAPES[0] if shape == FIXED_SIZE else shape)
    names = {name: array.astype(dtype, copy=False) for name, array in floats.items()} | others
    if contender == "PyTorch":
        names = {name: _as_tensor(value) for name, value in names.items()}
        names |= {f"{name}_leaf": names[name].detach().requires_grad_() for name in ("x", "coef")}
    return names | LIBRARIES


def breadth(settings: Settings) -> Iterator[Row]:
    torch.manual_seed(0)
    # pandas hands out read-only arrays, and PyTorch only reads them here.
    warnings.filterwarnings("ignore", "The given NumPy array is not writable")
    with dask.config.set(scheduler="synchronous"):
        for shape in settings.shapes or SHAPES:
            yield from cases.measure(CASES, shape, _names, settings)
    yield from cases.measure(FIXED_SIZE_CASES, FIXED_SIZE, _names, settings)
