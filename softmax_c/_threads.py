"""How many threads a call may use."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import SupportsIndex

from . import _softmax_c_kernel as kernel
from ._cpus import usable_cpus
from ._softmax_c_kernel import check_integer
from ._version import __version__


def set_num_threads(n: SupportsIndex) -> None:
    """Set how many threads a large call may use, for the whole process.

    Results do not depend on it.

    Parameters
    ----------
    n : int
        At least 1. More than 256 counts as 256.

    Raises
    ------
    ValueError
        If `n` is less than 1.
    TypeError
        If it is not an integer.

    See Also
    --------
    get_num_threads : The present count, and its default.

    Examples
    --------
    >>> import softmax_c as sc
    >>> before = sc.get_num_threads()
    >>> sc.set_num_threads(1)
    >>> sc.get_num_threads()
    1
    >>> sc.set_num_threads(before)
    """
    count = check_integer(n, "n")
    if count < 1:
        raise ValueError(f"n is {count}; pass a thread count of at least 1")
    kernel.set_thread_count(min(count, kernel.MAX_THREADS))


def get_num_threads() -> int:
    """Get the number of threads that a large call may use.

    Returns
    -------
    int
        By default ``SOFTMAX_C_NUM_THREADS``, or else ``OMP_NUM_THREADS``, or else
        ``PYTHON_CPU_COUNT``, or else the number of CPUs that the process may use.

    See Also
    --------
    set_num_threads, show_config

    Examples
    --------
    >>> import softmax_c as sc
    >>> sc.get_num_threads() >= 1
    True
    """
    return kernel.get_thread_count()


def _as_count(text: str) -> int:
    """A positive whole number, or else 0."""
    try:
        return max(0, int(text))
    except ValueError:
        return 0


def _default_count() -> int:
    own = os.environ.get("SOFTMAX_C_NUM_THREADS", "").strip()
    if own and not _as_count(own):
        raise ValueError(
            f"SOFTMAX_C_NUM_THREADS is {own!r}; set it to a whole number of at least 1, or unset it"
        )
    # OpenMP's variable lists a count for each level of nesting. It is not ours to reject.
    shared = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    # Python's override of the CPU count. Python 3.13 introduced it; we follow it on every version.
    variable = "" if sys.flags.ignore_environment else os.environ.get("PYTHON_CPU_COUNT", "")
    cpus = str(sys._xoptions.get("cpu_count", variable))
    return _as_count(own) or _as_count(shared) or _as_count(cpus) or usable_cpus()


def _register_with_threadpoolctl() -> None:
    """threadpoolctl knows only the pools that are registered with it."""
    from threadpoolctl import LibController, register  # type: ignore[import-untyped]

    class Controller(LibController):  # type: ignore[misc]
        user_api = internal_api = "softmax_c"
        filename_prefixes = ("_softmax_c_kernel",)

        def get_num_threads(self) -> int:
            return get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            set_num_threads(max(1, num_threads))

        def get_version(self) -> str:
            return __version__

    register(Controller)


set_num_threads(_default_count())
with contextlib.suppress(ImportError):
    _register_with_threadpoolctl()
