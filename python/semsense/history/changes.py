"""Rows on their way into the file. A later row replaces an earlier one with its key."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from semsense.history.records import PLACE

_LATEST = "intervals", "freq_hz", "bandwidth_hz", "hopping", *PLACE, "station", "run", "levels"
_GROWING = "duration", "freq_hz", "bandwidth_hz", *PLACE, "end_doubt_s", "state", "levels"
# Other tables' rows are simply replaced. An import may bring a track's older days.
_UPDATES = {
    "tracks": "first = min(first, excluded.first), last = max(last, excluded.last), "
    "low_hz = min(low_hz, excluded.low_hz), high_hz = max(high_hz, excluded.high_hz), "
    + ", ".join(f"{key} = iif(excluded.last >= last, excluded.{key}, {key})" for key in _LATEST),
    "transmissions": ", ".join(f"{key} = excluded.{key}" for key in _GROWING),
}
_STATEMENTS = {"revoked": "UPDATE tracks SET station = NULL WHERE id = ?"}  # for no table
Row = Sequence[Any]


def as_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


class Changes:
    """A row that takes long to make may be a function, which is called when it is written."""

    def __init__(self) -> None:
        self.tables: dict[str, dict[Hashable, Row | Callable[[], Row]]] = defaultdict(dict)

    def __len__(self) -> int:
        return sum(map(len, self.tables.values()))

    def write(self, db: sqlite3.Connection) -> None:
        """All or nothing."""
        made = {
            table: {key: row() if callable(row) else row for key, row in rows.items()}
            for table, rows in self.tables.items()
            if rows
        }
        self.tables.update(made)  # type: ignore[arg-type]
        with db:
            db.execute("BEGIN IMMEDIATE")
            for table, rows in made.items():
                into = f"INTO {table} VALUES ({','.join('?' * len(next(iter(rows.values()))))})"
                update = _UPDATES.get(table)
                statement = (
                    f"INSERT {into} ON CONFLICT DO UPDATE SET {update}"
                    if update
                    else f"REPLACE {into}"
                )
                db.executemany(_STATEMENTS.get(table, statement), rows.values())
