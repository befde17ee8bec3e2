"""The level above which a measured power is a signal, from the spread of the noise itself.

A mean of k noise powers follows a gamma distribution of shape k. A tool that does not average has
k = 1, and its noise spreads over tens of dB. Signals only add power, so the fit is to the low values.
"""

import numpy as np
import scipy

ABOVE_FLOOR_DB = 6.0  # the least, over the quietest tenth
_FALSE_ALARM = 1e-3
_FEWEST, _MOST = 50, 200_000  # values to fit
_BINS, _ROUNDS = 24, 4
_SHAPES = np.geomspace(1, 64, 25)[:, None, None]
_MEANS_DB = np.arange(-3, 16, 0.1)[:, None]  # over the quietest tenth
_FITTED = 0.8  # the share of the noise that a round looks at, by the fit of the round before
_STRAY = 1e-3  # the share of values that may be anything


def noise_threshold_db(values_db: np.ndarray, looks: int = 1) -> float:
    """Noise passes it in about one of a thousand slots, where a slot has `looks` values."""
    if len(values_db) > _MOST:
        values_db = np.random.default_rng(0).choice(values_db, _MOST)
    floor_db = float(np.quantile(values_db, 0.1))
    above_db = np.sort(values_db.astype(float) - floor_db)
    top_db, shape, mean_db = ABOVE_FLOOR_DB, None, 0.0
    for _ in range(_ROUNDS):
        low_db = above_db[: np.searchsorted(above_db, top_db)]
        if len(low_db) < _FEWEST or not (fit := _fit(low_db, top_db)):
            break
        shape, mean_db = fit
        # No more than 3 dB further at a time, so that one poor fit does not take in the signals.
        top_db = min(top_db + 3, max(mean_db + _quantile_db(shape, _FITTED), 2.0))
    if shape is None:
        return floor_db + ABOVE_FLOOR_DB
    return floor_db + max(mean_db + _quantile_db(shape, 1 - _FALSE_ALARM / looks), ABOVE_FLOOR_DB)


def _fit(low_db: np.ndarray, top_db: float) -> tuple[float, float] | None:
    """The likeliest shape and mean for sorted values, of which all above `top_db` were cut off."""
    # Edges lie between values, since many tools round to whole dB.
    levels = np.unique(low_db)
    between = np.append((levels[1:] + levels[:-1]) / 2, top_db)
    at = np.searchsorted(levels, low_db[np.linspace(0, len(low_db) - 1, _BINS + 1)[1:].astype(int)])
    edges_db = between[np.unique(at)]
    if len(edges_db) < 4:
        return None
    counts = np.diff(np.searchsorted(low_db, edges_db), prepend=0)
    below = scipy.special.gammainc(_SHAPES, _SHAPES * 10 ** ((edges_db - _MEANS_DB) / 10))
    shares = np.diff(below, prepend=0) / (below[..., -1:] + 1e-300)
    likelihood = np.log(shares + _STRAY / len(counts)) @ counts
    shape, mean = np.unravel_index(likelihood.argmax(), likelihood.shape)
    return float(_SHAPES.ravel()[shape]), float(_MEANS_DB.ravel()[mean])


def _quantile_db(shape: float, share: float) -> float:
    """Over the mean."""
    return float(10 * np.log10(scipy.special.gammaincinv(shape, share) / shape))
