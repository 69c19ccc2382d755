"""`python -m softmax_c`: shows the configuration, checks a few results, and times a few calls."""

import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import softmax_c as sc

from ._inputs.arrays import Array

SECONDS_PER_TIMING = 0.25
# Far above the error bounds, so that the rounding of NumPy's lines in float64 cannot fail a check.
TOLERANCES: dict[type, float] = {np.float32: 1e-5, np.float64: 1e-12}


def numpy_softmax(x: Array, axis: int = -1) -> Any:
    terms = np.exp(x - x.max(axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)


def numpy_log_softmax(x: Array) -> Any:
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def numpy_logsumexp(x: Array) -> Any:
    largest = x.max(-1)
    return largest + np.log(np.exp(x - largest[:, None]).sum(-1))


def numpy_cross_entropy(x: Array, labels: Array) -> Any:
    return (numpy_logsumexp(x) - x[np.arange(len(x)), labels]).mean()


def numpy_sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


class Case(NamedTuple):
    name: str  # of a public function
    numpy_lines: Callable[..., Any]
    shape: tuple[int, int]
    arguments: dict[str, Any]  # beside the logits

    def __str__(self) -> str:
        shown = "".join(f", {k}={v}" for k, v in self.arguments.items() if isinstance(v, int))
        return f"{self.name}({self.shape[0]} x {self.shape[1]}{shown})"

    def logits(self, dtype: type) -> Array:
        return np.random.default_rng(0).normal(0, 3, self.shape).astype(dtype)

    def ours(self, x: Array) -> Callable[[], Any]:
        return partial(getattr(sc, self.name), x, **self.arguments)

    def numpys(self, x: Array) -> Callable[[], Any]:
        return partial(self.numpy_lines, x, *self.arguments.values())


CASES = [
    Case("softmax", numpy_softmax, (1, 10), {}),
    Case("softmax", numpy_softmax, (10_000, 10), {}),
    Case("softmax", numpy_softmax, (256, 1000), {}),
    Case("softmax", numpy_softmax, (256, 1000), {"axis": 0}),
    Case("softmax", numpy_softmax, (32, 50_000), {}),
    Case("log_softmax", numpy_log_softmax, (256, 1000), {}),
    Case("logsumexp", numpy_logsumexp, (256, 1000), {}),
    Case("cross_entropy", numpy_cross_entropy, (256, 1000), {"target": np.arange(256)}),
    Case("sigmoid", numpy_sigmoid, (256, 1000), {}),
]


def is_right(case: Case, dtype: type) -> bool:
    x = case.logits(dtype)
    result, expected = case.ours(x)(), case.numpys(x.astype(np.float64))()
    return result.dtype == dtype and np.allclose(result, expected, TOLERANCES[dtype], atol=0)


def best_seconds(call: Callable[[], Any]) -> float:
    """The time of one call, in the fastest of many batches of about a millisecond."""
    timer, deadline = timeit.Timer(call), timeit.default_timer() + SECONDS_PER_TIMING
    best = timer.timeit(10) / 10
    while timeit.default_timer() < deadline:
        number = 1 + int(1e-3 / best)
        best = min(best, timer.timeit(number) / number)
    return best


def main() -> int:
    """Returns the exit status."""
    sc.show_config()
    checks = [(case, dtype) for case in CASES for dtype in TOLERANCES]
    wrong = [(case, dtype) for case, dtype in checks if not is_right(case, dtype)]
    print(f"\n{len(checks) - len(wrong)} of {len(checks)} results agree with NumPy's in float64.")
    for case, dtype in wrong:
        print(f"WRONG: {case} in {dtype.__name__}", file=sys.stderr)
    if wrong:
        return 1

    print("\nMicroseconds per call, in float32. NumPy uses one thread; to compare on one, set")
    print("SOFTMAX_C_NUM_THREADS=1.\n")
    print(f"{'call':<30}{'softmax_c':>11}{'NumPy':>11}{'speed-up':>10}")
    for case in CASES:
        x = case.logits(np.float32)
        ours, numpys = (1e6 * best_seconds(call) for call in (case.ours(x), case.numpys(x)))
        print(f"{case!s:<30}{ours:>11.2f}{numpys:>11.2f}{numpys / ours:>10.1f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
