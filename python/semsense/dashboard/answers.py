"""Answers to the page's other questions: the band over time, one track, and a search."""

import math
import re
from dataclasses import replace
from itertools import islice

import numpy as np

from semsense.dashboard.board import KEPT_RESULTS, Board
from semsense.dashboard.moment import as_row, channels_of
from semsense.errors import SemsenseError
from semsense.history import History, Outage, Query, coverage
from semsense.history.evidence import have_evidence
from semsense.history.selection import folded, typed_band
from semsense.site.band import as_edges
from semsense.sweep import Edges
from semsense.values import Line, Span, seconds_of

PAGE = 100  # transmissions
_MOST_MARKS, _MOST_OUTAGES = 5000, 1000
_COLUMNS = 120  # of a window that has too many transmissions to draw each


def band(board: Board, since_s: float, until_s: float, span: Span | None) -> Line:
    """Marks are start, end, frequency, width, track, and the share of that time on the air."""
    history, query = board.history, Query(since_s, until_s)
    entries = history.transmissions(replace(query, band=span), _MOST_MARKS + 1)
    if summed := len(entries) > _MOST_MARKS:
        marks = history.overview(query, (until_s - since_s) / _COLUMNS)
    else:
        marks = [(e.start_s, e.end_s, e.freq_hz, e.bandwidth_hz, e.track, 1.0) for e in entries]
    setup = history.setup(until_s)
    centres_hz, width_hz = channels_of(setup) if setup else ([], 0.0)
    results = islice(board.results(until_s), KEPT_RESULTS if centres_hz else 0)
    return {
        "marks": marks,
        "summed": summed,
        "outages": _thinned(history.outages(since_s, until_s)),
        "unheard": list(islice(coverage.unheard(history, since_s, until_s), _MOST_MARKS)),
        "channels": {
            "centres_hz": centres_hz,
            "width_hz": width_hz,
            "slots": [(seconds_of(own.time), _letters(own.notes)) for own in results],
        },
    }


def track(history: History, number: int, at_s: float) -> Line:
    """Its levels are those of its last transmission by that time, or else of its last of all."""
    record, outline = history.track(number), history.region(number)
    last = history.transmissions(Query(until_s=at_s + 1e-6, track=number), 1, newest_first=True)
    own = record.track
    return own.to_dict() | {
        "track": own.id,
        "first_s": seconds_of(own.first_seen),
        "last_s": seconds_of(own.last_seen),
        "untimed": history.why_untimed(own.id),
        "note": record.note,
        "merged": record.merged,
        "transmissions": record.transmissions,
        "on_air_s": record.on_air_s,
        "snr_db": list((last[0].snr_db if last else record.snr_db).items()),
        "region": outline.lon_lat or outline.metres,
        "region_in_degrees": bool(outline.origin),
    }


def transmissions(history: History, query: Query, on_air_s: float | None) -> Line:
    """A page, the newest first, after any that are on the air at the given time."""
    entries = history.transmissions(query, PAGE + 1, newest_first=True)
    on = [] if on_air_s is None else history.at(on_air_s, 0.001).on
    rows: dict[tuple[int, float], Line] = {}
    listed = [*sorted(on, key=lambda entry: -entry.began_s), *entries[:PAGE]]
    for entry, kept in zip(listed, have_evidence(history, listed), strict=True):
        evidence_s = {"evidence_s": entry.start_s if kept else None}
        rows.setdefault((entry.track, entry.began_s), as_row(entry) | evidence_s)
    older_s = None
    if len(entries) > PAGE:
        # Those that start together may be cut by the page's end, so the next page repeats them.
        older_s = min(entries[PAGE].start_s + 2e-6, entries[0].start_s)
    return {"rows": list(rows.values()), "older_s": older_s}


def searched(history: History, text: str) -> Query:
    """From a station's name or a part of it, `unknown`, `track N`, a frequency or a range."""
    wanted = folded(text)
    if not wanted:
        return Query()
    stations = {folded(name): name for name in history.stations()}
    if wanted in stations:
        return Query(station=stations[wanted])
    if wanted == "unknown":
        return Query(unknown=True)
    if number := re.fullmatch(r"(?:#|track)\s*(\d{1,18})", wanted):
        return Query(track=int(number[1]))
    try:
        return Query(band=typed_band(wanted))
    except ValueError:
        alike = [name for key, name in stations.items() if wanted in (key or "")]
    if len(alike) == 1:
        return Query(station=alike[0])
    if alike:
        raise SemsenseError(f"{len(alike)} stations match: {', '.join(alike[:8])}")
    raise SemsenseError(
        "no station has such a name. Try a frequency such as 446.1, a range such as "
        "446.0-446.2, track 12, or unknown"
    )


def typed_bands(text: str | None) -> Edges | None:
    """Channels or ranges, with semicolons between them."""
    if text is None:
        return None
    try:
        bands = [typed_band(own.strip()) for own in text.split(";") if own.strip()]
    except ValueError as error:
        raise SemsenseError(f"{error}; put a semicolon between two") from None
    return as_edges([(own.low_hz, own.high_hz) if own.width_hz else own.center_hz for own in bands])


def _thinned(outages: list[Outage]) -> list[tuple[float, float, str, float]]:
    """Each with its share of unknown time, which is less than 1 where many are summed."""
    if len(outages) <= _MOST_OUTAGES:
        return [(*outage, 1.0) for outage in outages]
    edges_s = np.array([outage[:2] for outage in outages])
    lost_s = np.diff(edges_s).cumsum()
    columns_s = np.linspace(edges_s[0, 0], edges_s[-1, 1], 4 * _COLUMNS + 1)
    so_far_s = np.interp(columns_s, edges_s.ravel(), np.r_[0, lost_s.repeat(2)[:-1]])
    shares = (np.diff(so_far_s) / np.diff(columns_s)).tolist()
    return [
        (float(columns_s[k]), float(columns_s[k + 1]), "several outages", share)
        for k, share in enumerate(shares)
        if not math.isclose(share, 0, abs_tol=1e-6)
    ]


def _letters(notes: Line) -> str:
    """A letter a channel: busy, idle, unknown, or granted to a user."""
    letters = [{True: "b", False: "i", None: "u"}[busy] for busy in notes.get("channels", ())]
    granted = {grant["channel"] for grant in notes.get("grants", ())}
    return "".join("g" if k in granted else letter for k, letter in enumerate(letters))
