"""From the total powers on one channel to how many emitters there are, and where each is."""

from collections.abc import Iterator
from itertools import islice, permutations
from typing import NamedTuple

import numpy as np
import scipy

from semsense.locating import likelihood as model
from semsense.locating import sampler
from semsense.locating.likelihood import LIMIT_DB, Readings
from semsense.locating.locator import RADIUS_SHARE, locate, misfits
from semsense.locating.prior import LOG_PRIOR, Prices, Prior
from semsense.locating.sampler import MOST_EMITTERS, ON, POWER, SHOWN

SETTLED = 0.9  # a count with this chance needs no mention of the others
_POOL, _CANDIDATES = 8192, 32768  # places drawn from the prior, and even ones to draw them from
_MOST_RECEIVERS = 48  # more cost time and add little
_SHARED_DB = 3.0  # two emitters whose levels are this close share a reading
_CLOSE = 0.8  # in log odds; about three times what one run of the sampler is off by
_UNSEEN = 3e-4  # the evidence for a count that no sample has
_PLACED = 2048  # samples, at most, that give the places
_COUNTS = np.arange(1, MOST_EMITTERS + 1)
# The chance of each count before any reading. It is binomial; scipy.stats takes a second to import.
_BEFORE = np.polynomial.polynomial.polypow(
    [1 - sampler.SLOT_ON, sampler.SLOT_ON], MOST_EMITTERS - 1
)


class Crowd(NamedTuple):
    """The emitters of the likeliest count, strongest first."""

    chances: np.ndarray  # of one emitter, of two, and so on
    places_m: np.ndarray  # [emitters, 2]
    powers_db: np.ndarray
    radii_m: np.ndarray  # they allow for the other counts


def priced(log_evidence: np.ndarray, prices: Prices) -> np.ndarray:
    """The log of each count's chance."""
    cost = np.where(_COUNTS > 1, prices.second + prices.further * (_COUNTS - 2), 0)
    return scipy.special.log_softmax(prices.trust * (log_evidence - cost), axis=-1)


class Counter:
    def __init__(self, prior: Prior, prices: Prices, most_runs: int = 1) -> None:
        """A close call is sampled again, up to `most_runs` times, so that chance does not decide it."""
        self.prior, self._prices, self._scene = prior, prices, model.scene_of(prior)
        self._pool, self._most_runs = _pool(prior), most_runs

    def log_evidence(
        self, receivers_m: np.ndarray, readings: Readings, runs: int = 1
    ) -> np.ndarray:
        """Of each count, less a constant. Each of `readings` is [receivers], here and below."""
        return _log_evidence(np.vstack([*islice(self._runs(receivers_m, readings), runs)]))

    def count(self, receivers_m: np.ndarray, readings: Readings) -> Crowd:
        runs = []
        for run in islice(self._runs(receivers_m, readings), self._most_runs):
            runs.append(run)
            odds = priced(_log_evidence(samples := np.concatenate(runs)), self._prices)
            if np.ptp(np.sort(odds)[-2:]) * len(runs) ** 0.5 > _CLOSE * self._prices.trust:
                break
        chances, samples = np.exp(odds), samples[:: len(samples) // _PLACED]
        shown = samples[..., ON] == SHOWN
        counts = shown.sum(1)
        # The smoothing leaves some chance to a count that no sample has, and it cannot be placed.
        tally = np.bincount(counts - 1, minlength=MOST_EMITTERS)
        count = int(np.argmax(chances * (tally > 0))) + 1
        own = samples[counts == count][shown[counts == count]].reshape(-1, count, ON + 1)
        own, places_m = _sorted_out(own)
        # Under another count, an emitter is as far off as the nearest one that there then is.
        away_m = np.linalg.norm(samples[:, :, None, :POWER] - places_m, axis=3)
        away_m = np.where(shown[..., None], away_m, np.inf).min(1)
        away_m[counts == count] = np.linalg.norm(own[..., :POWER] - places_m, axis=2)
        order, weights = np.argsort(away_m, axis=0), (chances / tally.clip(1))[counts - 1]
        last = (weights[order].cumsum(0) < RADIUS_SHARE * weights.sum()).sum(0)
        radii_m = np.sort(away_m, axis=0)[last, np.arange(count)] * self.prior.radius_scale
        powers_db = np.median(own[..., POWER], axis=0)
        first = np.argsort(-powers_db)
        return Crowd(chances, places_m[first] + self._scene[:2], powers_db[first], radii_m[first])

    def share_out(self, receivers_m: np.ndarray, readings: Readings, crowd: Crowd) -> Readings:
        """A row for each emitter. Where another is louder, a reading is only an upper limit."""
        levels_db = model.expected(self.prior, receivers_m, crowd.places_m)[0]
        powers = 10 ** ((levels_db + crowd.powers_db[:, None]) / 10)
        over_db = 10 * np.log10(powers / np.maximum(powers.sum(0) - powers, 1e-30))
        covered, shared = over_db < -_SHARED_DB, np.abs(over_db) <= _SHARED_DB
        return Readings(
            readings.snr_db - _SHARED_DB * shared,
            np.where(covered, LIMIT_DB, readings.below_db + 2 * _SHARED_DB * shared),
            readings.above_db + _SHARED_DB * shared,
        )

    def _runs(self, receivers_m: np.ndarray, readings: Readings) -> Iterator[np.ndarray]:
        table, power_db = model.tabulate(self.prior, receivers_m, readings), 0.0
        table = table[model.usable(table)]
        if len(table) > _MOST_RECEIVERS:
            # The loudest, and an even pick of the rest.
            table, half = table[np.argsort(-table[:, model.SNR])], _MOST_RECEIVERS // 2
            table = table[np.r_[:half, np.linspace(half, len(table) - 1, half).astype(int)]]
        if not self.prior.usual_db:
            one = readings.rows(np.newaxis)
            place_m = np.transpose(locate(self.prior, receivers_m, one)[:2])
            power_db = float(misfits(self.prior, receivers_m, one, place_m)[0][0])
        # Seeded by nothing, readings give the same answer wherever they come from.
        rng = np.random.default_rng(0)
        while True:
            samples = sampler.sample(table, self._scene, self._pool, power_db, rng)
            samples[(samples[..., ON] < SHOWN).all(1), 0, ON] = SHOWN
            yield samples


def _log_evidence(samples: np.ndarray) -> np.ndarray:
    tally = np.bincount((samples[..., ON] == SHOWN).sum(1) - 1, minlength=MOST_EMITTERS)
    return np.log(tally / len(samples) / _BEFORE + _UNSEEN)


def _sorted_out(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The samples with each emitter in one slot throughout, and each one's geometric median."""
    orders = np.array(list(permutations(range(samples.shape[1]))))
    places = samples[..., 0] + 1j * samples[..., 1]
    few = places[:: len(places) // 24 + 1]
    middle = few[np.abs(few[:, None, None] - few[:, orders]).sum(3).min(2).sum(1).argmin()]
    least = 1e-2 * np.abs(places - middle).mean() + 1e-9
    for _ in range(4):
        best = orders[np.abs(places[:, orders] - middle).sum(2).argmin(1)]
        own = np.take_along_axis(places, best, 1)
        weights = 1 / np.maximum(np.abs(own - middle), 10 * least)
        middle = (weights * own).sum(0) / weights.sum(0)
    return np.take_along_axis(samples, best[..., None], 1), np.stack([middle.real, middle.imag], 1)


def _pool(prior: Prior) -> np.ndarray:
    """Places from the prior, from the area's middle."""
    rng, sides_m = np.random.default_rng(0), np.ptp([prior.x_m, prior.y_m], axis=1)
    places = rng.uniform(-0.5, 0.5, (_CANDIDATES, 2))
    far = rng.uniform(-0.5, 0.5, (_POOL, 2))
    far = far[np.abs(far).max(1) > 0.25][: _POOL // 2 * (prior.rings > 0)]
    far *= 2.0 ** rng.integers(1, max(prior.rings, 1) + 1, (len(far), 1))
    far_odds = prior.far_share / (1 - prior.far_share)
    weights = np.r_[np.full(len(places), 1 / len(places)), np.full(len(far), far_odds / _POOL * 2)]
    places_m, shadows = np.vstack([places, far]) * sides_m, prior.shadows
    if shadows.values.size:
        at = places_m + np.mean([prior.x_m, prior.y_m], axis=1) - (shadows.x_m, shadows.y_m)
        layer = shadows.values[..., LOG_PRIOR]
        weights *= np.exp(
            scipy.ndimage.map_coordinates(layer, at.T[::-1] / shadows.step_m, order=1)
        )
    return places_m[rng.choice(len(weights), _POOL, p=weights / weights.sum())]
