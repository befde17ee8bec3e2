"""Output lines to a log of transmissions: each unbroken run of a track."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median

from semsense.fusion.decoder import Line

COLUMNS = (
    "start",
    "duration_s",
    "freq_hz",
    "bandwidth_hz",
    "track",
    "x_m",
    "y_m",
    "radius_m",
    "outside",
)
_PAUSE_INTERVALS, _UNKNOWN_INTERVALS = 2, 20  # a transmission outlasts this many, silent or unheard
LONGEST_S = 600.0  # a longer one is written in parts, so that a crash loses little
_KEPT = 64  # levels of each receiver


@dataclass
class _Open:
    start: str
    first: int
    last: int = 0
    silent: int = 0
    where: Line = field(default_factory=dict)
    snr_db: dict[str, list[float]] = field(default_factory=dict)


class Transmissions:
    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._open: dict[int, _Open] = {}

    def follow(self, lines: Iterable[Line]) -> list[Line]:
        """The transmissions that these lines end."""
        ended = []
        for line in lines:
            now, emitters = line["interval"], [e for e in line["emitters"] or () if "track" in e]
            for track, run in list(self._open.items()):
                too_long = (now - run.first) * self._interval_s >= LONGEST_S
                if (
                    run.silent > _PAUSE_INTERVALS
                    or not 0 < now - run.last <= _UNKNOWN_INTERVALS
                    or too_long
                ):
                    ended.append(self._record(track, self._open.pop(track)))
                run.silent += line["emitters"] is not None
            tracks = {track["id"]: track for track in line["tracks"]}
            for emitter in emitters:
                run = self._open.setdefault(emitter["track"], _Open(line["time"], now))
                run.last, run.silent, run.where = now, 0, tracks.get(emitter["track"], emitter)
                for name, snr_db in zip(line["receivers"], emitter["snr_db"], strict=True):
                    if snr_db is not None:
                        levels = run.snr_db.setdefault(name, [])
                        levels.append(snr_db)
                        del levels[:-_KEPT]
        return ended

    def under_way(self) -> list[Line]:
        return [self._record(track, run) for track, run in self._open.items()]

    def forget(self) -> None:
        self._open.clear()

    def _record(self, track: int, run: _Open) -> Line:
        own = {
            "start": run.start,
            "duration_s": round((run.last + 1 - run.first) * self._interval_s, 6),
            "track": track,
        }
        record = {key: own[key] if key in own else run.where[key] for key in COLUMNS}
        record |= {key: run.where[key] for key in ("lat", "lon") if key in run.where}
        return {
            "format": 1,
            **record,
            "snr_db": {name: round(median(v), 1) for name, v in run.snr_db.items()},
        }
