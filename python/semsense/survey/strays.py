"""Values in a survey that are no measurements: a logger's code for no reading, and a wild GPS fix."""

import logging
from collections.abc import Callable

import numpy as np

log = logging.getLogger(__name__)
_FEWEST_READINGS, _FEWEST_CODES = 100, 2
_CODE_GAP_DB, _CODE_GAPS = 10.0, 2.0  # from all other readings; and in their own widest gaps
_FEWEST_PLACES, _WILD_SHARE = 20, 0.02  # at most this share of a path is taken to be wild
_WILD_SIDES = 0.5  # how far beyond the rest of the site


def codes_for_no_reading(power_db: np.ndarray) -> list[float]:
    """Such as -120 or 0: the lowest or the highest value, if it recurs and stands far from the rest."""
    values, counts = np.unique(power_db[np.isfinite(power_db)], return_counts=True)
    if counts.sum() < _FEWEST_READINGS or len(values) < 4:
        return []
    gaps_db = np.diff(values)
    least_db = max(_CODE_GAP_DB, _CODE_GAPS * gaps_db[1:-1].max())
    return [
        float(values[end])
        for end in (0, -1)
        if counts[end] >= _FEWEST_CODES and gaps_db[end] > least_db
    ]


def wild_fixes(
    places_m: np.ndarray, receivers_m: np.ndarray, name: Callable[[int], str]
) -> np.ndarray:
    """The samples in which the transmitter or a receiver is far beyond where all of them keep.

    One such would stretch every length that goes by the site's size. `name` gives a sample's.
    """
    paths_m = np.concatenate([places_m[:, None], receivers_m], axis=1)
    if len(paths_m) < _FEWEST_PLACES:
        return np.zeros(len(paths_m), bool)
    usual_m = []
    for path_m in paths_m.swapaxes(0, 1):
        ranked_m = np.sort(path_m[np.isfinite(path_m[:, 0])], axis=0)
        left_out = int(np.ceil(_WILD_SHARE * len(ranked_m))) * (len(ranked_m) > 2)
        usual_m.append(ranked_m[left_out : len(ranked_m) - left_out])
    low_m, high_m = np.percentile(np.concatenate(usual_m), (0, 100), axis=0)
    beyond_m = np.nanmax(np.maximum(low_m - paths_m, paths_m - high_m), axis=(1, 2))
    wild = beyond_m > _WILD_SIDES * (high_m - low_m).max()
    if wild.any():
        log.warning(
            "%d of %d samples are left out for a position far from all the others; "
            "the furthest, %s, is %.0f m beyond them",
            *(wild.sum(), len(wild), name(int(beyond_m.argmax())), beyond_m.max()),
        )
    return wild
