"""Locating one over by time differences, beside power alone, against bytes, bandwidth and echoes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from semsense.evaluation.findings import Findings, Table, percent
from semsense.evaluation.running import progress
from semsense.evaluation.town_run import site_of
from semsense.library.fusion import Fusion
from semsense.receiver.receiver import Receiver
from semsense.report import frame
from semsense.simulate.air import Air, Town
from semsense.simulate.cheap import Flaws
from semsense.simulate.station import Keying, Station
from semsense.site import Site
from semsense.values import Track

_SIDE_M, _RECEIVERS, _RATE, _CENTER_HZ = 15e3, 6, 250e3, 446e6
_INPUT_HZ, _OUTPUT_HZ = -55e3, 60e3  # of the repeater, from the centre
KEY_UP_S, _OVER_S, INTERVALS = 0.4, 1.7, 24
_REPEATER_DB = 30, 45
_CLOCKS_S, _STEP_S = 1.5e-3, 1e-3


class Case(NamedTuple):
    name: str = "speech"
    waveform: str = "FM speech"
    width_hz: float = 11e3
    echo_s: float = 0.5e-6
    fix_bytes: int = 8000
    ppm: float = 1.0
    stepping: bool = False
    snr_db: tuple[float, float] = (20, 40)  # at the median receiver, as is _REPEATER_DB


CASES = (
    Case(),
    *(Case(echo_s=echo_s) for echo_s in (0.02e-6, 1.5e-6)),
    *(Case(fix_bytes=size) for size in (3000, 24_000)),
    Case("weak speech", snr_db=(10, 20)),
    Case("4FSK", "4FSK", 8e3),
    Case("QPSK", "QPSK", 40e3),
    Case("speech, crystals within 30 ppm", ppm=30),
    Case("speech, one clock steps", echo_s=1.5e-6, stepping=True),
    Case("bare carrier", "carrier", 2e3),
)


def draw(seed: int, case: Case) -> tuple[Town, Site]:
    """Someone keys up on a repeater's input, and its output carries other speech. The first is the truth."""
    rng = np.random.default_rng([seed, 41])
    turns = 2 * np.pi * (np.arange(_RECEIVERS) + rng.uniform(-0.3, 0.3, _RECEIVERS)) / _RECEIVERS
    reach = rng.uniform(0.25, 0.5, _RECEIVERS)
    receivers_m = (_SIDE_M * (0.5 + reach * np.array([np.cos(turns), np.sin(turns)]))).T.round(1)
    flaws = [
        replace(
            Flaws.draw(rng, _RATE, case.ppm),
            passband=0.9,
            bits=None,
            noise_dbfs=-70,
            clock_s=rng.uniform(-_CLOCKS_S, _CLOCKS_S),
        )
        for _ in range(_RECEIVERS)
    ]
    if case.stepping:
        flaws[0] = replace(flaws[0], clock_step_s=_STEP_S, clock_steps=Keying(0.6, 0.3))
    town = Town(
        *(seed, receivers_m, [], flaws, _RATE, _CENTER_HZ),
        shadowing_db=8,
        area=((0, _SIDE_M), (0, _SIDE_M)),
        echo_s=case.echo_s,
    )
    stations = []
    for mast, (offset_hz, waveform, width_hz) in enumerate(
        [(_INPUT_HZ, case.waveform, case.width_hz), (_OUTPUT_HZ, "FM speech", 11e3)]
    ):
        x_m, y_m = rng.uniform(0.1 * _SIDE_M, 0.9 * _SIDE_M, 2).tolist()
        station = Station(
            *(x_m, y_m, offset_hz, width_hz, 0, waveform, int(rng.integers(1000)), mast),
            overs=Keying(60, _OVER_S, KEY_UP_S + 0.1 * rng.random()),
            pull_hz=rng.normal(0, 1e3),
        )
        snr_db = np.median(town.levels_db(station)) - 10 * math.log10(width_hz / _RATE)
        stations.append(
            replace(station, level_db=rng.uniform(*_REPEATER_DB if mast else case.snr_db) - snr_db)
        )
    town, repeater = replace(town, stations=stations), stations[1]
    half_hz = max(case.width_hz, 12.5e3) / 2
    watch = [[_CENTER_HZ + _INPUT_HZ - half_hz, _CENTER_HZ + _INPUT_HZ + half_hz]]
    known = {"freq_hz": _CENTER_HZ + _OUTPUT_HZ, "x_m": repeater.x_m, "y_m": repeater.y_m}
    return town, site_of(
        town,
        band={"center_hz": _CENTER_HZ, "sample_rate": _RATE, "watch": watch},
        station=[{"name": "repeater", **known}],
        clips={"fix_bytes": case.fix_bytes},
    )


def _score(seed: int, case: Case) -> dict[str, Any] | None:
    town, site = draw(seed, case)
    air, receivers = Air(town), [Receiver(site, name) for name in site.names]
    frames = [
        data
        for interval in range(INTERVALS)
        for r, receiver in enumerate(receivers)
        for data in receiver.push(air.heard(r, interval).iq)
    ]
    clips = [frame.decode(data) for data in frames if frame.is_clip(data)]
    true, tracks = town.stations[0], []
    for given in (frames, [data for data in frames if not frame.is_clip(data)]):
        fusion = Fusion(site)
        last = (fusion.push(given) + fusion.finish())[-1]
        near = [t for t in last.tracks if abs(t.freq_hz - _CENTER_HZ - true.offset_hz) < 25e3]
        if not near:
            return None
        tracks.append(max(near, key=lambda track: track.intervals))

    def miss_m(track: Track) -> float:
        return math.dist((track.x_m, track.y_m), (true.x_m, true.y_m))

    # The clips' last interval, and one more in which the node sees that no more come.
    done_s = (max((own.interval for own in clips), default=0) + 2) * town.interval_s
    return {
        "timed": tracks[0].located_by == "time",
        "error_m": miss_m(tracks[0]),
        "radius_m": tracks[0].radius_m,
        "power_m": miss_m(tracks[1]),
        "bytes": max(
            sum(own.size for own in clips if own.receiver == r) for r in range(_RECEIVERS)
        ),
        "after_s": done_s - true.overs.start_s if clips else math.nan,
    }


def study(seed: int, scenes: int, cases: tuple[Case, ...] = CASES) -> Iterator[Findings]:
    rows = []
    for case in progress(cases, "cases"):
        scored = [own for k in range(scenes) if (own := _score(1000 * seed + k, case))]
        column = {key: np.array([own[key] for own in scored]) for key in scored[0]}
        timed, held = column["timed"], column["error_m"] <= column["radius_m"]
        rows.append(
            {
                "signal": case.name,
                "kHz": case.width_hz / 1e3,
                "echoes µs": case.echo_s * 1e6,
                "bytes": int(np.median(column["bytes"])),
                "timed %": percent(timed.mean()),
                "median m": round(np.median(column["error_m"])),
                "90th percentile m": round(np.quantile(column["error_m"], 0.9)),
                "by power m": round(np.median(column["power_m"])),
                "radius m": round(np.median(column["radius_m"])),
                "within radius %": percent(held[timed].mean() if timed.any() else held.mean()),
                "fix after s": round(np.median(column["after_s"][timed]), 1)
                if timed.any()
                else None,
            }
        )
        table = Table("timing", f"One over in a 15 km town: {scenes} towns in each row", rows)
        records = [case._asdict() | own for own in scored]
        yield Findings([table], records=records, interim=case is not cases[-1])
