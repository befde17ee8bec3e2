"""From an emitter's ranges, over all its transmissions, to its place."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import scipy

from semsense.geo import Origin
from semsense.locating.locator import Readings, locate
from semsense.locating.placer import places
from semsense.locating.prior import Prior
from semsense.timing.ranges import Ranges, echoing, merge
from semsense.timing.sighting import FEWEST_RECEIVERS
from semsense.values import Place

# How far echoes put a range off, on each path. A fix is as sure as its fit and the site's others allow.
_ECHOES_M = np.array([15.0, 40, 100, 250, 600])
_ECHO_SHARES = np.array([0.06, 0.14, 0.27, 0.33, 0.2])
_TRIED = np.linspace(0.15, 0.95, 5)  # quantiles of those
_LEARNED_SHARE, _LEARNED_FROM = 0.85, 32
_GROUND = 1e-3  # of a path: over hundreds of km, ground and sky slow a wave by about this
_STEADY_M = 15.0  # by which one path's echoes differ from clip to clip
_MOVED = 5.0  # standard deviations between the latest look and those before
_LOOK_S = 1.2
_MISTAKEN = 1 / 8  # of the site's width: what a wrong reference does, with no other to check it
_MOST_BLOCKS = 60


class Fix(NamedTuple):
    place: Place
    arrivals: np.ndarray  # as the locator takes them


class Pool:
    """One emitter's ranges, by the time of the block that gave each."""

    def __init__(self) -> None:
        self._rows: dict[float, Ranges] = {}
        self.references = 0  # that its ranges rest on; none, with GNSS
        self.moved = False  # whether the latest look disagreed with those before

    @property
    def last_s(self) -> float:
        return max(self._rows)

    @property
    def looked_s(self) -> float:
        """When the latest look began."""
        return min(at for at in self._rows if at > self.last_s - _LOOK_S)

    def put(self, time_s: float, row: Ranges) -> None:
        self._rows[time_s] = row
        if len(self._rows) > _MOST_BLOCKS:
            del self._rows[next(iter(self._rows))]

    def ranges(self) -> Ranges:
        looked_s = self.looked_s
        new = {at: row for at, row in self._rows.items() if at >= looked_s}
        old = [row for at, row in self._rows.items() if at not in new]
        if old:
            apart = merge(list(new.values()), _STEADY_M).against(merge(old, _STEADY_M))
            misses = (np.abs(apart.metres) / np.sqrt(apart.variances + _STEADY_M**2))[apart.known]
            self.moved = bool(len(misses) and np.quantile(misses, 0.6) > _MOVED)
            self._rows = new if self.moved else self._rows
        return merge(list(self._rows.values()), _STEADY_M)


class Fixer:
    """It learns from its fixes how strong the site's echoes are."""

    def __init__(self) -> None:
        self._fits: OrderedDict[Hashable, np.ndarray] = (
            OrderedDict()
        )  # log likelihoods of _ECHOES_M

    def fix(
        self,
        key: Hashable,
        pool: Pool,
        prior: Prior,
        receivers_m: np.ndarray,
        readings: Readings,
        origin: Origin | None,
    ) -> Fix | None:
        ranges = pool.ranges()
        known, across_m = ranges.known, np.ptp(receivers_m[ranges.known], axis=0).max()
        if (known & (ranges.variances < across_m**2 / 16)).sum() < FEWEST_RECEIVERS:
            return None
        metres = ranges.metres[known] - ranges.metres[known].min()
        paths = echoing(readings.snr_db[0])[known, None] ** 2
        paths += 1 / pool.references if pool.references else 0

        def arrivals(*echoes_m: float) -> np.ndarray:
            echoes = paths * (np.square(echoes_m) + (_GROUND * across_m) ** 2)
            return np.c_[receivers_m[known], metres, ranges.variances[known, None] + echoes]

        self._fits.pop(key, None)
        usual = scipy.special.softmax(np.log(_ECHO_SHARES) + sum(self._fits.values()) / 2)
        usual = _LEARNED_SHARE * usual + (1 - _LEARNED_SHARE) * _ECHO_SHARES
        tried_m = np.exp(np.interp(_TRIED, usual.cumsum() - usual / 2, np.log(_ECHOES_M)))
        mistaken_m = [max(_MISTAKEN * across_m, _ECHOES_M[-1])] * (pool.references == 1)
        used = arrivals(*tried_m, *mistaken_m)
        self._fits[key] = np.array(
            [locate(prior, receivers_m, readings, arrivals(m)).evidence[0] for m in _ECHOES_M]
        )
        if len(self._fits) > _LEARNED_FROM:
            self._fits.popitem(last=False)
        return Fix(places(prior, receivers_m, readings, origin, used)[0], used)
