"""The shape of a receiver's noise floor, under signals that never go away.

A floor is smooth: level or tilted, and falling toward both edges. Signals are steps above it.
"""

import numpy as np
import scipy

_POWERS = (2, 4, 8, 16, 32)
_KNEES = (0.6, 0.7, 0.8, 0.87, 0.94)
_CEILINGS_DB = (1.0, 3.0, 7.0, 15.0, np.inf)


def fit_floor_db(
    across: np.ndarray, quiet_db: np.ndarray, tolerance_db: np.ndarray | float
) -> np.ndarray:
    """The floor at each point, from the lowest level seen there. `across` runs from -1 to 1."""
    away = np.abs(across)
    droops = [*(away**p for p in _POWERS), *(np.maximum(away - k, 0) / (1 - k) for k in _KNEES)]
    one = np.ones_like(across)
    basis = np.stack([one, -one, across, -across, *(-d for d in droops)], 1)
    # A slight pull toward flat, for the stretches where no floor shows.
    pull = np.diag([0, 0, 0.3, 0.3, *[0.02] * len(droops)])
    bottom_db = np.quantile(quiet_db, 0.1)
    level_db = quiet_db - bottom_db

    # A level that rests on few slots must not pull the rest.
    weight = np.min(tolerance_db) / np.broadcast_to(tolerance_db, level_db.shape)

    def fit(kept: np.ndarray) -> np.ndarray:
        rows = np.vstack([(basis * weight[:, None])[kept], pull])
        target = np.concatenate([(level_db * weight)[kept], np.zeros(len(pull))])
        return basis @ scipy.optimize.nnls(rows, target, maxiter=500)[0]

    def score(floor_db: np.ndarray) -> float:
        above = (level_db - floor_db) / tolerance_db
        # A curve along the tops of equal signals explains many points too, but not the lowest.
        return (
            np.sum(np.abs(above) <= 1)
            - 3 * np.sum(above < -2)
            - 10 * np.sum((level_db <= 0) & (above > 2))
        )

    # The flat candidate bounds the harm of a fit that peels its way down to one low point.
    candidates, tried = (
        [np.full_like(level_db, np.median(level_db[level_db < 2 * np.min(tolerance_db)]))],
        0,
    )
    for ceiling_db in _CEILINGS_DB:
        kept = level_db <= ceiling_db
        if kept.sum() == tried:
            continue
        tried = kept.sum()
        # Peel off what stands above the fit, then take back all that the result explains.
        for _ in range(12):
            above = level_db - (floor_db := fit(kept))
            peeled = kept & (above <= np.maximum(tolerance_db, above[kept].max() / 3))
            if peeled.sum() in (kept.sum(), 0):
                break
            kept = peeled
        for _ in range(3):
            close = np.abs(level_db - floor_db) <= tolerance_db
            floor_db = fit(close) if close.any() else floor_db
        candidates.append(floor_db)
    return max(reversed(candidates), key=score) + bottom_db
