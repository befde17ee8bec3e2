"""How long it takes to a first report and a first result, on a fresh install and after that."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import tomlkit

from semsense.bench import Measure, alternate
from semsense.bench.live import Rig, rig
from semsense.bench.processes import cpu_s, running
from semsense.errors import SemsenseError
from semsense.simulate.site import site_for


def measure(scale: float) -> list[Measure]:
    with rig("rtlsdr", 2.4e6, 0) as radio:
        times = alternate(partial(_fresh, radio), partial(_first_report, radio))
    (fresh_s, fresh_cpu_s), (again_s, again_cpu_s) = np.array(times).swapaxes(1, 2)
    return [
        Measure.of("`receive`, from a fresh install to its first report", fresh_s, "s"),
        Measure.of("the same, CPU time", fresh_cpu_s, "s"),
        Measure.of("`receive`, to its first report on later starts", again_s, "s"),
        Measure.of("the same, CPU time", again_cpu_s, "s"),
        *_first_results(),
    ]


def _first_results() -> list[Measure]:
    """The first start compiles the fusion node's kernels, which takes too long for more than one round."""
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder, "site.toml")
        site.write_text(tomlkit.dumps(site_for("town", 1, 4, "synthetic:intervals=5")))

        def first_result() -> float:
            started_s = time.monotonic()
            with running("run", site, env={"NUMBA_CACHE_DIR": folder}) as process:
                if not (process.stdout and process.stdout.readline()):
                    raise SemsenseError("`semsense run` gave no result")
                return time.monotonic() - started_s

        return [
            Measure("`run`, from a fresh install to its first result", first_result(), "s"),
            Measure.of(
                "`run`, to its first result on later starts", alternate(first_result)[0], "s"
            ),
        ]


def _fresh(radio: Rig) -> tuple[float, float]:
    """With no compiled kernel. pip has compiled Python's bytecode by then."""
    with tempfile.TemporaryDirectory() as empty:
        return _first_report(radio, NUMBA_CACHE_DIR=empty)


def _first_report(radio: Rig, **env: str) -> tuple[float, float]:
    started_s = time.monotonic()
    with radio.receiving(**env) as process:
        return time.monotonic() - started_s, cpu_s(process)
