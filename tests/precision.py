"""The tests' wide float, which has at least 64 bits of precision and a 15-bit exponent.

It is NumPy's long double where that is wider than a double. On Windows and on Arm Macs it is not,
and numpy-quaddtype stands in. SOFTMAX_C_TEST_QUAD=1 chooses numpy-quaddtype on any platform.

Arithmetic, comparisons and the usual ufuncs work on both. numpy-quaddtype 1.0 has these gaps:

- `@` and `einsum` can return wrong values. Use `matmul`, below.
- A sum that may be empty needs `initial=0`, and reductions take no `dtype=`.
- `ldexp` takes no array of exponents. Multiply by `power_of_two`, below.
- Arrays cannot be compared with None.
- A cast to long double rounds to a double first.
- Valid operations can warn of an invalid value, which conftest.py ignores, and casts of overflow.

It is also slow, so a test whose `dtype` is float32 or narrower gets float64 in its place, which has
29 bits to spare. Its wheel for Windows is about 50 times as slow again, and the other tests would
take hours. So there they are skipped once they have widened `WINDOWS_RATION` values, unless
SOFTMAX_C_TEST_QUAD=1 is set.
"""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from typing import Any
from unittest import SkipTest

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

LONG_DOUBLE_IS_WIDE = np.finfo(np.longdouble).nmant > np.finfo(np.float64).nmant
USES_QUADDTYPE = not LONG_DOUBLE_IS_WIDE or bool(os.environ.get("SOFTMAX_C_TEST_QUAD"))

if USES_QUADDTYPE:
    from numpy_quaddtype import QuadPrecDType

    WIDE = QuadPrecDType()
else:
    WIDE = np.dtype(np.longdouble)

WINDOWS_RATION = 5_000
_IS_RATIONED = sys.platform == "win32" and not os.environ.get("SOFTMAX_C_TEST_QUAD")
_values_left = math.inf
_wide = WIDE  # for the running test

_SMALLEST_EXPONENT = -16382
_POWERS_OF_TWO = np.exp2(np.arange(_SMALLEST_EXPONENT, 16384).astype(WIDE))


@contextlib.contextmanager
def precision_for(dtype: DTypeLike) -> Iterator[None]:
    """Surrounds each test. `dtype` is that of the results which it judges."""
    global _values_left, _wide
    if USES_QUADDTYPE and np.dtype(dtype).name in ("float32", "float16", "bfloat16"):
        _wide = np.dtype(np.float64)
    elif _IS_RATIONED:
        _values_left = WINDOWS_RATION
    try:
        yield
    finally:
        _values_left, _wide = math.inf, WIDE


def wide(x: ArrayLike) -> NDArray[Any]:
    """`x` as an array of wide floats; a number gives an array of no dimensions."""
    global _values_left
    x = np.asarray(x)
    _values_left -= x.size
    if _values_left < 0:
        raise SkipTest("numpy-quaddtype is slow on Windows; set SOFTMAX_C_TEST_QUAD=1 to run this")
    with np.errstate(over="ignore"):
        return (x.astype(np.float32) if is_bfloat16(x.dtype) else x).astype(_wide, copy=False)


def narrow(x: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Wide floats rounded to this dtype."""
    return (x.astype(np.float32) if is_bfloat16(dtype) else x).astype(dtype)


def is_bfloat16(dtype: np.dtype[Any]) -> bool:
    """It has no cast to or from numpy-quaddtype, and NumPy does not count it as floating."""
    return dtype.type.__name__ == "bfloat16"


def finfo(dtype: np.dtype[Any]) -> Any:
    """`np.finfo`, for bfloat16 too. Whatever measures an error in ULP asks for it."""
    if _wide == np.float64 and dtype == np.float64:
        raise SkipTest("this test's reference is float64, which cannot judge a float64 result")
    return (sys.modules["ml_dtypes"] if is_bfloat16(dtype) else np).finfo(dtype)


def power_of_two(exponent: ArrayLike) -> NDArray[Any]:
    """Exactly 2 to each of these integers, in the range of normal wide floats."""
    if _wide == np.float64:
        return np.ldexp(1.0, exponent)
    return _POWERS_OF_TWO.take(np.asarray(exponent) - _SMALLEST_EXPONENT, mode="clip")


def matmul(a: ArrayLike, b: ArrayLike) -> NDArray[Any]:
    """`a @ b` in wide floats, where `b` is a matrix."""
    a, b = wide(a), wide(b)
    product = np.empty((*a.shape[:-1], b.shape[1]), _wide)
    for index, column in enumerate(b.T):
        product[..., index] = (a * column).sum(axis=-1, initial=0)
    return product
