"""A query as SQL. Conditions pick tracks first, which are few, and then their transmissions."""

import json
import re
import sqlite3
import unicodedata
from typing import Any

from semsense.fusion.transmissions import LONGEST_S
from semsense.history.labels import main_number
from semsense.history.records import Query, least_reach_hz
from semsense.history.schema import microseconds
from semsense.site.band import typed_channels
from semsense.units import LEAST_HZ
from semsense.values import Span

LISTED = "(SELECT value FROM json_each(:tracks))"


def typed_band(text: str) -> Span:
    """A channel or a range. A small number with no unit is in MHz. Raises ValueError."""
    (typed,) = typed_channels(text)  # type: ignore[misc]
    low_hz, high_hz = typed if isinstance(typed, tuple) else (typed, typed)  # type: ignore[has-type]
    if low_hz < LEAST_HZ and not re.search("[a-z]$", text.strip(), re.I):
        low_hz, high_hz = 1e6 * low_hz, 1e6 * high_hz
    if not 0 < low_hz <= high_hz:
        raise ValueError("give a frequency, or a range with its lower end first")
    return Span(low_hz, high_hz)


def folded(name: str | None) -> str | None:
    return name and unicodedata.normalize("NFKC", name).casefold().strip()


class Selection:
    def __init__(self, db: sqlite3.Connection, query: Query) -> None:
        self._db, self._query = db, query
        (interval_s,) = db.execute("SELECT total(x) FROM (SELECT max(interval_s) x FROM runs)")
        self.values: dict[str, Any] = {
            "since": microseconds(query.since_s),
            "until": microseconds(query.until_s),
            "earliest": microseconds(query.since_s - LONGEST_S - interval_s[0]),
        }
        # The condition on `transmissions`.
        self.where = "start >= :earliest AND start < :until AND start + duration > :since"
        if band := query.band:
            self.values |= {"low": band.low_hz, "high": band.high_hz, "reach": least_reach_hz(band)}
            self.where += (
                " AND freq_hz + max(bandwidth_hz / 2, :reach) >= :low"
                " AND freq_hz - max(bandwidth_hz / 2, :reach) <= :high"
            )
        self.narrowed = bool(band or query.unknown) or (query.station, query.track) != (None, None)
        if self.narrowed:
            self.values["tracks"] = json.dumps(self.tracks())
            self.where += f" AND track IN {LISTED}"

    def tracks(self) -> list[int]:
        """Those that may have such a transmission, before merges."""
        query, conditions = self._query, ["own.last > :since AND own.first < :until"]
        if query.band:
            conditions.append("own.high_hz + :reach >= :low AND own.low_hz - :reach <= :high")
        if query.track is not None:
            self.values["id"] = main_number(self._db, query.track)
            conditions.append(
                "own.id IN (SELECT :id UNION SELECT track FROM labels WHERE merged_into = :id)"
            )
        if query.unknown:
            conditions.append("named.station IS NULL")
        elif query.station is not None:
            conditions.append("named.station IS NOT NULL")
        rows = self._db.execute(
            "SELECT own.id, named.station FROM tracks own JOIN identities named "
            f"ON named.track = own.id WHERE {' AND '.join(conditions)}",
            self.values,
        )
        wanted = folded(query.station)
        return [track for track, station in rows if wanted is None or folded(station) == wanted]
