"""Every public function takes tensors and Dask arrays, with each of its options."""

import numpy as np
import pytest
import torch
from inputs import ALL_FUNCTIONS, arguments, option_values, plain_logits, same_bits
from test_dask import computed, da, no_eager_computing  # noqa: F401 (a fixture)
from test_siblings import SHAPE, as_dtype, assert_close, results_of, with_floats

pytestmark = pytest.mark.parametrize("name", ALL_FUNCTIONS)


def call_with_every_option(name, rng, dtype):
    """The arguments, and an ordinary value for each option but `out` and `dtype`."""
    args = arguments(name, rng, plain_logits(rng, SHAPE, dtype))
    values = option_values(name, rng, args)
    return args, {key: choices[0] for key, choices in values.items() if key not in ("out", "dtype")}


def converted(convert, args, options, chosen=None):
    """With every array converted, or only the one with this position or name."""

    def one(key, value):
        return convert(value) if isinstance(value, np.ndarray) and chosen in (None, key) else value

    return [one(*item) for item in enumerate(args)], {k: one(k, v) for k, v in options.items()}


def test_tensors(rng, name, dtype):
    args, options = call_with_every_option(name, rng, dtype)
    tensors, tensor_options = converted(torch.from_numpy, args, options)
    results = results_of(name, tensors, **tensor_options)
    assert same_bits(tuple(results), tuple(results_of(name, args, **options)))


def test_pytorchs_bfloat16_counts_as_float32(rng, name):
    args = arguments(name, rng, plain_logits(rng, SHAPE, np.float32))
    tensors = with_floats(args, lambda array: torch.from_numpy(array).bfloat16())
    rounded = with_floats(args, lambda array: torch.from_numpy(array).bfloat16().float().numpy())
    assert same_bits(tuple(results_of(name, tensors)), tuple(results_of(name, rounded)))


def assert_lazy(results, expected, tolerance):
    results = [computed(part) for part in results]
    assert [part.dtype for part in results] == [part.dtype for part in expected]
    assert_close(results, expected, tolerance)


def test_any_array_may_be_a_dask_array(rng, name):
    args, options = call_with_every_option(name, rng, np.float64)
    if "reduction" in options:
        options["reduction"] = "mean"
    expected = results_of(name, args, **options)
    arrays = [key for key, a in [*enumerate(args), *options.items()] if isinstance(a, np.ndarray)]
    for chosen in None, *arrays:
        lazy, lazy_options = converted(lambda a: da.from_array(a, 3), args, options, chosen)
        assert_lazy(results_of(name, lazy, **lazy_options), expected, 1e-13)


@pytest.mark.parametrize("given", ["f2", "f4"])
def test_dask_arrays_give_the_eager_dtypes(rng, name, given):
    args = as_dtype(arguments(name, rng, plain_logits(rng, SHAPE)), given)
    lazy = [da.from_array(args[0], 3), *args[1:]]
    for options in [{}] + [{"dtype": d} for d in option_values(name, rng, args).get("dtype", ())]:
        expected = results_of(name, args, **options)
        narrowest = min(part.itemsize for part in expected)
        tolerance = {1: 0, 2: 2**-10, 4: 1e-5, 8: 1e-13}[narrowest]
        assert_lazy(results_of(name, lazy, **options), expected, tolerance)
