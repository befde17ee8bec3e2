"""Named columns of a user's table, whatever their order, case and spelling of numbers."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

from semsense.errors import SemsenseError
from semsense.geo import Origin, check_degrees
from semsense.sheets import LOOK_AHEAD, read_rows

MOST_ROWS = 5_000_000
_HEADINGS = {
    "sample": "sample|sampleid|sampleno",
    "receiver": "receiver|receivername|receiverid|rx|sensor",
    "x_m": "xm|x|eastm|eastingm?",
    "y_m": "ym|y|northm|northingm?",
    "lat": "(lat|latitude)(deg)?",
    "lon": "(lon|lng|long|longitude)(deg)?",
    "power_db": "(power|rss|rssi)(db|dbm|dbfs)?",
    "time": "(time|timestamp|datetime|utc)(utc|s)?",
    "date": "date(utc)?",
}
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "?", "-inf"}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Puts whatever goes wrong with a file in the user's terms."""
    try:
        yield
    except OSError as error:
        raise SemsenseError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SemsenseError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
    except (ValueError, csv.Error) as error:
        raise SemsenseError(f"{path}: {error}") from None


class Columns:
    """A table with the columns `needed`, and a position. Its methods raise ValueError."""

    def __init__(self, path: Path, needed: Sequence[str]) -> None:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = read_rows(file)
            header, places = _find_header(rows, needed)
            self.lines: list[int] = []
            self.text: dict[str, list[str]] = {name: [] for name in places}
            seen: dict[str, str] = {}  # most cells repeat, and need be held only once
            for line, cells in rows:
                if any(cells[len(header) :]):
                    raise ValueError(
                        f"line {line} has {len(cells)} values, and the header {len(header)}"
                    )
                # Joined files repeat the header, and people leave a note below.
                if cells == header or (not any(cells[1:]) and len(cells[0].split()) > 1):
                    continue
                cells += [""] * (len(header) - len(cells))
                self.lines.append(line)
                for name, place in places.items():
                    self.text[name].append(seen.setdefault(cells[place], cells[place]))
                if len(self.lines) > MOST_ROWS:
                    raise ValueError(f"it has more than {MOST_ROWS:,} rows; split it")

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
            and all(map(_GROUPED.fullmatch, commas))
        ):
            line = self.lines[cells.index(commas[0])]
            raise ValueError(
                f"line {line}: is the comma in '{commas[0]}' a decimal mark? Use a point"
            )
        values = {cell: _number(cell, pointed) for cell in distinct}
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
        lat_lon = np.stack([self.numbers("lat", 1e12), self.numbers("lon", 1e12)], 1)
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

    def in_degrees(self, origin: Origin | None) -> bool:
        """With both kinds of column, degrees count only beside others in degrees."""
        metres, degrees = ({a, b} <= self.text.keys() for a, b in (("x_m", "y_m"), ("lat", "lon")))
        return degrees and (origin is not None or not metres)


def _find_header(
    rows: Iterator[tuple[int, list[str]]], needed: Sequence[str]
) -> tuple[list[str], dict[str, int]]:
    best: dict[str, int] = {}
    for line, cells in islice(rows, LOOK_AHEAD):
        plain = [re.sub("[^a-z]", "", cell.lower()) for cell in cells]
        found = {
            name: [i for i, cell in enumerate(plain) if re.fullmatch(pattern, cell)]
            for name, pattern in _HEADINGS.items()
        }
        places = {name: at[0] for name, at in found.items() if at}
        if places.keys() >= {*needed, "x_m", "y_m"} or places.keys() >= {*needed, "lat", "lon"}:
            for name in (*needed, "x_m", "y_m", "lat", "lon"):
                if len(found[name]) > 1:
                    raise ValueError(f"line {line}: two columns could be {name}; keep one")
            return cells, places
        best = max(best, places, key=len)
    missing = [name for name in needed if name not in best] or ["x_m and y_m, or lat and lon"]
    raise ValueError(
        f"no column {missing[0]}; its header needs {', '.join(needed)}, and x_m and y_m or lat and lon"
    )


def _number(cell: str, pointed: bool) -> float | None:
    text = re.sub(r"[\s'’]|(dbm?|dbfs|m|°)$", "", cell.lower().replace("−", "-"))  # noqa: RUF001
    if text in _MISSING:
        return np.nan
    if "," in text:
        # The last mark is the decimal one; a lone comma groups thousands only beside points.
        grouping = text.rfind(".") > text.rfind(",") or (pointed and _GROUPED.fullmatch(text))
        text = text.replace(",", "") if grouping else text.replace(".", "").replace(",", ".")
    try:
        return float(text)
    except ValueError:
        return None
