"""A history's answers as rows, for a spreadsheet or a terminal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import chain, islice

from semsense.fusion.output import csv_header, csv_row
from semsense.history.coverage import outages
from semsense.history.occupancy import occupancy
from semsense.history.reader import History
from semsense.history.records import Entry, Query
from semsense.values import Line, Place, moment_of

_MEASURED_ROWS = 1000  # set the widths of a terminal's columns
_TIMES = "start_s", "end_s", "time_s", "last_heard_s"
_PLACE = "x_m", "y_m", "radius_m", "outside", "lat", "lon"


def transmission_rows(history: History, query: Query) -> Iterator[Sequence[object]]:
    """With the header first, and the columns of `--transmissions`."""
    receivers = history.receiver_names()
    yield csv_header(receivers)
    yield from (csv_row(entry.to_dict(), receivers) for entry in history.each(query))


def doubt(place: Place) -> str:
    text = f"{place.radius_m:.0f} m" if place.radius_m else ""
    if text and place.outside is not False:
        text += ", outside" if place.outside else ", perhaps outside"
    text += ", by time" * (place.located_by == "time")
    return text + (f", bearing {place.bearing_deg:.0f}°" if place.bearing_deg is not None else "")


def clock(time_s: float) -> str:
    return moment_of(time_s)[:21].replace("T", " ")


def lasting(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds < 99.95 else str(timedelta(0, round(seconds)))


def length(own: Entry) -> str:
    """A sweep knows only the least and the most that it can be."""
    text = lasting(own.duration_s) + "+" * bool(own.state)
    if (more_s := (own.start_doubt_s or 0) + (own.end_doubt_s or 0)) and not own.state:
        text += f" to {lasting(own.duration_s + more_s)}"
    return text


def _transmissions(history: History, query: Query) -> Iterator[Line]:
    for own in history.each(query):
        yield {
            "start (UTC)": clock(own.start_s),
            "length": length(own),
            "MHz": f"{own.freq_hz / 1e6:.4f}",
            "kHz wide": f"{own.bandwidth_hz / 1e3:.0f}",
            "track": own.track,
            "place": own.place.where(),
            "within": doubt(own.place),
            "station": own.station,
        }


def _tracks(history: History, query: Query) -> Iterator[Line]:
    for own in sorted(history.tracks(query), key=lambda record: record.track.id):
        track = own.track
        yield {
            "track": track.id,
            "freq_hz": track.freq_hz,
            "bandwidth_hz": track.bandwidth_hz,
            "first_seen": track.first_seen,
            "last_seen": track.last_seen,
            "transmissions": own.transmissions,
            "on_air_s": round(own.on_air_s, 3),
            **{key: getattr(track, key) for key in _PLACE},
            "station": track.station,
            "merged": " ".join(map(str, own.merged)),
            "note": own.note,
        }


def _plain(records: Iterable) -> Iterator[Line]:
    """With times as text."""
    for record in records:
        line: Line = {}
        for key, value in record._asdict().items():
            if key in _TIMES:
                line[key.removesuffix("_s")] = None if value is None else moment_of(value)
            else:
                line[key] = round(value, 5) if isinstance(value, float) else value
        yield line


TABLES: dict[str, Callable[[History, Query], Iterator[Line]]] = {
    "transmissions": _transmissions,
    "tracks": _tracks,
    "occupancy": lambda history, query: _plain(occupancy(history, query)),
    "outages": lambda history, query: _plain(outages(history, query)),
    "receivers": lambda history, query: _plain(history.receivers(query.until_s)),
    "health": lambda history, query: _plain(history.health(query.since_s, query.until_s)),
    "alerts": lambda history, query: _plain(history.alerts(query.since_s, query.until_s)[::-1]),
    "notices": lambda history, query: _plain(history.notices(query.since_s, query.until_s)),
}


def as_rows(lines: Iterable[Line]) -> Iterator[Sequence[object]]:
    for number, line in enumerate(lines):
        if not number:
            yield list(line)
        yield list(line.values())


def as_text(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    cells = (list(map(_cell, row)) for row in rows)
    first = list(islice(cells, _MEASURED_ROWS))
    widths = [max(map(len, column)) for column in zip(*first, strict=True)]
    for row in chain(first, cells):
        yield "  ".join(map(str.ljust, row, widths)).rstrip() + "\n"


def _cell(value: object) -> str:
    text = "-" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)
    # A terminal would obey control characters.
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
