"""Which instruction set the kernel runs on."""

import os
import sys

import numpy as np

from . import _softmax_c_kernel as kernel
from ._version import __version__


def show_config() -> None:
    """Print the version, compiler, instruction set and thread count, as a bug report needs them.

    ``python -m softmax_c`` prints the same, and also checks and times a few calls.

    See Also
    --------
    get_num_threads

    Examples
    --------
    >>> import softmax_c as sc
    >>> sc.show_config()  # doctest: +ELLIPSIS
    softmax_c ...
    compiler: ...
    instruction set: ...
    threads: ...
    Python ...
    """
    print(f"softmax_c {__version__}")
    print(f"compiler: {kernel.COMPILER}")
    available = ", ".join(kernel.instruction_sets())
    print(f"instruction set: {kernel.current_isa()} (available: {available})")
    print(f"threads: {kernel.get_thread_count()}")
    print(f"Python {sys.version.split()[0]}, NumPy {np.__version__}, {sys.platform}")


def _select_requested_isa() -> None:
    requested = os.environ.get("SOFTMAX_C_ISA", "").strip()
    if not requested:
        return
    if requested.lower() not in kernel.instruction_sets():
        raise ImportError(
            f"SOFTMAX_C_ISA is {requested!r}, which this CPU does not run; set it to one of "
            f"{', '.join(kernel.instruction_sets())}, or unset it"
        )
    kernel.select_isa(requested.lower())


_select_requested_isa()
