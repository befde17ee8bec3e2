"""What a node that starts takes from the history, so that it goes on where the last one ended."""

import json
import sqlite3
from dataclasses import dataclass, field

from semsense.fusion.memory import Memory, TrackMemory
from semsense.fusion.naming import Claim
from semsense.fusion.patterns import LEVEL_FIELDS
from semsense.fusion.tracker import REMEMBERED
from semsense.history.changes import as_json
from semsense.history.records import Alert, unpack_levels
from semsense.history.schema import STRETCH_US, US
from semsense.site import Site
from semsense.values import Line, moment_of

_RECALLED = REMEMBERED * 7 // 8  # the tracker needs room for new ones
_SKIPPED_NUMBERS = 100  # after a crash: more than can have been given out and not yet stored
_ESTABLISHED = 20  # intervals, beyond which a track is no likelier to be a real station


@dataclass
class Earlier:
    run: int = 0
    memory: Memory = field(default_factory=Memory)
    claims: list[Claim] = field(default_factory=list)
    last_heard: dict[str, int] = field(default_factory=dict)
    last_alert: int = 0
    open_alerts: list[Alert] = field(default_factory=list)
    learned: Line = field(default_factory=dict)  # a run that hears nothing passes it on


def pack_memory(track: TrackMemory) -> str:
    levels = {
        name: [float(f"{level[key]:.4g}") for key in LEVEL_FIELDS]
        for name, level in track.levels.items()
    }
    return as_json({"head": track.head, "fields": LEVEL_FIELDS, "levels": levels})


def tuned_as(site: Site) -> Line:
    """Tuning errors in Hz hold only while this stays the same."""
    radios = {r.name: [r.source, site.radio_of(r.name).ppm] for r in site.receivers}
    return {"center_hz": site.band.center_hz, "radios": radios}


def recall(db: sqlite3.Connection, site: Site, locked_number: int) -> Earlier:
    last = db.execute(
        "SELECT id, stopped, last_number, learned FROM runs ORDER BY id DESC"
    ).fetchone()
    if not last:
        return Earlier(memory=Memory(last_number=locked_number))
    run, stopped, last_number, text = last
    learned = json.loads(text)
    last_number = max(last_number + _SKIPPED_NUMBERS * (not stopped), locked_number)
    tuning_hz = learned["tuning_hz"] if learned.get("tuned_as") == tuned_as(site) else {}
    last_heard = db.execute(
        "SELECT receiver, max(last_heard) FROM health WHERE last_heard NOT NULL "
        f"AND start > (SELECT max(start) FROM health) - {2 * STRETCH_US} GROUP BY 1"
    )
    open_alerts = db.execute(
        "SELECT id, rule, kind, start / 1e6, until, text, ending, track, receiver "
        "FROM alerts WHERE until IS NULL"
    )
    return Earlier(
        run,
        Memory(
            _tracks(db, site.interval_s),
            last_number,
            tuning_hz,
            learned.get("shadowing_db"),
            learned.get("habits") or {},
        ),
        _claims(db, "station", "WHERE station NOT NULL ORDER BY intervals DESC"),
        dict(last_heard),
        db.execute("SELECT coalesce(max(id), 0) FROM alerts").fetchone()[0],
        list(map(Alert._make, open_alerts)),
        learned,
    )


def given_names(db: sqlite3.Connection) -> list[Claim]:
    """The operator's, with those that tracks have by being merged."""
    return _claims(
        db,
        "coalesce(named.station, '')",
        "JOIN labels ON labels.track = tracks.id JOIN identities named ON named.track = tracks.id "
        "WHERE name NOT NULL OR merged_into AND named.station NOT NULL ORDER BY intervals DESC",
    )


def _claims(db: sqlite3.Connection, name: str, rest: str) -> list[Claim]:
    rows = db.execute(
        f"SELECT tracks.id, {name}, freq_hz, intervals, levels, receivers "
        f"FROM tracks JOIN runs ON runs.id = run {rest}"
    )
    return [
        Claim(track, station, freq_hz, intervals, unpack_levels(levels, json.loads(receivers)))
        for track, station, freq_hz, intervals, levels, receivers in rows
    ]


def _tracks(db: sqlite3.Connection, interval_s: float) -> list[TrackMemory]:
    """Those that would be missed most: named, or heard often and lately."""
    rows = db.execute(
        f"""SELECT id, first, last, intervals, memory FROM (
            SELECT id, first, last, intervals, min(intervals, {_ESTABLISHED}) AS hits
            FROM tracks LEFT JOIN labels ON track = id
            WHERE EXISTS (SELECT 1 FROM patterns WHERE track = id)
            ORDER BY labels.track IS NULL, station IS NULL OR hits < {_ESTABLISHED},
                ((SELECT max(last) FROM tracks) - last + 1.0) / (hits * hits * hits)
            LIMIT {_RECALLED}
        ) JOIN patterns ON track = id"""
    )
    tracks = []
    for number, first, last, intervals, text in rows:
        memory = json.loads(text)
        levels = {
            name: dict(zip(memory["fields"], level, strict=True))
            for name, level in memory["levels"].items()
        }
        head = memory["head"] | {"hits": intervals}
        tracks.append(
            TrackMemory(number, moment_of(first / US), last / US - interval_s, head, levels)
        )
    return tracks
