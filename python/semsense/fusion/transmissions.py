"""Output lines to a log of transmissions: what a person would call one over, or one message."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median

from semsense.fusion.interpreter import seconds_of
from semsense.values import Line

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
# A transmission outlasts a silence of this long, and of at least this many intervals.
_PAUSE_S, _PAUSE_INTERVALS = 0.6, 2
_UNKNOWN_INTERVALS = 20  # and this many in which no receiver was heard
_CONFIRMING = 3  # intervals for which a new track may have been on, unnumbered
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
        self._pause = max(round(_PAUSE_S / interval_s), _PAUSE_INTERVALS)
        self._open: dict[int, _Open] = {}

    def follow(self, lines: Iterable[Line]) -> list[Line]:
        """The transmissions that these lines end."""
        ended = []
        for line in lines:
            now, emitters = line["interval"], [e for e in line["emitters"] or () if e.get("track")]
            on = {emitter["track"] for emitter in emitters}
            for track, run in list(self._open.items()):
                if self._is_over(run, now) or (
                    run.silent > _PAUSE_INTERVALS and self._is_answered(run)
                ):
                    ended.append(self._record(track, self._open.pop(track)))
                run.silent += line["emitters"] is not None and track not in on
            tracks = {track["id"]: track for track in line["tracks"]}
            for emitter in emitters:
                where = tracks.get(emitter["track"], emitter)
                if emitter["track"] not in self._open:
                    self._open[emitter["track"]] = self._begin(line, where)
                run = self._open[emitter["track"]]
                run.last, run.silent, run.where = now, 0, where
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

    def _begin(self, line: Line, where: Line) -> _Open:
        """A new track's first transmission began before the track had its number."""
        if where.get("intervals", _CONFIRMING + 1) <= _CONFIRMING:
            before = round(
                (seconds_of(line["time"]) - seconds_of(where["first_seen"])) / self._interval_s
            )
            if before < _CONFIRMING:
                return _Open(where["first_seen"], line["interval"] - before)
        return _Open(line["time"], line["interval"])

    def _is_over(self, run: _Open, now: int) -> bool:
        too_long = (now - run.first) * self._interval_s >= LONGEST_S
        return (
            too_long
            or run.silent > self._pause
            or not 0 < now - run.last <= _UNKNOWN_INTERVALS + self._pause
        )

    def _is_answered(self, run: _Open) -> bool:
        """Whether another station has taken its channel since."""
        freq_hz, reach_hz = run.where["freq_hz"], run.where["bandwidth_hz"] / 2 + 2e3
        return not run.where.get("hopping") and any(
            other.first >= run.last and abs(other.where["freq_hz"] - freq_hz) < reach_hz
            for other in self._open.values()
            if other is not run
        )

    def _record(self, track: int, run: _Open) -> Line:
        own = {
            "start": run.start,
            "duration_s": round((run.last + 1 - run.first) * self._interval_s, 6),
            "track": track,
        }
        record = {key: own[key] if key in own else run.where[key] for key in COLUMNS}
        record |= {key: run.where[key] for key in ("bearing_deg", "lat", "lon") if key in run.where}
        return {
            "format": 1,
            **record,
            "snr_db": {name: round(median(v), 1) for name, v in run.snr_db.items()},
        }
