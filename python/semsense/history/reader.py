"""Questions to a history. Each opens the file anew, so any thread may ask while a node writes."""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from semsense.geo import Origin
from semsense.history import lock
from semsense.history.labels import main_number
from semsense.history.records import (
    PLACE,
    Activity,
    Alert,
    Entry,
    Moment,
    Notice,
    Outage,
    Outline,
    Query,
    ReceiverState,
    Setup,
    TrackRecord,
    unpack_levels,
)
from semsense.history.schema import (
    CUT_SHORT,
    STEP_US,
    STRETCH_US,
    UNDER_WAY,
    US,
    microseconds,
    transaction,
)
from semsense.history.selection import LISTED, Selection
from semsense.sweep import Sweep
from semsense.values import Place, Span, Track, moment_of

EVERYTHING = Query()
_LATEST_UNTIMED = 100
_TRUTH = {None: None, 0: False, 1: True}
_PLACE = ", ".join(PLACE)
# The spans that may reach into a window: those that start in it, and the last one before.
_SPANS = """SELECT start, until, heard FROM spans WHERE start < :until AND until > :since
AND start >= coalesce((SELECT max(start) FROM spans WHERE start <= :since), :since) ORDER BY start"""


class History:
    """Its methods raise SemsenseError if the file is missing, damaged or of another kind."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.extent()

    @property
    def running(self) -> bool:
        """Whether a node is writing it now."""
        return lock.is_held(self.path)

    def extent(self) -> tuple[float, float] | None:
        """The first and last times that it holds."""
        with transaction(self.path) as db:
            start, until = db.execute(
                "SELECT min(start), (SELECT max(until) FROM runs) FROM (SELECT min(start) AS start "
                "FROM spans UNION SELECT min(start) FROM transmissions UNION SELECT min(start) FROM health)"
            ).fetchone()
        return None if start is None else (start / US, until / US)

    def window(self, query: Query) -> tuple[float, float]:
        """The query's times, with the history's extent for those that it leaves open."""
        first_s, last_s = self.extent() or (0.0, 0.0)
        since_s = query.since_s if math.isfinite(query.since_s) else min(first_s, query.until_s)
        return since_s, query.until_s if math.isfinite(query.until_s) else max(last_s, since_s)

    def transmissions(
        self, query: Query = EVERYTHING, limit: int | None = None, newest_first: bool = False
    ) -> list[Entry]:
        return list(self.each(query, limit, newest_first))

    def each(
        self, query: Query = EVERYTHING, limit: int | None = None, newest_first: bool = False
    ) -> Iterator[Entry]:
        """As `transmissions`, one at a time."""
        open_state = UNDER_WAY if self.running else CUT_SHORT
        with transaction(self.path) as db:
            chosen, order = Selection(db, query), "DESC" * newest_first

            @cache
            def rest(outside: int | None, track: int, run: int) -> tuple:
                named = "SELECT id, station FROM identities WHERE track = ?"
                return _TRUTH[outside], *db.execute(named, (track,)).fetchone(), receivers(run)

            receivers = cache(lambda run: _receivers(db, run))
            rows = db.execute(
                "SELECT start / 1e6, duration / 1e6, coalesce(began, start) / 1e6, freq_hz, "
                "bandwidth_hz, x_m, y_m, radius_m, bearing_deg, lat, lon, located_by, "
                "start_doubt_s, end_doubt_s, "
                f"iif(state = {UNDER_WAY}, {open_state}, state), levels, outside, track, run "
                f"FROM transmissions WHERE {chosen.where} "
                f"ORDER BY start {order}, track {order} LIMIT :limit",
                chosen.values | {"limit": -1 if limit is None else limit},
            )
            for row in rows:
                yield Entry._make(row[:-3] + rest(*row[-3:]))

    def count(self, query: Query = EVERYTHING) -> int:
        with transaction(self.path) as db:
            chosen = Selection(db, query)
            counted = f"SELECT count(*) FROM transmissions WHERE {chosen.where}"
            return db.execute(counted, chosen.values).fetchone()[0]

    def at(self, time_s: float, recent_s: float = 30.0) -> Moment:
        """What was on the air. The end of `extent` is the present of a running node."""
        entries = self.each(Query(time_s - recent_s, time_s + 1 / US))
        last = {entry.track: entry for entry in sorted(entries, key=lambda entry: entry.end_s)}
        on, recent = list[Entry](), list[Entry]()
        for _, entry in sorted(last.items()):
            (on if entry.end_s > time_s - 1 / US or entry.under_way else recent).append(entry)
        return Moment(time_s, bool(self.known(time_s - 1 / US, time_s + 1 / US)), on, recent)

    def activity(self, query: Query = EVERYTHING, step_s: float = 600) -> list[Activity]:
        """For a long window, which has too many transmissions. Steps are multiples of ten minutes."""
        with transaction(self.path) as db:
            chosen = Selection(db, query)
            rows = db.execute(
                "SELECT start / :step * :step / 1e6, coalesce(merged_into, track), "
                "sum(on_air) / 1e6, sum(starts) FROM activity LEFT JOIN labels USING (track) "
                f"WHERE start > :since - {STEP_US} AND start < :until "
                + f"AND +track IN {LISTED} " * chosen.narrowed
                + "GROUP BY 1, 2",
                chosen.values | {"step": max(round(step_s * US / STEP_US), 1) * STEP_US},
            )
            return list(map(Activity._make, rows))

    def overview(
        self, query: Query, step_s: float
    ) -> list[tuple[float, float, float, float, int, float]]:
        """`activity` in the query's time, to draw: start, end, frequency, width, track, share on."""
        step = max(math.ceil(step_s * US / STEP_US), 1) * STEP_US
        with transaction(self.path) as db:
            return db.execute(
                "SELECT step / 1e6, (step + :step) / 1e6, round(freq_hz), round(bandwidth_hz), "
                "coalesce(merged_into, id), round(1.0 * on_air / :step, 3) FROM (SELECT "
                "start / :step * :step AS step, track, sum(on_air) AS on_air FROM activity WHERE "
                f"start > :since - {STEP_US} AND start < :until GROUP BY 1, 2) "
                "JOIN tracks ON id = track LEFT JOIN labels USING (track)",
                _window(query.since_s, query.until_s) | {"step": step},
            ).fetchall()

    def tracks(self, query: Query = EVERYTHING, limit: int | None = None) -> list[TrackRecord]:
        """Those with such a transmission, the last heard first."""
        with transaction(self.path) as db:
            chosen = Selection(db, query)
            where = chosen.where.removesuffix(f" AND track IN {LISTED}")
            rows = db.execute(
                "SELECT named.id FROM tracks own JOIN identities named ON named.track = own.id "
                "WHERE own.last > :since AND own.first < :until "
                + f"AND own.id IN {LISTED} "
                * chosen.narrowed
                + f"AND EXISTS (SELECT 1 FROM transmissions WHERE track = own.id AND {where}) "
                "GROUP BY 1 ORDER BY max(own.last) DESC, 1 LIMIT :limit",
                chosen.values | {"limit": -1 if limit is None else limit},
            )
            return _records(db, [number for (number,) in rows])

    def track(self, number: int) -> TrackRecord:
        with transaction(self.path) as db:
            return _records(db, [main_number(db, number)])[0]

    def region(self, number: int) -> Outline:
        """Where a track was last placed. It is a circle if the track came from an imported output."""
        with transaction(self.path) as db:
            region, run, *place = db.execute(
                f"SELECT region, iif(region IS NULL, tracks.run, patterns.run), {_PLACE} "
                "FROM tracks LEFT JOIN patterns ON track = id WHERE id = ?",
                (main_number(db, number),),
            ).fetchone()
            row = db.execute("SELECT facts FROM setups WHERE run = ?", (run,)).fetchone()
        origin = _origin(json.loads(row[0])) if row else None
        return (
            Outline(json.loads(region), origin) if region else Outline.circle(Place(*place), origin)
        )

    def why_untimed(self, number: int) -> str | None:
        """Why a track whose clips were wanted is located by power."""
        with transaction(self.path) as db:
            row = db.execute("SELECT why FROM untimed WHERE track = ?", (number,)).fetchone()
        return row and row[0]

    def untimed(self) -> list[tuple[str, int]]:
        """Those reasons for the latest such tracks, each with a count, the commonest first."""
        with transaction(self.path) as db:
            return db.execute(
                "SELECT why, count(*) FROM (SELECT why FROM untimed ORDER BY track DESC LIMIT ?) "
                "WHERE why NOT NULL GROUP BY 1 ORDER BY 2 DESC",
                (_LATEST_UNTIMED,),
            ).fetchall()

    def stations(self) -> list[str]:
        """The names that tracks have."""
        with transaction(self.path) as db:
            named = "SELECT DISTINCT station FROM identities WHERE station NOT NULL ORDER BY 1"
            return [station for (station,) in db.execute(named)]

    def known(
        self, since_s: float = -math.inf, until_s: float = math.inf
    ) -> list[tuple[float, float]]:
        """The stretches in which some receiver was heard."""
        with transaction(self.path) as db:
            rows = db.execute(_SPANS, _window(since_s, until_s))
            return [
                (max(start / US, since_s), min(until / US, until_s))
                for start, until, heard in rows
                if heard
            ]

    def outages(self, since_s: float = -math.inf, until_s: float = math.inf) -> list[Outage]:
        """All the rest of the time between the two; without them, of the history's extent."""
        window = _window(*self.window(Query(since_s, until_s)))
        found, at, last = [], window["since"], window["until"]
        with transaction(self.path) as db:
            for start, until, heard in (*db.execute(_SPANS, window), (last, last, True)):
                if start > at:
                    found.append(_gap(db, at, start))
                if not heard:
                    edges = max(start, at) / US, min(until, last) / US
                    found.append(Outage(*edges, "no receiver heard"))
                at = max(at, until)
        return found

    def receivers(self, time_s: float = math.inf) -> list[ReceiverState]:
        """The last that was known of each by then, the unhealthy first. See `end_s` for its age."""
        with transaction(self.path) as db:
            latest = "SELECT max(start) FROM health WHERE start <= ?"
            (start,) = db.execute(latest, (microseconds(time_s),)).fetchone()
            if start is None:
                return []
            states = {own.name: own for own in _states(db, start - 2 * STRETCH_US, start + 1)}
        current = (
            own._replace(last_heard_s=own.last_heard_s and min(own.last_heard_s, time_s))
            for own in states.values()
            if own.end_s > start / US  # or else it had left the site
        )
        return sorted(current, key=lambda own: (not own.problem, own.name))

    def health(self, since_s: float = -math.inf, until_s: float = math.inf) -> list[ReceiverState]:
        """Every receiver's stretches, in order of time."""
        with transaction(self.path) as db:
            states = _states(db, microseconds(since_s) - 2 * STRETCH_US, microseconds(until_s))
            return [own for own in states if own.end_s > since_s]

    def setup(self, time_s: float = math.inf) -> Setup | None:
        """The site as it was then; before the history began, as it was first."""
        return next(iter(self.setups(time_s, time_s)), None)

    def setups(self, since_s: float, until_s: float) -> list[Setup]:
        """That of the first time, and each change before the second."""
        with transaction(self.path) as db:
            rows = db.execute(
                "WITH first (at) AS (SELECT max(start) FROM setups "
                "WHERE start <= max(:since, (SELECT min(start) FROM setups))) "
                "SELECT own.start, interval_s, facts, settings FROM first, setups own "
                "JOIN runs ON id = own.run JOIN sites USING (run) "
                "WHERE own.start = at OR own.start > at AND own.start < :until ORDER BY own.start",
                _window(since_s, until_s),
            )
            return [_setup(*row) for row in rows]

    def receiver_names(self) -> list[str]:
        """Of all runs; those of the latest come first, in the site file's order."""
        with transaction(self.path) as db:
            rows = db.execute("SELECT receivers FROM runs GROUP BY 1 ORDER BY max(id) DESC")
            return list(dict.fromkeys(name for (names,) in rows for name in json.loads(names)))

    def alerts(
        self, since_s: float = -math.inf, until_s: float = math.inf, limit: int | None = None
    ) -> list[Alert]:
        """The newest first."""
        with transaction(self.path) as db:
            rows = db.execute(
                "SELECT id, rule, kind, start / 1e6, until / 1e6, text, ending, track, receiver "
                "FROM alerts WHERE start < :until AND coalesce(until >= :since, 1) "
                "ORDER BY start DESC, id DESC LIMIT :limit",
                _window(since_s, until_s) | {"limit": -1 if limit is None else limit},
            )
            return list(map(Alert._make, rows))

    def notices(self, since_s: float = -math.inf, until_s: float = math.inf) -> list[Notice]:
        with transaction(self.path) as db:
            rows = db.execute(
                "SELECT time / 1e6, text FROM notices WHERE time BETWEEN :since AND :until ORDER BY 1",
                _window(since_s, until_s),
            )
            return list(map(Notice._make, rows))


def _window(since_s: float, until_s: float) -> dict[str, int]:
    return {"since": microseconds(since_s), "until": microseconds(until_s)}


def _setup(start: int, interval_s: float, stored_facts: str, settings: str) -> Setup:
    facts = json.loads(stored_facts)
    (x0, x1), (y0, y1) = facts["area_m"]
    return Setup(
        start / US,
        interval_s,
        {name: place and tuple(place) for name, place in facts["receivers_m"].items()},
        _origin(facts),
        ((x0, x1), (y0, y1)),
        facts["band"] and Span(*facts["band"]),
        facts["calibrated"],
        facts["shadowing_db"],
        json.loads(settings),
        facts["sweep"] and Sweep.from_dict(facts["sweep"]),
    )


def _origin(facts: dict) -> Origin | None:
    return Origin(**facts["origin"]) if facts["origin"] else None


def _receivers(db: sqlite3.Connection, run: int) -> tuple[str, ...]:
    row = db.execute("SELECT receivers FROM runs WHERE id = ?", (run,)).fetchone()
    return tuple(json.loads(row[0])) if row else ()


def _gap(db: sqlite3.Connection, start: int, until: int) -> Outage:
    before = db.execute(
        "SELECT until, stopped FROM runs WHERE start <= ? ORDER BY until DESC LIMIT 1", (start,)
    ).fetchone()
    later = db.execute("SELECT 1 FROM runs WHERE start >= ?", (until,)).fetchone()
    if before and before[0] <= start and (before[1] or later):
        return Outage(start / US, until / US, "node stopped" if before[1] else "node died")
    return Outage(start / US, until / US, "not recorded")


def _states(db: sqlite3.Connection, since: int, until: int) -> Iterator[ReceiverState]:
    rows = db.execute(
        "SELECT receiver, start / 1e6, until / 1e6, last_heard / 1e6, problem, "
        "1 - 1.0 * reports / intervals, 1.0 * clipped / reports, 1e6 * bytes / (until - start), "
        "crowded, uncalibrated, noise_rise_db, noise_db, gain_db, clock_offset_s, overflows, "
        "reopened, skipped FROM health WHERE start >= ? AND start < ? ORDER BY start",
        (since, until),
    )
    return (ReceiverState._make((*r[:8], bool(r[8]), bool(r[9]), *r[10:])) for r in rows)


def _records(db: sqlite3.Connection, numbers: Iterable[int]) -> list[TrackRecord]:
    merged: dict[int, list[int]] = {}
    for track, into in db.execute("SELECT track, merged_into FROM labels WHERE merged_into"):
        merged.setdefault(into, []).append(track)
    receivers, records = cache(lambda run: _receivers(db, run)), []
    for number in numbers:
        family = {"tracks": json.dumps([number, *merged.get(number, ())])}
        first, last, intervals = db.execute(
            f"SELECT min(first), max(last), sum(intervals) FROM tracks WHERE id IN {LISTED}", family
        ).fetchone()
        starts, on_air = db.execute(
            f"SELECT total(starts), total(on_air) FROM activity WHERE track IN {LISTED}", family
        ).fetchone()
        given, note, station, freq_hz, width_hz, hopping, run, levels, *place = db.execute(
            f"SELECT name, note, station, freq_hz, bandwidth_hz, hopping, run, levels, {_PLACE} "
            "FROM tracks LEFT JOIN labels ON track = id WHERE id = ?",
            (number,),
        ).fetchone()
        place[3] = _TRUTH[place[3]]
        track = Track(
            *place,
            id=number,
            freq_hz=freq_hz,
            bandwidth_hz=width_hz,
            first_seen=moment_of(first / US),
            last_seen=moment_of(last / US),
            intervals=intervals,
            station=(station if given is None else given) or None,
            active=None,
            hopping=_TRUTH[hopping],
        )
        records.append(
            TrackRecord(
                track,
                "operator" if given is not None else "site" if station else None,
                note or "",
                tuple(merged.get(number, ())),
                round(starts),
                on_air / US,
                unpack_levels(levels, receivers(run)),
            )
        )
    return records
