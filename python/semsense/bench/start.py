"""How long a live receiver takes to its first report, on a fresh install and after that."""

import tempfile
import time
from functools import partial

import numpy as np

from semsense.bench import Measure, alternate
from semsense.bench.live import Rig, rig
from semsense.bench.processes import cpu_s


def measure(scale: float) -> list[Measure]:
    with rig("rtlsdr", 2.4e6, 0) as radio:
        times = alternate(partial(_fresh, radio), partial(_first_report, radio))
    (fresh_s, fresh_cpu_s), (again_s, again_cpu_s) = np.array(times).swapaxes(1, 2)
    return [
        Measure.of("`receive`, from a fresh install to its first report", fresh_s, "s"),
        Measure.of("the same, CPU time", fresh_cpu_s, "s"),
        Measure.of("`receive`, to its first report on later starts", again_s, "s"),
        Measure.of("the same, CPU time", again_cpu_s, "s"),
    ]


def _fresh(radio: Rig) -> tuple[float, float]:
    """With no compiled kernel. pip has compiled Python's bytecode by then."""
    with tempfile.TemporaryDirectory() as empty:
        return _first_report(radio, NUMBA_CACHE_DIR=empty)


def _first_report(radio: Rig, **env: str) -> tuple[float, float]:
    started_s = time.monotonic()
    with radio.receiving(**env) as process:
        return time.monotonic() - started_s, cpu_s(process)
