"""A plain baseline for a calibration: the mean place of the survey's samples that read most alike."""

import numpy as np

from semsense.survey.fitting import home
from semsense.survey.tables import PowerTable

NEIGHBOURS = 1, 3, 10, 30


def nearest_places(
    walked: PowerTable, places_m: np.ndarray, table: PowerTable
) -> dict[int, np.ndarray]:
    """For each count of NEIGHBOURS, a place for each of the table's samples.

    Only receivers that stood still are compared, on the readings that both samples have.
    """
    side_m = np.ptp(places_m, axis=0).max()
    names = [
        name
        for name, path_m in zip(walked.receivers, walked.receivers_m.swapaxes(0, 1), strict=True)
        if name in table.receivers
        and len(known_m := path_m[np.isfinite(path_m[:, 0])])
        and home(known_m, side_m)
    ]
    known_db, new_db = (
        own.power_db[:, list(map(own.receivers.index, names))] for own in (walked, table)
    )
    nearest = []
    for row_db in new_db:
        squares = (known_db - row_db) ** 2
        shared = np.isfinite(squares).sum(1)
        apart = np.where(2 * shared > shared.max(), np.nansum(squares, 1) / shared.clip(1), np.inf)
        nearest.append(np.argsort(apart)[: max(NEIGHBOURS)])
    return {count: places_m[np.array(nearest)[:, :count]].mean(1) for count in NEIGHBOURS}
