"""What an operator says of tracks afterwards. A running node takes it up within a second."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from semsense.errors import SemsenseError
from semsense.history.schema import transaction
from semsense.site.station import check_name

LONGEST_NOTE = 10_000


def name(history: Path, track: int, station: str | None) -> None:
    """An empty name says that it is no known station. None leaves it to the site file again."""
    try:
        station = station and check_name(_text(station).strip())
    except ValueError as error:
        raise SemsenseError(str(error)) from None
    with transaction(history, writing=True) as db:
        _set(db, main_number(db, track), "name", station)


def annotate(history: Path, track: int, note: str) -> None:
    if len(note) > LONGEST_NOTE:
        raise SemsenseError(f"a note has at most {LONGEST_NOTE:,} characters")
    with transaction(history, writing=True) as db:
        _set(db, main_number(db, track), "note", _text(note))


def merge(history: Path, track: int, others: Iterable[int]) -> None:
    """The others count as `track` from now on. If it has no name, it takes one of theirs."""
    with transaction(history, writing=True) as db:
        into = main_number(db, track)
        for other in sorted({main_number(db, other) for other in others} - {into}):
            if not _station(db, into) and (station := _station(db, other)):
                _set(db, into, "name", station)
            db.execute("UPDATE labels SET merged_into = ? WHERE merged_into = ?", (into, other))
            _set(db, other, "merged_into", into)
            _set(db, into, "merged_into", None)  # retention spares a track that has a label


def split(history: Path, track: int) -> None:
    """Undoes the merges into this track, or else its own merge into another."""
    with transaction(history, writing=True) as db:
        main_number(db, track)
        db.execute("UPDATE labels SET merged_into = NULL WHERE ? IN (track, merged_into)", (track,))


def main_number(db: sqlite3.Connection, track: int) -> int:
    """That of the track into which this one was merged, or its own."""
    row = abs(track) < 1 << 63 and (
        db.execute("SELECT id FROM identities WHERE track = ?", (track,)).fetchone()
    )
    if not row:
        raise SemsenseError(f"the history has no track {track}")
    return row[0]


def _text(text: str) -> str:
    return text.encode(errors="replace").decode()


def _station(db: sqlite3.Connection, track: int) -> str | None:
    return db.execute("SELECT station FROM identities WHERE track = ?", (track,)).fetchone()[0]


def _set(db: sqlite3.Connection, track: int, column: str, value: object) -> None:
    db.execute(
        f"INSERT INTO labels (track, {column}) VALUES (?, ?) "
        f"ON CONFLICT DO UPDATE SET {column} = excluded.{column}",
        (track, value),
    )
