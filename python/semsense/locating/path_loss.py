"""Each receiver's gain and path-loss exponent, from readings of which many are only upper limits."""

from typing import NamedTuple

import numpy as np
import scipy

from semsense.locating.likelihood import LIMITED_DB, Readings

USUAL_EXPONENT, USUAL_SHADOWING_DB = 3.2, 7.0
RISE_M = 25.0
_EXPONENT_SPREAD = 0.6
_PRIOR_PLACES = 3.0  # how many places the usual shadowing counts for
_WEAKEST_DB = -40.0  # a receiver that hears nothing has no fitted gain, only a low one


class PathLoss(NamedTuple):
    gain_db: float
    exponent: float
    shadowing_db: float
    # What each reading says of the shadow at its place, as a Gaussian.
    residual_db: np.ndarray
    precision: np.ndarray


def spreading_db(offsets_m: np.ndarray) -> np.ndarray:
    """The path gain over that at 1 km, for an exponent of 1."""
    return -5 * np.log10(((offsets_m**2).sum(-1) + RISE_M**2) * 1e-6)


def fit_path_loss(
    spread_db: np.ndarray, readings: Readings, weights: np.ndarray, usual: float
) -> PathLoss:
    """For one receiver. Readings from one place should share a weight of 1."""
    limit = readings.below_db > readings.above_db + LIMITED_DB
    top = readings.snr_db + limit
    design = np.column_stack([np.ones_like(spread_db), spread_db])
    moments = design.T @ (design * weights[:, None])
    mean, variance, shadowing = readings.snr_db, np.zeros(len(top)), USUAL_SHADOWING_DB**2
    for _ in range(25 if limit.any() else 3):
        # Neighbouring places share their shadows, so the data count for less than their number.
        pull = np.diag([0, 10 * shadowing / _EXPONENT_SPREAD**2])
        fitted = np.linalg.solve(moments + pull, design.T @ (weights * mean) + pull @ (0, usual))
        fitted = np.clip(fitted, (_WEAKEST_DB, 1), (np.inf, 7))
        expected = design @ fitted
        squares = weights @ ((mean - expected) ** 2 + variance)
        shadowing = (squares + _PRIOR_PLACES * USUAL_SHADOWING_DB**2) / (
            weights.sum() + _PRIOR_PLACES
        )
        # The mean and variance of a Gaussian that is cut off above.
        z = (top - expected) / shadowing**0.5
        hazard = (2 / np.pi) ** 0.5 / scipy.special.erfcx(np.maximum(-z, -25) / 2**0.5)
        mean = np.where(limit, expected - shadowing**0.5 * hazard, readings.snr_db)
        variance = limit * shadowing * (1 - hazard * (z + hazard)).clip(0.01, 0.999)
    with np.errstate(divide="ignore"):
        precision = np.where(limit, 1 / variance - 1 / shadowing, 1 / readings.above_db**2)
    residual_db = (mean - expected) * np.where(limit, 1 + 1 / (shadowing * precision), 1)
    return PathLoss(fitted[0], fitted[1], shadowing**0.5, residual_db, precision)
