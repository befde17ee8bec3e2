"""A site's known stations: those of its file, and those of its licence list."""

import logging
import re
from itertools import islice
from pathlib import Path

from pydantic import ValidationError

from semsense.errors import explain
from semsense.sheets import LOOK_AHEAD, Rows, of_width, read_table, reading
from semsense.site import Site
from semsense.site.station import Station
from semsense.units import HEMISPHERES, LEAST_HZ, hertz, side_named, split_hemisphere

log = logging.getLogger(__name__)
MOST_STATIONS = 500_000
# Headings, in lower case and with only their letters. Of several names, the first listed is used.
_NAMES = "(station)?name|station", "call(sign)?", "licen[cs]ee(name)?|(licen[cs]e)?holder"
_UNIT = "(?:in)?(?P<unit>[kmg]?hz)?"
_DEGREES = "(?:deg|degrees?|decimal|dec|dd|dms|wgs)*"
_HEADINGS = {
    "freq_hz": f"(?:tx|transmit|output|assigned|cent(?:re|er))?freq(?:uency)?{_UNIT}",
    "bandwidth_hz": f"(?:channel)?(?:bandwidth|width|bw){_UNIT}",
    "lat": f"lat(?:itude)?{_DEGREES}(?P<unit>n|s|north|south)?",
    "lon": f"(?:lon|lng|long|longitude){_DEGREES}(?P<unit>e|w|east|west)?",
    "x_m": "xm?",
    "y_m": "ym?",
    "range_m": "(?:range|radius)(?P<unit>k?m)",
    "lat_side": "n(?:or)?s|lat(?:itude)?(?:hemi|hemisphere|ref|dir|direction|ns)",
    "lon_side": "e(?:or)?w|(?:lon|long|longitude)(?:hemi|hemisphere|ref|dir|direction|ew)",
    "both_side": "hemispheres?",
}
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "?"}
_SURELY_HZ = 6e6  # a bare number between LEAST_HZ and this could be kHz
Columns = dict[str, tuple[int, str]]  # by key: the place in a row, and the heading's unit


def stations_of(site: Site) -> list[Station]:
    if Station not in site.memo:
        listed = read_licences(site.path(site.licences)) if site.licences else []
        site.memo[Station] = [*site.stations, *listed]
    return site.memo[Station]


def read_licences(path: Path) -> list[Station]:
    """A table with a name and a frequency in each row, and perhaps a position and a bandwidth."""
    with reading(path):
        rows = read_table(path)
        header, columns = _find_header(rows)
        stations, idle = [], []
        for line, cells in of_width(rows, len(header)):
            if cells == header:  # joined files repeat it
                continue
            try:
                station = _station(cells, columns)
            except ValueError as error:
                reason = explain(error) if isinstance(error, ValidationError) else error
                raise ValueError(f"line {line}: {reason}") from None
            stations.append(station) if station else idle.append(line)
            if len(stations) > MOST_STATIONS:
                raise ValueError(
                    f"it has more than {MOST_STATIONS:,} rows; keep those of your band"
                )
        if not stations:
            raise ValueError("it lists no station")
    if idle:
        log.warning("%s: %d rows have no frequency, from line %d", path, len(idle), idle[0])
    return stations


def _find_header(rows: Rows) -> tuple[list[str], Columns]:
    for line, cells in islice(rows, LOOK_AHEAD):
        plain = [re.sub("[^a-z]", "", cell.lower()) for cell in cells]
        named = [i for name in _NAMES for i, cell in enumerate(plain) if re.fullmatch(name, cell)]
        found = {
            key: [
                (i, match.groupdict().get("unit") or "")
                for i, cell in enumerate(plain)
                if (match := re.fullmatch(pattern, cell))
            ]
            for key, pattern in _HEADINGS.items()
        }
        if not (named and found["freq_hz"]):
            continue
        for key, places in found.items():
            if len(places) > 1:
                raise ValueError(f"line {line}: two columns could be {key}; keep one")
        columns = {key: places[0] for key, places in found.items() if places}
        for i, cell in enumerate(plain):
            # Passing over a position would let a stranger anywhere take the station's name.
            placed = columns.keys() & {"lat", "x_m"}
            if not placed and re.match("lat|lon|coord|position|easting|northing", cell):
                raise ValueError(
                    f"line {line}: '{cells[i][:40]}' is not understood; "
                    "give a position in two columns, lat and lon"
                )
        if columns.keys() >= {"lat", "lon"}:
            columns = {key: own for key, own in columns.items() if key not in ("x_m", "y_m")}
        return cells, columns | {"name": (named[0], "")}
    raise ValueError("its header needs a column for the name, and one for the frequency")


def _station(cells: list[str], columns: Columns) -> Station | None:
    """None for a row with no frequency, such as a note or a total below the table."""
    text = {key: cells[i] for key, (i, _) in columns.items() if cells[i].lower() not in _MISSING}
    if not re.search(r"\d", text.get("freq_hz", "")):
        return None
    name = " ".join(cells[columns["name"][0]].split())
    if re.fullmatch("(grand )?totals?:?|sum:?", name, re.I):
        return None
    if not name:
        raise ValueError("it has no name")
    values: dict[str, object] = {"name": name}
    for key, cell in text.items():
        unit = columns[key][1]
        if key in HEMISPHERES:
            sides = (text.get(f"{key}_side") or text.get("both_side") or unit).lower()
            values[key] = _with_side(cell, key, sides)
        elif key.endswith("_hz"):
            values[key] = _hertz(cell, unit, key)
        elif key.endswith("_m"):
            values[key] = cell + unit * cell[-1].isdigit()
    if values.keys() >= set(HEMISPHERES) and not re.search("[1-9]", text["lat"] + text["lon"]):
        del values["lat"], values["lon"]  # zeros stand for no position
    return Station.model_validate(values)


def _with_side(cell: str, axis: str, sides: str) -> str:
    letter = side_named(sides, axis)
    # "Longitude (E)" is also the heading of signed values.
    signed = cell.startswith(("-", "−")) and letter == HEMISPHERES[axis][0][0]
    return cell if signed or split_hemisphere(cell)[1] else f"{cell} {letter}"


def _hertz(cell: str, unit: str, key: str) -> float:
    number = hertz(cell)
    if cell[-1].isalpha():
        return number
    if unit:
        return hertz(cell + unit)
    if key == "freq_hz" and number < LEAST_HZ:
        return hertz(cell + "MHz")
    if number < (_SURELY_HZ if key == "freq_hz" else 1000):
        raise ValueError(f"what unit is '{cell[:40]}' in? Put Hz, kHz or MHz in its heading")
    return number
