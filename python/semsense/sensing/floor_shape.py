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

    def fit(kept: np.ndarray) -> np.ndarray:
        target = np.concatenate([level_db[kept], np.zeros(len(pull))])
        return basis @ scipy.optimize.nnls(np.vstack([basis[kept], pull]), target, maxiter=500)[0]

    best, best_score, tried = np.zeros_like(level_db), -np.inf, 0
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
        above = level_db - floor_db
        # A curve along the tops of equal signals explains many points too, but not the lowest.
        wrong = (above < -2 * tolerance_db) * 3 + (
            (level_db <= 0) & (above > 2 * tolerance_db)
        ) * 10
        score = np.sum(np.abs(above) <= tolerance_db) - wrong.sum()
        if score > best_score:
            best, best_score = floor_db, score
    return best + bottom_db
