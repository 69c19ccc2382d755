"""Runs code in a new Python, for tests of a process's start, end, threads and limits."""

import functools
import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

import softmax_c as sc

SETTINGS = ("SOFTMAX_C_NUM_THREADS", "OMP_NUM_THREADS", "PYTHON_CPU_COUNT")
HUNG = 300  # seconds

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def run_python(code, cwd=Path(__file__).parent, **variables):
    environment = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    environment |= {"PYTHONPATH": str(Path(sc.__file__).parent.parent), **variables}
    command = [sys.executable, "-X", "faulthandler", "-c", code]
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=HUNG
    )


def in_new_process(test):
    """The test passes if its process ends well and in silence. It can take no fixtures."""

    @functools.wraps(test)
    def launch():
        folder = str(Path(inspect.getfile(test)).parent)
        child = run_python(
            f"import sys; sys.path.append({folder!r}); "
            f"import {test.__module__} as m; m.{test.__name__}.__wrapped__()"
        )
        assert (child.returncode, child.stderr) == (0, ""), child.stderr

    return launch


def thread_ids():
    """Of this process, native threads included. Linux only."""
    return set(os.listdir("/proc/self/task"))


def status(field, thread="self"):
    """The first word of what Linux reports under this name."""
    lines = Path(f"/proc/{thread}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(field + ":"))
