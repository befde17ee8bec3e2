"""Gathers the clips of the last seconds, and turns them into ranges for each signal that is wanted."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from semsense.report.clip import Clip, Purpose
from semsense.timing.delay import Untimed
from semsense.timing.ranges import LIGHT_M_S, Ranges, echoing, merge, possible
from semsense.timing.references import Suspect, Verdict, identify
from semsense.timing.sighting import FEWEST_RECEIVERS, Sighting, sight

KEPT_S = 6.0  # for which a block's clips may still come
_NEAR_S = 2.0  # between a signal and a reference from another block
_ECHOES_M, _WORST_ECHO_M = 100.0, 1500.0
_MOST_GROUPS = 2000


class Who(NamedTuple):
    """What the reports say of a signal."""

    key: Hashable  # the same for all of one emitter's blocks
    stations: list[int]  # known ones on its channel
    named: int | None


@dataclass
class _Group:
    """The clips of one signal in one block."""

    who: Who
    start_s: float
    clips: dict[int, Clip] = field(default_factory=dict)
    seen: Sighting | Untimed | None = None  # None while it has to be measured

    @property
    def wanted(self) -> bool:
        return any(clip.purpose == Purpose.TARGET for clip in self.clips.values())


class Ranged(NamedTuple):
    key: Hashable
    rows: dict[float, Ranges]  # by the start of each block
    references: int
    why: Untimed  # if they give no fix
    shared: bool  # whether receivers' clips of it matched, which a receiver's own spur would not


class Ranger:
    def __init__(self, block_s: float, stations_m: np.ndarray) -> None:
        self._block_s, self._stations_m = block_s, stations_m
        self._groups: dict[tuple[int, Hashable], _Group] = {}
        self.first_block: int | None = None  # times count from it, to keep their precision
        self.verdict = Verdict({}, set(), False)

    @property
    def first_s(self) -> float:
        return (self.first_block or 0) * self._block_s

    def add(self, receiver: int, clip: Clip, who: Who) -> None:
        if self.first_block is None:
            self.first_block = clip.block
        key = clip.block, who.key
        if key not in self._groups and len(self._groups) < _MOST_GROUPS:
            self._groups[key] = _Group(who, (clip.block - self.first_block) * self._block_s)
        group = self._groups.get(key)
        if group and receiver not in group.clips:
            group.clips[receiver], group.seen = clip, None

    def ranges(self, receivers_m: np.ndarray, tuned: bool) -> Iterator[Ranged]:
        """Of each wanted signal that the clips since the last call say something of."""
        baselines_m = np.linalg.norm(receivers_m - receivers_m[:, None], axis=2)
        distances_m = np.linalg.norm(receivers_m - self._stations_m[:, None], axis=2)
        news = [own for own in self._groups.values() if own.seen is None]
        for group in news:
            group.seen = sight(group.clips, group.start_s, baselines_m, tuned)
        if not news:
            return
        now_s = news[-1].start_s
        self._groups = {k: g for k, g in self._groups.items() if abs(g.start_s - now_s) < KEPT_S}
        begin_s, end_s = (ends(own.start_s for own in news) for ends in (min, max))
        near = [g for g in self._groups.values() if begin_s - _NEAR_S < g.start_s < end_s + _NEAR_S]
        near.sort(key=lambda group: group.start_s)
        self.verdict = identify(
            _suspects(near), distances_m, float(np.nanmean(baselines_m[baselines_m > 0]))
        )
        wanted = defaultdict(list)
        for group in near:
            if group.wanted:
                wanted[group.who.key].append(group)
        for key, groups in wanted.items():
            others = [g for g in near if g.who.key != key]
            yield self._ranged(key, groups, others, baselines_m, distances_m)

    def _ranged(
        self,
        key: Hashable,
        groups: list[_Group],
        others: list[_Group],
        baselines_m: np.ndarray,
        distances_m: np.ndarray,
    ) -> Ranged:
        stations = self.verdict.stations
        references = [
            (own.seen, station)
            for own in others
            if (station := stations.get(own.who.key)) is not None
            and station != stations.get(key)
            and isinstance(own.seen, Sighting)
        ]
        rows, used = {}, set()
        sightings = [own.seen for own in groups if isinstance(own.seen, Sighting)]
        for seen in sightings:
            by_gnss = seen.by_gnss()._replace(variances=np.zeros(len(baselines_m)))
            clocks = [by_gnss] * int(by_gnss.known.sum() >= 2)
            if (by_gnss.known != np.isfinite(seen.arrivals_s)).any():
                for station, reference in _nearest(seen, references).items():
                    apart = seen.after(reference)
                    faint = np.maximum(echoing(reference.snr_db) ** 2 - 1, 0) * _ECHOES_M**2
                    clocks.append(
                        Ranges(apart.metres + distances_m[station], apart.variances + faint)
                    )
                    used.add(station)
            clocks = [possible(_noisy(own, seen), baselines_m, _WORST_ECHO_M) for own in clocks]
            if clocks := [own for own in clocks if own.known.sum() >= 2]:
                # The signal's own noise is in every one of them, and is not averaged away.
                row = merge([_noisy(own, seen, -1) for own in clocks], _ECHOES_M)
                if row.known.sum() >= FEWEST_RECEIVERS:
                    rows[seen.start_s] = _noisy(row, seen)
        return Ranged(key, rows, len(used), self._why(groups, others, bool(rows)), bool(sightings))

    def _why(self, groups: list[_Group], others: list[_Group], ranged: bool) -> Untimed:
        faults = Counter(own.seen for own in groups if isinstance(own.seen, Untimed))
        if ranged or faults.total() == len(groups):
            return next(
                (why for why in (Untimed.BARE, Untimed.REPEATS) if faults[why]), Untimed.WEAK
            )
        if self.verdict.quarrel:
            return Untimed.DISAGREE
        named = any(own.who.named is not None for own in others)
        return Untimed.WEAK_REFERENCE if named else Untimed.NO_REFERENCE


def _suspects(groups: list[_Group]) -> dict[Hashable, Suspect]:
    """Each signal on a station's channel, by its sighting in the block where most were seen."""
    seen = [(g, g.seen) for g in groups if g.who.stations and isinstance(g.seen, Sighting)]
    company = Counter[float]()
    for group, sighting in seen:
        company[group.start_s] += np.isfinite(sighting.arrivals_s).sum()
    return {
        group.who.key: Suspect(sighting, group.who.stations, group.who.named)
        for group, sighting in sorted(seen, key=lambda own: company[own[0].start_s])
    }


def _nearest(seen: Sighting, references: list[tuple[Sighting, int]]) -> dict[int, Sighting]:
    """Each station's sighting that is nearest in time. Those of the same block outrank all others."""
    by_distance = sorted(references, key=lambda own: -abs(own[0].start_s - seen.start_s))
    same = {station: own for own, station in references if own.start_s == seen.start_s}
    return same or {s: own for own, s in by_distance if abs(own.start_s - seen.start_s) < _NEAR_S}


def _noisy(row: Ranges, seen: Sighting, times: int = 1) -> Ranges:
    return row._replace(variances=row.variances + times * LIGHT_M_S**2 * seen.variances_s2)
