"""`semsense receive` on a pretended dongle, beside a program of the stock chain on the same one.

Each round starts each program anew, lets it settle, and reads what its whole process costs.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tomlkit

from semsense.bench import stand_ins
from semsense.bench.processes import cpu_s, memory_mb, running
from semsense.errors import SemsenseError
from semsense.report import frame
from semsense.report.subscriber import Subscriber
from semsense.simulate.air import Air
from semsense.simulate.town import draw_town
from semsense.site import Site

STOCK = "stock FFT chain"
INTERVAL_S = 0.1
LIVE_ROUNDS = 21  # on a shared host, one differs from the next by a tenth
_TOWN, _AIR_INTERVALS = 4, 20  # a town with 40 stations or more; its air repeats
_SETTLE_S, _PATIENCE_S = 0.4, 120.0
_LEAST_REPORTED = 0.8  # of a round's intervals; a receiver that skips them would seem cheap
_TRIES = 4
_PYTHON = [sys.executable, "-c"]
# Each says when samples flow. The arguments of the first are a driver, a rate, and whether to go on.
_STOCK_PROGRAM = """
import sys, time
from gnuradio import blocks, fft, gr, soapy
rate = float(sys.argv[2])
source = soapy.source("driver=" + sys.argv[1], "fc32", 1, "", "", [""], [""])
source.set_sample_rate(0, rate)
stages = [blocks.null_sink(8)] if sys.argv[3] == "False" else [
    blocks.stream_to_vector(8, 1024), fft.fft_vcc(1024, True, fft.window.hann(1024), True, 1),
    blocks.complex_to_mag_squared(1024), blocks.integrate_ff(int(rate / 10240), 1024),
    blocks.null_sink(4096),
]
top = gr.top_block()
top.connect(source, *stages)
top.start()
while not source.nitems_written(0):
    time.sleep(0.01)
print("flowing", flush=True)
top.wait()
"""
_SOURCE_PROGRAM = """
import sys, time
from gnuradio import blocks, gr, semsense
top, source = gr.top_block(), semsense.radio_source(sys.argv[1], "rx1")
top.connect(source, blocks.null_sink(8))
top.start()
while not source.played:
    time.sleep(0.01)
print("flowing", flush=True)
top.wait()
"""


class Cost(NamedTuple):
    cores: float
    own_mb: float  # RssAnon


class Rig:
    """A dongle that hears a town, a site file with default settings, and a listener for its reports."""

    def __init__(self, folder: Path, driver: str, rate: float, seconds: float) -> None:
        self._driver, self._rate, self._seconds = driver, rate, seconds
        stand_ins.build(driver, folder)
        self._env = {"LD_LIBRARY_PATH": str(folder), "STAND_IN_RADIOS": str(folder)}
        (folder / f"rx1.{driver}").write_text(f"{1:032}\nstand-in\n0\n")
        town_air(rate, min(_AIR_INTERVALS, round(1e8 / rate))).tofile(folder / "rx1.cf32")
        settings = {
            "band": {"center_hz": 446e6, "sample_rate": rate},
            "receiver": [{"name": "rx1", "x_m": 0, "y_m": 0, "source": f"soapy:driver={driver}"}],
        }
        self.link = Subscriber(Site.model_validate(settings), "tcp://127.0.0.1:0")
        self.site = folder / "site.toml"
        self.site.write_text(tomlkit.dumps(settings | {"link": {"address": self.link.address}}))

    def receiver(self) -> Cost:
        for _ in range(_TRIES):
            with self.receiving() as process:
                time.sleep(_SETTLE_S)
                self._reported()
                cost = self._cost(process)
                if len(self._reported()) >= _LEAST_REPORTED * self._seconds / INTERVAL_S - 1:
                    return cost
        raise SemsenseError(f"this host is too slow or too busy for {self._rate / 1e6:g} MS/s")

    @contextmanager
    def receiving(self, **env: str) -> Iterator[subprocess.Popen]:
        """The command, from its first report on."""
        self._reported()
        end_s = time.monotonic() + _PATIENCE_S
        with running("receive", self.site, "rx1", env=self._env | env) as process:
            while not self._reported():
                if process.poll() is not None or time.monotonic() > end_s:
                    raise SemsenseError("`semsense receive` gave no report; try `semsense doctor`")
            yield process

    def our_source(self) -> Cost:
        return self._program(_SOURCE_PROGRAM, self.site)

    def stock(self, chain: bool = True) -> Cost:
        return self._program(_STOCK_PROGRAM, self._driver, self._rate, chain)

    def _program(self, *arguments: object) -> Cost:
        with running(*arguments, program=_PYTHON, env=self._env) as process:
            if b"flowing\n" not in (process.stdout or ()):
                raise SemsenseError(f"the {self._driver} gave no samples; try `semsense doctor`")
            time.sleep(_SETTLE_S)
            return self._cost(process)

    def _cost(self, process: subprocess.Popen) -> Cost:
        before_s, started_s = cpu_s(process), time.monotonic()
        time.sleep(self._seconds)
        cores = (cpu_s(process) - before_s) / (time.monotonic() - started_s)
        return Cost(cores, memory_mb(process, "RssAnon"))

    def _reported(self) -> set[int]:
        """The intervals whose reports have come since the last call."""
        frames = map(frame.decode, self.link.receive(1 << 12))
        return {f.interval for f in frames if f.kind == frame.Kind.DETECTIONS}


@contextmanager
def rig(driver: str, rate: float, seconds: float) -> Iterator[Rig]:
    """`seconds` is how long each round is measured."""
    with tempfile.TemporaryDirectory() as folder:
        made = Rig(Path(folder), driver, rate, seconds)
        with closing(made.link):
            yield made


def town_air(rate: float, intervals: int) -> np.ndarray:
    air = Air(draw_town(_TOWN, rate, INTERVAL_S))
    return np.concatenate([air.heard(0, interval).iq for interval in range(intervals)])
