"""How much of each hour each channel was in use."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from semsense.history import coverage
from semsense.history.reader import History
from semsense.history.records import Query
from semsense.site.band import CHANNEL_HZ
from semsense.values import Span

HOUR_S = 3600
_MOST_HOURS = 400 * 24  # a longer window lists only the hours of which something is known
_ROUNDING_HZ = 250  # divides the usual rasters


class Hour(NamedTuple):
    start_s: float
    freq_hz: float
    known_s: float  # for which some receiver was heard
    busy_s: float | None  # this and the rest are None if that is 0
    occupancy: float | None
    transmissions: int | None
    heard_s: float  # less than `known_s` where a sweep only visited it


def occupancy(history: History, query: Query) -> list[Hour]:
    """A channel is where tracks are. If the query names one, all that covers it counts."""
    since_s, until_s = history.window(query)
    stretches = [
        (setup, hour, seconds)
        for start_s, end_s, setup in coverage.periods(history, since_s, until_s)
        for stretch in history.known(start_s, end_s)
        for hour, seconds in _by_hour(*stretch)
    ]
    asked_hz = query.band.low_hz if query.band and not query.band.width_hz else None
    channel_hz = {} if asked_hz else _channels(history, query)
    busy_s, starts = Counter[tuple[int, float]](), Counter[tuple[int, float]]()
    busy_until_s: dict[float, float] = {}
    for entry in history.each(query):
        freq_hz = asked_hz or channel_hz.setdefault(entry.track, entry.freq_hz)
        start_s, end_s = max(entry.start_s, since_s), min(entry.end_s, until_s)
        starts[int(start_s // HOUR_S), freq_hz] += entry.began_s == entry.start_s
        # Two stations at once do not make a channel twice as busy.
        start_s = max(start_s, busy_until_s.get(freq_hz, start_s))
        busy_until_s[freq_hz] = max(start_s, end_s)
        for hour, seconds in _by_hour(start_s, end_s):
            busy_s[hour, freq_hz] += seconds  # type: ignore[assignment]
    short = until_s - since_s <= _MOST_HOURS * HOUR_S
    hours = (
        [hour for hour, _ in _by_hour(since_s, until_s)]
        if short
        else sorted({own[1] for own in stretches})
    )
    rows = []
    for freq_hz in [asked_hz] if asked_hz else sorted(set(channel_hz.values())):
        known_s, heard_s = defaultdict[int, float](float), defaultdict[int, float](float)
        for setup, hour, seconds in stretches:
            share = coverage.share(setup, Span(freq_hz, freq_hz))
            # A station on a range's edge may be measured just beyond it.
            share = share or coverage.share(setup, Span.around(freq_hz, CHANNEL_HZ))
            known_s[hour] += seconds * bool(share)
            heard_s[hour] += seconds * share
        for hour in hours:
            row = Hour(
                hour * HOUR_S,
                freq_hz,
                round(known_s[hour], 3),
                None,
                None,
                None,
                round(heard_s[hour], 3),
            )
            if row.known_s:
                busy = round(min(busy_s[hour, freq_hz], row.known_s), 3)
                row = Hour(
                    *row[:3], busy, round(busy / row.known_s, 5), starts[hour, freq_hz], row.heard_s
                )
            rows.append(row)
    return rows


def _by_hour(start_s: float, end_s: float) -> Iterator[tuple[int, float]]:
    while start_s < end_s:
        hour = int(start_s // HOUR_S)
        yield hour, min(end_s, (hour + 1) * HOUR_S) - start_s
        start_s = (hour + 1) * HOUR_S


def _channels(history: History, query: Query) -> dict[int, float]:
    """By track. The busiest tracks set the channels, and the others join one that is near."""
    centres_hz: list[float] = []
    found = {}
    for record in sorted(history.tracks(query), key=lambda record: -record.on_air_s):
        freq_hz = record.track.freq_hz
        at = bisect.bisect(centres_hz, freq_hz)
        near = [
            c for c in centres_hz[max(at - 1, 0) : at + 1] if abs(c - freq_hz) < 0.4 * CHANNEL_HZ
        ]
        if not near:
            near = [float(round(freq_hz / _ROUNDING_HZ) * _ROUNDING_HZ)]
            bisect.insort(centres_hz, near[0])
        found[record.track.id] = min(near, key=lambda centre_hz: abs(centre_hz - freq_hz))
    return found
