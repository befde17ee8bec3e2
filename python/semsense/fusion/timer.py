"""Puts places from time differences into the results, where clips have given any."""

import logging
import math
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from semsense import bands
from semsense.fusion.evidence import Kept
from semsense.fusion.knowledge import Knowledge
from semsense.fusion.naming import placed_stations, readings_of
from semsense.inputs.clocks import references
from semsense.report.clip import block_s_of
from semsense.site import Site
from semsense.site.band import CHANNEL_HZ, edges_hz
from semsense.timing.delay import Untimed
from semsense.timing.fixes import Fix, Fixer, Pool
from semsense.timing.ranger import KEPT_S, Ranged, Ranger, Who
from semsense.values import Emitter, Line, Place, Result, Track, seconds_of

log = logging.getLogger(__name__)
LOOK_AHEAD_S = (
    2.5  # for which a replay holds results back, so that a fix covers its own transmission
)
MISPLACED = "is not where the site file has it, by the other references, and gives no time"
_GATHER_S = 0.6  # the longest that clips wait for the rest of their look
_OVERDUE_S = 3.0  # after key-up
_MOVING_S = 15.0  # for which the fix of an emitter that moves is used
_CONFIRMING = 3  # intervals after which a new emitter has its track
_MOST_EMITTERS = 1024
_DC_HZ = 1e3
# The key of a signal at the band's centre, where the reports take it for the receivers' own spike.
_ON_DC = "on DC"
P = TypeVar("P", bound=Place)


class _Fleeting(NamedTuple):
    """An emitter that has no track."""

    interval: int
    freq_hz: float


@dataclass
class _Timed:
    pool: Pool = field(default_factory=Pool)
    fix: Fix | None = None
    stale: bool = False  # whether the pool has changed since the fix
    why: Untimed | None = None
    by_power: Place | None = None  # when it was fixed
    interval: int = 0  # likewise

    def is_due(self, result: Result) -> bool:
        """Whether to fix it anew. A replay has clips ahead of time, perhaps of another talker."""
        return self.stale and not (self.fix and seconds_of(result.time) < self.pool.looked_s)


class Timer:
    """It takes each interval in order. `Emitter.track` is the key of all that it keeps of a track."""

    def __init__(self, site: Site, known: Knowledge) -> None:
        self._site, self._known, self._block_s = site, known, block_s_of(site.interval_s)
        usable = references(site)
        self._stations = [own for own in placed_stations(site, known.origin) if own[0] in usable]
        places_m = np.array([place_m for _, place_m in self._stations], float).reshape(-1, 2)
        self._ranger, self._fixer = Ranger(float(self._block_s), places_m), Fixer()
        self._watch = edges_hz(site.band.watch)
        self._lately: OrderedDict[int, Result] = OrderedDict()
        self._held: deque[Result] = deque()
        self._timed: OrderedDict[Hashable, _Timed] = OrderedDict()
        self._on_since: dict[int, tuple[int, int]] = {}  # watched tracks: first and last interval
        self._waiting_since: int | None = None
        self._misplaced: set[int] = set()

    def fix_of(self, track: int) -> Fix | None:
        return self._timed[track].fix if track in self._timed else None

    def why_not(self, track: int) -> str | None:
        own = self._timed.get(track)
        return own.why.value if own and own.why and not (own.fix or own.stale) else None

    def follow(self, result: Result, clips: list[Kept]) -> list[Result]:
        """`clips` came with this interval."""
        interval, step_s = result.interval, self._site.interval_s
        self._lately[interval] = result
        while abs(interval - next(iter(self._lately))) * step_s > KEPT_S + step_s:
            self._lately.popitem(last=False)
        self._held.append(result)
        self._add(clips)
        if clips and self._waiting_since is None:
            self._waiting_since = interval
        if self._waiting_since is not None and (
            not clips or abs(interval + 1 - self._waiting_since) * step_s > _GATHER_S
        ):
            self._measure(interval)
        held_s, ready = 0 if self._site.live else max(LOOK_AHEAD_S, step_s), []
        while self._held and abs(interval - self._held[0].interval) * step_s >= held_s:
            ready.append(self._placed(self._held.popleft()))
        return ready

    def finish(self, clips: list[Kept]) -> list[Result]:
        """The results that were held back, with the clips that came after the last interval."""
        if self._held:
            self._add(clips)
            self._measure(self._held[-1].interval)
        return [self._placed(self._held.popleft()) for _ in range(len(self._held))]

    def _add(self, clips: Iterable[Kept]) -> None:
        for receiver, freq_hz, clip in clips:
            interval = math.floor((clip.block + 0.5) * self._block_s / self._site.interval_s)
            usable = interval in self._lately and self._known.layout.placed[receiver]
            if usable and (who := self._who(interval, freq_hz)):
                self._ranger.add(receiver, clip, who)

    def _who(self, interval: int, freq_hz: float) -> Who | None:
        emitter, name = _on(self._lately[interval], freq_hz), None
        key: Hashable = _ON_DC
        if not (emitter or self._is_on_dc(freq_hz)):
            return None
        if emitter and emitter.freq_hz is not None:
            freq_hz, number = emitter.freq_hz, self._track_of(interval, emitter)
            key = number or _Fleeting(interval, freq_hz)
            latest = next(reversed(self._lately.values()))
            name = next((track.station for track in latest.tracks if track.id == number), None)
        stations = [
            k
            for k, (station, _) in enumerate(self._stations)
            if abs(station.freq_hz - freq_hz) < max(CHANNEL_HZ, (station.bandwidth_hz or 0) / 2) / 2
        ]
        named = next((k for k in stations if self._stations[k][0].name == name), None)
        return Who(key, stations, named)

    def _track_of(self, interval: int, emitter: Emitter) -> int | None:
        """An emitter has no track in its first interval, but the track then dates from it."""
        if emitter.track or emitter.freq_hz is None:
            return emitter.track
        start_s = seconds_of(self._lately[interval].time)
        for later in filter(
            None, map(self._lately.get, range(interval + 1, interval + _CONFIRMING))
        ):
            number = own.track if (own := _on(later, emitter.freq_hz)) else None
            if any(t.id == number and seconds_of(t.first_seen) <= start_s for t in later.tracks):
                return number
        return None

    def _measure(self, interval: int) -> None:
        self._waiting_since, known = None, self._known
        for ranged in self._ranger.ranges(known.layout.positions_m, bool(known.center_hz)):
            self._take(ranged, interval)
        verdict = self._ranger.verdict
        for station in verdict.misplaced - self._misplaced:
            log.warning("station '%s' %s", self._stations[station][0].name, MISPLACED)
        self._misplaced = (self._misplaced - set(verdict.stations.values())) | verdict.misplaced

    def _take(self, ranged: Ranged, interval: int) -> None:
        own = self._timed.setdefault(ranged.key, _Timed())
        self._timed.move_to_end(ranged.key)
        if len(self._timed) > _MOST_EMITTERS:
            self._timed.popitem(last=False)
        own.why = ranged.why
        for start_s, row in ranged.rows.items():
            own.pool.put(self._ranger.first_s + start_s, row)
            own.pool.references, own.stale, own.interval = ranged.references, True, interval
        if ranged.key == _ON_DC:
            self._known.proven_hz = [self._known.span.center_hz] * ranged.shared

    def _is_on_dc(self, freq_hz: float) -> bool:
        return not self._known.timeline and abs(freq_hz - self._known.span.center_hz) < _DC_HZ

    def _placed(self, result: Result) -> Result:
        emitters = result.emitters and tuple(self._emitter(result, e) for e in result.emitters)
        for track in result.tracks:  # a short transmission's clips come after its end
            if (own := self._timed.get(track.id)) and own.is_due(result):
                self._fix_as_last_heard(own, track)
        tracks = tuple(
            _at(track, fix.place) if (fix := self.fix_of(track.id)) else track
            for track in result.tracks
        )
        notes: Line = {
            "untimed": [
                {"track": e.track, "why": why}
                for e in emitters or ()
                if e.track and (why := self.why_not(e.track))
            ],
            "awaiting_clips": [
                t.id for t in result.tracks if self._is_awaited(t.id, result.interval)
            ],
            "misplaced": sorted({self._stations[k][0].name for k in self._misplaced}),
        }
        notes = result.notes | {key: value for key, value in notes.items() if value}
        return replace(result, emitters=emitters, tracks=tracks, notes=notes)

    def _emitter(self, result: Result, emitter: Emitter) -> Emitter:
        assert emitter.freq_hz is not None and emitter.bandwidth_hz is not None
        number = self._track_of(result.interval, emitter) if self._timed else emitter.track
        key = number or _Fleeting(result.interval, emitter.freq_hz)
        if number and self._is_on_dc(emitter.freq_hz) and _ON_DC in self._timed:
            self._timed.setdefault(number, self._timed.pop(_ON_DC))  # proved real, and now listed
        if number:
            self._expect(result.interval, number, emitter)
        if not (own := self._timed.get(key)):
            return emitter
        track = next((track for track in result.tracks if track.id == number), emitter)
        if own.is_due(result):
            self._fix(key, own, track, result, emitter)
        elif own.fix and not own.stale and self._has_left(own, track, result.interval):
            self._timed[key] = own = _Timed()
        return _at(emitter, own.fix.place) if own.fix else emitter

    def _fix_as_last_heard(self, own: _Timed, track: Track) -> None:
        for result in reversed(self._lately.values()):
            for emitter in result.emitters or ():
                if emitter.track == track.id:
                    return self._fix(track.id, own, track, result, emitter)

    def _fix(
        self, key: Hashable, own: _Timed, by_power: Place, result: Result, emitter: Emitter
    ) -> None:
        known, levels = self._known, dict(zip(result.receivers, emitter.snr_db, strict=True))
        readings = readings_of(levels, emitter.bandwidth_hz or 0, self._site.names, known)
        own.fix = self._fixer.fix(
            key, own.pool, known.prior, known.layout.positions_m, readings, known.origin
        )
        own.stale, own.by_power = False, by_power

    def _is_awaited(self, number: int, interval: int) -> bool:
        """Whether it has fallen silent, and its first clips may be on their way."""
        if not self._site.live or number in self._timed or number not in self._on_since:
            return False
        return 0 < (interval - self._on_since[number][1]) * self._site.interval_s < _OVERDUE_S / 2

    def _has_left(self, own: _Timed, now: Place, interval: int) -> bool:
        then = own.by_power or now
        moved_m = math.dist((now.x_m, now.y_m), (then.x_m, then.y_m))
        old = (interval - own.interval) * self._site.interval_s > _MOVING_S
        return (own.pool.moved and old) or moved_m > max(now.radius_m or 0, then.radius_m or 0)

    def _expect(self, interval: int, number: int, emitter: Emitter) -> None:
        """Notes why a watched emitter has had no clips, once they are overdue."""
        band = np.array([emitter.freq_hz]), np.array([emitter.bandwidth_hz])
        if emitter.station or not (len(self._watch) and bands.on_channels(*band, self._watch)[0]):
            return
        first, last = self._on_since.pop(number, (interval, interval))
        first = first if abs(interval - last) * self._site.interval_s < _OVERDUE_S / 2 else interval
        self._on_since[number] = first, interval
        if len(self._on_since) > _MOST_EMITTERS:
            del self._on_since[next(iter(self._on_since))]
        if number not in self._timed and (interval - first) * self._site.interval_s > _OVERDUE_S:
            names = {station.name for station, _ in self._stations}
            heard = any(e.station in names for e in self._lately[interval].emitters or ())
            why = Untimed.NO_CLIPS if heard or not names else Untimed.NO_REFERENCE
            self._timed[number] = _Timed(why=why)


def _on(result: Result, freq_hz: float) -> Emitter | None:
    """The emitter that is nearest in frequency, if it is near enough to be the same signal."""

    def away(emitter: Emitter) -> float:
        return abs((emitter.freq_hz or 0) - freq_hz) / max(emitter.bandwidth_hz or 0, CHANNEL_HZ)

    return min((e for e in result.emitters or () if away(e) < 0.4), key=away, default=None)


def _at(own: P, place: Place) -> P:
    return replace(own, **vars(place))
