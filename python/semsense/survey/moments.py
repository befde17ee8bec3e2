"""Times as loggers and spreadsheets write them. The functions raise ValueError.

dateutil reads "GMT+1" as POSIX does, an hour behind, where every logger means an hour ahead. So the
zone is taken off and read here.
"""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone, tzinfo

from dateutil import parser, tz

# Hours ahead of UTC, for letters that mean one thing the world over. BST, CST and IST do not.
_LETTERS = {
    name: hours
    for hours, names in {
        0: "Z UTC UT GMT WET",
        1: "CET MEZ WEST",
        2: "CEST MESZ EET SAST",
        3: "EEST MSK",
        9: "JST",
        10: "AEST",
        11: "AEDT",
        12: "NZST",
        13: "NZDT",
        -4: "EDT",
        -6: "MDT",
        -7: "PDT",
    }.items()
    for name in names.split()
}
_OFFSET = re.compile(r"(?:UTC?|GMT|Z)?\s*([+-]?)\s*(\d\d?)(?::?(\d\d)|([.,]\d))?(?::00)?", re.I)
_CLOCK = re.compile(r"(?:\d:\d\d:\d\d|T\d{6})(?:[.,]\d+)?(?:\s*[ap]\.?m\b\.?)?", re.I)
_DAY_AND_MONTH = re.compile(r"(?:[a-z]+,? )?(\d{1,2})([-/.])(\d{1,2})[-/.]\d{2,4}(?!\d)", re.I)
_SINCE_1970 = re.compile(r"\d{9,13}([.,]\d*)?")


def heading_zone(heading: str) -> str:
    """The zone in a heading such as "Time (UTC+1)"; "" if it names none."""
    if found := re.search(r"(?:UTC|GMT)(?:\s*[+−-]\s*[\d:.]+)?", heading, re.I):
        return found[0]
    note = re.search(
        r"[(\[]\s*([A-Z]{1,4}T|MES?Z|MSK|Z|[+-]\d[\d:]*|[A-Z]\w{2,}/[\w/]{3,})\b", heading
    )
    return note[1] if note else ""


def has_date(text: str) -> bool:
    return bool(_SINCE_1970.fullmatch(text) or re.search(r"\d[-/.]\d+[-/.]\d.*:|\dT\d", text))


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """In dates such as 01/02/2027, by the other dates of their column; None if those do not tell."""
    dates = [found for found in map(_DAY_AND_MONTH.match, texts) if found]
    first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
    second = any(int(date[3]) > 12 for date in dates)
    return False if second and not any(int(d[1]) > 12 for d in dates) else first or None


def read_moment(text: str, day_first: bool | None, zone: str = "") -> datetime:
    """`zone` holds if the text names none. With neither, the result has none."""
    if _SINCE_1970.fullmatch(text):
        number = float(text.replace(",", "."))
        return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, timezone.utc)
    date = _DAY_AND_MONTH.match(text)
    if date and day_first is None and int(date[1]) != int(date[3]):
        raise ValueError("day and month could be either way round")
    if not (clock := _CLOCK.search(text)):
        raise ValueError("it has no time to the second")
    local, after = text[: clock.end()], text[clock.end() :]
    # The date may come last, or only its year, as in "Fri Jan 15 09:00:00 CET 2027".
    if rest := re.search(r"(?<![+−-])\s(\d{4}|\d+[-/.]\d+[-/.]\d+)$", after):
        if _DAY_AND_MONTH.match(rest[1]):
            text = f"{rest[1]} {text.removesuffix(rest[0])}"
            return read_moment(text, day_comes_first([text]), zone)
        local, after = f"{local} {rest[1]}", after[: rest.start()]
    try:
        moment = parser.parse(
            local, default=datetime(1, 1, 1), dayfirst=bool(date and day_first), tzinfos=_misplaced
        )
    except parser.ParserError:
        raise ValueError("its date cannot be read") from None
    if moment.year == 1:
        raise ValueError("it has no date")
    if not (zone := after.strip() or zone):
        return moment
    moment = moment.replace(tzinfo=_zone(zone))
    if tz.datetime_ambiguous(moment):
        raise ValueError(f"that hour came twice in {zone}")
    return moment


def _misplaced(name: str | None, offset_s: int | None) -> None:
    if name or offset_s is not None:
        raise ValueError("its zone must come after the time")


def _zone(text: str) -> tzinfo:
    # A name after an offset only repeats it: "GMT+0100 (CET)", "+01:00[Europe/Paris]".
    text = re.sub(r"(?<=[\dZ])\s*([(\[].*|\s[A-Z]{3,5})$", "", text.replace("−", "-"))
    text = text.strip("()[] ")
    if offset := _OFFSET.fullmatch(text):
        hours = float(offset[2] + (offset[4] or "").replace(",", ".")) + int(offset[3] or 0) / 60
        if hours <= 14:
            return timezone(timedelta(hours=-hours if offset[1] == "-" else hours))
    if text.upper() in _LETTERS:
        return timezone(timedelta(hours=_LETTERS[text.upper()]))
    if re.fullmatch(r"[A-Za-z]+(/[\w+-]+){1,2}", text) and (named := tz.gettz(text)):
        return named
    raise ValueError(f"the zone '{text[:30]}' is not clear; give its offset, as +01:00")
