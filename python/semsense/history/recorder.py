"""Turns one run's results into rows."""

import bisect
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from semsense.fusion.evidence import Kept
from semsense.fusion.fuser import Fuser
from semsense.fusion.interpreter import in_band
from semsense.fusion.knowledge import Knowledge
from semsense.fusion.memory import TrackMemory
from semsense.fusion.report_log import stored_settings
from semsense.fusion.timer import MISPLACED
from semsense.fusion.transmissions import LONGEST_S, Transmissions
from semsense.history.changes import Changes, Row, as_json
from semsense.history.recall import Earlier, pack_memory, tuned_as
from semsense.history.records import Alert, pack_levels
from semsense.history.schema import CUT_SHORT, ENDED, RELEASE, UNDER_WAY, US, microseconds
from semsense.history.vitals import Vitals
from semsense.inputs import open_model
from semsense.locating.arrivals import NO_ARRIVALS
from semsense.locating.locator import Readings
from semsense.locating.prior import Prior
from semsense.locating.region import likely_region
from semsense.report.clip import block_s_of
from semsense.site import Site
from semsense.values import Line, Result, Span, Track, Transmission, seconds_of

_PATTERN_EVERY_US = 60 * US  # and whenever a track has been heard twice as long as when last stored
_REJOINS_US = 3 * US  # between two parts of a long transmission


class Recorder:
    """It touches no file. One thread at a time may use it; `add` belongs on the fusion node's."""

    def __init__(
        self, site: Site, fuser: Fuser, earlier: Earlier, held: Iterable[tuple[int, int]] | None
    ) -> None:
        """Results in the stretches `held` are passed over, as are repeats. None is for a live node."""
        self._site, self._fuser, self._run = site, fuser, earlier.run + 1
        self._step = microseconds(site.interval_s)
        self._held = None if held is None else sorted(held)
        self.passed_over = 0  # intervals
        self.changes = Changes()
        # Such a model has no transmissions, and its air must not look quiet for that.
        self._blind = not open_model(site).manifest.gives_frequencies
        self._vitals = Vitals(site.names, site.interval_s, earlier.last_heard)
        self._log = Transmissions(site.interval_s)
        self._span: list[int] = []  # as a row
        self._start: int | None = None
        self.until: int | None = None
        self._setup: tuple[Any, ...] = ()
        self._tracks: dict[int, Track] = {}  # those on the air
        self._long: dict[int, tuple[int, int]] = {}  # by track: when it began, and was last cut
        self._stored: dict[int, tuple[int, int, Track]] = {}  # patterns: when, and of what
        self._learned: Line = earlier.learned
        self._tuned_as = tuned_as(site)
        self._revoked: set[int] = set()
        self._standing: dict[str, tuple[float, float]] = {}  # the receivers, by the last result
        self._sweep: Line | None = site.sweep.to_dict() if site.sweep else None
        self._swept_from: int | None = None  # until that has been stored
        self._misplaced: set[str] = set()
        self._fresh = False

    def add(self, results: Iterable[Result]) -> None:
        due: set[int] = set()
        for result in results:
            start = microseconds(seconds_of(result.time))
            if self._is_held(start):
                self.passed_over += 1
                continue
            self._standing = result.receivers_m or self._standing
            if "site" in result.notes and result.notes["site"].get("sweep") != self._sweep:
                self._sweep, self._swept_from = result.notes["site"].get("sweep"), start
                self._reach(start, start)
                self._note_setup(self._fuser.known)
            self._cover(start, result.emitters is not None)
            self._vitals.add(start, result)
            for ended in self._log.follow([result]):
                self._transmission(ended, ENDED, self._tracks[ended.track])
                if (own := self._stored.get(ended.track)) and own[2].place != ended.place:
                    due.add(ended.track)
            on = {emitter.track for emitter in result.emitters or ()}
            for track in result.tracks:
                if track.id in on:
                    self._tracks[track.id] = track
                    at, intervals, _ = self._stored.get(track.id, (start, 0, track))
                    if track.intervals >= 2 * intervals or abs(start - at) > _PATTERN_EVERY_US:
                        due.add(track.id)
            due |= self._timing(result)
            self._fresh = True
        if clips := self._fuser.clips:
            self._evidence(clips.evidence.take())
        if self._fresh:
            self._note_setup(self._fuser.known)
        if due:
            self._patterns(due)

    def add_transmission(self, transmission: Transmission, track: Track) -> None:
        """From a log that says nothing of the time between transmissions."""
        start = microseconds(seconds_of(transmission.start))
        self._reach(start, start + microseconds(transmission.duration_s))
        self._transmission(transmission, ENDED, track)
        self._note_setup(self._fuser.known)

    def alert(self, alert: Alert) -> None:
        times = (None if at is None else microseconds(at) for at in (alert.start_s, alert.end_s))
        self.changes.tables["alerts"][alert.id] = (*alert[:3], *times, *alert[5:])

    def notice(self, text: str) -> None:
        self.changes.tables["notices"][self.until, text] = self.until or 0, text

    def stop(self) -> None:
        """After the last result."""
        self._vitals.judge()
        if self._tracks:
            self._patterns(set(self._tracks))
        self._open(CUT_SHORT)
        self._log.forget()
        self._fresh = True

    def take(self, stopped: bool = False) -> Changes:
        """All that has changed since the last call."""
        if self._start is not None and (self._fresh or self.changes):
            on = self._open(UNDER_WAY)
            self._tracks = {n: track for n, track in self._tracks.items() if n in on}
            lately = (self.until or 0) - _PATTERN_EVERY_US
            self._stored = {n: own for n, own in self._stored.items() if n in on or own[0] > lately}
            tables = self.changes.tables
            tables["health"], self._vitals.rows = dict(self._vitals.rows.items()), {}
            revoked = set(self._fuser.namer.revoked)
            # Last, so that it follows the tracks' own rows.
            tables["revoked"] = {track: (track,) for track in revoked - self._revoked}
            self._revoked = revoked
            if self._span:
                tables["spans"][self._span[0]] = tuple(self._span)
            tables["runs"][self._run] = (
                *(self._run, self._start, self.until, stopped, self._fuser.last_number),
                *(self._site.interval_s, as_json(self._site.names), as_json(self._learned)),
            )
        changes, self.changes, self._fresh = self.changes, Changes(), False
        return changes

    @property
    def backlog(self) -> int:
        """Rows that wait to be taken."""
        return len(self.changes) + len(self._vitals.rows)

    def drop(self) -> None:
        """Gives up what waits. Its time stays unknown in the history, and does not look quiet."""
        for table in ("spans", "transmissions", "tracks", "patterns", "evidence"):
            self.changes.tables[table].clear()
        self._vitals.rows.clear()
        self._span, self._stored = [], {}

    def _timing(self, result: Result) -> set[int]:
        """Notes what clips have shown, and gives the tracks whose region that has changed."""
        if not (clips := self._fuser.clips):
            return set()
        for name in set(result.notes.get("misplaced", ())) - self._misplaced:
            self.notice(f"station '{name}' {MISPLACED}")
        self._misplaced, fixed = set(result.notes.get("misplaced", ())), set()
        for track in result.tracks:
            if track.id in self._tracks:
                why, stored = clips.timer.why_not(track.id), self._stored.get(track.id)
                if why or track.located_by == "time":
                    self.changes.tables["untimed"][track.id] = track.id, why
                if stored and track.located_by == "time" and stored[2].place != track.place:
                    self._tracks[track.id] = track
                    fixed.add(track.id)
        return fixed

    def _evidence(self, kept: list[Kept]) -> None:
        block_s = block_s_of(self._site.interval_s)
        for receiver, freq_hz, clip in kept:
            key = round(clip.block * block_s * US), freq_hz, self._site.names[receiver]
            self.changes.tables["evidence"][key] = (*key, clip.data)

    def _is_held(self, start: int) -> bool:
        if self._held is None:
            return False
        middle = start + self._step // 2
        at = bisect.bisect(self._held, (middle, middle))
        return bool(
            (at and middle < self._held[at - 1][1])
            or (self._span and self._span[0] <= middle < self._span[1])
        )

    def _reach(self, start: int, until: int) -> None:
        self._start = start if self._start is None else min(self._start, start)
        self.until = until if self.until is None else max(self.until, until)

    def _cover(self, start: int, heard: bool) -> None:
        self._reach(start, start + self._step)
        if self._blind:
            return
        span = self._span
        follows = span and abs(start - span[1]) <= 1
        if not (follows and heard == span[2]):
            if span:
                self.changes.tables["spans"][span[0]] = tuple(span)
                if self._held is not None:
                    bisect.insort(self._held, (span[0], span[1]))
            self._span = [span[1] if follows else start, 0, heard]
        self._span[1] = start + self._step

    def _open(self, state: int) -> set[int]:
        under_way = self._log.under_way()
        for transmission in under_way:
            self._transmission(transmission, state, self._tracks[transmission.track])
        return {transmission.track for transmission in under_way}

    def _transmission(self, own: Transmission, state: int, track: Track) -> None:
        start, duration = microseconds(seconds_of(own.start)), microseconds(own.duration_s)
        began, cut = self._long.get(own.track, (None, 0))
        began = began if abs(start - cut) <= _REJOINS_US else None
        if state == ENDED:
            self._long.pop(own.track, None)
            if duration > LONGEST_S * US - _REJOINS_US:
                self._long[own.track] = start if began is None else began, start + duration
        place = (
            own.x_m,
            own.y_m,
            own.radius_m,
            own.outside,
            own.bearing_deg,
            own.lat,
            own.lon,
            own.located_by,
        )
        levels, tables = pack_levels(own.snr_db, self._site.names), self.changes.tables
        tables["transmissions"][start, own.track] = (
            *(start, own.track, duration, began, own.freq_hz, own.bandwidth_hz, *place),
            *(own.start_doubt_s, own.end_doubt_s, state, self._run, levels),
        )
        first, last = min(start, microseconds(seconds_of(track.first_seen))), start + duration
        low_hz, high_hz = own.freq_hz - own.bandwidth_hz / 2, own.freq_hz + own.bandwidth_hz / 2
        if waiting := tables["tracks"].get(own.track):
            assert not callable(waiting)
            first, last = min(first, waiting[1]), max(last, waiting[2])
            low_hz, high_hz = min(low_hz, waiting[3]), max(high_hz, waiting[4])
        tables["tracks"][own.track] = (
            *(own.track, first, last, low_hz, high_hz, track.intervals),
            *(
                own.freq_hz,
                own.bandwidth_hz,
                track.hopping,
                *place,
                None if own.track in self._fuser.namer.revoked else own.station,
                self._run,
                levels,
            ),
        )

    def _note_setup(self, known: Knowledge) -> None:
        receivers_m = self._standing or known.receivers_m
        prior = known.prior_at(known.center_hz)
        setup = prior, receivers_m, self._sweep
        if self._setup and all(now is then for now, then in zip(setup, self._setup, strict=True)):
            return
        tables = self.changes.tables
        if not self._setup:
            tables["sites"][self._run] = self._run, as_json(stored_settings(self._site))
        start = (self._swept_from or self.until) if self._setup else self._start
        self._swept_from = None
        facts = {
            "receivers_m": {name: receivers_m.get(name) for name in self._site.names},
            "origin": known.origin and known.origin.model_dump(),
            "area_m": [prior.x_m, prior.y_m],
            "band": Span.around(known.center_hz, known.sample_rate) if known.sample_rate else None,
            "sweep": self._sweep,
            "calibrated": prior.in_band,
            "shadowing_db": float(np.median(prior.shadowing_db)),
            "version": RELEASE,
        }
        tables["setups"][start], self._setup = (start, self._run, as_json(facts)), setup

    def _patterns(self, due: set[int]) -> None:
        oldest_s = min(seconds_of(self._tracks[number].last_seen) for number in due)
        memory = self._fuser.memory(round(oldest_s / self._site.interval_s))
        known = self._fuser.known
        air = known.layout.positions_m.copy(), known.span.width_hz
        for number in due:
            track = self._tracks[number]
            self._stored[number] = self.until or 0, track.intervals, track
        for own in memory.tracks:
            if own.number in due:
                fix = self._fuser.clips and self._fuser.clips.timer.fix_of(own.number)
                self.changes.tables["patterns"][own.number] = partial(
                    _pattern,
                    own,
                    self._run,
                    known.prior_at(own.head["freq_hz"]),
                    *air,
                    fix.arrivals if fix else NO_ARRIVALS,
                )
        self._learned = {
            "tuning_hz": memory.tuning_hz,
            "shadowing_db": memory.shadowing_db,
            "habits": memory.habits,
            "tuned_as": self._tuned_as,
        }


def _pattern(
    track: TrackMemory,
    run: int,
    prior: Prior,
    receivers_m: np.ndarray,
    sample_rate: float,
    arrivals: np.ndarray,
) -> Row:
    pooled_db, weight, below_db, above_db = (
        np.array([[level[key] for level in track.levels.values()]])
        for key in ("pooled_db", "pooled_weight", "below_db", "above_db")
    )
    readings = Readings(np.where(weight > 0, pooled_db, np.nan), below_db, above_db)
    width_hz = np.array([track.head["widest_hz"] if prior.in_band else sample_rate])
    region = likely_region(
        prior, receivers_m, in_band(readings, width_hz, sample_rate).rows(0), arrivals
    )
    return track.number, run, pack_memory(track), as_json(region) if region else None
