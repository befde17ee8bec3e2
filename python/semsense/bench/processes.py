"""The command as a process, with its CPU time and memory as Linux counts them."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SEMSENSE = [sys.executable, "-m", "semsense"]


@contextmanager
def running(*arguments: object) -> Iterator[subprocess.Popen]:
    process = subprocess.Popen(
        [*SEMSENSE, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def cpu_s(process: subprocess.Popen) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mb(process: subprocess.Popen, key: str = "VmHWM") -> float:
    """By default its peak."""
    return (
        int(Path(f"/proc/{process.pid}/status").read_text().split(f"{key}:")[1].split()[0])
        * 1024
        / 1e6
    )
