"""`scan` on a band that is 10 % busy, as long signals and as short bursts."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from semsense import dsp
from semsense.bench import Measure, cpu_rounds
from semsense.recordings import open_recording
from semsense.scan.scanner import scan
from semsense.sensing.classes import CLASSES
from semsense.simulate.crowded import Placed, place

_RATE, _PIECE = 20e6, 1 << 22
_LANES, _WIDTH, _DUTY = 8, 0.05, 0.25  # together, a tenth of the band and the time


def measure(scale: float) -> list[Measure]:
    cases = (0.05, "cf32"), (0.05, "cs8"), (0.01, "cf32"), (0.002, "cf32")
    with tempfile.TemporaryDirectory() as folder:
        recordings = []
        for burst_s, form in cases:
            values = _band(round(burst_s * _RATE)).view(np.float32)
            if form == "cs8":
                values = (values * 8).clip(-127, 127).round().astype(np.int8)
            path = Path(folder, f"{burst_s}.{form}")
            path.write_bytes(values.tobytes() * max(1, round(3 * scale)))
            recordings.append(open_recording(path, sample_rate=_RATE))
        times = cpu_rounds(*(partial(partial, scan, recording) for recording in recordings))
    return [
        Measure.of(
            f"scan, 10 % busy in bursts of {1000 * burst_s:g} ms, {form}",
            [recording.samples / 1e6 / s for s in seconds],
            "MS/CPU-s",
            "real time",
            [_RATE / 1e6],
        )
        for (burst_s, form), recording, seconds in zip(cases, recordings, times, strict=True)
    ]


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
