"""Five receivers that sweep 144 to 148 and 430 to 440 MHz, beside a fixed tuning at each step."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from semsense.evaluation.findings import Findings, Table, percent
from semsense.evaluation.running import progress
from semsense.evaluation.town_run import site_of
from semsense.library.fusion import Fusion, transmissions
from semsense.receiver.receiver import Receiver
from semsense.simulate.air import Air, Town
from semsense.simulate.cheap import Flaws
from semsense.simulate.station import Keying, Station
from semsense.simulate.swept import SweptTown
from semsense.site import Site
from semsense.values import Transmission, seconds_of

_RANGES, _RATE, _RECEIVERS, _SIDE_M = ((144e6, 148e6), (430e6, 440e6)), 2.4e6, 5, 2e3
_STATIONS, _RASTER_HZ, _SNR_DB = 60, 25e3, (15, 35)  # the last at the median receiver
_OVER_S, _LATEST_S, _INTERVALS = 2.0, 2.0, 48  # each keys up once, between 0.3 s and the second
_PPM, _SAME_HZ = 1.0, 6e3


def _draw(seed: int) -> tuple[Town, list[Station]]:
    """The stations' offsets are their frequencies."""
    rng = np.random.default_rng([seed, 42])
    flaws = [Flaws.draw(rng, _RATE, _PPM) for _ in range(_RECEIVERS)]
    flaws = [replace(own, passband=max(own.passband, 0.9), noise_dbfs=-42) for own in flaws]
    town = Town(seed, rng.uniform(0, _SIDE_M, (_RECEIVERS, 2)).round(1), [], flaws, shadowing_db=6)
    channels_hz = np.concatenate([np.arange(a + _RASTER_HZ, b, _RASTER_HZ) for a, b in _RANGES])
    stations = []
    for mast, freq_hz in enumerate(rng.choice(channels_hz, _STATIONS, replace=False).tolist()):
        x_m, y_m = rng.uniform(0, _SIDE_M, 2).tolist()
        overs = Keying(60, _OVER_S, rng.uniform(0.3, _LATEST_S))
        station = Station(x_m, y_m, freq_hz, 11e3, 0, "FM speech", mast % 16, mast, overs)
        levels_db = town.levels_db(station)
        snr_db = np.median(levels_db) - 10 * math.log10(station.width_hz / _RATE)
        level_db = min(rng.uniform(*_SNR_DB) - snr_db, 27 - levels_db.max())
        stations.append(replace(station, level_db=level_db))
    return town, stations


def _hear(site: Site, air_at: Callable[[int], Air]) -> list[Transmission]:
    fusion, receivers = Fusion(site), [Receiver(site, name) for name in site.names]
    frames = [
        data
        for interval in range(_INTERVALS)
        for r, receiver in enumerate(receivers)
        for data in receiver.push(air_at(interval).heard(r, interval).iq)
    ]
    return transmissions(site, fusion.push(frames) + fusion.finish())


def _scores(stations: list[Station], heard: list[Transmission]) -> list[dict[str, Any]]:
    scores = []
    for station in stations:
        own = [t for t in heard if abs(t.freq_hz - station.offset_hz) < _SAME_HZ]
        best = max(own, key=lambda t: t.duration_s, default=None)
        score: dict[str, Any] = {"listed": len(own), "error_m": math.nan, "start_held": math.nan}
        if best:
            late_s = seconds_of(best.start) - station.overs.start_s
            score["error_m"] = math.dist((best.x_m, best.y_m), (station.x_m, station.y_m))
            score["start_held"] = -0.1 <= late_s <= (best.start_doubt_s or 0.1)
        scores.append(score)
    return scores


def study(seed: int, scenes: int) -> Iterator[Findings]:
    scores: dict[str, list[dict[str, Any]]] = {"sweeping": [], "fixed at each step": []}
    ghosts = dict.fromkeys(scores, 0)
    for number in progress(range(scenes), "towns"):
        town, stations = _draw(1000 * seed + number)
        site = site_of(town, band={"sweep_hz": _RANGES, "sample_rate": _RATE})
        sweep, swept = site.sweep, SweptTown(town, stations)
        assert sweep
        fixed = [
            own
            for step in sweep.steps
            for own in _hear(site_of(swept.air(step).town), lambda _: swept.air(step))  # noqa: B023
            if step.own.low_hz <= own.freq_hz < step.own.high_hz
        ]
        both = _hear(site, lambda interval: swept.air(sweep.at(interval))), fixed  # noqa: B023
        for system, heard in zip(scores, both, strict=True):
            scores[system] += (new := _scores(stations, heard))
            ghosts[system] += len(heard) - sum(own["listed"] for own in new)
        rows = [
            {
                "receivers": system,
                "caught %": percent(np.mean([own["listed"] > 0 for own in found])),
                "listed twice": sum(own["listed"] > 1 for own in found),
                "ghosts": ghosts[system],
                "median m": round(np.nanmedian([own["error_m"] for own in found])),
                "start as stated %": percent(np.nanmean([own["start_held"] for own in found])),
            }
            for system, found in scores.items()
        ]
        revisit_s = sweep.longest_revisit * site.interval_s
        title = (
            f"{len(scores['sweeping'])} overs of 2 s; the sweep is back within {revisit_s:.1f} s"
        )
        yield Findings([Table("sweep", title, rows)], interim=number + 1 < scenes)
