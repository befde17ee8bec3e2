"""Whether a table's readings are still on the scale that its calibration was fitted to."""

import logging

import numpy as np

from semsense.survey import levels

log = logging.getLogger(__name__)
_MOVED_DB, _MOVED_SWELLS = 4.0, 2.0  # a floor drifts by less than both
_ALIKE_DB, _ALIKE_SHARE = 2.0, 0.8
_FEWEST_ALIKE = 8  # fewer receivers may hear one transmitter equally, by chance
_FEW_SHARE = 0.2


def present_floors(
    names: list[str], shown_db: np.ndarray, fitted: levels.Noise, seen: np.ndarray
) -> np.ndarray:
    """The calibration's floors, moved where the table plainly shows other ones. It tells of each.

    `shown_db` is where each receiver's lowest readings pile up, or NaN. `seen` says whose floor
    the survey saw. A pile above the floor may be a transmitter that is always on, but none of
    those is equally loud everywhere.
    """
    moves_db = np.where(seen, shown_db - fitted.floor_db, np.nan)
    known, least_db = np.isfinite(moves_db), np.maximum(_MOVED_DB, _MOVED_SWELLS * fitted.swell_db)
    if not known.any():
        return fitted.floor_db
    usual_db, common_db = float(np.median(moves_db[known])), 0.0
    alike = np.mean(np.abs(moves_db[known] - usual_db) < _ALIKE_DB) >= _ALIKE_SHARE
    if alike and known.sum() >= _FEWEST_ALIKE and abs(usual_db) > np.median(least_db):
        common_db = usual_db
        log.warning(
            "the noise floors are all %+.1f dB from the survey's, so the readings are taken to "
            "be on another scale",
            common_db,
        )
    moves_db -= common_db
    lower, higher = moves_db < -least_db, moves_db > least_db
    for r in np.flatnonzero(lower):
        log.warning(
            "receiver '%s' reads %.0f dB under its noise floor in the survey, so its gain is taken "
            "to have fallen",
            *(names[r], -moves_db[r]),
        )
    for r in np.flatnonzero(higher) if alike or higher.sum() <= _FEW_SHARE * known.sum() else ():
        log.warning(
            "receiver '%s' stays %.0f dB over its noise floor in the survey. That counts as a "
            "transmitter near it; if its gain has changed, leave it out or calibrate again",
            *(names[r], moves_db[r]),
        )
    return fitted.floor_db + common_db + np.where(lower, moves_db, 0)
