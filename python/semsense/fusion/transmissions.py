"""Results to a log of transmissions: what a person would call one over, or one message."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from statistics import median

from semsense.values import DOUBTS, Line, Result, Span, Track, Transmission, seconds_of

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
_UNKNOWN_INTERVALS = 20  # and this many more in which no receiver was heard
_CONFIRMING = 3  # intervals for which a new track may have been on, unnumbered
LONGEST_S = 600.0  # a longer one is written in parts, so that a crash loses little
_FIX_S = 3.0  # after key-up, by which time differences have come
_VISITS = 2048
_KEPT = 64  # levels of each receiver


@dataclass
class _Open:
    start: str
    first: int
    track: Track
    last: int = 0
    silent: int = 0
    waits: bool = False  # for clips
    # Its latest pause: the last interval before it, and the result that ended it.
    pause: tuple[int, Result] | None = None
    # On a site that sweeps: the last interval before it, and the first since, that heard its channel.
    before: int | None = None
    after: int | None = None
    snr_db: dict[str, deque[float]] = field(
        default_factory=lambda: defaultdict(lambda: deque(maxlen=_KEPT))
    )


def _has_jumped(then: Track, now: Track) -> bool:
    """Whether time differences show another talker, whom the powers could not tell from the first."""
    return then.located_by == now.located_by == "time" and math.dist(
        (then.x_m, then.y_m), (now.x_m, now.y_m)
    ) > (then.radius_m or 0) + (now.radius_m or 0)


class Transmissions:
    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._pause = max(round(_PAUSE_S / interval_s), _PAUSE_INTERVALS)
        self._open: dict[int, _Open] = {}
        self._over: list[_Open] = []  # and waiting for their clips
        self._revisit = self._now = 0  # intervals; the first is 0 unless the site sweeps
        self._visits = deque[tuple[int, Span]](maxlen=_VISITS)  # with the band heard

    def follow(self, results: Iterable[Result]) -> list[Transmission]:
        """The transmissions that these results end."""
        ended = []
        for result in results:
            self._now = result.interval
            if sweep := result.notes.get("sweep"):
                self._revisit = round(sweep["revisit_s"] / self._interval_s)
                if result.emitters is not None:
                    self._visits.append((result.interval, Span(*sweep["heard_hz"])))
            for number, run in list(self._open.items()):
                if self._is_over(run, result.interval):
                    self._over.append(self._open.pop(number))
                run.silent += result.emitters is not None and not self._revisit
            tracks = {track.id: track for track in result.tracks}
            awaited = result.notes.get("awaiting_clips", ())
            for run in self._over:  # a better place may come after its end
                run.track = tracks.get(run.track.id, run.track) if run.waits else run.track
                run.waits = run.track.id in awaited
            ended += [self._record(run) for run in self._over if not run.waits]
            self._over = [run for run in self._over if run.waits]
            for number, run in self._open.items():
                if run.pause and (self._now - run.pause[1].interval) * self._interval_s > _FIX_S:
                    run.pause = None
                if run.pause and _has_jumped(run.track, tracks.get(number, run.track)):
                    last, resumed = run.pause
                    ended.append(self._record(replace(run, last=last, after=last + 1)))
                    self._open[number] = _Open(
                        resumed.time, resumed.interval, run.track, run.last, run.silent
                    )
            for number, run in self._open.items():
                run.track, run.waits = tracks.get(number, run.track), number in awaited
                if self._revisit and run.track.active is False:
                    run.silent, run.after = result.interval - run.last, run.after or result.interval
            for emitter in result.emitters or ():
                if track := tracks.get(emitter.track or 0):
                    if track.id not in self._open:
                        self._open[track.id] = self._begin(result, track)
                    run = self._open[track.id]
                    if run.silent > 1 and not self._revisit:
                        run.pause = run.last, result
                    run.last, run.silent, run.after = result.interval, 0, None
                    for name, snr_db in zip(result.receivers, emitter.snr_db, strict=True):
                        if snr_db is not None:
                            run.snr_db[name].append(snr_db)
        return ended

    def under_way(self) -> list[Transmission]:
        return [self._record(run) for run in (*self._over, *self._open.values())]

    def forget(self) -> None:
        self._open.clear()
        self._over.clear()

    def _begin(self, result: Result, track: Track) -> _Open:
        """A new track's first transmission began before the track had its number."""
        before = round((seconds_of(result.time) - seconds_of(track.first_seen)) / self._interval_s)
        run = _Open(result.time, result.interval, track)
        if 0 <= before < _CONFIRMING * max(self._revisit, 1) and track.intervals <= _CONFIRMING:
            run = _Open(track.first_seen, result.interval - before, track)
        if self._revisit:
            step = self._visits[-1][1]
            heard = (at for at, band in self._visits if at < run.first and band == step)
            run.before = max(heard, default=min(self._visits[0][0], run.first - self._revisit))
        return run

    def _is_over(self, run: _Open, now: int) -> bool:
        return (
            (now - run.first) * self._interval_s >= LONGEST_S
            or not 0 < now - run.last <= _UNKNOWN_INTERVALS + self._pause + 2 * self._revisit
            or run.silent > self._pause
            or (run.silent > _PAUSE_INTERVALS and self._is_answered(run))
        )

    def _is_answered(self, run: _Open) -> bool:
        """Whether another station has taken its channel since."""
        reach_hz = run.track.bandwidth_hz / 2 + 2e3
        return not run.track.hopping and any(
            other.first >= run.last and abs(other.track.freq_hz - run.track.freq_hz) < reach_hz
            for other in self._open.values()
            if other is not run
        )

    def _doubts(self, run: _Open) -> Line:
        if run.before is None:
            return {}
        unheard = (
            run.first - run.before,
            (run.after or max(self._now, run.last + self._revisit)) - run.last,
        )
        return {
            key: round(count * self._interval_s, 6)
            for key, count in zip(DOUBTS, unheard, strict=True)
        }

    def _record(self, run: _Open) -> Transmission:
        return Transmission(
            **vars(run.track.place),
            start=run.start,
            duration_s=round((run.last + 1 - run.first) * self._interval_s, 6),
            freq_hz=run.track.freq_hz,
            bandwidth_hz=run.track.bandwidth_hz,
            track=run.track.id,
            station=run.track.station,
            snr_db={name: round(median(levels), 1) for name, levels in run.snr_db.items()},
            **self._doubts(run),
        )
