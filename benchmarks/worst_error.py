"""The worst error of every function on every instruction set of this CPU, beside its bound.

exp, sigmoid and log_sigmoid see every float32 there is; everything else gets a seeded search of the
tests' hard inputs. Both also check the order: no result may fall where its argument rises. Prints
a table, stores it for the docs, and exits with an error if anything is over its bound.

    python -m benchmarks.worst_error                          # minutes
    python -m benchmarks.worst_error --every 509 --rounds 20  # seconds
"""

import argparse
import itertools
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import bounds
import inputs
import numpy as np
import reference
from precision import wide

import softmax_c as sc
from softmax_c import _softmax_c_kernel as kernel

from . import results, tables
from .cells import DTYPES, Array

EXP_BOUND = 2  # No promise to users, but the share of the public bounds that exp may spend.
ISAS = kernel.instruction_sets()
ROUNDS = 500
TOTALS = ["sum", "mean"]
BLOCK = 1 << 16  # Consecutive float32 bit patterns; a block and its temporaries stay in cache.
SHAPES = [((4000, 2), 1), ((2000, 3), 1), ((600, 10), 1), ((250, 21), 1), ((100, 67), 1)]
SHAPES += [((12, 1000), 1), ((21, 300), 0), ((2100, 5), 0)]
LONG_ROW, LONG_ROW_EVERY = ((1, 140_001), 1), 25  # It costs as much as twenty of the others.

# Each function of one number: ours, the same in the precision of its argument, and the bound.
ELEMENTWISE: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array], int]] = {
    "exp": (kernel.exp, np.exp, EXP_BOUND),
    "sigmoid": (sc.sigmoid, lambda x: 1 / (1 + np.exp(-x)), bounds.PLAIN_BOUND),
    "log_sigmoid": (
        sc.log_sigmoid,
        lambda x: np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x))),
        bounds.PLAIN_BOUND,
    ),
}
ORDERED = ("exp", "sigmoid")  # A probability is exp times a positive factor, so it is ordered too.


class Cell(NamedTuple):
    result: str
    bound: float
    dtype: str
    isa: str


class Finding(NamedTuple):
    error: float
    source: str


Findings = dict[Cell, Finding]


def keep_worst(findings: Findings, cell: Cell, finding: Finding) -> None:
    findings[cell] = max(findings.get(cell, finding), finding)


def each_isa() -> Iterator[str]:
    for isa in ISAS:
        kernel.select_isa(isa)
        yield isa


def keep_largest_fall(findings: Findings, name: str, isa: str, x: Array, values: Array) -> None:
    """Record how far, in ULP, `values` fall along the last axis, along which `x` never does."""
    finding = Finding(0.0, "")
    if (fell := values[..., 1:] < values[..., :-1]).any():
        before, after = values[..., :-1][fell], values[..., 1:][fell]
        falls = reference.ulp_errors(after, before)
        finding = Finding(falls.max(), f"x = {float(x[..., 1:][fell][falls.argmax()]).hex()}")
    keep_worst(findings, Cell(f"`{name}`, largest fall", 0, x.dtype.name, isa), finding)


class Float32Ruler:
    """`reference.ulp_errors` for a block of float32, in float64: wide floats would take an hour."""

    def __init__(self, exact: Array) -> None:
        info = np.finfo(np.float32)
        magnitude = np.clip(np.abs(exact), float(info.tiny), float(info.max))
        power_of_two = (magnitude.view(np.int64) & (0x7FF << 52)).view(np.float64)
        self.exact, self.units_in_one = exact, 2.0**info.nmant / power_of_two

    def errors(self, result: Array) -> Array:
        errors: Array = np.abs(result - self.exact) * self.units_in_one
        return errors if np.isfinite(errors.max()) else reference.ulp_errors(result, self.exact)


def judge_block(findings: Findings, name: str, x: Array, values: dict[str, Array]) -> None:
    """`values` holds each instruction set's results for the rising float32 numbers `x`."""
    _, wider, bound = ELEMENTWISE[name]
    if name in ORDERED:
        for isa, result in values.items():
            keep_largest_fall(findings, name, isa, x, result)
    # Most blocks give one value throughout. All three functions are monotonic, so the worst
    # error is then at an end.
    if all(result.min() == result.max() for result in values.values()):
        x, values = x[[0, -1]], {isa: part[[0, -1]] for isa, part in values.items()}
    ruler = Float32Ruler(wider(x.astype(np.float64)))
    for isa, result in values.items():
        errors = ruler.errors(result)
        at = errors.argmax()
        finding = Finding(errors[at], f"x = {float(x[at]).hex()}")
        keep_worst(findings, Cell(f"`{name}`", bound, "float32", isa), finding)


@np.errstate(all="ignore")
def sweep_float32(blocks: range) -> Findings:
    findings: Findings = {}
    for block in blocks:
        # A block ends with the first value of the next, so that every pair of neighbours is seen.
        x = (np.arange(BLOCK + 1, dtype=np.uint32) + np.uint32(block * BLOCK)).view(np.float32)
        if np.signbit(x[0]):
            x = x[::-1].copy()
        # Choosing an instruction set is slow in a virtual machine, so it is done once a block.
        values: dict[str, dict[str, Array]] = {name: {} for name in ELEMENTWISE}
        for isa in each_isa():
            for name, (ours, _, _) in ELEMENTWISE.items():
                values[name][isa] = ours(x)
        for name in ELEMENTWISE:
            judge_block(findings, name, x, values[name])
    return findings


class Call(NamedTuple):
    labels: list[str]  # The table's row for each part of the result.
    name: str
    args: tuple[Any, ...]
    options: dict[str, Any]


def loss_call(name: str, case: str, args: tuple[Any, ...], options: dict[str, Any]) -> Call:
    labels = [f"`{name}`, {case}", f"`{name}` gradient, {case}"]
    return Call(labels, name + "_and_grad", args, options)


def row_calls(
    rng: np.random.Generator, shape: tuple[int, ...], axis: int, dtype: str
) -> list[Call]:
    kind = rng.choice(list(inputs.KINDS))
    temperature = float(inputs.log_uniform(rng, 1e-6, 1e6))
    x = inputs.hard_logits(rng, shape, dtype, axis, kind)
    scaled = inputs.hard_logits(rng, shape, dtype, axis, kind, temperature)
    labels, scaled_labels = inputs.labels_for(rng, x, axis), inputs.labels_for(rng, scaled, axis)
    masked = {"where": rng.random(shape) < 0.7} if rng.random() < 0.2 else {}
    heated, per_row = {"temperature": temperature}, {"reduction": "none"}
    weighted = heated | {
        "class_weight": inputs.weights(rng, shape[axis]),
        "sample_weight": inputs.weights(rng, labels.shape),
    }
    smoothed = weighted | {"label_smoothing": rng.random()}
    soft = inputs.soft_targets(rng, scaled, axis)

    calls = [Call([f"`{name}`"], name, (x, axis), masked) for name in inputs.SOFTMAX_FAMILY[:3]]
    calls += [Call(["`softmax`", "`logsumexp`"], "softmax_and_logsumexp", (x, axis), masked)]
    for name in inputs.SOFTMAX_FAMILY[:3]:
        calls.append(Call([f"`{name}`, temperature"], name, (scaled, axis), heated | masked))
    (bias_rng,) = rng.spawn(1)
    bias = bias_rng.normal(0, 3, np.where(bias_rng.random(2) < 0.7, shape, 1)).astype(dtype)
    for name in inputs.SOFTMAX_FAMILY[:3]:
        calls.append(Call([f"`{name}`, bias"], name, (x - bias, axis), {"bias": bias}))
    for case, args, options in [
        ("per row", (x, labels), per_row),
        ("temperature and weights", (scaled, scaled_labels), weighted | per_row),
        ("smoothing or soft targets", (scaled, scaled_labels), smoothed | per_row),
        ("smoothing or soft targets", (scaled, soft), rng.choice([heated, smoothed]) | per_row),
        ("sum or mean", (scaled, scaled_labels), weighted | {"reduction": rng.choice(TOTALS)}),
    ]:
        calls.append(loss_call("cross_entropy", case, (*args, axis), options))
    for name in inputs.BACKWARD:
        args = inputs.arguments(name, rng, inputs.plain_logits(rng, shape, dtype), axis)
        calls.append(Call([f"`{name}`"], name, args, rng.choice([{}, heated])))
    return calls


def binary_calls(rng: np.random.Generator, dtype: str) -> list[Call]:
    x = inputs.elementwise_logits(rng, 8000, dtype)
    hard, soft = rng.integers(2, size=x.size).astype(dtype), rng.random(x.size).astype(dtype)
    weighted = {key: inputs.weights(rng, x.size) for key in ("pos_weight", "sample_weight")}
    per_element, total = {"reduction": "none"}, {"reduction": rng.choice(TOTALS)}
    return [
        loss_call("binary_cross_entropy", case, args, options)
        for case, args, options in [
            ("0/1 targets", (x, hard), per_element),
            ("weights or soft targets", (x, hard), weighted | per_element),
            ("weights or soft targets", (x, soft), rng.choice([{}, weighted]) | per_element),
            ("sum or mean", (x.clip(-50, 50), hard), weighted | total),
        ]
    ]


def search_measures(
    rng: np.random.Generator, shape: tuple[int, ...], axis: int, dtype: str
) -> Iterator[tuple[Cell, float]]:
    """Entropy from confident to flat rows, and KL divergence from nearly equal to distant ones."""
    temperature = float(rng.choice([1, inputs.log_uniform(rng, 1e-6, 1e6)]))
    options: dict[str, Any] = {"temperature": temperature}
    if rng.random() < 0.2:
        options["where"] = rng.random(shape) < 0.7
    x = inputs.hard_logits(rng, shape, dtype, axis, rng.choice(list(inputs.KINDS)), temperature)
    per_row = np.expand_dims(x.max(axis), axis).shape
    distances = temperature * inputs.log_uniform(rng, np.finfo(dtype).eps, 100, per_row)
    shifts = temperature * rng.choice([0, 0, 1], per_row) * rng.normal(0, 100, per_row)
    y = (x + shifts + distances * rng.standard_normal(shape)).astype(dtype)

    entropy = reference.entropy(x, axis, **options)
    divergence = reference.kl_divergence(x, y, axis, **options)
    for isa in each_isa():
        error = reference.ulp_error(sc.entropy(x, axis, **options), entropy)
        yield Cell("`entropy`", bounds.ENTROPY_BOUND, dtype, isa), error
        error = relative_error(sc.kl_divergence(x, y, axis, **options), divergence)
        yield (
            Cell("`kl_divergence`, relative error", bounds.KL_BOUND[x.dtype.type], dtype, isa),
            error,
        )


@np.errstate(all="ignore")
def relative_error(result: Array, exact: Array) -> float:
    """The worst, relative to the smallest normal number at the least."""
    errors = np.abs(result - exact) / np.maximum(exact, np.finfo(result.dtype).tiny)
    special = reference.ulp_errors(result, exact)  # 0 where infinities or NaNs agree.
    return float(np.where(np.isfinite(errors), errors, special).max())


def neighbouring_floats(centres: Array, count: int) -> Array:
    """For each centre, a row of `count` consecutive floats around it, in rising order."""
    bits = np.abs(centres).view(f"i{centres.itemsize}")[:, None]
    steps = np.arange(count, dtype=bits.dtype) - count // 2
    magnitudes = np.maximum(bits + steps, 0).view(centres.dtype)
    return np.sort(np.copysign(magnitudes, centres[:, None]))


def search_order(rng: np.random.Generator, findings: Findings) -> None:
    """Runs of neighbours: alone in float64, and as parts of a row in both dtypes."""
    # exp's argument reduction jumps at multiples of ln 2 over a power of two, such as 32.
    jumps = np.log(2) / 64 * rng.integers(-2000, 2000, 500) * rng.choice([1, 1, 32], 500)
    x = neighbouring_floats(np.append(jumps, inputs.elementwise_logits(rng, 500, np.float64)), 32)
    for name, isa in ((name, isa) for name in ORDERED for isa in each_isa()):
        keep_largest_fall(findings, name, isa, x, ELEMENTWISE[name][0](x))

    for dtype, temperature in itertools.product(DTYPES, (1.0, inputs.log_uniform(rng, 1e-3, 1e3))):
        centres = temperature * np.append(jumps, rng.normal(0, 10, 500))
        runs = neighbouring_floats(rng.permutation(centres).astype(dtype), 8)
        x = np.sort(runs.reshape(rng.choice([1, 10, 250, 1000]), -1))
        for name, isa in ((name, isa) for name in ("softmax", "log_softmax") for isa in each_isa()):
            keep_largest_fall(findings, name, isa, x, getattr(sc, name)(x, temperature=temperature))


def search(seed: int) -> Findings:
    """One round of random inputs for every function but the float32 ones that are swept."""
    rng, findings = np.random.default_rng(seed), {}

    def record(result: str, dtype: str, isa: str, part: Array, wanted: bounds.Expected) -> None:
        error = reference.ulp_error(part, wanted.exact, wanted.scale)
        cell = Cell(result, wanted.bound, dtype, isa)
        keep_worst(findings, cell, Finding(error, f"search({seed})"))

    x = inputs.elementwise_logits(rng, 50_000, np.float64)
    for name, (ours, wider, bound) in ELEMENTWISE.items():
        with np.errstate(over="ignore"):
            wanted = bounds.Expected(wider(wide(x)), None, bound)
        for isa in each_isa():
            record(f"`{name}`", "float64", isa, ours(x), wanted)

    shape, axis = SHAPES[seed % len(SHAPES)] if (seed + 1) % LONG_ROW_EVERY else LONG_ROW
    for dtype in DTYPES:
        calls = row_calls(rng, shape, axis, dtype) + binary_calls(rng, dtype)
        for labels, name, args, options in calls:
            if "bias" in options:  # The bounds are those of the sum as NumPy rounds it.
                expected = bounds.expect(name, args[0] + options["bias"], *args[1:])
            else:
                expected = bounds.expect(name, *args, **options)
            # A fused loss and the loss alone are different kernels with one reference.
            for function in {name, name.removesuffix("_and_grad")}:
                for isa in each_isa():
                    parts = inputs.as_tuple(getattr(sc, function)(*args, **options))
                    for result, part, wanted in zip(labels, parts, expected, strict=False):
                        record(result, dtype, isa, part, wanted)
        for cell, error in search_measures(rng, shape, axis, dtype):
            keep_worst(findings, cell, Finding(error, f"search({seed})"))
    search_order(rng, findings)
    return findings


def as_rows(findings: Findings) -> results.Rows:
    """In the order of the table: the errors as they were first met, and then the falls."""
    names = sorted(dict.fromkeys(cell.result for cell in findings), key=lambda name: "fall" in name)
    cells = sorted(findings, key=lambda cell: (names.index(cell.result), cell.dtype))
    return [cell._asdict() | findings[cell]._asdict() for cell in cells]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--every", type=int, default=1, help="sweep one in so many float32 blocks")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="rounds of the search")
    parser.add_argument(
        "--json",
        type=Path,
        help="store the results in this file (default: benchmarks/worst_errors.json, which a run "
        "with other --every or --rounds leaves alone)",
    )
    arguments = parser.parse_args()
    if min(arguments.every, arguments.rounds) < 1:
        parser.error("--every and --rounds must be at least 1")

    blocks, findings = range(0, 2**32 // BLOCK, arguments.every), {}
    with ProcessPoolExecutor(sc.get_num_threads(), None, sc.set_num_threads, (1,)) as pool:
        sweeps = pool.map(sweep_float32, [blocks[first::64] for first in range(64)])
        for part in itertools.chain(sweeps, pool.map(search, range(arguments.rounds))):
            for cell, finding in part.items():
                keep_worst(findings, cell, finding)

    machine = {"cpu": results.cpu_name(), "version": sc.__version__}
    machine |= {"float32 inputs": len(blocks) * BLOCK, "rounds": arguments.rounds}
    found = {"machine": machine, "errors": as_rows(findings)}
    print(tables.worst_errors(found["errors"]))
    if arguments.json or (arguments.every, arguments.rounds) == (1, ROUNDS):
        results.save(arguments.json or results.WORST_ERRORS_PATH, found)
    over = [
        f"{cell.result}, {cell.dtype}, {cell.isa}: {error:.3g} from {source}"
        for cell, (error, source) in findings.items()
        if error > cell.bound
    ]
    if over:
        sys.exit("\n".join(["Over the bound:", *over]))


if __name__ == "__main__":
    main()
