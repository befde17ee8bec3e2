"""The command as a process, with its CPU time and memory as Linux counts them."""

import ctypes
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

SEMSENSE = [sys.executable, "-m", "semsense"]


@contextmanager
def running(
    *arguments: object, program: Sequence[str] = SEMSENSE, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen]:
    """`env` is added to this process's environment."""
    process = subprocess.Popen(
        [*program, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, **(env or {})},
    )
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def cpu_s(process: subprocess.Popen) -> float:
    """Of all its threads. /proc counts in ticks of 10 ms, which is too coarse for a light process."""
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def memory_mb(process: subprocess.Popen, key: str = "VmHWM") -> float:
    """By default its peak."""
    return (
        int(Path(f"/proc/{process.pid}/status").read_text().split(f"{key}:")[1].split()[0])
        * 1024
        / 1e6
    )
