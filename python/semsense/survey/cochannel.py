"""From total powers on one channel to how many transmitters there are, and each one's own powers.

Each count's evidence is estimated by sampling transmitters: a place on a grid, and a power.
"""

import math
from typing import NamedTuple

import numba
import numpy as np
import scipy

from semsense.locating.likelihood import GAUSSIAN_SCALE, LIMIT_DB, TAIL_DEGREES, Readings
from semsense.locating.path_loss import spreading_db
from semsense.locating.prior import LOG_PRIOR, VARIANCE, Prior
from semsense.survey.levels import is_silent

MOST_TRANSMITTERS = 4
_POINTS, _LEADS, _OTHERS = 900, 40, 500
_POWERS_DB = np.array([-30, -20, -12, -5, 0, 5, 12, 20, 30], np.float32)
_EXCUSE = 1.6  # the most that an unexplained reading counts against one of several transmitters
_USUAL_SHARE = 0.4  # less than the locator's, or one loud transmitter would pass for two usual ones
_SILENT_DB = -60.0


class Split(NamedTuple):
    readings: Readings  # a row for each transmitter
    odds: list[float]  # in logs: of two over one, of three over two, and so on


class Splitter:
    def __init__(self, prior: Prior, another_odds: float) -> None:
        self._prior, self._another = prior, another_odds
        (x0, x1), (y0, y1) = prior.x_m, prior.y_m
        step_m = math.sqrt((x1 - x0) * (y1 - y0) / _POINTS)
        x, y = (
            np.linspace(a, b, min(max(round((b - a) / step_m), 2), _POINTS))
            for a, b in (prior.x_m, prior.y_m)
        )
        self._points = np.stack(np.meshgrid(x, y), -1).reshape(-1, 2).astype(np.float32)
        shadows = prior.shadows
        self._layers = np.zeros((len(self._points), shadows.values.shape[2]), np.float32)
        self._layers[:, VARIANCE] = 1
        if shadows.values.size:
            at = ((self._points - (shadows.x_m, shadows.y_m)) / shadows.step_m).round().astype(int)
            self._layers = shadows.values[
                at[:, 1].clip(0, len(shadows.values) - 1),
                at[:, 0].clip(0, shadows.values.shape[1] - 1),
            ]
        power = np.gradient(_POWERS_DB) / np.gradient(_POWERS_DB).sum()
        if prior.usual_db:
            usual = scipy.special.softmax(-((_POWERS_DB / (prior.usual_db + 1)) ** 2) / 2)
            power += _USUAL_SHARE * (usual - power)
        self._weights = np.outer(power, scipy.special.softmax(self._layers[:, LOG_PRIOR])).ravel()
        self._weights /= self._weights.sum()
        self._unmapped = float(self._weights @ np.tile(self._layers[:, VARIANCE], len(power)))

    def split(self, receivers_m: np.ndarray, readings: Readings) -> Split:
        """One sample, whose arrays have a value for each receiver."""
        heard = np.isfinite(readings.snr_db)
        if is_silent(readings):
            return Split(Readings(*np.empty((3, 0, len(heard)))), [])
        gain_db, exponent, shadowing_db, layer = self._prior.paths(len(heard))[heard].T.astype(
            np.float32
        )
        spread_db = spreading_db(receivers_m[heard, None].astype(np.float32) - self._points)
        shadow_db = self._layers[:, layer.astype(int)].T * (layer >= 0)[:, None]
        at_points = gain_db[:, None] + exponent[:, None] * spread_db + shadow_db
        each = (at_points[:, None] + _POWERS_DB[:, None]).reshape(len(gain_db), -1)
        variance = (GAUSSIAN_SCALE * shadowing_db) ** 2 * np.where(layer >= 0, self._unmapped, 1)
        snr_db, below_db, above_db = (values[heard] for values in readings)
        table = np.stack(
            [snr_db, *(1 / (TAIL_DEGREES * (variance + s**2)) for s in (below_db, above_db))], 1
        ).astype(np.float32)

        silence = np.full((1, len(table)), _SILENT_DB, np.float32)
        alone = _fits(table, silence, each, np.inf)[0]
        evidence = _log_mean(alone, self._weights)

        # Seeded by nothing but itself, a sample gives the same answer in any table.
        rng = np.random.default_rng(0)
        others, other_weights = _draw(
            rng, self._weights, _fits(table, silence, each, 1.0)[0], _OTHERS
        )
        leads, weights = _draw(rng, self._weights, _fits(table, silence, each, _EXCUSE)[0], _LEADS)
        sets, added = each.T[leads][:, None], np.ascontiguousarray(each[:, others])
        best, odds = sets[0], []
        for count in range(2, MOST_TRANSMITTERS + 1):
            together = np.ascontiguousarray(10 * np.log10((10 ** (sets / 10)).sum(1)))
            fits, joint = (
                _fits(table, together, added, np.inf).ravel(),
                np.outer(weights, other_weights).ravel(),
            )
            odds.append(_log_mean(fits, joint) - evidence)
            if odds[-1] < self._another + 2 * (count - 2):
                break
            evidence += odds[-1]
            lead, other = divmod(
                int((fits + np.log(np.repeat(weights, len(others)) + 1e-300) / 4).argmax()),
                len(others),
            )
            best = np.vstack([sets[lead], added[:, other]])
            picks, weights = _draw(
                rng, joint, _fits(table, together, added, _EXCUSE**2).ravel(), _LEADS
            )
            sets = np.concatenate(
                [sets[picks // len(others)], added.T[picks % len(others), None]], 1
            )
        return Split(_share_out(readings, heard, best), odds)


def _share_out(readings: Readings, heard: np.ndarray, expected_db: np.ndarray) -> Readings:
    """Where another transmitter may account for a reading, it is only an upper limit."""
    own = Readings(*(np.tile(values, (len(expected_db), 1)) for values in readings))
    if len(expected_db) > 1:
        powers = 10 ** (expected_db / 10)
        others_db = 10 * np.log10(np.maximum(powers.sum(0) - powers, 1e-9))
        covered = (others_db > expected_db - 1) & (others_db > readings.snr_db[heard] - 14)
        own.below_db[:, heard] = np.where(covered, LIMIT_DB, own.below_db[:, heard])
    return own


def _draw(
    rng: np.random.Generator, weights: np.ndarray, fits: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Picks, more often of what fits, with the weights that make them stand for all."""
    liking = np.exp((fits - fits.max()) * 0.8) + 1e-30
    cumulative = (weights * liking).cumsum()
    picks = np.searchsorted(
        cumulative, (np.arange(count) + rng.random()) * (cumulative[-1] / count)
    )
    return picks, cumulative[-1] / (count * liking[picks])


def _log_mean(fits: np.ndarray, weights: np.ndarray) -> float:
    return float(fits.max() + np.log(weights @ np.exp(fits - fits.max()) + 1e-300))


def _fits(
    table: np.ndarray, known_db: np.ndarray, added_db: np.ndarray, excuse: float
) -> np.ndarray:
    """[known, added] log likelihoods. `known_db` is [known, receivers], and `added_db` [receivers, added]."""
    fits = np.zeros((len(known_db), added_db.shape[1]))
    for part in (
        slice(first, first + 40) for first in range(0, len(table), 40)
    ):  # or the product overflows
        fits -= np.log(
            _surprise(
                table[part],
                np.ascontiguousarray(known_db[:, part]),
                added_db[part],
                min(excuse, 1e30),
            )
        )
    return fits * ((TAIL_DEGREES + 1) / 2)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _surprise(
    table: np.ndarray, known_db: np.ndarray, added_db: np.ndarray, excuse: float
) -> np.ndarray:
    out = np.ones((len(known_db), added_db.shape[1]))
    one, most = np.float32(1), np.float32(excuse)
    for k in range(len(known_db)):
        for r in range(len(table)):
            known, (reading, below, above), row, added = (
                known_db[k, r],
                table[r],
                out[k],
                added_db[r],
            )
            for c in range(len(row)):
                # Two like powers add 3 dB, and the luckier of their shadows as much again.
                near = max(one - abs(known - added[c]) * np.float32(1 / 24), np.float32(0))
                error = max(known, added[c]) + np.float32(6) * near * near - reading
                row[c] *= (
                    min(one + error * error * below, most)
                    if error < 0
                    else one + error * error * above
                )
    return out
