"""Where a survey's transmitter was over time, from a GPS logger's GPX or CSV."""

import logging
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

import numpy as np

from semsense.files import decode
from semsense.geo import Origin
from semsense.sheets import reading
from semsense.survey.columns import Columns
from semsense.survey.moments import day_comes_first, has_date, heading_zone, read_moment

log = logging.getLogger(__name__)
_LARGEST_GPX_BYTES = 64 << 20
_LONGEST_GAP_S, _STILL_M = 15.0, 20.0
_NEEDS_DEGREES = (
    "it is in degrees, and the site in metres with no origin = { lat = ..., lon = ... }"
)


@dataclass(frozen=True)
class Walk:
    times_s: np.ndarray  # UTC, rising
    places_m: np.ndarray

    def at(self, times_s: np.ndarray) -> np.ndarray:
        """[times, 2]; NaN outside the walk, and in a gap across which it moved."""
        places_m = np.stack(
            [np.interp(times_s, self.times_s, c, np.nan, np.nan) for c in self.places_m.T], 1
        )
        lost = (np.diff(self.times_s) > _LONGEST_GAP_S) & (
            np.linalg.norm(np.diff(self.places_m, axis=0), axis=1) > _STILL_M
        )
        places_m[lost[(np.searchsorted(self.times_s, times_s) - 1).clip(0, len(lost) - 1)]] = np.nan
        return places_m


def read_walk(path: Path, origin: Origin | None) -> Walk:
    with reading(path):
        times_s, places_m = (_read_gpx if path.suffix.lower() == ".gpx" else _read_csv)(
            path, origin
        )
        usable = np.isfinite(places_m[:, 0]) & np.isfinite(times_s)
        times_s, first = np.unique(times_s[usable], return_index=True)
        if len(times_s) < 2:
            raise ValueError("it needs two or more points with a time and a position")
        return Walk(times_s, places_m[usable][first])


def _read_gpx(path: Path, origin: Origin | None) -> tuple[np.ndarray, np.ndarray]:
    import gpxpy

    if origin is None:
        raise ValueError(_NEEDS_DEGREES)
    if path.stat().st_size > _LARGEST_GPX_BYTES:
        raise ValueError("it is larger than 64 MB; split it")
    try:
        gpx = gpxpy.parse(decode(path.read_bytes()))
    except gpxpy.gpx.GPXException as error:
        raise ValueError(f"not GPX: {error}") from None
    rows = np.array(
        [(_seconds(p.time), p.latitude, p.longitude) for p in gpx.walk(only_points=True) if p.time]
    ).reshape(-1, 3)
    rows = rows[rows[:, 1:].any(1)]
    return rows[:, 0], origin.metres(rows[:, 1:], [f"point {i + 1}" for i in range(len(rows))])


def _read_csv(path: Path, origin: Origin | None) -> tuple[np.ndarray, np.ndarray]:
    columns = Columns(path, ["time"])
    if origin is None and columns.in_degrees(None):
        raise ValueError(_NEEDS_DEGREES)
    blank = [""] * len(columns.lines)
    headed = heading_zone(columns.headings["time"])
    dates, zones = (columns.text.get(name, blank) for name in ("date", "zone"))
    texts = [
        f"{date} {time}".strip() if time and not has_date(time) else time
        for date, time in zip(dates, columns.text["time"], strict=True)
    ]
    day_first, times_s, zoneless = day_comes_first(texts), [], False
    for line, text, zone in zip(columns.lines, texts, zones, strict=True):
        try:
            moment = read_moment(text, day_first, headed or zone) if text else None
        except (ValueError, OverflowError) as error:
            raise ValueError(
                f"line {line}: '{text[:50]}' is not clearly one moment ({error}); "
                "write times as 2027-01-04T09:30:00Z, or as seconds since 1970"
            ) from None
        zoneless |= bool(moment and not moment.tzinfo)
        times_s.append(_seconds(moment) if moment else np.nan)
    if zoneless and "local" in columns.headings["time"].lower():
        raise ValueError('its times are local; name their zone in the heading, as "time (UTC+1)"')
    if zoneless:
        log.warning("%s: its times name no zone, and are taken as UTC", path)
    return np.array(times_s), columns.positions(origin)[0]


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)).timestamp()
