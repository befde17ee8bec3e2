"""A report in one HTML file, with no script and nothing to fetch, that prints as it looks."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import timezone
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from matplotlib import dates, ticker

from semsense.history import coverage, tables
from semsense.history.reader import History
from semsense.history.records import Entry, Query, Setup, TrackRecord
from semsense.history.schema import RELEASE
from semsense.locating.placer import mapped
from semsense.values import Line, Place

MOST_ROWS, MOST_TRACKS, MOST_DRAWN = 2000, 200, 12
_COLOURS = "#0072b2 #d55e00 #009e73 #cc79a7 #7b5cc7 #a67c00 #008ba3 #8c564b #c2185b #558b2f #455a64 #e08214"
_WIDTH, _HEIGHT = 760, 520  # of the map; the first is also the timeline's, in its own pixels
_DAY_S = 86400


@dataclass
class _Emitter:
    """A track, by its transmissions in the report."""

    last: Entry
    first_s: float
    count: int = 0
    on_air_s: float = 0.0
    columns: set[int] = field(default_factory=set)  # of the timeline
    places: list[Entry] = field(default_factory=list)
    colour: str | None = None
    record: TrackRecord | None = None


def report(history: History, query: Query) -> Iterator[str]:
    since_s, until_s = history.window(query)
    scale = _WIDTH / max(until_s - since_s, 1e-6)

    def column(time_s: float) -> float:
        return round(min(max((time_s - since_s) * scale, 0), _WIDTH), 2)

    emitters: dict[int, _Emitter] = {}
    rows: list[Entry] = []
    for entry in history.each(query):
        own = emitters.setdefault(entry.track, _Emitter(entry, entry.start_s))
        own.last, own.count = entry, own.count + 1
        own.on_air_s += min(entry.end_s, until_s) - max(entry.start_s, since_s)
        first = min(int(column(entry.start_s)), _WIDTH - 1)
        own.columns.update(range(first, max(math.ceil(column(entry.end_s)), first + 1)))
        if len(rows) < MOST_ROWS:
            rows.append(entry)
            own.places.append(entry)
    listed = sorted(emitters.values(), key=lambda own: -own.on_air_s)[:MOST_TRACKS]
    for own in listed:
        own.record = history.track(own.last.track)
    drawn = listed[:MOST_DRAWN]
    for own, colour in zip(drawn, _COLOURS.split(), strict=False):
        own.colour = colour
    setup, outages = (
        history.setup(until_s),
        coverage.outages(history, replace(query, since_s=since_s, until_s=until_s)),
    )
    page = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page.filters |= {
        own.__name__: own for own in (tables.clock, tables.lasting, Place.where, tables.doubt)
    }
    page.filters |= {"mhz": lambda hz: f"{hz / 1e6:.4f}", "column": column, "bars": _bars}
    return page.from_string((files(__package__) / "report.html").read_text("utf-8")).generate(
        asked=_asked(query),
        since_s=since_s,
        until_s=until_s,
        made_s=time.time(),
        version=RELEASE,
        total=sum(own.count for own in emitters.values()),
        tracks=len(emitters),
        listed=listed,
        drawn=drawn,
        rows=rows,
        outages=outages,
        unknown_s=sum(outage.end_s - outage.start_s for outage in outages),
        setup=setup,
        changed=setup and _places(setup) != _places(history.setup(since_s)),
        receivers=_receivers(history, setup, since_s, until_s),
        map=setup and _Map(history, setup, drawn),
        ticks=_ticks(since_s, until_s),
        width=_WIDTH,
        height=_HEIGHT,
    )


def _places(setup: Setup | None) -> object:
    return setup and (setup.receivers_m, setup.origin, setup.calibrated)


def _asked(query: Query) -> str:
    parts = ["Transmissions" if not query.unknown else "Transmissions of no known station"]
    if band := query.band:
        upper = f" to {band.high_hz / 1e6:.9g}" if band.width_hz else ""
        parts.append(f"on {band.low_hz / 1e6:.9g}{upper} MHz")
    parts += [f"of {query.station}"] * (query.station is not None)
    parts += [f"of track {query.track}"] * (query.track is not None)
    return " ".join(parts)


def _bars(columns: set[int]) -> list[tuple[int, int]]:
    """The start and length of each run of them."""
    starts = sorted(column for column in columns if column - 1 not in columns)
    ends = sorted(column + 1 for column in columns if column + 1 not in columns)
    return [(start, end - start) for start, end in zip(starts, ends, strict=True)]


def _ticks(since_s: float, until_s: float) -> list[tuple[float, str]]:
    if until_s - since_s < 4:
        return [(since_s, tables.clock(since_s)[11:])]
    locator = dates.AutoDateLocator(timezone.utc, minticks=3, maxticks=9)
    days = locator.tick_values(*dates.num2date([since_s / _DAY_S, until_s / _DAY_S]))
    span_s = until_s - since_s
    form = "%H:%M:%S" if span_s < 600 else "%H:%M" if span_s < _DAY_S else "%d %b %H:%M"
    form = "%Y-%m-%d" if span_s > 4 * _DAY_S else form
    ticks = (round(day * _DAY_S) for day in days)
    return [(at, time.strftime(form, time.gmtime(at))) for at in ticks if since_s <= at <= until_s]


def _receivers(history: History, setup: Setup | None, since_s: float, until_s: float) -> list[Line]:
    if not setup:
        return []
    judged_s, heard_s = dict[str, float](), dict[str, float]()
    problems: dict[str, Counter[str]] = {name: Counter() for name in setup.receivers_m}
    for own in history.health(since_s, until_s):
        seconds = min(own.end_s, until_s) - max(own.start_s, since_s)
        judged_s[own.name] = judged_s.get(own.name, 0) + seconds
        heard_s[own.name] = heard_s.get(own.name, 0) + seconds * (1 - own.loss)
        if own.problem and own.name in problems:
            problems[own.name].update({own.problem: seconds})
    return [
        {
            "name": name,
            "place": at and mapped(Place(*at), setup.origin),
            "share": heard_s[name] / judged_s[name] if judged_s.get(name) else None,
            "problems": problems[name].most_common(3),
        }
        for name, at in setup.receivers_m.items()
    ]


class _Map:
    """In the frame of one setup, around its receivers and the emitters that are not far away."""

    def __init__(self, history: History, setup: Setup, emitters: list[_Emitter]) -> None:
        self._origin = setup.origin
        self.receivers = {name: at for name, at in setup.receivers_m.items() if at}
        near = [self._metres(own.last.place) for own in emitters if not own.last.outside]
        points = np.array([*np.transpose(setup.area_m), *self.receivers.values(), *near])
        self._middle = (points.min(0) + points.max(0)) / 2
        self._scale = float(((_WIDTH, _HEIGHT) / (1.12 * np.ptp(points, axis=0))).min())
        self.area = [self.pixels(corner) for corner in np.transpose(setup.area_m)]
        self.regions = [self._path(history, own.last.track) for own in emitters]
        reach_m = _WIDTH / self._scale / 4
        self.bar_m = float(ticker.MaxNLocator(1, steps=[1, 2, 5]).tick_values(0, reach_m)[-1] / 2)
        self.bar = self.bar_m * self._scale

    def pixels(self, place_m: Any) -> tuple[float, float]:
        x, y = (place_m - self._middle) * self._scale
        return round(_WIDTH / 2 + x, 1), round(_HEIGHT / 2 - y, 1)

    def at(self, place: Place) -> tuple[float, float]:
        return self.pixels(self._metres(place))

    def dots(self, entries: Iterable[Entry]) -> set[tuple[float, float]]:
        return {self.at(place) for place in {entry.place for entry in entries}}

    def _metres(self, place: Place) -> np.ndarray:
        if self._origin and place.lat is not None:
            return self._from_degrees([(place.lon or 0, place.lat)])[0]
        return np.array([place.x_m, place.y_m])

    def _from_degrees(self, lon_lat: list[tuple[float, float]]) -> np.ndarray:
        assert self._origin
        return self._origin._project(*np.transpose(lon_lat)[::-1])

    def _path(self, history: History, track: int) -> str:
        outline = history.region(track)
        rings = [ring for polygon in outline.metres for ring in polygon]
        if self._origin and outline.origin:
            rings = [self._from_degrees(r).tolist() for polygon in outline.lon_lat for r in polygon]
        return "".join(
            "M" + "L".join("{} {}".format(*self.pixels(corner)) for corner in ring) + "Z"
            for ring in rings
        )
