"""From a power that includes a receiver's noise to what it says of the signal."""

from typing import NamedTuple

import numpy as np

from semsense.locating.calibration import USUAL_SWELL_DB
from semsense.locating.likelihood import LIMIT_DB, Readings, only_noise

_FLOOR_PERCENTILE, _QUIET_PERCENTILES = 8, (5, 40, 90)
_WANDER_DB = 1.5  # the most that a reading of noise alone usually does
_LEAST_SWELL_DB, _MOST_SWELL_DB = 0.1, 6.0
# A swell is the larger of these shares of how far quiet readings go below the floor, and above it.
# The first is for steady noise, which has a small one. The second is for noise that
# drifts, and allows for some signal.
_OF_DIP, _OF_PEAK, _STEADY_DB = 1.85, 0.8, 1.0
_SILENT, _SILENT_EACH = 4.0, 0.3  # the surprise that noise stays under, and more for each receiver
_PLAIN_DB = 10.0
_FEWEST, _FEWEST_QUIET = 20, 12
_CLEAR_DB = 30.0
# Rounding hides noise, so a swell is at least this share of the step that powers are rounded to.
_OF_STEP, _LONGEST_STEP_DB = 0.6, 2.0


class Noise(NamedTuple):
    """Each has a value for each receiver."""

    floor_db: np.ndarray  # NaN where the readings show none
    swell_db: np.ndarray  # how far above that a reading is as likely to be signal as noise


def noise_of(power_db: np.ndarray, silent: np.ndarray | None = None) -> Noise:
    """From the `silent` samples, or from a pile of lowest readings."""
    floors, swells = np.full((2, power_db.shape[1]), np.nan)
    for r, column in enumerate(power_db.T):
        heard = np.isfinite(column)
        quiet = column[heard & silent] if silent is not None else column[:0]
        if len(quiet) >= 3:
            floors[r] = np.median(quiet)
        if heard.sum() >= _FEWEST:
            lowest, floor, above = np.percentile(column[heard], [1, _FLOOR_PERCENTILE, 15])
            if above - lowest < 2.5 * _WANDER_DB:
                floors[r], swells[r] = floors[r] if len(quiet) >= 3 else floor, above - lowest
    # The pile's lower side is all that it shows, and few readings show it roughly.
    usual_db = 2 * np.nanmedian(swells) if np.isfinite(swells).any() else USUAL_SWELL_DB
    return Noise(
        floors, np.full(len(floors), np.clip(usual_db, _least_swell_db(power_db), USUAL_SWELL_DB))
    )


def noise_where_quiet(power_db: np.ndarray, quiet: np.ndarray, before: Noise) -> Noise:
    """From the readings in which no signal is expected, for the receivers that have enough."""
    floors, swells = before.floor_db.copy(), np.full(len(before.swell_db), np.nan)
    for r in np.flatnonzero(np.isfinite(floors) & (quiet.sum(0) >= _FEWEST_QUIET)):
        low, floors[r], high = np.percentile(power_db[quiet[:, r], r], _QUIET_PERCENTILES)
        swells[r] = max(min(_OF_DIP * (floors[r] - low), _STEADY_DB), _OF_PEAK * (high - floors[r]))
    if np.isnan(swells).all():
        return before
    usual_db = np.nanmedian(swells)
    swells = np.fmax(swells, usual_db * np.where(np.isnan(swells), 1, 0.7))
    return Noise(floors, swells.clip(_least_swell_db(power_db), _MOST_SWELL_DB))


def _least_swell_db(power_db: np.ndarray) -> float:
    steps_db = np.diff(np.sort(power_db, axis=0), axis=0)
    return max(_LEAST_SWELL_DB, _OF_STEP * steps_db[steps_db > 0].min(initial=_LONGEST_STEP_DB))


def references(power_db: np.ndarray, noise: Noise) -> Noise:
    """Where a floor is unknown, a level so far down that every reading is signal."""
    lowest_db = np.fmin.reduce(power_db) - _CLEAR_DB
    return noise._replace(floor_db=np.where(np.isnan(noise.floor_db), lowest_db, noise.floor_db))


def is_silent(readings: Readings) -> np.ndarray:
    """For each sample: whether its readings are all no more than noise gives now and then."""
    surprise = -np.log(np.maximum(readings.limit, 1e-9))
    return np.nansum(surprise, -1) < _SILENT + _SILENT_EACH * np.isfinite(readings.snr_db).sum(-1)


def plainly_heard(power_db: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Those of the samples `among` in which many receivers are far above their quiet readings."""
    quiet_db = np.full(power_db.shape[1], np.nan)
    for r, column in enumerate(power_db.T):
        heard = np.isfinite(column)
        lows = [np.percentile(column[rows], 5) for rows in (heard, heard & among) if rows.any()]
        quiet_db[r] = min(lows, default=np.nan)
    above = (power_db > quiet_db + _PLAIN_DB).sum(1)
    return among & (above > np.isfinite(power_db).sum(1) // 6)


def is_steady(power_db: np.ndarray) -> bool:
    """Whether these samples vary as little as noise does, at a usual receiver."""
    columns = (column[np.isfinite(column)] for column in power_db.T)
    spreads_db = [np.ptp(np.percentile(column, [16, 84])) for column in columns if len(column) >= 3]
    return bool(spreads_db) and np.median(spreads_db) <= 2 * _WANDER_DB


def signal_db(over_db: np.ndarray) -> np.ndarray:
    """The SNR that lifts a reading this far over its floor."""
    return 10 * np.log10(10 ** (over_db / 10) - 1)


def over_floor(power_db: np.ndarray, noise: Noise) -> Readings:
    """SNRs. The likelier it is that a reading is only noise, the more it is only an upper limit."""
    over_db, wander_db = np.maximum(power_db - noise.floor_db, 0), np.minimum(noise.swell_db / 2, 1)
    faint = only_noise(over_db, noise.swell_db)
    over_db = np.hypot(over_db, wander_db)
    snr_db = signal_db(over_db)
    scale_db = (signal_db(over_db + wander_db) - snr_db) / 2
    return Readings(snr_db, scale_db + LIMIT_DB * faint, scale_db)
