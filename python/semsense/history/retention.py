"""Keeps a history within its limits of age and size, in steps that hold nobody up for long."""

import sqlite3
from collections import Counter
from collections.abc import Iterator

from semsense.fusion.transmissions import LONGEST_S
from semsense.history.schema import STEP_US, US
from semsense.site.keeping import Retention
from semsense.values import moment_of

_HOUR_US, _DAY_US = 3600 * US, 86400 * US
_ROOM = 0.9  # of the limit: a full file is cut back to this
_PAGES = 2000  # given back to the disk in one step
_SPARED = "id NOT IN (SELECT track FROM labels) AND station IS NULL"


def prune(db: sqlite3.Connection, limits: Retention) -> Iterator[str]:
    """Gives an empty text after each step, and a sentence for each thing that it has done."""
    evidence_days = min(limits.evidence_days, limits.transmissions_days)
    for table, days in (
        ("health", limits.health_days),
        ("evidence", evidence_days),
        ("spans", limits.transmissions_days),
    ):
        cutoff = _day(db, days)
        removed, until = Counter[str](), 0
        while (oldest := _oldest(db, table)) is not None and oldest < cutoff:
            until = min(oldest + _HOUR_US, cutoff)
            removed += _remove(db, table, until)
            yield ""
        if removed:
            yield _said(removed, until, f"older than {days} days")
    limit = limits.size_mb * 1e6
    if _size(db) > limit:
        # Health goes first, but for its last day, and then evidence. The last hour always stays.
        (newest,) = db.execute("SELECT coalesce(max(until), 0) FROM runs").fetchone()
        for table, kept in (("health", _DAY_US), ("evidence", _HOUR_US), ("spans", _HOUR_US)):
            removed, until = Counter[str](), 0
            while (
                _size(db) > _ROOM * limit
                and (oldest := _oldest(db, table)) is not None
                and oldest < newest - kept
            ):
                until = min(oldest + _HOUR_US, newest - kept)
                removed += _remove(db, table, until)
                yield ""
            if removed:
                yield _said(removed, until, f"to stay under {limits.size_mb:g} MB")
    # New rows reuse free pages, so only those over the limit or a good part of the file go back.
    while (free := _pragma(db, "freelist_count")) and (
        _size(db, with_free=True) > limit or 4 * free > _pragma(db, "page_count")
    ):
        db.executescript(f"PRAGMA incremental_vacuum({_PAGES})")
        if _pragma(db, "freelist_count") == free:
            return
        yield ""


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return db.execute(f"PRAGMA {name}").fetchone()[0]


def _size(db: sqlite3.Connection, with_free: bool = False) -> int:
    pages = _pragma(db, "page_count") - _pragma(db, "freelist_count") * (not with_free)
    return pages * _pragma(db, "page_size")


def _day(db: sqlite3.Connection, days: int) -> int:
    """The start of the oldest day to keep: the last on which the node ran, and so many before it."""
    ran = set[int]()
    for start, until in db.execute("SELECT start, until FROM runs"):
        ran.update((start // _DAY_US, until // _DAY_US))
    # A run with a jump of the clock in it has not covered the days between.
    for start, until in db.execute(
        f"SELECT start, until FROM spans WHERE start / {_DAY_US} != until / {_DAY_US}"
    ):
        ran.update(range(start // _DAY_US, until // _DAY_US + 1))
    return sorted(ran)[-days - 1] * _DAY_US if len(ran) > days else 0


def _oldest(db: sqlite3.Connection, table: str) -> int | None:
    tables = ("spans", "transmissions") if table == "spans" else (table,)
    starts = [db.execute(f"SELECT min(start) FROM {name}").fetchone()[0] for name in tables]
    return min((start for start in starts if start is not None), default=None)


def _remove(db: sqlite3.Connection, table: str, until: int) -> Counter[str]:
    """With `spans` goes all else that is older."""

    def delete(what: str) -> int:
        return db.execute(f"DELETE FROM {what}", {"until": until}).rowcount

    with db:
        db.execute("BEGIN IMMEDIATE")
        if table == "evidence":
            return Counter({"clips of evidence": delete("evidence WHERE start < :until")})
        removed = Counter({"records of health": delete("health WHERE start < :until")})
        if table == "health":
            return removed
        removed["transmissions"] = delete("transmissions WHERE start < :until")
        removed["alerts"] = delete(
            "alerts WHERE until < :until AND id < (SELECT max(id) FROM alerts)"
        )
        delete(f"activity WHERE start + {STEP_US} <= :until")
        delete(f"patterns WHERE track IN (SELECT id FROM tracks WHERE last < :until AND {_SPARED})")
        removed["tracks"] = delete(f"tracks WHERE last < :until AND {_SPARED}")
        delete("untimed WHERE track NOT IN (SELECT id FROM tracks)")
        delete("notices WHERE time < :until")
        # A transmission that has gone may have reached this far, and its time must not look quiet.
        known = {
            "until": until,
            "known": until + round(LONGEST_S * US) * bool(removed["transmissions"]),
        }
        db.execute("DELETE FROM spans WHERE start < :known AND until <= :known", known)
        db.execute("UPDATE OR REPLACE spans SET start = :known WHERE start < :known", known)
        unused = "SELECT id FROM runs WHERE until < :until AND id NOT IN (SELECT run FROM tracks)"
        for kept in ("sites", "setups"):
            delete(f"{kept} WHERE run IN ({unused})")
        delete(f"runs WHERE id IN ({unused}) AND id < (SELECT max(id) FROM runs)")
        return removed


def _said(removed: Counter[str], until: int, why: str) -> str:
    things = ", ".join(f"{count:,} {what}" for what, count in removed.items())
    return f"removed {things} from before {moment_of(until / US)[:16]}Z ({why})"
