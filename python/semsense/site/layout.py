"""Where a site's receivers stand, and the area that it searches, in metres."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, model_validator

from semsense.files import Table
from semsense.geo import Origin, around, check_degrees
from semsense.site.receiver import Metres

Bounds = tuple[tuple[float, float], tuple[float, float]]
Pair = tuple[float, float]


def _spread(pair: Pair) -> Pair:
    if pair[1] - pair[0] < 1:
        raise ValueError("the lower limit comes first, at least 1 m below the upper")
    return pair


class Area(Table):
    x_m: Annotated[tuple[Metres, Metres], AfterValidator(_spread)] | None = None
    y_m: Annotated[tuple[Metres, Metres], AfterValidator(_spread)] | None = None
    lat: Pair | None = None
    lon: Pair | None = None

    @model_validator(mode="after")
    def _whole(self) -> "Area":
        if set(self.model_dump(exclude_none=True)) not in ({"x_m", "y_m"}, {"lat", "lon"}):
            raise ValueError("give x_m and y_m, or lat and lon")
        for corner in self.corners:
            check_degrees(*corner)
        return self

    @property
    def corners(self) -> list[Pair]:
        """In degrees, if it is given so."""
        return [(lat, lon) for lat in self.lat or () for lon in self.lon or ()]

    def seen_from(self, origin: Origin, label: str) -> Bounds:
        """The metres that hold an area in degrees. Raises ValueError, which names `label`."""
        corners = origin.metres(np.array(self.corners), [label] * 4)
        (x0, y0), (x1, y1) = corners.min(0).tolist(), corners.max(0).tolist()
        return (x0, x1), (y0, y1)


class Layout:
    """A receiver's row is NaN until its place is known. The methods raise ValueError."""

    def __init__(
        self,
        names: Sequence[str],
        metres: dict[int, Pair],
        degrees: dict[int, Pair],
        area: Area | None,
        origin: Origin | None,
    ) -> None:
        self.names, self.origin, self._area = names, origin, area
        self.positions_m = np.full((len(names), 2), np.nan)
        in_degrees = [*degrees.values(), *(area.corners if area else ())]
        if in_degrees and not origin and (np.abs(in_degrees) <= (90, 180)).all():
            if metres or (area and area.x_m):
                raise ValueError(
                    "it mixes metres and degrees; add origin = { lat = ..., lon = ... }"
                )
            self.origin = Origin.among(np.array(in_degrees))
        for receiver, place in metres.items():
            self.positions_m[receiver] = place
        if degrees:
            self.place(degrees)
        self._check()

    def place(self, degrees: dict[int, Pair]) -> None:
        lat_lon = np.array(list(degrees.values()))
        for receiver, place in degrees.items():
            try:
                check_degrees(*place)
            except ValueError as error:
                raise ValueError(f"receiver '{self.names[receiver]}': {error}") from None
        if not self.origin:
            raise ValueError(
                "a position in degrees needs origin = { lat = ..., lon = ... } in the site file"
            )
        labels = [f"receiver '{self.names[r]}'" for r in degrees]
        self.positions_m[list(degrees)] = self.origin.metres(lat_lon, labels)

    @property
    def placed(self) -> np.ndarray:
        return np.isfinite(self.positions_m[:, 0])

    @property
    def bounds_m(self) -> Bounds:
        """The area's limits in x and y: as stated, or else around the receivers."""
        if self._area and self._area.x_m and self._area.y_m:
            return self._area.x_m, self._area.y_m
        if self._area and self.origin:
            x_m, y_m = self._area.seen_from(self.origin, "[area]")
            return _spread(x_m), _spread(y_m)
        return around(self.positions_m if self.placed.any() else np.zeros((1, 2)))

    def _check(self) -> None:
        span = np.ptp(self.positions_m[self.placed], axis=0).max() if self.placed.any() else 0
        if 0 < span < 1:
            raise ValueError(
                "its receivers are all within 1 m; x_m and y_m are metres, not degrees or km"
            )
        if max(high - low for low, high in self.bounds_m) < span / 100:
            raise ValueError("[area] is tiny beside the receivers' spread; its limits are metres")
