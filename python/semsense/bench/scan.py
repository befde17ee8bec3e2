"""`scan` on a band that is 10 % busy, as long signals and as short bursts."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from semsense import dsp
from semsense.bench import Measure, cpu_seconds
from semsense.recordings import open_recording
from semsense.scan.scanner import scan
from semsense.sensing.classes import CLASSES
from semsense.simulate.crowded import Placed, place

_RATE, _PIECE = 20e6, 1 << 22
_LANES, _WIDTH, _DUTY = 8, 0.05, 0.25  # together, a tenth of the band and the time


def measure(scale: float) -> list[Measure]:
    measures = []
    with tempfile.TemporaryDirectory() as folder:
        for burst_s, form in ((0.05, "cf32"), (0.05, "cs8"), (0.01, "cf32"), (0.002, "cf32")):
            values = _band(round(burst_s * _RATE)).view(np.float32)
            content = (
                values if form == "cf32" else (values * 8).clip(-127, 127).round().astype(np.int8)
            ).tobytes()
            path = Path(folder, f"band.{form}")
            with path.open("wb") as file:
                file.writelines([content] * max(1, round(5 * scale)))
            recording = open_recording(path, sample_rate=_RATE)
            (seconds,) = cpu_seconds(partial(partial, scan, recording))
            work = f"scan, 10 % busy in bursts of {1000 * burst_s:g} ms, {form}"
            measures.append(
                Measure(
                    work, recording.samples / seconds / 1e6, "MS/CPU-s", "real time", _RATE / 1e6
                )
            )
    return measures


def _band(burst: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    iq, period = dsp.noise(rng, _PIECE), round(burst / _DUTY)
    for lane in range(_LANES):
        for start in range(rng.integers(period - burst), _PIECE - burst, period):
            signal = Placed(
                str(rng.choice(CLASSES[:-1])),
                start,
                burst,
                (lane - 3.5) * 0.11,
                _WIDTH,
                rng.uniform(10, 22),
            )
            iq[start : start + burst] += place(rng, signal)
    return iq
