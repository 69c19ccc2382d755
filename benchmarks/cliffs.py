"""Cliffs: calls that take much longer on other data, or with a row or a `k` that is one longer.

Tens of thousands of cells get a quick look. One that is over its limit, or the worst of its
function so far, is timed again with care before it counts.
"""

import math
import os
import time
from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise, product
from types import CodeType
from typing import NamedTuple

from softmax_c import _softmax_c_kernel as kernel

from . import tables
from .cells import DTYPES, Settings, function_of
from .cliff_inputs import KINDS, NEARLY_EQUAL, PLAIN, RISING, Inputs, usual_k
from .results import Row, Rows
from .timing import race

# The most by which each sweep may change a call's time.
LIMITS = {"data": 2.5, "length": 2.0, "k": 2.0}
GLANCE_SECONDS, TURN_SECONDS = 0.00005, 0.0002


def _calls(functions: str, *arguments: str) -> list[str]:
    return [f"{function}({text})" for function in functions.split() for text in arguments]


SHARED = ("x", "x, temperature=t", "x, where=mask")
FILTERS = ("top_k=k", "top_p=0.9", "top_p=0.9, temperature=t", "min_p=0.05")
# cliff_inputs.py defines the names.
CALLS = [
    *_calls(
        "sc.softmax sc.log_softmax sc.logsumexp sc.softmax_and_logsumexp",
        *SHARED,
        "x, bias=row_bias",
    ),
    *_calls("sc.softmax", "x, out=out", "x, dtype=np.float64", "noise, bias=x, temperature=t"),
    *_calls("sc.logsumexp", "x, bias=column_bias", "x, axis=None"),
    *_calls(
        "sc.cross_entropy sc.cross_entropy_and_grad",
        "x, labels",
        "x, labels, reduction='none'",
        "x, labels, temperature=t",
        "x, labels, where=mask",
        "x, labels, class_weight=class_weights",
        "x, labels, sample_weight=row_weights, reduction='sum'",
        "x, labels, label_smoothing=0.1",
        "x, padded, ignore_index=-100",
        "x, one_hot",
        "x, soft",
        "x, teacher, temperature=t, sample_weight=row_weights, reduction='none'",
    ),
    *_calls("sc.cross_entropy", "x, labels, dtype=np.float64"),
    *_calls(
        "sc.binary_cross_entropy sc.binary_cross_entropy_and_grad",
        "x, one_hot",
        "x, soft, reduction='none'",
        "x, one_hot, where=mask",
        "x, one_hot, pos_weight=class_weights",
        "x, one_hot, sample_weight=entry_weights, reduction='sum'",
    ),
    *_calls("sc.binary_cross_entropy", "x, one_hot, dtype=np.float64"),
    *_calls(
        "sc.linear_cross_entropy sc.linear_cross_entropy_and_grad", "features, coef, picked_labels"
    ),
    *_calls("sc.softmax_backward", "noise, probs", "noise, probs, temperature=t, where=mask"),
    *_calls(
        "sc.log_softmax_backward", "noise, log_probs", "noise, log_probs, temperature=t, where=mask"
    ),
    *_calls("sc.sigmoid sc.log_sigmoid special.expit special.log_expit", "x"),
    *_calls("special.softmax special.log_softmax special.logsumexp", "x, -1"),
    *_calls(
        "special.logsumexp",
        "x, -1, b=class_weights",
        "x, -1, b=entry_weights",
        "x, -1, b=signed_weights, return_sign=True",
    ),
    *_calls("sc.entropy", *SHARED, "x, dtype=np.float64"),
    *_calls(
        "sc.kl_divergence",
        "x, y",
        "x, y, temperature=t",
        "x, y, where=mask",
        "x, y, dtype=np.float64",
    ),
    *_calls(
        "sc.sample",
        *(f"{text}, rng=rng" for text in (*SHARED, "x, temperature=0", "x, size=8")),
        *(f"x, {text}, rng=rng" for text in (*FILTERS, "top_k=k, top_p=0.9")),
    ),
    *_calls("sc.sampling_mask", *(f"x, {text}" for text in FILTERS)),
    *_calls(
        "sc.top_k",
        "x, 1",
        "x, min(5, k), temperature=t, log=True",
        "x, k, where=mask",
        "x, k, dtype=np.float64",
    ),
]
CALLS_WITH_K = ["sc.top_k(x, k)", "sc.sample(x, top_k=k, rng=rng)", "sc.sampling_mask(x, top_k=k)"]

DATA_SHAPES = (
    *(shape + order for shape in ("4096x3", "512x24", "40x500", "4x10000") for order in ("", ":F")),
    "1x50257",
)
K_SHAPES = ("512x24", "512x24:F", "32x1000", "32x1000:F", "1x50257", "1x1000000")
LARGEST_K = 20_000
# Runs of consecutive numbers: all the small ones, and those around the likely thresholds. A row
# of 1 is left out, since the next has twice the entries.
THRESHOLDS = sorted([*(2**p for p in range(6, 19)), *(3 * 2**p for p in range(4, 11)), 100, 1000])
RUNS = [range(2, 5), range(4, 13), range(12, 34), *(range(n - 1, n + 2) for n in THRESHOLDS)]
# How many rows count as many, by the row length from which it holds. Longer rows come only alone.
MANY_ROWS = {2: 512, 40: 128, 600: 32, 5000: None}


class Step(NamedTuple):
    """Other inputs, and those whose time they must keep."""

    sweep: str
    change: str
    shape: str
    before: Inputs
    after: Inputs
    flat: Inputs | None = None  # Nearly equal logits, which ranking may take longer for.


def _data_steps(dtype: str) -> Iterator[Step]:
    for shape in DATA_SHAPES:
        plain, flat = Inputs(shape, dtype), Inputs(shape, dtype, NEARLY_EQUAL)
        for name, kind in KINDS.items():
            yield Step("data", name, shape, plain, Inputs(shape, dtype, kind), flat)


def _length_steps(dtype: str) -> Iterator[Step]:
    for run in RUNS:
        many = MANY_ROWS[max(length for length in MANY_ROWS if length <= run[0])]
        for rows, order in [(1, ""), *([(many, ""), (many, ":F")] if many else [])]:
            inputs = ((n, Inputs(f"{rows}x{n}{order}", dtype, k=usual_k(run[0]))) for n in run)
            for (n, before), (_, after) in pairwise(inputs):
                yield Step("length", f"rows of {n} to {n + 1}", f"{rows}x{n}{order}", before, after)


def _k_steps(dtype: str) -> Iterator[Step]:
    for shape, (name, kind) in product(K_SHAPES, {"": PLAIN, ", rising": RISING}.items()):
        logits = Inputs(shape, dtype, kind)
        n = logits["n"]
        runs = [*RUNS, *(range(n // part - 1, n // part + 2) for part in (16, 8, 4, 2))]
        # A k of n is left out: `sample` then has nothing to filter.
        ks = sorted({k for run in runs for k in run if 2 <= k < min(n, LARGEST_K)})
        for before, after in pairwise(Inputs(shape, dtype, x=logits["x"], k=k) for k in ks):
            if after["k"] == before["k"] + 1:
                yield Step("k", f"k of {before['k']} to {after['k']}{name}", shape, before, after)


@cache
def _code(call: str) -> CodeType:
    return compile(call, call, "eval")


def _glance(call: str, inputs: Inputs) -> float:
    """The best time of a few calls, kept with the inputs. The first call also makes its arrays."""
    if call not in inputs.seconds:
        code, best, spent = _code(call), math.inf, 0.0
        eval(code, {}, inputs)
        while spent < GLANCE_SECONDS:
            started = time.perf_counter()
            eval(code, {}, inputs)
            taken = time.perf_counter() - started
            best, spent = min(best, taken), spent + taken
        inputs.seconds[call] = best
    return inputs.seconds[call]


def _factor(call: str, step: Step, worst_so_far: float, rounds: int) -> float:
    """The change of time. Other data may be faster by any factor, but a longer row may not."""
    ranks = step.flat is not None and ("top_k" in call or "top_p" in call)
    contenders = [step.after, step.before, *([step.flat] if ranks else [])]

    def change() -> float:
        after, *before = (_glance(call, inputs) for inputs in contenders)
        factor = after / max(before)
        return factor if step.sweep == "data" else max(factor, 1 / factor)

    limit = LIMITS[step.sweep]
    for suspicious, turns in (min(limit, worst_so_far), rounds), (limit, 2 * rounds):
        if change() > suspicious:
            calls = {i: partial(eval, _code(call), {}, v) for i, v in enumerate(contenders)}
            for i, seconds in race(calls, turns, turn_seconds=TURN_SECONDS).items():
                contenders[i].seconds[call] = seconds
    return change()


def _print_cliffs(cliffs: Rows) -> None:
    """A line for each call and change, worst first, with the worst places where it was seen."""
    ranked = sorted(cliffs, key=lambda row: -row["factor"])
    for (isa, call, change), rows in tables.grouped(ranked, "isa", "call", "change").items():
        places = [f"{row['shape']} {row['dtype']} {row['factor']:.1f}" for row in rows]
        rest = f", and {len(places) - 4} more" if len(places) > 4 else ""
        print(f"{isa}  {call}  {change}: {', '.join(places[:4])}{rest}", flush=True)


def _cells(settings: Settings) -> Iterator[tuple[str, Step]]:
    sweeps = ((_data_steps, CALLS), (_length_steps, CALLS), (_k_steps, CALLS_WITH_K))
    for dtype, (steps, calls) in product(DTYPES, sweeps):
        for step in steps(dtype):
            for call in calls:
                label = f"{call} {step.change} {step.shape} {dtype}"
                changed = step.sweep != "data" or step.after.kind.affects(_code(call).co_names)
                if changed and settings.wants(function_of(call), dtype, label):
                    yield call, step


def _sweep(isa: str, settings: Settings) -> Rows:
    """Print the cliffs. Return the worst cell of each function and sweep, and the broken calls."""
    worst: dict[tuple[str, str], Row] = {}
    broken: dict[str, Row] = {}
    cliffs = []
    for call, step in _cells(settings):
        if call in broken:
            continue
        row: Row = {"isa": isa, "sweep": step.sweep, "call": call, "change": step.change}
        row |= {"shape": step.shape, "dtype": step.after.dtype}
        key = function_of(call), step.sweep
        so_far = worst[key]["factor"] if key in worst else 0
        try:
            row["factor"] = _factor(call, step, so_far, settings.rounds)
        except (AttributeError, TypeError, ValueError) as error:
            broken[call] = row | {"error": f"{type(error).__name__}: {error}"}
            continue
        if row["factor"] > LIMITS[step.sweep]:
            cliffs.append(row)
        if row["factor"] > so_far:
            worst[key] = row
    _print_cliffs(cliffs)
    return [*worst.values(), *broken.values()]


def cliffs(settings: Settings) -> Iterator[Row]:
    for isa in [kernel.current_isa()] if os.getenv("SOFTMAX_C_ISA") else kernel.instruction_sets():
        kernel.select_isa(isa)
        yield from _sweep(isa, settings)
