"""From an emitter's powers at the receivers to its place."""

import math
from dataclasses import replace

import numpy as np

from semsense.geo import Origin
from semsense.locating.arrivals import NO_ARRIVALS
from semsense.locating.locator import INSIDE, OUTSIDE, Readings, locate
from semsense.locating.prior import Prior
from semsense.values import Place

_UNCHANGED = 0.15  # of the shadowing: a reading that moves less gives the same place


def places(
    prior: Prior,
    receivers_m: np.ndarray,
    readings: Readings,
    origin: Origin | None = None,
    arrivals: np.ndarray = NO_ARRIVALS,
) -> list[Place]:
    found = locate(prior, receivers_m, readings, arrivals)
    by = "time" if len(arrivals) else "power"
    rows = np.array([found.x_m, found.y_m, found.radius_m, found.bearing_deg]).T.round(1).tolist()
    placed = []
    for (x_m, y_m, radius_m, bearing_deg), chance in zip(rows, found.outside.tolist(), strict=True):
        outside = None if INSIDE < chance < OUTSIDE else chance >= OUTSIDE
        place = Place(
            x_m,
            y_m,
            radius_m,
            outside,
            None if math.isnan(bearing_deg) else bearing_deg,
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
            self._prior, self._tolerance_db = prior, _UNCHANGED * np.min(prior.shadowing_db)
            self._powers_db.fill(np.inf)
        powers_db = np.nan_to_num(readings.snr_db, nan=1e3) + 1e4 * (readings.below_db > 30)
        stale = np.flatnonzero(
            np.abs(powers_db - self._powers_db[rows]).max(1) >= self._tolerance_db
        )
        if len(stale):
            self._powers_db[rows[stale]] = powers_db[stale]
            found = places(prior, receivers_m, readings.rows(stale), origin)
            self._places.update(zip(rows[stale].tolist(), found, strict=True))
        return [self._places[row] for row in rows.tolist()]
