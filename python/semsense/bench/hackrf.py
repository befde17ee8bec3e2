"""A live receiver through SoapySDR's HackRF module at 20 MS/s, with and without its source."""

from functools import partial

import numpy as np

from semsense.bench import Measure, alternate
from semsense.bench.live import LIVE_ROUNDS, STOCK, rig

_RATE, _SECONDS = 20e6, 1.0
_UNIT = "MS/CPU-s"


def measure(scale: float) -> list[Measure]:
    with rig("hackrf", _RATE, _SECONDS * scale) as radio:
        costs = alternate(
            radio.receiver,
            radio.stock,
            radio.our_source,
            partial(radio.stock, chain=False),
            rounds=LIVE_ROUNDS,
        )
    ours, stock, our_source, stock_source = np.array(costs)[..., 0] / (_RATE / 1e6)
    return [
        Measure.of("live, HackRF at 20 MS/s", 1 / ours, _UNIT, STOCK, 1 / stock),
        Measure.of(
            "the same, each less its own source",
            1 / (ours - our_source),
            _UNIT,
            STOCK,
            1 / (stock - stock_source),
        ),
    ]
