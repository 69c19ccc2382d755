"""Calls that are written out as text: ours beside the peers' ways to get the same result.

The breadth, bias and sampling sections are lists of such cases. A case's text is both what is
timed and what the table shows.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from .cells import Array, Settings, function_of
from .results import BASELINE, OURS, Row
from .timing import Statement, race

Names = dict[str, Any]
# From a shape, a dtype and a contender to what the names in that contender's statements stand for.
NamesFor = Callable[[str, str, str], Names]

# Of the mean difference between two results over their mean magnitude, by the narrower item size.
TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-11}
LEAST_DRAWS = 100
TURN_SECONDS = 0.0015  # Shorter than in the main table, as there are many more cells.


@dataclass(frozen=True)
class Case:
    call: str
    peers: Mapping[str, Sequence[str]]  # Each library's forms, of which the fastest counts.
    dtype: str = "float32"  # Of the float arrays that the statements name.
    baseline: str = ""  # What the call's cost is relative to. It is no peer.
    baseline_dtype: str = ""  # If not the case's own.
    inexact: Sequence[str] = ()  # Forms that are timed although they lose too many digits to check.

    @property
    def function(self) -> str:
        return function_of(self.call)


def case(call: str, baseline: str = "", **peers: str | Sequence[str]) -> Case:
    forms = {peer: [text] if isinstance(text, str) else text for peer, text in peers.items()}
    return Case(call, forms, baseline=baseline)


def _parts(result: Any) -> list[Array]:
    """The arrays in any library's result. Masked entries are 0."""
    parts = []
    for part in result if isinstance(result, tuple) else (result,):
        if hasattr(part, "detach"):  # A tensor. NumPy cannot take one of bfloat16.
            part = part.detach().float() if part.itemsize == 2 else part.detach()
        if part is not None:
            parts.append(np.array(np.ma.filled(part, 0) if np.ma.isMA(part) else part))
    return parts


def _logits_at(x: Array, indices: Array) -> Array:
    """Indices are compared through their logits, since libraries order ties differently."""
    return np.take_along_axis(x, indices.reshape(*x.shape[:-1], -1), -1).astype(np.float64)


def _same_values(ours: list[Array], theirs: list[Array], x: Array) -> bool:
    for a, b in zip(ours, theirs, strict=True):
        if a.shape != b.shape:
            return False
        tolerance = TOLERANCES[min(max(2, array.itemsize) for array in (a, b, x))]
        if a.dtype.kind == "i":
            a, b = _logits_at(x, a), _logits_at(x, b)
        a, b = a.astype(np.float64), b.astype(np.float64)
        if not (finite := np.isfinite(b)).all():
            if not np.array_equal(a[~finite], b[~finite]):
                return False
            a, b = a[finite], b[finite]
        if not np.abs(a - b).sum() <= tolerance * np.abs(b).sum():
            return False
    return True


def _drawn_logits(statement: Statement, x: Array) -> list[Array]:
    drawn: list[Array] = []
    while sum(part.size for part in drawn) < LEAST_DRAWS:
        draws = _parts(statement())[0].reshape(-1, *x.shape[:-1])
        drawn.append(_logits_at(x, np.moveaxis(draws, 0, -1)))
    return [np.ravel(drawn)]


def _same_distribution(ours: list[Array], theirs: list[Array], x: Array) -> bool:
    """Whether the means of the drawn logits are within five standard errors of each other."""
    (a,), (b,) = ours, theirs
    # The last term lets two samplers agree that nearly always draw the same entry.
    variance = (a.var() + b.var()) / a.size + (np.ptp(np.append(a, b)) / a.size) ** 2
    return bool(abs(a.mean() - b.mean()) <= 5 * np.sqrt(variance))


def _check(case: Case, ours: Statement, forms: Iterable[Statement]) -> None:
    x = ours.names["x"]
    if case.function == "sample":
        evaluate, same = partial(_drawn_logits, x=x), _same_distribution
    else:
        evaluate, same = lambda statement: _parts(statement()), _same_values
    our_result = evaluate(ours)
    for form in forms:
        # An inexact form is evaluated all the same, so that it is as warm as the others.
        their_result = evaluate(form)
        if form.source not in case.inexact and not same(our_result, their_result, x):
            raise ArithmeticError(f"the result differs from that of {form.source}")


def _seconds(case: Case, names: Callable[[str, str], Names], rounds: int) -> dict[str, float]:
    ours = Statement(case.call, names(case.dtype, OURS))
    forms = {
        (peer, text): Statement(text, names(case.dtype, peer))
        for peer, texts in case.peers.items()
        for text in texts
    }
    _check(case, ours, forms.values())
    calls = {(OURS, case.call): ours}
    if case.baseline:
        baseline_names = names(case.baseline_dtype or case.dtype, OURS)
        calls[BASELINE, case.baseline] = Statement(case.baseline, baseline_names)
    seconds: dict[str, float] = {}
    for (contender, _), taken in race(calls | forms, rounds, forms, TURN_SECONDS).items():
        seconds[contender] = min(taken, seconds.get(contender, taken))
    return seconds


def measure(
    cases: Iterable[Case], shape: str, names_for: NamesFor, settings: Settings
) -> Iterator[Row]:
    """A row for each wanted case. One that raises has `error` in the place of `seconds`."""
    names = cache(partial(names_for, shape))
    for case in cases:
        if not settings.wants(case.function, case.dtype, f"{case.call} {case.dtype}"):
            continue
        row: Row = {"call": case.call, "dtype": case.dtype, "shape": shape}
        row["baseline"] = case.baseline
        try:
            yield row | {"seconds": _seconds(case, names, settings.rounds)}
        except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
            # One broken call should not hide hundreds of others. The run still fails at its end.
            yield row | {"error": f"{type(error).__name__}: {error}"}
