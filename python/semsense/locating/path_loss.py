"""Each receiver's gain and path-loss exponent, from readings of which many are only upper limits."""

from typing import NamedTuple

import numpy as np
import scipy

from semsense.locating.likelihood import Readings

USUAL_EXPONENT, USUAL_SHADOWING_DB = 3.2, 7.0
# An antenna's rise over the emitter's, in sides of the site. It also stands for the null below it.
USUAL_RISE = 0.0125
_RISES = np.array([0.005, 0.0125, 0.022, 0.035, 0.055, 0.09])
_EXPONENT_SPREAD, _RISE_SPREAD = 0.6, 0.6  # the second of its logarithm
_PLACES_A_SHADOW = (
    10  # neighbouring places share their shadows, and count for less than their number
)
_PRIOR_PLACES = 3.0  # how many places the usual shadowing counts for
_WEAKEST_DB = -40.0  # a receiver that hears nothing has no fitted gain, only a low one
_STEPS = 25


class PathLoss(NamedTuple):
    gain_db: float  # at 1 km
    exponent: float
    rise_m: float
    shadowing_db: float
    # What each reading says of the shadow at its place, as a Gaussian.
    residual_db: np.ndarray
    precision: np.ndarray

    def expected_db(self, offsets_m: np.ndarray) -> np.ndarray:
        return self.gain_db + self.exponent * spreading_db(offsets_m, self.rise_m)


class Usual(NamedTuple):
    """Of a site's receivers. One that has few readings gets about these."""

    side_m: float
    exponent: float
    rise_m: float
    shadowing_db: float

    @classmethod
    def anywhere(cls, side_m: float) -> "Usual":
        return cls(side_m, USUAL_EXPONENT, USUAL_RISE * side_m, USUAL_SHADOWING_DB)


def spreading_db(offsets_m: np.ndarray, rise_m: float | np.ndarray) -> np.ndarray:
    """The path gain over that at 1 km, for an exponent of 1."""
    return -5 * np.log10(((offsets_m**2).sum(-1) + rise_m**2) * 1e-6)


def fit_path_loss(
    offsets_m: np.ndarray, readings: Readings, weights: np.ndarray, usual: Usual
) -> PathLoss:
    """For one receiver, by expectation maximization. Readings from one place should share a weight of 1."""
    # Fitted at half the site's side, so that the same site at another size gives the same fit.
    middle_db = -10 * np.log10(usual.side_m / 2e3)
    rises_m, limit = _RISES * usual.side_m, readings.limit
    spreads_db = spreading_db(offsets_m, rises_m[:, None]) - middle_db
    unusual = (np.log(rises_m / usual.rise_m) / _RISE_SPREAD) ** 2
    total, first, second = weights.sum(), spreads_db @ weights, spreads_db**2 @ weights
    mean, variance, shadowing = readings.snr_db, np.zeros(len(limit)), usual.shadowing_db**2
    for _ in range(_STEPS if limit.any() else 3):
        pull = _PLACES_A_SHADOW * shadowing / _EXPONENT_SPREAD**2
        level, moment = weights @ mean / total, spreads_db @ (weights * mean)
        slopes = (moment - first * level + pull * usual.exponent) / (
            second - first**2 / total + pull
        )
        slopes = slopes.clip(1, 7)
        gains_db = np.maximum(level - slopes * first / total, _WEAKEST_DB)
        expected = gains_db[:, None] + slopes[:, None] * spreads_db
        squares = (mean - expected) ** 2 @ weights + weights @ variance
        best = np.argmin(squares / shadowing + unusual)
        shadowing = (squares[best] + _PRIOR_PLACES * usual.shadowing_db**2) / (
            total + _PRIOR_PLACES
        )
        mean, variance = _signal(readings, expected[best], shadowing)
    # Undoes the pull towards what was expected, which the map applies by itself.
    kept = 1 - (variance / shadowing).clip(0, 0.999)
    return PathLoss(
        gains_db[best] - slopes[best] * middle_db,
        slopes[best],
        rises_m[best],
        shadowing**0.5,
        (mean - expected[best]) / kept,
        kept / np.maximum(variance, readings.above_db**2),
    )


def _signal(
    readings: Readings, expected_db: np.ndarray, shadowing: float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the signal behind each reading, which may be a level or a limit."""
    z, limit = (readings.snr_db - expected_db) / shadowing**0.5, readings.limit
    # Of a Gaussian that is cut off above.
    hazard = (2 / np.pi) ** 0.5 / scipy.special.erfcx(np.maximum(-z, -25) / 2**0.5)
    below_db = (z + hazard) * shadowing**0.5
    variance = shadowing * (1 - hazard * (z + hazard)).clip(0.01, 0.999)
    hidden = limit / (limit + (1 - limit) * hazard * (2 * np.pi) ** 0.5 + 1e-300)
    return readings.snr_db - hidden * below_db, hidden * (variance + (1 - hidden) * below_db**2)
