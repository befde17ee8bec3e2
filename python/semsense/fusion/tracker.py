"""Identities for emitters across intervals, and positions from all that was heard of each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from semsense.fusion import patterns
from semsense.fusion.decoder import Line
from semsense.fusion.locator import Readings

REMEMBERED = 512  # tracks
_LISTED, _BRIEFLY = 300, 10  # intervals after it was last seen
_SCATTERED = 4  # repeats that confirm a track that never lasts two intervals


@dataclass
class _Track:
    number: int
    first_seen: str
    repeats: int = 0
    lasted: bool = False


class Tracker:
    """A track is listed from its second interval in a row, or from its fifth in all."""

    def __init__(self, receivers: int, interval_s: float) -> None:
        self._memory = patterns.Patterns.empty(REMEMBERED, receivers)
        self._interval_s = interval_s
        self._tracks: dict[int, _Track] = {}  # by row of the memory
        # By number: when it was last seen, how long it stays, and as what.
        self._listed: dict[int, tuple[int, int, Line]] = {}
        self._count = 0

    def follow(
        self,
        interval: int,
        time: str,
        bands: np.ndarray,
        readings: np.ndarray,
        describe: Callable[[np.ndarray, Readings], list[Line]],
    ) -> list[int]:
        """The track of each of an interval's emitters. `describe` places tracks from pooled readings."""
        numbers, rows = [], []
        for row, gap, handover in patterns.absorb(
            self._memory, interval, self._interval_s, bands, readings
        ).tolist():
            if not gap:
                self._count += 1
                self._tracks[row] = _Track(self._count, time)
            track = self._tracks[row]
            # An interval in which one station takes over from another holds a blend of the two.
            if gap and not handover:
                track.repeats, track.lasted = track.repeats + 1, track.lasted or gap == 1
            numbers.append(track.number)
            if track.lasted or track.repeats >= _SCATTERED:
                rows.append(row)
        if rows:
            heads, levels = self._memory.heads[rows], self._memory.levels[rows]
            pooled_db = np.where(
                levels[:, patterns.POOLED_WEIGHT] > 0, levels[:, patterns.POOLED], np.nan
            )
            pooled = Readings(pooled_db, levels[:, patterns.BELOW], levels[:, patterns.ABOVE])
            for row, hits, where in zip(
                rows, heads[:, patterns.HITS], describe(heads[:, :2], pooled), strict=True
            ):
                track = self._tracks[row]
                seen = {"first_seen": track.first_seen, "last_seen": time, "intervals": int(hits)}
                stay = _LISTED if track.lasted else _BRIEFLY
                self._listed[track.number] = interval, stay, {"id": track.number, **where, **seen}
        return numbers

    def listed(self, interval: int, known: bool) -> list[Line]:
        """`active` is None in an interval of which nothing is `known`."""
        for number in [
            n for n, (last, stay, _) in self._listed.items() if abs(interval - last) > stay
        ]:
            del self._listed[number]
        return [
            line | {"active": last == interval if known else None}
            for _, (last, _, line) in sorted(self._listed.items())
        ]
