"""From an emitter's powers at the receivers to its place."""

import math
from dataclasses import replace

import numpy as np

from semsense.dsp.jit import kernel
from semsense.geo import Origin
from semsense.locating.arrivals import NO_ARRIVALS
from semsense.locating.likelihood import Readings
from semsense.locating.locator import INSIDE, OUTSIDE, locate
from semsense.locating.prior import Prior
from semsense.values import Place

# Readings that move by this share of the shadowing, as a root mean square, move a place by that
# share of its own error. That is too little to work it out again for, unless one moves by much more.
_UNCHANGED, _ONE_UNCHANGED = 0.15, 1.0
_UNHEARD_DB = 1e3


def places(
    prior: Prior,
    receivers_m: np.ndarray,
    readings: Readings,
    origin: Origin | None = None,
    arrivals: np.ndarray = NO_ARRIVALS,
) -> list[Place]:
    found = locate(prior, receivers_m, readings, arrivals)
    by = "time" if len(arrivals) else "power"
    rows = np.array([found.x_m, found.y_m, found.radius_m, found.bearing_deg]).T
    rows = rows.round(prior.decimals).tolist()
    placed = []
    for (x_m, y_m, radius_m, bearing_deg), chance in zip(rows, found.outside.tolist(), strict=True):
        outside = None if INSIDE < chance < OUTSIDE else chance >= OUTSIDE
        place = Place(
            x_m,
            y_m,
            radius_m,
            outside,
            None if math.isnan(bearing_deg) else round(bearing_deg, 1),
            located_by=by,
        )
        placed.append(mapped(place, origin))
    return placed


def mapped(place: Place, origin: Origin | None) -> Place:
    """With its degrees, if the site has any."""
    if not origin:
        return place
    degrees = origin.degrees(place.x_m, place.y_m)
    return replace(place, lat=degrees["lat"], lon=degrees["lon"])


@kernel()
def take_changed(
    before_db: np.ndarray, rows: np.ndarray, snr_db: np.ndarray, shadowing_db: float
) -> np.ndarray:
    """Which of `snr_db` differ enough from their `rows` of `before_db`. It copies those there."""
    changed = np.zeros(len(rows), np.bool_)
    for e, row in enumerate(rows):
        now_db, squares, most = snr_db[e].copy(), 0.0, 0.0
        for r in range(len(now_db)):
            now_db[r] = _UNHEARD_DB if np.isnan(now_db[r]) else now_db[r]
            square = (now_db[r] - before_db[row, r]) ** 2
            squares, most = squares + square, max(most, square)
        if max(squares / len(now_db) / _UNCHANGED**2, most / _ONE_UNCHANGED**2) >= shadowing_db**2:
            changed[e], before_db[row] = True, now_db
    return np.nonzero(changed)[0]


class Placer:
    """Remembers the place of each of its rows, for as long as the row's readings stay the same."""

    def __init__(self, rows: int, receivers: int) -> None:
        self._powers_db = np.full((rows, receivers), np.inf)
        self._places: dict[int, Place] = {}
        self._prior: Prior | None = None

    def place(
        self,
        prior: Prior,
        receivers_m: np.ndarray,
        origin: Origin | None,
        rows: np.ndarray,
        readings: Readings,
    ) -> list[Place]:
        """Each of `rows` appears once."""
        if prior is not self._prior:
            self._prior, self._shadowing_db = prior, float(np.min(prior.shadowing_db))
            self._powers_db.fill(np.inf)
        stale = take_changed(self._powers_db, rows, readings.snr_db, self._shadowing_db)
        if len(stale):
            found = places(prior, receivers_m, readings.rows(stale), origin)
            self._places.update(zip(rows[stale].tolist(), found, strict=True))
        return [self._places[row] for row in rows.tolist()]
