"""Identities for emitters across intervals."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from semsense.bands import TONE_HZ
from semsense.fusion import association, patterns
from semsense.fusion.association import HOPPER, NO_ROW
from semsense.fusion.memory import Memory, TrackMemory
from semsense.locating.likelihood import LIMITED_DB, Readings
from semsense.values import SLICES, Records

REMEMBERED = 1024  # tracks
_SLICES_DB = np.array([10 * np.log10(SLICES / max(on.bit_count(), 1)) for on in range(1 << SLICES)])
_SURE, _WITNESSES = 0.97, 3  # of a burst so short that it must be confirmed at once
EAGER = 0.9  # the confidence from which a sweep confirms a track at its first visit
_FREQUENCIES = "freq_hz", "at_hz", "low_hz", "high_hz"
_HABITS = "hits", "width_hz", "widest_hz", "hops", "fading"
_SCATTERED = 4  # intervals that confirm a track that never lasts


@dataclass
class _Young:
    first_seen: str
    run: int = 0  # intervals in a row
    last: int = 0


class Tracker:
    """A track is confirmed, and numbered, once it is heard in two intervals in a row.

    On a channel that has another track it takes three, since a handover looks like a third station.
    """

    def __init__(self, receivers: int, interval_s: float, eager: bool = False) -> None:
        """If `eager`, one clear hearing confirms a track: a sweep may not hear it twice."""
        self._eager = eager
        self.heads: Records = np.zeros(REMEMBERED, association.HEAD)
        self._levels = np.zeros((REMEMBERED, receivers), patterns.LEVEL)
        self._interval_s, self.last_number = interval_s, 0
        self._young: dict[int, _Young] = {}  # by row, as are the next
        self.first_seen: dict[int, str] = {}

    def follow(self, interval: int, time: str, found: Records, readings: Readings) -> np.ndarray:
        """The row in `heads` of each of an interval's emitters; NO_ROW for one that is none after all."""
        while_on = np.stack(readings, 1)
        while_on[:, 0] += _SLICES_DB[found["on"], None]
        rows = association.associate(
            self.heads, self._levels, interval, self._interval_s, found, while_on
        )
        for e in np.flatnonzero((rows != NO_ROW) & (self.heads["number"][rows] == 0)).tolist():
            row, witnesses = (
                int(rows[e]),
                (readings.below_db[e] < readings.above_db[e] + LIMITED_DB).sum(),
            )
            head = self.heads[row]
            if row not in self._young or (head["hits"] == 1 and self._young[row].last != interval):
                self._young[row] = _Young(time)
            young = self._young[row]
            if young.last != interval or not young.run:
                young.run, young.last = young.run * (interval - young.last == 1) + 1, interval
            if not head["number"] and self._is_confirmed(head, young.run, found[e], witnesses):
                self.last_number += 1
                head["number"], self.first_seen[row] = (
                    self.last_number,
                    self._young.pop(row).first_seen,
                )
        return rows

    def _is_confirmed(self, head: Records, run: int, emitter: Records, witnesses: int) -> bool:
        heads = self.heads
        reach_hz = (heads["widest_hz"] + emitter["width_hz"]) / 2 + 3e3
        shared = (
            (heads["number"] > 0)
            & (heads["hops"] < HOPPER)
            & (np.abs(heads["freq_hz"] - emitter["freq_hz"]) < reach_hz)
        ).any()
        sure = emitter["confidence"] * (witnesses >= _WITNESSES)
        # A line may be a spur, until the other steps have shown that it is not.
        if sure > EAGER and self._eager and emitter["width_hz"] > TONE_HZ:
            return True
        over = sure > _SURE and not emitter["on"] >> SLICES - 1
        return run >= 2 + shared or head["hits"] >= _SCATTERED + 2 * shared or (over and not shared)

    def memories(self, names: list[str], common_hz: float, since: int) -> list[TrackMemory]:
        """Of the confirmed tracks that were heard in interval `since` or later."""
        found = []
        for row in np.flatnonzero(
            (self.heads["number"] > 0) & (self.heads["last"] >= since)
        ).tolist():
            head, levels = self.heads[row], self._levels[row].tolist()
            own = {
                key: head[key].item() - common_hz * (key in _FREQUENCIES)
                for key in (*_FREQUENCIES, *_HABITS)
            }
            pattern = {
                name: dict(zip(patterns.LEVEL_FIELDS, level, strict=True))
                for name, level in zip(names, levels, strict=True)
            }
            last_s = float(head["last"] * self._interval_s)
            found.append(
                TrackMemory(int(head["number"]), self.first_seen[row], last_s, own, pattern)
            )
        return found

    def recall(self, memory: Memory, names: list[str]) -> None:
        """Before the first interval. A receiver that a pattern lacks is learned as if it had been off."""
        self.last_number = max([memory.last_number, *(track.number for track in memory.tracks)])
        for row, track in enumerate(
            sorted(memory.tracks, key=lambda track: track.last_s)[-REMEMBERED:]
        ):
            head, self.first_seen[row] = self.heads[row], track.first_seen
            for key in (*_FREQUENCIES, *_HABITS):
                head[key] = track.head[key]
            head["number"], head["last"] = track.number, round(track.last_s / self._interval_s)
            head["since"] = head["until"] = head["moved"] = -np.inf
            for r, name in enumerate(names):
                if level := track.levels.get(name):
                    self._levels[row, r] = tuple(level[key] for key in patterns.LEVEL_FIELDS)

    def anchor(self, numbers: Collection[int]) -> None:
        """These tracks are of fixed stations, so what follows them elsewhere is no hop of theirs."""
        if numbers:
            self.heads["since"][np.isin(self.heads["number"], list(numbers))] = -np.inf

    def pooled(self, rows: np.ndarray) -> Readings:
        """All that was heard of these tracks, as one reading each."""
        levels = self._levels[rows]
        return Readings(
            np.where(levels["pooled_weight"] > 0, levels["pooled_db"], np.nan),
            levels["below_db"],
            levels["above_db"],
        )
