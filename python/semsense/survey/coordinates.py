"""Latitudes and longitudes of a table, whose hemispheres may stand in cells, columns or headings."""

import re
from collections.abc import Iterable, Sequence

from semsense.units import HEMISPHERES, degrees, side_named, split_hemisphere

_NAMES = {"lat": "lat|latitude", "lon": "lon|lng|long|longitude"}
_NOT_A_PLACE = re.compile("head|course|bearing|wind|antenna|facing|azimuth|receiver|name")
_SIDES = re.compile(
    "(gps)?(lat|latitude|lon|lng|long|longitude)?"
    "(hemi|hemisphere|n(or)?s|e(or)?w|northsouth|eastwest)(indicator)?"
    "|(gps)?(lat|latitude|lon|lng|long|longitude)(ref|dir|direction)"
)
_PACKED = re.compile(r"(\d*?)(\d{1,2}(?:[.,]\d*)?)")  # NMEA's ddmm.mmm


def heading_hemisphere(heading: str, axis: str) -> str | None:
    """None if the heading is not this coordinate's; else its letter, as in "Longitude (°W)", or ""."""
    words = re.sub("[^a-z]+", " ", heading.lower()).strip()
    sides = "|".join(f"{word}|{word[0]}" for word in HEMISPHERES[axis])
    units = "deg|degs|degree|degrees|decimal|dec|dd|dm|dms|ddm|wgs"
    match = re.fullmatch(rf"(?:gps ?)?(?:{_NAMES[axis]})(?: ?(?:{units}))*(?: ({sides}))?", words)
    return match and (match[1] or "")[:1]


def names_hemispheres(heading: str) -> bool:
    return bool(_SIDES.fullmatch(re.sub("[^a-z]", "", heading.lower())))


def is_hemisphere(cell: str) -> bool:
    return bool(re.fullmatch("north|south|east|west|[ns][/ ]?[ew]|[nsew]|", cell.lower()))


def hemisphere_column(
    header: Sequence[str], place: int, axis: str, letters: dict[int, list[str]]
) -> list[str] | None:
    """Each row's letter for the coordinate at `place`, from the columns that hold only letters."""
    positive, negative = HEMISPHERES[axis]
    for column in sorted(letters, key=lambda column: abs(column - place - 0.5)):
        sides = {cell: side_named(cell.lower(), axis) for cell in dict.fromkeys(letters[column])}
        heading = re.sub("[^a-z]", "", header[column].lower())
        if not any(sides.values()) or any(cell and not side for cell, side in sides.items()):
            continue
        # Whole words under some other heading may be the names of places.
        terse = not heading or all(len(cell) < 3 for cell in sides)
        beside = terse and abs(column - place) == 1 and not _NOT_A_PLACE.search(heading)
        if beside or names_hemispheres(heading):
            return [sides[cell] for cell in letters[column]]
        if negative[0] in sides.values() and not _NOT_A_PLACE.search(heading):
            raise ValueError(
                f"is column '{header[column][:40]}' the hemisphere of {axis}? If so, name it "
                f"{positive[0]}/{negative[0]}; if not, remove it"
            )
    return None


def looks_packed(lats: Iterable[str], lons: Iterable[str]) -> bool:
    """Whether they are degrees and minutes run together, as NMEA writes them beside a letter."""
    for cells, largest in ((lats, 99), (lons, 180)):
        for angle, letter in map(split_hemisphere, cells):
            if letter and _PACKED.fullmatch(angle):
                whole = re.split("[.,]", angle)[0]
                if len(whole) > 3 or int(whole) > largest:
                    return True
    return False


def coordinate(cell: str, axis: str, packed: bool) -> float:
    angle, letter = split_hemisphere(cell)
    if packed and (match := _PACKED.fullmatch(angle)):
        cell = f"{match[1] or 0} {match[2]} {letter}"
    return degrees(cell, axis)


def with_hemisphere(cell: str, letter: str) -> str:
    """The cell, with the letter that its row or heading gives it."""
    angle, own = split_hemisphere(cell)
    if not (own or letter or angle.startswith("-")) and re.search("[1-9]", angle):
        raise ValueError(f"'{cell[:40]}' has no hemisphere, and other rows do")
    if own and letter and own != letter:
        raise ValueError(f"'{cell[:40]}' is in another hemisphere than its row says")
    return cell if own or not letter else f"{cell} {letter.upper()}"
