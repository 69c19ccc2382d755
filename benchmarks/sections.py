"""The sections of the benchmark: what measures each, in which environment, and how it is shown."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pkgutil import resolve_name

import numpy as np

from . import tables
from .cells import Settings
from .results import Rows


@dataclass(frozen=True)
class Section:
    # The function that yields the rows. It is imported by name, in the process that measures, so
    # that a section needs only its own libraries.
    source: str
    summary: Callable[[Rows], str]
    environment: dict[str, str] = field(default_factory=dict)


_NUMPY_AVX512 = [
    feature
    for feature in np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    if feature.startswith("AVX512") or feature == "X86_V4"
]
_AVX2 = {
    "SOFTMAX_C_ISA": "avx2",
    "NPY_DISABLE_CPU_FEATURES": " ".join(_NUMPY_AVX512),
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",  # PyTorch hands some exponentials to MKL.
}

SECTIONS = {
    "table": Section("studies:table", tables.summary),
    "avx2": Section("studies:avx2", tables.summary, _AVX2),
    "neighbours": Section("studies:neighbours", tables.summary),
    "lengths": Section("studies:lengths", tables.lengths),
    "data": Section("studies:data", tables.data),
    "overhead": Section("studies:overhead", tables.overhead),
    "breadth": Section("breadth:breadth", tables.breadth),
    "sampling": Section("sampling:sampling", tables.sampling),
    "programs": Section("programs:programs", tables.programs),
    "cliffs": Section("cliffs:cliffs", tables.cliffs),
}


def measure(name: str, settings: Settings) -> Rows:
    """Run a section in this process, with a line of progress for each row."""
    rows = []
    for row in resolve_name(f"{__package__}.{SECTIONS[name].source}")(settings):
        if "seconds" in row:
            print(tables.progress_line(row), file=sys.stderr, flush=True)
        rows.append(row)
    return rows
