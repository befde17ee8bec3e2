"""Two emitters that are on one channel at the same moment become two rows.

They show as powers that no single place explains. Counting takes milliseconds, so it is done only
for such readings, and again only when they change.
"""

from typing import NamedTuple

import numpy as np

from semsense.fusion.found import Found
from semsense.locating.likelihood import Readings
from semsense.locating.locator import locate, misfits
from semsense.locating.placer import take_changed
from semsense.locating.prior import Prices, Prior
from semsense.locating.several import SETTLED, Counter, Crowd
from semsense.values import ALWAYS

FEWEST_RECEIVERS = 7  # two emitters have six unknowns
_PRICES = Prices(3.0, 3.0)  # on real air a channel seldom has two at once, and a ghost is costly
_MISFIT = 1.4  # the mean square, in shadowings, above which one emitter may not be enough
_CHANNELS, _CHANNEL_HZ = 4096, 5e3  # readings are remembered by frequency, wrapped around
_PATIENCE = 3.0  # times the change in the readings that makes a place be worked out again
_COUNTS_AN_INTERVAL, _COUNTS_SAVED = 0.2, 3.0


class _Verdict(NamedTuple):
    counter: Counter
    crowd: Crowd


class CoChannel:
    def __init__(self, receivers: int) -> None:
        self._powers_db = np.full((_CHANNELS * (receivers >= FEWEST_RECEIVERS), receivers), np.inf)
        self._verdicts: dict[int, _Verdict] = {}  # by channel, where one emitter is not settled
        self._counter: Counter | None = None
        self._counts = _COUNTS_SAVED

    def split(
        self, found: Found, readings: Readings, prior: Prior, receivers_m: np.ndarray
    ) -> Found:
        """`readings` are those of `found`, as the prior wants them."""
        table = found.table
        if not len(self._powers_db):
            return found
        self._counts = min(self._counts + _COUNTS_AN_INTERVAL, _COUNTS_SAVED)
        witnesses = (readings.plain & np.isfinite(receivers_m[:, 0])).sum(1)
        rows = np.flatnonzero(
            (witnesses >= FEWEST_RECEIVERS) & (table["on"] == ALWAYS) & (table["confidence"] > 0.5)
        )
        channels = (table["freq_hz"][rows] // _CHANNEL_HZ).astype(int) % _CHANNELS
        patience_db = _PATIENCE * float(np.min(prior.shadowing_db))
        changed = take_changed(self._powers_db, channels, readings.snr_db[rows], patience_db)
        if len(changed):
            self._judge(channels[changed], readings.rows(rows[changed]), prior, receivers_m)
        shared = {
            row: self._verdicts[channel]
            for row, channel in zip(rows.tolist(), channels.tolist(), strict=True)
            if channel in self._verdicts
        }
        return _parted(found, shared, receivers_m) if shared else found

    def _judge(
        self, channels: np.ndarray, readings: Readings, prior: Prior, receivers_m: np.ndarray
    ) -> None:
        for channel in channels.tolist():
            self._verdicts.pop(channel, None)
        places_m = np.transpose(locate(prior, receivers_m, readings)[:2])
        squares = misfits(prior, receivers_m, readings, places_m)[1] ** 2
        misfit = np.nansum(squares, 1) / (np.isfinite(squares).sum(1) - 3)
        for k in np.argsort(-misfit)[: (misfit > _MISFIT).sum()].tolist():
            if self._counts < 1:
                self._powers_db[channels[k]] = np.inf  # its turn comes later
                continue
            self._counts -= 1
            if not self._counter or self._counter.prior is not prior:
                self._counter = Counter(prior, _PRICES)
            crowd = self._counter.count(receivers_m, readings.rows(k))
            if crowd.chances[0] < SETTLED:
                self._verdicts[int(channels[k])] = _Verdict(self._counter, crowd)


def _parted(found: Found, shared: dict[int, _Verdict], receivers_m: np.ndarray) -> Found:
    assert found.readings
    copies = np.ones(len(found.table), int)
    copies[list(shared)] = [len(own.crowd.places_m) for own in shared.values()]
    readings, doubts = np.repeat(np.array(found.readings), copies, axis=1), {}
    for row, (counter, crowd) in shared.items():
        first = int(copies[:row].sum())
        parts = counter.share_out(receivers_m, found.readings.rows(row), crowd)
        readings[:, first : first + copies[row]] = parts
        chances = tuple(crowd.chances.round(3).tolist())
        for k, radius_m in enumerate(crowd.radii_m.round(1).tolist()):
            doubts[first + k] = chances, radius_m
    return found._replace(
        table=np.repeat(found.table, copies), readings=Readings(*readings), doubts=doubts
    )
