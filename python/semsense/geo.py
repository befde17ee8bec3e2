"""Latitude and longitude (WGS 84), and the flat frame in metres that everything else uses."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from pydantic import model_validator

from semsense.files import Table

FARTHEST_M = 1000e3
_MARGIN_M = 250.0


@cache
def _ellipsoid() -> Any:
    """Not pyproj.Proj, whose thread-local context is freed between a block's calls, and then crashes."""
    import pyproj

    return pyproj.Geod(ellps="WGS84")


def check_degrees(lat: float, lon: float) -> None:
    if abs(lat) > 90 or abs(lon) > 180:
        swapped = abs(lon) <= 90 and abs(lat) <= 180
        why = "they look swapped" if swapped else "give decimal degrees"
        raise ValueError(f"latitude {lat:g} and longitude {lon:g} are impossible; {why}")


def check_position(
    x_m: float | None, y_m: float | None, lat: float | None, lon: float | None
) -> None:
    """It is in metres, in degrees, or not given."""
    given = sum(value is not None for value in (x_m, y_m)), sum(v is not None for v in (lat, lon))
    if given not in ((0, 0), (2, 0), (0, 2)):
        raise ValueError("give x_m and y_m, or lat and lon")
    if lat is not None and lon is not None:
        check_degrees(lat, lon)


class Origin(Table):
    """Where x_m and y_m are zero. x runs east and y north."""

    lat: float
    lon: float

    @model_validator(mode="after")
    def _possible(self) -> "Origin":
        check_degrees(self.lat, self.lon)
        return self

    @classmethod
    def among(cls, lat_lon: np.ndarray) -> "Origin":
        """A median that is one of the values, which holds across the date line too."""
        lat, lon = np.sort(lat_lon, axis=0)[(len(lat_lon) - 1) // 2].round(3).tolist()
        return cls(lat=lat, lon=lon)

    def _project(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        """Azimuthal equidistant: the true bearing and distance from here."""
        here = (np.full(len(lat), value).tolist() for value in (self.lon, self.lat))
        bearing, _, distance_m = _ellipsoid().inv(*here, lon.tolist(), lat.tolist())
        return np.transpose(
            [np.sin(np.radians(bearing)), np.cos(np.radians(bearing))] * np.array(distance_m)
        )

    def metres(self, lat_lon: np.ndarray, labels: Sequence[object]) -> np.ndarray:
        """[n, 2] degrees to metres. Raises ValueError, with its label, for a point that is far off."""
        places = self._project(*lat_lon.T)
        far = np.flatnonzero(~(np.hypot(*places.T) < FARTHEST_M))
        if len(far):
            lat, lon = lat_lon[far[0]]
            try:
                check_degrees(lat, lon)
            except ValueError as error:
                raise ValueError(f"{labels[far[0]]}: {error}") from None
            swapped = np.linalg.norm(self._project(*lat_lon[far[:1]].T[::-1])) < FARTHEST_M
            raise ValueError(
                f"{labels[far[0]]}: {lat:g}, {lon:g} is {np.hypot(*places[far[0]]) / 1e3:,.0f} km from "
                f"the site at {self.lat:g}, {self.lon:g}; "
                + ("latitude and longitude look swapped" if swapped else "check its signs")
            )
        return places

    def degrees(self, x_m: float, y_m: float) -> dict[str, float]:
        bearing = math.degrees(math.atan2(x_m, y_m))
        lon, lat, _ = _ellipsoid().fwd(self.lon, self.lat, bearing, math.hypot(x_m, y_m))
        return {"lat": round(lat, 6), "lon": round(lon, 6)}


def around(
    positions_m: np.ndarray, share: float = 0.25
) -> tuple[tuple[float, float], tuple[float, float]]:
    """The limits in x and y of an area around some receivers."""
    low, high = np.nanmin(positions_m, 0), np.nanmax(positions_m, 0)
    # A few close receivers hear well past their own spread, but a hall's do not hear a campus.
    span = (high - low).max()
    margin = max(span * share, min(span / 2, _MARGIN_M)) if span else _MARGIN_M
    (x0, y0), (x1, y1) = (low - margin).tolist(), (high + margin).tolist()
    return (x0, x1), (y0, y1)
