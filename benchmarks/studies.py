"""The main table, and its functions on AVX2, out of the cache, and on other shapes and data."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from typing import Any

import softmax_c as sc

from .cells import DTYPES, GROUPS, ROW_WISE, Cell, Settings, Shape, causal_mask
from .checking import check_first_rows
from .contest import contest, measure, our_call
from .results import BASELINE, OURS, Row
from .timing import race, race_from_memory

# Both sides of the vector widths and their multiples, where the kernels change strategy.
ROW_LENGTHS = (
    *(1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 100, 128, 129),
    *(257, 512, 1000, 2049, 4096, 10_000, 30_000, 100_000),
)
SWEEP_ELEMENTS = 200_000

NEIGHBOURS = {
    "odd lengths": ("100001x2", "24001x17", "4001x65"),
    "views": ("256x1000:sliced", "256x1000:reversed"),
    "channels of small images": ("48x21x196@1", "32x100x64@1"),
    "a few long columns": ("50000x4@0", "12x1500x11@1"),
    "power-of-two strides": ("1024x1024@0", "65536x16:F", "4096x32x8@1"),
}

# They would fit the cache, and are large enough that fetching the code takes little of the time.
EVICTED = {"evicted": ("80000x10", "9000x90", "700x1200", "16x50257", "4x21x96x96@1")}

# A shape that names its data, and the options of the call.
REAL_DATA = (
    ("1x50257:language-model", ""),
    ("1x50257:language-model", "temperature=0.2"),
    ("16x50257:language-model", ""),
    ("16x50257:language-model", "temperature=0.2"),
    ("256x1000", "temperature=0.2"),
    ("100000x10", "temperature=0.2"),
    ("12x251x251:causal", ""),
    ("12x251x251", "where=causal"),
    ("100000x10:mixture", ""),
    ("4096x64:mixture", ""),
)


def table(settings: Settings) -> Iterator[Row]:
    return contest(GROUPS, settings)


def avx2(settings: Settings) -> Iterator[Row]:
    """The main table, less the shapes whose time goes to memory and not to instructions."""
    in_cache = {
        group: [shape for shape in shapes if Shape.parse(shape).size < 5_000_000]
        for group, shapes in GROUPS.items()
    }
    return contest(in_cache, settings, ("NumPy", "PyTorch"))


def neighbours(settings: Settings) -> Iterator[Row]:
    return contest(NEIGHBOURS, settings)


def cold(settings: Settings) -> Iterator[Row]:
    return contest(EVICTED, settings, race=race_from_memory)


def lengths(settings: Settings) -> Iterator[Row]:
    """`softmax` beside the peers, and the other functions alone."""
    shapes = [f"{SWEEP_ELEMENTS // length}x{length}" for length in ROW_LENGTHS]
    for _, cell in settings.cells({"lengths": shapes}):
        if cell.function == "softmax":
            yield measure(cell, settings.rounds)
        else:
            yield measure(cell, min(2, settings.rounds), peers=())


def data(settings: Settings) -> Iterator[Row]:
    """Each call against the same function on N(0, 3²) logits of the same shape, without options."""
    inputs = [(shape, "") for shape in settings.shapes] or REAL_DATA
    for (shape, option), dtype, function in product(inputs, DTYPES, ROW_WISE):
        if not settings.wants(function, dtype, f"{function} {shape} {option} {dtype}"):
            continue
        cell = Cell(function, shape, dtype)
        (x, *target), _ = cell.inputs()
        options: dict[str, Any] = {"temperature": 0.2} if option == "temperature=0.2" else {}
        if option == "where=causal":
            options, target = {"where": causal_mask(x)}, [0 * labels for labels in target]
        check_first_rows(function, (x, *target), options)
        calls = {
            OURS: partial(getattr(sc, function), x, *target, **options),
            BASELINE: our_call(replace(cell, shape=shape.partition(":")[0])),
        }
        yield {**asdict(cell), "option": option, "seconds": race(calls, settings.rounds)}
