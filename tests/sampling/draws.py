"""Draws from chosen random numbers, and the options that the tests of sampling go through."""

import numpy as np
import reference

import softmax_c as sc

LARGEST_NUMBER = 1 - 2.0**-53
# One length for each way that a row is searched: across the lanes, along them, and in segments.
LENGTHS = [10, 1003, 140_001]
FILTERS = [
    {},
    {"top_k": 1},
    {"top_k": 7},
    {"top_k": 300, "top_p": 0.8},
    {"top_p": 0.9},
    {"top_p": 0.3, "temperature": 3.0},
    {"top_p": 0.999, "min_p": 1e-3},
    {"min_p": 0.05, "temperature": 0.7},
    {"top_k": 40, "top_p": 0.95, "min_p": 0.02},
]


class Given(np.random.Generator):
    """Hands out these numbers, which broadcast to the array that is to be filled."""

    def __init__(self, numbers):
        super().__init__(np.random.PCG64(0))
        self.numbers = numbers

    def random(self, size=None, dtype=float, out=None):
        if out is None:
            return float(self.numbers)
        out[...] = self.numbers
        return out


def draws(x, numbers, **options):
    """From one row, for each of the numbers."""
    rows = np.broadcast_to(x, (len(numbers), len(x)))
    return sc.sample(rows, rng=Given(np.array(numbers, float)), **options).tolist()


def is_right(drawn, numbers, x, rounding, **options):
    probs = reference.filtered_softmax(x, **options)
    ends, probs = (a[np.arange(len(x)), drawn] for a in (probs.cumsum(1), probs))
    return (probs > 0) & (ends - probs - rounding <= numbers) & (numbers < ends + rounding)


def check_draws(rng, x, size=None, **options):
    """A number or a top_p that lies within rounding of an edge may go either way."""
    numbers = rng.random(len(x) if size is None else (size, len(x)))
    drawn = sc.sample(x, size=size, rng=Given(numbers), **options)
    rounding = 1e-12 if x.dtype == np.float64 else 1e-6
    right = is_right(drawn, numbers, x, rounding, **options)
    for nudge in (-rounding, rounding) if "top_p" in options and not right.all() else ():
        nudged = options | {"top_p": options["top_p"] + nudge}
        right |= is_right(drawn, numbers, x, rounding, **nudged)
    assert right.all(), (x.shape, options, np.flatnonzero(~right))
