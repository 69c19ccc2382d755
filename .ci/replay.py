"""Shows that two builds give the same bits, for every public function and option.

`replay.py record FILE` saves calls, and a digest of each result on each instruction set.
`replay.py check FILE`, under the other build, repeats the calls and counts those that differ.
Both use the softmax_c that Python imports, on every instruction set of this CPU or on the one that
SOFTMAX_C_ISA names.
"""

import argparse
import itertools
import os
import pickle
import re
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import softmax_c as sc
import softmax_c.special
from softmax_c import _softmax_c_kernel as kernel

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import inputs

INSTRUCTION_SETS = (
    [kernel.current_isa()] if os.environ.get("SOFTMAX_C_ISA") else kernel.instruction_sets()
)
SHAPES = [*inputs.SWEEPS.values(), ((1, 10), -1), ((40, 64), -1), ((2, 5003), -1)]
LARGE = 100_000  # elements, from which one kind of logits has to do


class Call(NamedTuple):
    name: str
    args: tuple[Any, ...]
    options: dict[str, Any]
    kind: str  # of the logits

    def __str__(self) -> str:
        def brief(value: Any) -> str:
            is_array = isinstance(value, np.ndarray)
            return f"{value.dtype}{list(value.shape)}" if is_array else repr(value)

        options = (f"{key}={brief(value)}" for key, value in self.options.items())
        return f"{self.name}({self.kind} {', '.join([*map(brief, self.args), *options])})"


def logits(rng: np.random.Generator) -> Iterator[tuple[str, Any, int]]:
    """A kind, logits of that kind, and their axis."""
    for (shape, axis), dtype in itertools.product(SHAPES, inputs.FLOATS):
        is_small, is_half = np.prod(shape) < LARGE, dtype.itemsize == 2
        if is_small or not is_half:
            yield "plain", inputs.plain_logits(rng, shape, dtype), axis
        if is_small and not is_half:
            yield "hard", inputs.hard_logits(rng, shape, dtype, axis), axis
            yield "confident", inputs.hard_logits(rng, shape, dtype, axis, "confident"), axis


def argument_sets(name: str, rng: np.random.Generator, x: Any, axis: int) -> Iterator[Any]:
    """The usual positional arguments, and those that take another way through the function."""
    args = inputs.arguments(name, rng, x, axis)
    yield args
    if name in inputs.CROSS_ENTROPY:
        yield x, inputs.soft_targets(rng, x, axis), axis
        yield x, inputs.one_hot(args[1], x.shape, axis), axis
    elif name in inputs.BINARY:
        yield x, rng.random(x.shape).astype(x.dtype)
    elif name == "kl_divergence":
        yield x, (x + rng.normal(0, 1e-3, x.shape)).astype(x.dtype), axis
        yield x, np.where(rng.random(x.shape) < 0.8, -6e4, x).astype(x.dtype), axis
    elif name == "top_k":
        yield from ((x, k, axis) for k in (1, x.shape[axis] // 3 + 1))


def main_calls(rng: np.random.Generator, x: Any, axis: int) -> Iterator[Any]:
    for name in inputs.ALL_FUNCTIONS:
        if name in inputs.LINEAR and (x.size > LARGE or not np.all(np.abs(x) < 1e4)):
            continue
        option_sets = None
        for args in argument_sets(name, rng, x, axis):
            option_sets = option_sets or inputs.option_sets(name, rng, args)
            has_distribution = name in inputs.CROSS_ENTROPY and args[1].shape == x.shape
            for options in option_sets:
                if has_distribution:
                    options = {k: value for k, value in options.items() if k != "ignore_index"}
                yield name, args, options
                # A total can hide a change in one row.
                if "reduction" in inputs.PARAMETERS[name] and options.get("reduction") is None:
                    yield name, args, options | {"reduction": "none"}
        if name in inputs.SOFTMAX_FAMILY:
            yield name, (x, None), {}


def special_calls(rng: np.random.Generator, x: Any, axis: int) -> Iterator[Any]:
    for name in sc.special.__all__:
        yield f"special.{name}", (x,), {}
        if not name.endswith("expit"):
            yield f"special.{name}", (x, axis), {}
    signed = rng.normal(size=x.shape)
    scales = [1, 1e-4, 1e3] if x.itemsize == 2 else [1, 1e-30, 1e11, 1e30]
    for b in (np.abs(signed), signed > 0, *(signed * scale for scale in scales)):
        options = {"b": b.astype(x.dtype), "return_sign": True}
        yield "special.logsumexp", (x, axis), options
    yield "special.logsumexp", (x, axis), {"b": 0.5, "keepdims": True}


def calls() -> Iterator[Call]:
    rng = np.random.default_rng(0)
    for kind, x, axis in logits(rng):
        for call in itertools.chain(main_calls(rng, x, axis), special_calls(rng, x, axis)):
            yield Call(*call, kind)


def digest(part: Any) -> Any:
    """It covers every bit but the sign and payload of a NaN."""
    if part is None:
        return None
    part = np.array(part, order="C")
    part[part != part] = np.array(np.nan).astype(part.dtype) if part.dtype.kind in "fV" else 0
    return part.dtype.name, part.shape, zlib.crc32(part.tobytes())


def outcome(call: Call, isa: str) -> Any:
    """The digests of the result's parts, or the kind of error."""
    kernel.select_isa(isa)
    try:
        result = attrgetter(call.name)(sc)(*call.args, **call.options)
    except (TypeError, ValueError) as error:
        return type(error).__name__
    return [digest(part) for part in inputs.as_tuple(result)]


def record(path: Path, functions: str) -> None:
    chosen = [call for call in calls() if re.search(functions, call.name)]
    recorded = [(call, {isa: outcome(call, isa) for isa in INSTRUCTION_SETS}) for call in chosen]
    with path.open("wb") as file:
        pickle.dump(recorded, file, pickle.HIGHEST_PROTOCOL)
    print(f"Recorded {len(recorded)} calls on {', '.join(INSTRUCTION_SETS)}")


def check(path: Path, functions: str, shown: int) -> None:
    with path.open("rb") as file:
        recorded = pickle.load(file)
    shared_sets = [isa for isa in INSTRUCTION_SETS if isa in recorded[0][1]]
    totals, differences = Counter(), defaultdict(list)
    for call, expected in recorded:
        if shared_sets and re.search(functions, call.name):
            totals[call.name] += 1
            if differing := [isa for isa in shared_sets if outcome(call, isa) != expected[isa]]:
                differences[call.name].append(f"{call} on {', '.join(differing)}")
    if not totals:
        sys.exit(f"{path} has no call of these functions on {', '.join(INSTRUCTION_SETS)}")
    print(f"On {', '.join(shared_sets)}:")
    for name, total in totals.items():
        print(f"{name}: {len(differences[name])} of {total} calls differ")
        for line in differences[name][:shown]:
            print(f"    {line}")
    sys.exit(any(differences.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "check"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--functions", default="", help="a regular expression for their names")
    parser.add_argument("--show", type=int, default=3, help="differing calls to list per function")
    given = parser.parse_args()
    if given.action == "record":
        record(given.file, given.functions)
    else:
        check(given.file, given.functions, given.show)
