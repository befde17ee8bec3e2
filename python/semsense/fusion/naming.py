"""Gives known stations' names to tracks.

A frequency alone would give a stranger the name of the station whose channel it uses. So a station
is one track, its holder: the first on its channel whose place fits. Another track gets the name only
if the receivers hear it just as they hear the holder, or if it fits the station's place far better
than a holder that is still new.
"""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, pstdev
from typing import NamedTuple

import numpy as np

from semsense.errors import SemsenseError
from semsense.fusion.interpreter import NARROWEST_HZ
from semsense.fusion.knowledge import Knowledge
from semsense.geo import FARTHEST_M, Origin
from semsense.inputs.stations import stations_of
from semsense.locating.likelihood import LIMIT_DB, Readings
from semsense.locating.suspect import log_odds_at
from semsense.site import Site
from semsense.site.band import CHANNEL_HZ
from semsense.site.station import Station
from semsense.values import Result, Track

# How far a track may be from a station's place, in its own radii: to get the name, and to keep it.
_FITS, _STILL_FITS = 1.5, 3.0
# Log odds that its powers come from that place: to get the name, and beyond a holder's to take it.
_PLAUSIBLE, _FAR_BETTER = -math.log(20), math.log(10)
_ESTABLISHED_S = 600.0  # on the air, after which a holder keeps its name against any other
_ERROR_DB, _UNHEARD_DB = 1.0, 3.0  # of a level; and the level below which a signal may be missed
_LEAST_RADIUS_M = 100.0  # lists round their positions
_WIDEST_HZ = 300e3  # of a station that states no bandwidth: broadcast FM
_ALIKE_DB, _POWER_DB, _PLAIN_DB, _WITNESSES = 1.5, 6.0, 15.0, 3
_YOUNG, _JUDGED_EVERY = 10, 20  # intervals
_MOST_VERDICTS = 4096
Levels = Mapping[str, float | None]  # SNR by receiver; None where one listened and heard nothing


class Claim(NamedTuple):
    """A track that had a name in an earlier run, or that an operator named."""

    track: int
    name: str  # empty, from an operator, for one that is no known station
    freq_hz: float
    intervals: int
    snr_db: Levels


@dataclass
class _Holder:
    track: int
    snr_db: Levels
    intervals: int


@dataclass
class _Known:
    station: Station
    place_m: tuple[float, float] | None
    holder: _Holder | None = None

    def has_channel(self, freq_hz: float) -> bool:
        reach_hz = max(CHANNEL_HZ / 2, (self.station.bandwidth_hz or 0) / 4)
        return abs(freq_hz - self.station.freq_hz) <= reach_hz

    def suits(self, track: Track) -> bool:
        stated_hz = self.station.bandwidth_hz
        if track.hopping and not stated_hz:
            return False
        widest_hz = 2 * stated_hz + CHANNEL_HZ / 2 if stated_hz else _WIDEST_HZ
        return self.has_channel(track.freq_hz) and track.bandwidth_hz <= widest_hz

    def misfit(self, track: Track) -> float:
        if self.place_m is None:
            return 0.0
        beyond_m = math.dist(self.place_m, (track.x_m, track.y_m)) - (self.station.range_m or 0)
        return max(beyond_m, 0) / max(track.radius_m or 0, _LEAST_RADIUS_M)


class Namer:
    def __init__(self, site: Site, knowledge: Knowledge) -> None:
        self._site, self._knowledge = site, knowledge
        self._known = sorted(
            (_Known(*own) for own in placed_stations(site, knowledge.origin)),
            key=lambda known: known.station.freq_hz,
        )
        self._freqs_hz = [known.station.freq_hz for known in self._known]
        self._reach_hz = max([CHANNEL_HZ, *(k.station.bandwidth_hz or 0 for k in self._known)])
        self._given: dict[int, str] = {}  # by an operator
        self.revoked: set[int] = set()  # tracks whose name another has taken
        # By track: its name, and its count of intervals at which to judge it again.
        self._verdicts: dict[int, tuple[str | None, int]] = {}
        self._named: dict[int, tuple[Track, Track]] = {}  # as it came, and with its name

    def recall(self, earlier: Iterable[Claim], given: Iterable[Claim]) -> None:
        """Of the `earlier` claims on one station the first counts. An operator's outrank them."""
        given = list(given)
        self._given = {claim.track: claim.name for claim in given}
        for known in self._known:
            holder = known.holder
            if holder and self._given.get(holder.track, known.station.name) != known.station.name:
                known.holder = None
        for claim in (*(own for own in earlier if own.track not in self._given), *given):
            for known in self._near(claim.freq_hz):
                free = not known.holder or (
                    claim.track in self._given and known.holder.track not in self._given
                )
                own = known.station.name == claim.name and known.has_channel(claim.freq_hz)
                if free and own and not known.station.range_m:
                    known.holder = _Holder(claim.track, claim.snr_db, claim.intervals)
        self._judge_again()

    def name(self, result: Result) -> Result:
        """With `station` on its emitters and tracks."""
        if not (self._known or self._given):
            return result
        tracks = {track.id: track for track in result.tracks}
        for emitter in result.emitters or ():
            track = tracks.get(emitter.track or 0)
            if track and track.intervals >= self._verdicts.get(track.id, (None, 0))[1]:
                name = self.judge(track, dict(zip(result.receivers, emitter.snr_db, strict=False)))
                wait = 1 if track.intervals < _YOUNG else _JUDGED_EVERY
                self._verdicts[track.id] = name, track.intervals + wait
                if name:
                    self.revoked.discard(track.id)
        if len(self._verdicts) > _MOST_VERDICTS:
            self._verdicts = {n: own for n, own in self._verdicts.items() if n in tracks}
        self._named = {
            number: (track, self._with_name(track, name))
            for number, track in tracks.items()
            if (name := self._name_of(number))
        }
        if not self._named:
            return result
        emitters = result.emitters and tuple(
            replace(e, station=self._name_of(e.track)) if e.track in self._named else e
            for e in result.emitters
        )
        listed = (self._named[t.id][1] if t.id in self._named else t for t in result.tracks)
        return replace(result, emitters=emitters, tracks=tuple(listed))

    def references(self) -> dict[int, tuple[float, float]]:
        """The places of the known stations that have one, by the track that holds each name."""
        return {own.holder.track: own.place_m for own in self._known if own.holder and own.place_m}

    def _name_of(self, number: int) -> str | None:
        return self._given.get(number, self._verdicts.get(number, (None,))[0]) or None

    def _with_name(self, track: Track, name: str) -> Track:
        before, named = self._named.get(track.id, (None, track))
        return named if before is track and named.station == name else replace(track, station=name)

    def _near(self, freq_hz: float) -> Sequence[_Known]:
        low, high = (
            bisect.bisect(self._freqs_hz, freq_hz + side * self._reach_hz) for side in (-1, 1)
        )
        return self._known[low:high]

    def _judge_again(self) -> None:
        self._verdicts = {number: (name, 0) for number, (name, _) in self._verdicts.items()}

    def judge(self, track: Track, snr_db: Levels) -> str | None:
        """The name of a track that is on the air, if it has one."""
        if track.id in self._given:
            return self._given[track.id]
        near = [known for known in self._near(track.freq_hz) if known.suits(track)]
        for known in near:
            if known.holder and known.holder.track == track.id:
                if known.misfit(track) <= _STILL_FITS:
                    known.holder = _Holder(track.id, snr_db, track.intervals)
                    return known.station.name
                known.holder = None
        for known in near:
            if known.holder and _alike(known.holder.snr_db, snr_db):
                return known.station.name
        fitting = [
            (odds, known)
            for known in near
            if known.misfit(track) <= _FITS
            and self._is_open(known)
            and (odds := self._odds(known, track, snr_db)) > _PLAUSIBLE
        ]
        # The nearest channel first, and on it the likeliest place.
        fitting.sort(
            key=lambda fit: (
                round(abs(fit[1].station.freq_hz - track.freq_hz) / (CHANNEL_HZ / 2)),
                -fit[0],
            )
        )
        for odds, known in fitting:
            if holder := known.holder:
                if odds < self._odds(known, track, holder.snr_db) + _FAR_BETTER:
                    continue
                self._verdicts[holder.track] = None, 0
                self.revoked.add(holder.track)
                self._judge_again()
            if not known.station.range_m:
                known.holder = _Holder(track.id, snr_db, track.intervals)
            return known.station.name
        return None

    def _is_open(self, known: _Known) -> bool:
        """Whether another track could still get its name."""
        holder = known.holder
        return not holder or not (
            holder.track in self._given or holder.intervals * self._site.interval_s > _ESTABLISHED_S
        )

    def _odds(self, known: _Known, track: Track, snr_db: Levels) -> float:
        """That these levels are from the station's place; even, if it has no single place."""
        site, prior = self._knowledge, self._knowledge.prior
        readings = readings_of(snr_db, track.bandwidth_hz, self._site.names, site)
        if not known.place_m or known.station.range_m or not readings.plain.any():
            return 0.0
        return log_odds_at(known.place_m, prior, site.layout.positions_m, readings)


def readings_of(
    snr_db: Levels, bandwidth_hz: float, names: Sequence[str], known: Knowledge
) -> Readings:
    """Each [1, receivers], as `known.prior` wants them."""
    levels = np.array([[snr_db.get(name, np.inf) for name in names]], float)
    unheard, absent = np.isnan(levels), np.isinf(levels) | ~known.layout.placed
    levels[unheard], levels[absent] = _UNHEARD_DB, np.nan
    if not known.prior.in_band and known.sample_rate:
        levels += 10 * math.log10(max(bandwidth_hz, NARROWEST_HZ) / known.sample_rate)
    return Readings(levels, np.where(unheard, LIMIT_DB, _ERROR_DB), np.full_like(levels, _ERROR_DB))


def _alike(first: Levels, second: Levels) -> bool:
    apart_db = []
    for name in first.keys() & second.keys():
        one, other = first[name], second[name]
        if one is not None and other is not None:
            apart_db.append(one - other)
        elif (one or other or 0) > _PLAIN_DB:
            return False
    return (
        len(apart_db) >= _WITNESSES
        and pstdev(apart_db) < _ALIKE_DB
        and abs(fmean(apart_db)) < _POWER_DB
    )


def stations_in_band(site: Site) -> list[Station]:
    """A national list has many that a site cannot hear."""
    band, stations = site.band, stations_of(site)
    if not (band.center_hz and band.sample_rate):
        return stations
    reach_hz = band.sample_rate
    ranges = band.allow_hz or band.sweep_hz or [(band.center_hz, band.center_hz)]
    return [s for s in stations if any(a - reach_hz < s.freq_hz < b + reach_hz for a, b in ranges)]


def placed_stations(
    site: Site, origin: Origin | None
) -> list[tuple[Station, tuple[float, float] | None]]:
    """Those in the band, each with its place in metres if it has one."""
    known, too_far = [], []
    for station in stations_in_band(site):
        label, place_m = f"station '{station.name}'", None
        if station.x_m is not None and station.y_m is not None:
            place_m = station.x_m, station.y_m
        elif station.lat is not None and not origin:
            raise SemsenseError(
                f"{label} is in degrees and the site in metres; add origin = {{ lat = ..., lon = ... }}"
            )
        elif station.lat is not None and origin:
            try:
                x_m, y_m = origin.metres(np.array([[station.lat, station.lon]]), [label])[0]
            except ValueError as error:
                if station in site.stations:
                    raise SemsenseError(str(error)) from None
                too_far.append(error)
                continue
            place_m = float(x_m), float(y_m)
        known.append((station, place_m))
    if too_far and not any(place_m for own, place_m in known if own not in site.stations):
        raise SemsenseError(
            f"{site.licences} has no station within {FARTHEST_M / 1e3:g} km: {too_far[0]}"
        )
    return known
