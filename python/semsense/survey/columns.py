"""Named columns of a user's table, whatever their order, case and spelling of numbers."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from semsense.geo import Origin, check_degrees
from semsense.sheets import GROUPED, LOOK_AHEAD, MISSING, number, of_width, read_table
from semsense.survey import coordinates
from semsense.units import HEMISPHERES

MOST_ROWS = 5_000_000
_HEADINGS = {
    "sample": "sample|sampleid|sampleno",
    "receiver": "receiver|receivername|receiverid|rx|sensor",
    "x_m": "xm|x|eastm|eastingm?",
    "y_m": "ym|y|northm|northingm?",
    "power_db": "(power|rss|rssi)(db|dbm|dbfs)?",
    "time": "(gps|utc|local)?(time|timestamp|datetime|utc)(utc|gmt|z|s|ms|local|iso)?",
    "date": "(gps|utc|local)?date(utc|gmt|local)?",
    "zone": "(time)?zone|tz|(utc|gmt|tz|timezone)offset(h|hours)?",
}
_BRACKETED_ZONE = re.compile(r"(time\w*)\s*[(\[].*", re.I)  # the walk reads it from the heading
_UNIT = re.compile(r"[(\[]?(db|dbm|dbfs|m|s|deg|degrees|°|utc|-|)[)\]]?", re.I)


class Columns:
    """A table with the columns `needed`, and a position. Its methods raise ValueError."""

    def __init__(self, path: Path, needed: Sequence[str]) -> None:
        rows = read_table(path)
        self._header, self._places = header, places = _find_header(rows, needed)
        self.headings = {name: header[place] for name, place in places.items()}
        self.lines: list[int] = []
        self.text: dict[str, list[str]] = {name: [] for name in places}
        # The other columns, for as long as they hold nothing but hemispheres.
        others = set(range(len(header))) - set(places.values()) if "lat" in places else set()
        self._letters: dict[int, list[str]] = {place: [] for place in others}
        seen: dict[str, str] = {}  # most cells repeat, and need be held only once
        for line, cells in of_width(rows, len(header)):
            # Joined files repeat the header, and people leave a note below.
            if cells == header or (not any(cells[1:]) and len(cells[0].split()) > 1):
                continue
            if not self.lines and all(map(_UNIT.fullmatch, cells)):
                continue  # a row of units below the header
            self.lines.append(line)
            for name, place in places.items():
                self.text[name].append(seen.setdefault(cells[place], cells[place]))
            for place in list(self._letters):
                self._keep_letter(place, cells[place], line)
            if len(self.lines) > MOST_ROWS:
                raise ValueError(f"it has more than {MOST_ROWS:,} rows; split it")

    def _keep_letter(self, place: int, cell: str, line: int) -> None:
        cell = "" if cell.lower() in MISSING else cell
        if coordinates.is_hemisphere(cell):
            self._letters[place].append(cell)
        elif coordinates.names_hemispheres(self._header[place]):
            raise ValueError(f"line {line}: '{cell[:40]}' is not a hemisphere: N, S, E or W")
        else:
            del self._letters[place]

    def names(self, name: str) -> list[str]:
        if "" in self.text[name]:
            raise ValueError(f"line {self.lines[self.text[name].index('')]} has no {name}")
        return self.text[name]

    def numbers(self, name: str, largest: float) -> np.ndarray:
        """NaN where a cell is empty."""
        cells = self.text[name]
        distinct = dict.fromkeys(cells)
        pointed = any("." in cell for cell in distinct)
        commas = [cell for cell in distinct if "," in cell]
        if (
            commas
            and not pointed
            and name in ("x_m", "y_m")
            and all(map(GROUPED.fullmatch, commas))
        ):
            line = self.lines[cells.index(commas[0])]
            raise ValueError(
                f"line {line}: is the comma in '{commas[0]}' a decimal mark? Use a point"
            )
        values = {cell: number(cell, pointed) for cell in distinct}
        for cell, value in values.items():
            if value is None or abs(value) > largest:
                line = self.lines[cells.index(cell)]
                raise ValueError(f"line {line}: '{cell[:40]}' is not a possible {name}")
        return np.array([values[cell] for cell in cells], float)

    def positions(self, origin: Origin | None) -> tuple[np.ndarray, Origin | None]:
        """[rows, 2] in metres, NaN where there is none; and `origin`, or else one that suits."""
        if not (self.in_degrees(origin)):
            places = np.stack([self.numbers("x_m", 1e8), self.numbers("y_m", 1e8)], 1)
            return places + 0 * places[:, ::-1], origin
        lat_lon = self._lat_lon()
        # A logger without a fix writes zeros.
        known = np.flatnonzero(np.isfinite(lat_lon).all(1) & lat_lon.any(1))
        places = np.full_like(lat_lon, np.nan)
        for row in known[(np.abs(lat_lon[known]) > (90, 180)).any(1)][:1]:
            try:
                check_degrees(*lat_lon[row])
            except ValueError as error:
                raise ValueError(f"line {self.lines[row]}: {error}") from None
        if len(known):
            origin = origin or Origin.among(lat_lon[known])
            places[known] = origin.metres(lat_lon[known], [f"line {self.lines[i]}" for i in known])
        return places, origin

    def _lat_lon(self) -> np.ndarray:
        cells = {axis: self._with_hemispheres(axis) for axis in HEMISPHERES}
        distinct = {axis: dict.fromkeys(filter(None, cells[axis])) for axis in cells}
        packed, columns = coordinates.looks_packed(*distinct.values()), []
        for axis in cells:
            values = {"": np.nan}
            for cell in distinct[axis]:
                try:
                    values[cell] = coordinates.coordinate(cell, axis, packed)
                except ValueError as error:
                    line = self.lines[cells[axis].index(cell)]
                    raise ValueError(f"line {line}: {error}") from None
            columns.append([values[cell] for cell in cells[axis]])
        return np.array(columns, float).T

    def _with_hemispheres(self, axis: str) -> list[str]:
        """A coordinate's cells, each with its hemisphere wherever that was written; "" if missing."""
        cells = ["" if cell.lower() in MISSING else cell for cell in self.text[axis]]
        letters = coordinates.hemisphere_column(
            self._header, self._places[axis], axis, self._letters
        )
        headed = coordinates.heading_hemisphere(self.headings[axis], axis)
        if not (letters or headed in ("s", "w")):
            return cells
        for row, letter in enumerate(letters or [headed or ""] * len(cells)):
            try:
                cells[row] = cells[row] and coordinates.with_hemisphere(cells[row], letter)
            except ValueError as error:
                raise ValueError(f"line {self.lines[row]}: {error}") from None
        return cells

    def in_degrees(self, origin: Origin | None) -> bool:
        """With both kinds of column, degrees count only beside others in degrees."""
        metres, degrees = ({a, b} <= self.text.keys() for a, b in (("x_m", "y_m"), ("lat", "lon")))
        return degrees and (origin is not None or not metres)


def _find_header(
    rows: Iterator[tuple[int, list[str]]], needed: Sequence[str]
) -> tuple[list[str], dict[str, int]]:
    best: dict[str, int] = {}
    for line, cells in islice(rows, LOOK_AHEAD):
        plain = [re.sub("[^a-z]", "", _BRACKETED_ZONE.sub(r"\1", cell).lower()) for cell in cells]
        found = {
            name: [i for i, cell in enumerate(plain) if re.fullmatch(pattern, cell)]
            for name, pattern in _HEADINGS.items()
        }
        for axis in HEMISPHERES:
            sides = (coordinates.heading_hemisphere(cell, axis) for cell in cells)
            found[axis] = [i for i, side in enumerate(sides) if side is not None]
        places = {name: at[0] for name, at in found.items() if at}
        if places.keys() >= {*needed, "x_m", "y_m"} or places.keys() >= {*needed, "lat", "lon"}:
            if len(in_utc := [i for i in found["time"] if "utc" in cells[i].lower()]) == 1:
                found["time"], places["time"] = in_utc, in_utc[0]
                dates = [i for i in found["date"] if "utc" in cells[i].lower()]
                places |= {"date": dates[0]} if dates else {}
            for name in (*needed, "x_m", "y_m", "lat", "lon"):
                if len(found[name]) > 1:
                    raise ValueError(f"line {line}: two columns could be {name}; keep one")
            return cells, places
        best = max(best, places, key=len)
    missing = [name for name in needed if name not in best] or ["x_m and y_m, or lat and lon"]
    raise ValueError(
        f"no column {missing[0]}; its header needs {', '.join(needed)}, and x_m and y_m or lat and lon"
    )
