"""A town's band: steady users, a vehicle, and three stations that take turns on one channel."""

import math
import zlib
from functools import lru_cache
from typing import Any

import numpy as np

from semsense.simulate.field import SAMPLE_RATE, FieldEmitter, modulated
from semsense.simulate.scenes import Area

RECEIVERS = np.array(
    [
        (250, 300),
        (1750, 1650),
        (1800, 400),
        (750, 1000),
        (300, 1750),
        (1350, 950),
        (1050, 150),
        (1000, 1850),
    ],
    float,
)
CHANNEL = 250e3 / SAMPLE_RATE  # the one that is shared
_TURN_S, _PAUSE_S = 2.0, 0.5
_LAP_S = 240.0
_NARROW, _TAKES = 11e3 / SAMPLE_RATE, 5


def emitters(seed: int, time_s: float, area: Area) -> list[FieldEmitter]:
    """Those that are on at this time."""
    rng = np.random.default_rng([seed, 31])
    turn = rng.uniform(0, 2 * math.pi)

    def station(
        number: int, angle: float, reach: float, *signal: float, **rest: Any
    ) -> FieldEmitter:
        place = np.mean(area, 1) + np.ptp(area, axis=1) * reach * (
            math.cos(turn + angle),
            math.sin(turn + angle),
        )
        return FieldEmitter.keyed(place.tolist(), *signal, station=number, **rest)

    # Each is in the middle of one of 16 equal channels, where its modulation can be told.
    on = [
        station(1, 0.9, 0.33, -0.34375, 0.055, 19, waveform="QPSK"),
        station(
            2,
            2 * math.pi * time_s / _LAP_S % (2 * math.pi),
            0.2,
            -0.15625,
            0.02,
            21,
            waveform="2FSK",
        ),
    ]
    if time_s % 7 < 4:
        on.append(station(3, 3.3, 0.36, 0.34375, 0.058, 17, waveform="OFDM"))
    speaker, into_s = divmod(time_s, _TURN_S + _PAUSE_S)
    if into_s < _TURN_S:
        on.append(
            station(
                4 + int(speaker) % 3,
                2.1 * (speaker % 3),
                0.3,
                CHANNEL,
                _NARROW,
                27,
                waveform="4FSK",
            )
        )
    return on


def recorded(rng: np.random.Generator, emitter: FieldEmitter, samples: int) -> np.ndarray:
    """One of a few takes of the emitter's signal: a live simulation has no time to make each anew."""
    return _take(emitter.waveform, emitter.bandwidth, samples, int(rng.integers(_TAKES)))


@lru_cache(maxsize=32)
def _take(waveform: str, bandwidth: float, samples: int, number: int) -> np.ndarray:
    """Takes differ by a rotation in time, so that the transmitter stays the same one."""
    if number:
        return np.roll(_take(waveform, bandwidth, samples, 0), number * samples // _TAKES)
    rng = np.random.default_rng(zlib.crc32(waveform.encode()))
    return modulated(rng, FieldEmitter(0, 0, 0, bandwidth, 0, waveform), samples)
