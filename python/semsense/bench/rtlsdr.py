"""A live receiver through SoapySDR's RTL-SDR module at 2.4 MS/s: its whole process."""

import numpy as np

from semsense.bench import Measure, alternate
from semsense.bench.live import LIVE_ROUNDS, STOCK, rig

_RATE, _SECONDS = 2.4e6, 2.0


def measure(scale: float) -> list[Measure]:
    with rig("rtlsdr", _RATE, _SECONDS * scale) as radio:
        (ours, ours_mb), (stock, stock_mb) = np.array(
            alternate(radio.receiver, radio.stock, rounds=LIVE_ROUNDS)
        ).swapaxes(1, 2)
    return [
        Measure.of("live, RTL-SDR at 2.4 MS/s", 100 * ours, "% of a core", STOCK, 100 * stock),
        Measure.of("its own memory, RssAnon", ours_mb, "MB", STOCK, stock_mb),
    ]
