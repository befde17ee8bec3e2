"""The history file's tables. Times are microseconds since 1970, in UTC."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path

from semsense.errors import SemsenseError

VERSION = 1
# By name, since the package's front is above every layer. An editable install's metadata may be stale.
RELEASE: str = import_module("semsense").__version__
_APPLICATION = int.from_bytes(b"SEMh", "big")
US = 1_000_000
STEP_US = 600 * US  # of `activity`
STRETCH_US = 60 * US  # a row of `health` starts no later than this after the one before
ENDED, UNDER_WAY, CUT_SHORT = range(3)  # a transmission's state
UNHEARD = -32768  # in a blob of levels
_BUSY_S = 5.0
_INDEX_BYTES = 32768  # of the log, which opening the file needs room for

# A transmission's time on the air from {since} on, shared among the steps that it touches.
_ADD_ACTIVITY = f"""
INSERT INTO activity
SELECT step, NEW.track, min(NEW.start + NEW.duration, step + {STEP_US}) - max({{since}}, step), {{first}}
FROM (SELECT ({{since}} / {STEP_US} + column1) * {STEP_US} AS step, column1 AS later
      FROM (VALUES (0), (1), (2), (3), (4), (5), (6), (7)))
WHERE step < NEW.start + NEW.duration
ON CONFLICT DO UPDATE SET on_air = on_air + excluded.on_air, starts = starts + excluded.starts;
"""
_PLACE = """x_m REAL, y_m REAL, radius_m REAL, outside INTEGER, bearing_deg REAL, lat REAL, lon REAL,
    located_by TEXT"""
_TABLES = f"""
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, start INTEGER, until INTEGER,
    stopped INTEGER,      -- 1 once it has ended in good order
    last_number INTEGER,  -- the highest that a track has ever had
    interval_s REAL,
    receivers TEXT,       -- JSON: their names, in the order of `levels`
    learned TEXT          -- JSON: tuning errors and shadowing
);
CREATE TABLE sites (run INTEGER PRIMARY KEY, settings TEXT);  -- JSON, with a site file's keys
CREATE TABLE setups (start INTEGER, run INTEGER, facts TEXT, PRIMARY KEY (start, run));
-- Stretches of results. Nothing is known of a time that is in none with heard = 1.
CREATE TABLE spans (start INTEGER PRIMARY KEY, until INTEGER, heard INTEGER);
CREATE TABLE tracks (
    id INTEGER PRIMARY KEY, first INTEGER, last INTEGER,
    low_hz REAL, high_hz REAL,  -- of all its transmissions
    intervals INTEGER, freq_hz REAL, bandwidth_hz REAL, hopping INTEGER, {_PLACE},
    station TEXT, run INTEGER, levels BLOB
);
-- JSON: what the tracker needs to know it again, and where it probably is, in the run's metres.
CREATE TABLE patterns (track INTEGER PRIMARY KEY, run INTEGER, memory TEXT, region TEXT);
-- The operator's. An empty name says that it is no known station.
CREATE TABLE labels (track INTEGER PRIMARY KEY, name TEXT, note TEXT, merged_into INTEGER);
CREATE TABLE transmissions (
    start INTEGER, track INTEGER, duration INTEGER,
    began INTEGER,  -- the start of its first part, if this is a later part of a long one
    freq_hz REAL, bandwidth_hz REAL, {_PLACE},
    start_doubt_s REAL, end_doubt_s REAL,  -- of a sweep, as in the output
    state INTEGER,  -- 0 ended, 1 under way, 2 cut short when the node stopped
    run INTEGER,
    levels BLOB,    -- each receiver's SNR in tenths of a dB, as little-endian int16
    PRIMARY KEY (start, track)
) WITHOUT ROWID;
CREATE INDEX transmissions_of_track ON transmissions (track, start);
CREATE TABLE activity (
    start INTEGER, track INTEGER, on_air INTEGER, starts INTEGER, PRIMARY KEY (start, track)
) WITHOUT ROWID;
CREATE INDEX activity_of_track ON activity (track, on_air, starts);
CREATE TRIGGER begun AFTER INSERT ON transmissions BEGIN
{_ADD_ACTIVITY.format(since="NEW.start", first="later = 0")} END;
CREATE TRIGGER lasting AFTER UPDATE OF duration ON transmissions
WHEN NEW.duration > OLD.duration BEGIN
{_ADD_ACTIVITY.format(since="(OLD.start + OLD.duration)", first="0")} END;
CREATE TABLE health (
    start INTEGER, receiver TEXT, until INTEGER, last_heard INTEGER, problem TEXT,
    intervals INTEGER, reports INTEGER, bytes INTEGER, clipped INTEGER, crowded INTEGER,
    uncalibrated INTEGER, noise_rise_db REAL, noise_db REAL, gain_db REAL, clock_offset_s REAL,
    overflows INTEGER, reopened INTEGER, skipped INTEGER,
    PRIMARY KEY (start, receiver)
) WITHOUT ROWID;
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY, rule TEXT, kind TEXT, start INTEGER, until INTEGER,
    text TEXT, ending TEXT, track INTEGER, receiver TEXT
);
CREATE INDEX alerts_by_time ON alerts (start);
-- Why a track that was wanted for timing is located by power; NULL once it is located by time.
CREATE TABLE untimed (track INTEGER PRIMARY KEY, why TEXT);
-- A clip for each block of a watched transmission, in the bytes that the receiver sent.
CREATE TABLE evidence (start INTEGER, freq_hz REAL, receiver TEXT, clip BLOB);
CREATE UNIQUE INDEX evidence_by_time ON evidence (start, receiver, freq_hz);
CREATE TABLE notices (time INTEGER, text TEXT, PRIMARY KEY (time, text));
-- Each track's number and name, after the operator's merges and names.
CREATE VIEW identities AS
SELECT own.id AS track, main.id AS id, nullif(coalesce(given.name, main.station), '') AS station
FROM tracks own
LEFT JOIN labels merged ON merged.track = own.id
JOIN tracks main ON main.id = coalesce(merged.merged_into, own.id)
LEFT JOIN labels given ON given.track = main.id;
"""


def microseconds(seconds: float) -> int:
    return round(min(max(seconds, -1e12), 1e12) * US)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        full = "I/O" in str(error) and _is_full(path.resolve().parent)
        raise SemsenseError(
            f"the history {path}: {'the disk is full' if full else error}"
        ) from None


def _is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < _INDEX_BYTES


def connect(path: Path, create: bool = False) -> sqlite3.Connection:
    """It commits only where told to BEGIN. Raises sqlite3.DatabaseError or SemsenseError."""
    if not (create or path.is_file()):
        raise SemsenseError(f"there is no history at {path}")
    place = path.resolve()
    # SQLite reads a file in WAL mode only beside a log, which this user may be unable to make.
    cramped = not create and (not os.access(place.parent, os.W_OK) or _is_full(place.parent))
    log = Path(f"{place}-wal")
    sealed = cramped and not (log.exists() and log.stat().st_size)
    options = "immutable=1" if sealed else "mode=rwc" if create else "mode=rw"
    db = sqlite3.connect(
        f"{place.as_uri()}?{options}",
        timeout=_BUSY_S,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )
    try:
        _check(db, path, create)
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def transaction(path: Path, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """On a connection of its own, so any thread may call it, and a replaced file is noticed."""
    with explained(path), closing(connect(path)) as db, db:
        db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        yield db


def _check(db: sqlite3.Connection, path: Path, create: bool) -> None:
    if create and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
        db.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN;"
            f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {VERSION};"
            f"{_TABLES} COMMIT;"
        )
    if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise SemsenseError(f"{path} is not a gr-semsense history")
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) != VERSION:
        raise SemsenseError(
            f"{path} is a history of format {version}, and this gr-semsense knows {VERSION}; upgrade it"
        )
