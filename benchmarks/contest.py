"""Cells, checked against the reference and timed beside the peers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

import softmax_c as sc

from .cells import Array, Cell, Settings
from .checking import error_gauge, require_bits_of_one_thread, require_bound
from .peers import PEERS, torch_with_out
from .processes import RECYCLING_LIMIT, cpu_count
from .results import FLOOR, OURS, OURS_WITH_OUT, REUSING_OUTPUT, TORCH_WITH_OUT, Row
from .timing import Call, race

# The functions for which some peer can write into memory that it has used before.
PEERS_REUSE_OUTPUT = ("softmax", "log_softmax", "sigmoid")

Race = Callable[..., dict[str, float]]


def our_call(cell: Cell, **extra: Any) -> Call:
    arrays, options = cell.inputs()
    return partial(getattr(sc, cell.function), *arrays, *options.values(), **extra)


def _floor(cell: Cell, out: Array) -> Call:
    """One NumPy pass over the cell's arrays of full size, with next to no arithmetic."""
    (x, *target), _ = cell.inputs()
    if cell.function in ("logsumexp", "cross_entropy"):
        return partial(np.maximum.reduce, x, None)
    if cell.function == "binary_cross_entropy_and_grad":
        return partial(np.add, x, *target, out)
    return partial(np.copyto, out, x)


def measure(cell: Cell, rounds: int, peers: Collection[str] = PEERS, race: Race = race) -> Row:
    """The cell with each contender's `seconds` per call and, on one thread, its worst `ulp`."""
    x = cell.inputs()[0][0]
    out = np.empty_like(x)
    ours = {OURS: our_call(cell)}
    theirs = {name: call for name in peers if (call := PEERS[name](cell))}
    rivals = set(theirs)
    if cell.function in PEERS_REUSE_OUTPUT and x.nbytes >= RECYCLING_LIMIT:
        # A result this large comes as fresh pages from the operating system, at every call.
        ours[OURS_WITH_OUT] = our_call(cell, out=out)
        rivals -= set(REUSING_OUTPUT)  # They have a ratio of their own, so they rule no peer out.
        if "PyTorch" in peers:
            theirs[TORCH_WITH_OUT] = torch_with_out(cell)
    if not peers:
        return {**asdict(cell), "seconds": race(ours, rounds)}

    contenders, checked = ours | theirs, {}
    if cpu_count() == 1:
        worst_error = error_gauge(cell)
        checked["ulp"] = {name: worst_error(call()) for name, call in contenders.items()}
        for name in ours:
            require_bound(cell.function, checked["ulp"][name], cell)
    else:  # The reference takes longer than the timing, so it is not evaluated a second time.
        for call in ours.values():
            require_bits_of_one_thread(call, cell)
        for call in theirs.values():
            call()
    seconds = race(contenders | {FLOOR: _floor(cell, out)}, rounds, rivals)
    return {**asdict(cell), "seconds": seconds, **checked}


def contest(
    groups: Mapping[str, Sequence[str]],
    settings: Settings,
    peers: Collection[str] = PEERS,
    race: Race = race,
) -> Iterator[Row]:
    """Measure the cells of `groups`, which maps each group's name to its shapes."""
    for group, cell in settings.cells(groups):
        yield {
            "group": group,
            "threads": cpu_count(),
            **measure(cell, settings.rounds, peers, race),
        }
