"""From a power that includes a receiver's noise to what it says of the signal."""

import numpy as np

from semsense.locating.likelihood import LIMIT_DB, Readings

_FLOOR_PERCENTILE = 8
_WANDER_DB = 1.5  # of a reading of noise alone
_SPIKE_DB = 6.0  # the SNR that noise seems to have at its worst
_PLAIN_DB = 10.0
_FEWEST = 20
_CLEAR_DB = 30.0


def noise_floors(power_db: np.ndarray, silent: np.ndarray | None = None) -> np.ndarray:
    """Each receiver's floor, from the `silent` samples or from a pile of lowest readings.

    It is NaN where the readings show none.
    """
    floors = np.full(power_db.shape[1], np.nan)
    for r, column in enumerate(power_db.T):
        heard = np.isfinite(column)
        quiet = column[heard & silent] if silent is not None else column[:0]
        if len(quiet) >= 3:
            floors[r] = np.median(quiet)
        elif heard.sum() >= _FEWEST:
            lowest, floor, above = np.percentile(column[heard], [1, _FLOOR_PERCENTILE, 15])
            floors[r] = floor if above - lowest < 2.5 * _WANDER_DB else np.nan
    return floors


def references(power_db: np.ndarray, floors_db: np.ndarray) -> np.ndarray:
    """The floors; where one is unknown, a level so far down that every reading is signal."""
    return np.where(np.isnan(floors_db), np.fmin.reduce(power_db) - _CLEAR_DB, floors_db)


def is_silent(readings: Readings) -> np.ndarray:
    """For each sample: whether its readings are all no more than noise gives now and then."""
    snr_db = np.where(readings.below_db < LIMIT_DB, readings.snr_db, -np.inf)
    heard = np.isfinite(readings.snr_db).sum(-1)
    return ~(snr_db > _SPIKE_DB).any(-1) & ((snr_db > 0).sum(-1) <= heard // 6 + 1)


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


def over_floor(power_db: np.ndarray, floors_db: np.ndarray) -> Readings:
    """SNRs. A reading near the floor is only an upper limit."""
    over_db = power_db - floors_db
    low, high = (
        10 * np.log10(np.maximum(10 ** ((over_db + side) / 10) - 1, least))
        for side, least in ((-_WANDER_DB, 1e-3), (_WANDER_DB, 0.25))
    )
    limit = low < -10
    scale = np.where(limit, 1.0, (high - low) / 4)
    return Readings(
        np.where(limit, high - 1, (low + high) / 2), np.where(limit, LIMIT_DB, scale), scale
    )
