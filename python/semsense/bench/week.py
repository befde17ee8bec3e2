"""A busy town's week as results, without its radios: enough to fill a history by the node's own code."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from semsense.fusion.fuser import Fuser
from semsense.fusion.memory import Memory, TrackMemory
from semsense.fusion.patterns import LEVEL_FIELDS
from semsense.geo import Origin
from semsense.locating.placer import mapped
from semsense.simulate.site import site_for
from semsense.site import Site
from semsense.values import Emitter, Place, Result, Track, moment_of

START_S, WEEK_S = 1_800_000_000, 7 * 86400
STATIONS, RECEIVERS = 60, 30
# Intervals are long, so that a week has few. A station is on for one in each round of four.
INTERVAL_S, _ROUND = 9.0, 4
_STRANGER_EVERY = 4  # intervals: a track that is heard once
_HEARD_BY = 12
ORIGIN = Origin(lat=51.48, lon=0.0)


def channel_hz(station: int) -> float:
    return 449.25e6 + 25e3 * station


def settings(receivers: int = RECEIVERS) -> dict:
    """Half of the stations are known."""
    known = [{"name": f"station {k}", "freq_hz": channel_hz(k)} for k in range(0, STATIONS, 2)]
    own = site_for("town", 1, receivers, "")
    return own | {"origin": ORIGIN.model_dump(), "station": known, "mode": "replay"}


class Week(Fuser):
    """Stands in for the decoder and the tracker."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._rng, self._new = np.random.default_rng(0), list[TrackMemory]()

    def memory(self, since: int = 0) -> Memory:
        new, self._new = self._new, []
        return Memory(new, self.last_number)

    def play(self, seconds: float) -> Iterator[Result]:
        names, first = tuple(self._site.names), round(START_S / INTERVAL_S)
        stations: dict[int, tuple[Emitter, Track]] = {}
        health = {"noise_db": -42.31, "gain_db": 28.0, "clock_offset_s": 0.0012, "overflows": 3}
        notes = {"health": dict.fromkeys(names, health)}
        for interval in range(first, first + round(seconds / INTERVAL_S)):
            time, on = moment_of(interval * INTERVAL_S), []
            for k in range(interval % _ROUND, STATIONS, _ROUND):
                emitter, track = stations.get(k) or self._begin(channel_hz(k), time)
                stations[k] = emitter, replace(track, last_seen=time, intervals=track.intervals + 1)
                on.append(stations[k])
            if interval % _STRANGER_EVERY == 0:
                on.append(self._begin(channel_hz(int(self._rng.integers(STATIONS))) + 12.5e3, time))
            emitters, tracks = zip(*on, strict=True)
            yield self.namer.name(
                Result(interval, time, names, (200,) * len(names), False, emitters, tracks, notes)
            )

    def _begin(self, freq_hz: float, time: str) -> tuple[Emitter, Track]:
        self.count_from(self.last_number + 1)
        number, rng, place_m = self.last_number, self._rng, self._rng.uniform(0, 2000, 2).round(1)
        distances_km = np.linalg.norm(self.known.layout.positions_m - place_m, axis=1) / 1e3
        snr_db = (
            15 - 30 * np.log10(distances_km + 0.05) + rng.normal(0, 6, len(distances_km))
        ).round(1)
        weakest_db = np.sort(snr_db)[-_HEARD_BY:][0]
        place = vars(mapped(Place(float(place_m[0]), float(place_m[1]), 412.3, False), ORIGIN))
        levels = {
            name: dict(
                zip(LEVEL_FIELDS, (db + 40.01, 2.345, db + 40.02, 23.45, 0.567, 0.456), strict=True)
            )
            for name, db in zip(self._site.names, snr_db.tolist(), strict=True)
        }
        head = dict.fromkeys(("freq_hz", "at_hz", "low_hz", "high_hz"), freq_hz + rng.random())
        head |= {"hits": 2, "width_hz": 9e3, "widest_hz": 11e3, "hops": 0, "fading": 0.5}
        self._new.append(TrackMemory(number, time, 0, head, levels))
        band = {"freq_hz": freq_hz, "bandwidth_hz": 11e3}
        heard = tuple(db if db >= weakest_db else None for db in snr_db.tolist())
        return (
            Emitter(**place, **band, track=number, snr_db=heard),  # type: ignore[arg-type]
            Track(**place, **band, id=number, first_seen=time, last_seen=time, intervals=1),  # type: ignore[arg-type]
        )
