"""Where a survey's transmitter was over time, from a GPS logger's GPX or CSV."""

import re
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
from dateutil import parser

from semsense.geo import Origin
from semsense.survey.columns import Columns, reading

_LARGEST_GPX_BYTES = 64 << 20
_LONGEST_GAP_S, _STILL_M = 15.0, 20.0
_NEEDS_DEGREES = (
    "it is in degrees, and the site in metres with no origin = { lat = ..., lon = ... }"
)
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[-/](\d{1,2})[-/]\d{2,4}(?!\d)")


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
        gpx = gpxpy.parse(path.read_text(encoding="utf-8-sig"))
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
    dates = columns.text.get("date", [""] * len(columns.lines))
    times_s = []
    for line, date, time in zip(columns.lines, dates, columns.text["time"], strict=True):
        try:
            times_s.append(_parse_time(f"{date} {time}".strip()) if time else np.nan)
        except (ValueError, OverflowError):
            raise ValueError(
                f"line {line}: '{f'{date} {time}'.strip()[:40]}' is not clearly one moment; "
                "write times as 2027-01-04T09:30:00Z, or as seconds since 1970"
            ) from None
    return np.array(times_s), columns.positions(origin)[0]


def _parse_time(text: str) -> float:
    if re.fullmatch(r"\d{9,13}([.,]\d*)?", text):
        number = float(text.replace(",", "."))
        return number / 1000 if number > 1e11 else number
    if (
        (numbers := _DAY_AND_MONTH.match(text))
        and int(numbers[1]) != int(numbers[2])
        and max(map(int, numbers.groups())) <= 12
    ):
        raise ValueError("ambiguous")
    day_first = bool(re.match(r"\d{1,2}\.\d{1,2}\.", text))
    moment = parser.parse(text, default=datetime(1, 1, 1), dayfirst=day_first, tzinfos=_zone)
    if moment.year == 1 or not re.search(r"\d:\d\d:\d\d|T\d{6}", text):
        raise ValueError("no date, or no seconds")
    return _seconds(moment)


def _zone(name: str | None, offset_s: int | None) -> int:
    if name and offset_s is None:
        raise ValueError("a zone's letters are ambiguous")
    return offset_s or 0


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)).timestamp()
