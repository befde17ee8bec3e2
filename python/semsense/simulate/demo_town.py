"""The towns that a synthetic source plays, fitted to a site's area and band."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from semsense.dsp import log_uniform
from semsense.simulate.air import Town
from semsense.simulate.cheap import Flaws
from semsense.simulate.station import Keying, Station

SIDE_M, SAMPLE_RATE, CENTER_HZ, INTERVAL_S = 2000.0, 2.4e6, 450e6, 0.1
AREA = (0.0, SIDE_M), (0.0, SIDE_M)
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
SHARED_HZ = 250e3  # from the centre: the channel on which three stations take turns
_OUTPUT_HZ, _REPEATER_AT = 175e3, (0.58, 0.62)  # their repeater; its place is in shares of the area
ECHO_S = 0.05e-6
_TURN_S, _OVER_S, _LAP_S = 2.5, 2.0, 240.0
_RASTER_HZ, _CHEAP_PPM = 25e3, 20.0
_NARROW = (
    "FM speech",
    "4FSK",
    "FM speech",
    "TDMA",
    "carrier",
    "FM speech",
    "AM speech",
    "packets",
    "FM speech",
)
_FIELD_WAVEFORMS = ("BPSK", "QPSK", "16QAM", "2FSK", "4FSK", "OFDM", "FM", "chirp")


def cheap_radios(seed: int, count: int, sample_rate: float) -> list[Flaws]:
    """In a quiet place, and with good crystals but for the fourth."""
    drawn = [
        Flaws.draw(np.random.default_rng([seed, 33, r]), sample_rate, 0.5) for r in range(count)
    ]
    return [
        replace(
            f,
            ppm=_CHEAP_PPM if r == 3 else f.ppm,
            passband=max(f.passband, 0.97),
            noise_dbfs=-42,
            local_db=-200,
            clicks_db=-200,
            hump_db=min(f.hump_db, 6),
            clock_s=1e-3 * math.sin(seed + 2.0 * r),
        )
        for r, f in enumerate(drawn)
    ]


def repeater_settings() -> dict[str, Any]:
    """What the demo's site says, so that the three are located by time differences."""
    x_m, y_m = (SIDE_M * share for share in _REPEATER_AT)
    station = {"name": "repeater", "freq_hz": CENTER_HZ + _OUTPUT_HZ, "x_m": x_m, "y_m": y_m}
    band = {"center_hz": CENTER_HZ, "sample_rate": SAMPLE_RATE, "watch": [CENTER_HZ + SHARED_HZ]}
    return {"band": band, "station": [station], "clips": {"evidence": True}}


def busy(town: Town) -> Town:
    """Voice and data on a raster, wide links, a vehicle, a far tower, and three on a repeater."""
    rng, stations = np.random.default_rng([town.seed, 31]), list[Station]()
    turn, scale, sides_m = (
        rng.uniform(0, 2 * math.pi),
        town.sample_rate / SAMPLE_RATE,
        np.ptp(town.area, axis=1),
    )

    def add(
        angle: float,
        reach: float,
        offset_hz: float,
        width_hz: float,
        snr_db: float,
        waveform: str,
        **rest: Any,
    ) -> None:
        place = np.mean(town.area, 1) + sides_m * reach * (
            math.cos(turn + angle),
            math.sin(turn + angle),
        )
        level_db = snr_db + 10 * town.exponent * math.log10(max(reach, 0.5) * sides_m.mean() / 1000)
        number = len(stations)
        station = Station(
            place[0], place[1], offset_hz, width_hz, level_db, waveform, number % 7, number, **rest
        )
        # Nobody runs a receiver with a transmitter at its feet.
        stations.append(
            replace(station, level_db=level_db - max(town.levels_db(station).max() - 27, 0))
        )

    # Each wide one is in the middle of one of 16 equal channels, where its modulation can be told.
    add(0.9, 0.33, -825e3 * scale, 130e3 * scale, 19, "QPSK")
    add(
        -turn,
        0.2,
        -375e3 * scale,
        48e3 * scale,
        21,
        "2FSK",
        lap_s=_LAP_S,
        lap_m=0.2 * sides_m.min(),
    )
    add(3.3, 0.36, 825e3 * scale, 130e3 * scale, 17, "OFDM", overs=Keying(7, 4))
    for speaker in range(3):
        overs = Keying(3 * _TURN_S, _OVER_S, speaker * _TURN_S)
        add(2.1 * speaker, 0.3, SHARED_HZ * scale, 11e3, 27, "FM speech", overs=overs, pull_hz=1500)
    add(5.0, 6.0, -1000e3 * scale, 9e3, 22, "4FSK")
    for low_hz, high_hz in ((475e3, 726e3), (-725e3, -474e3)):
        for offset_hz in np.arange(low_hz * scale, high_hz * scale, _RASTER_HZ)[:9].tolist():
            kind, period_s = _NARROW[len(stations) % len(_NARROW)], rng.uniform(6, 14)
            keying = {
                "overs": Keying(period_s, period_s * rng.uniform(0.4, 0.8), period_s * rng.random())
            }
            if kind == "TDMA":
                kind, keying = "4FSK", keying | {"slots": Keying(0.06, 0.0275)}
            elif kind == "packets":
                kind, keying = "2FSK", {"overs": Keying(period_s / 3, 0.4, rng.random())}
            elif kind in ("4FSK", "carrier"):
                keying = {}
            width_hz = 11e3 if "speech" in kind else 9e3
            add(
                rng.uniform(0, 2 * math.pi),
                0.45 * rng.random() ** 0.5,
                offset_hz,
                width_hz,
                rng.uniform(18, 28),
                kind,
                **keying,
            )
    x_m, y_m = (np.min(town.area, 1) + sides_m * _REPEATER_AT).tolist()
    repeater = Station(x_m, y_m, _OUTPUT_HZ * scale, 11e3, 0, "FM speech", 6, len(stations))
    level_db = 24 - town.levels_db(repeater).max()
    stations.append(replace(repeater, level_db=level_db, overs=Keying(_TURN_S, _OVER_S)))
    return replace(town, stations=stations, echo_s=ECHO_S)


def fleeting(town: Town, interval: int) -> Town:
    """Up to eight emitters, 10 to 500 kHz wide at 2.4 MS/s, that last one interval."""
    rng, stations = np.random.default_rng([town.seed, 34, interval]), []
    for number in range(rng.integers(9)):
        width_hz = log_uniform(rng, 10e3, 500e3) * town.sample_rate / SAMPLE_RATE
        offset_hz = rng.uniform(-1, 1) * (0.45 * town.sample_rate - width_hz / 2)
        x_m, y_m = rng.uniform(*np.transpose(town.area)).tolist()
        waveform, mast = str(rng.choice(_FIELD_WAVEFORMS)), 8 * interval + number
        stations.append(
            Station(x_m, y_m, offset_hz, width_hz, rng.uniform(10, 30), waveform, number % 7, mast)
        )
    return replace(
        town, stations=stations, flaws=[replace(f, bits=None, noise_dbfs=-70) for f in town.flaws]
    )
