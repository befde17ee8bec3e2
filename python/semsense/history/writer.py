"""Writes a run into a history, on a thread of its own: a slow or full disk never holds up fusion."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from semsense.errors import SemsenseError
from semsense.files import check_format, check_target
from semsense.fusion.fuser import Fuser
from semsense.fusion.naming import Claim
from semsense.fusion.transmissions import LONGEST_S
from semsense.history import schema
from semsense.history.changes import Changes
from semsense.history.lock import Lock
from semsense.history.recall import given_names, recall
from semsense.history.recorder import Recorder
from semsense.history.retention import prune
from semsense.site import Site

log = logging.getLogger(__name__)
SUFFIXES = ".sqlite", ".sqlite3", ".db"
_EVERY_S, _PRUNE_EVERY_S, _PRUNING_S = 0.5, 600.0, 0.1
_HURRY_ROWS = 5_000  # a replay waits for the disk at this backlog
MOST_ROWS = 100_000  # held in memory while the disk takes none
_LOG_BYTES = 16 << 20


class Writer:
    """Makes the fuser go on from what the file holds. Only a live node applies retention."""

    def __init__(self, path: Path, site: Site, fuser: Fuser, live: bool) -> None:
        check_format(path, *SUFFIXES)
        check_target(path, overwrite=True)
        self.path, self._site, self._fuser, self._live = path, site, fuser, live
        self._lock = Lock(path)
        with ExitStack() as undo, schema.explained(path):
            undo.callback(self._lock.release, saved=not self._lock.number)
            self._db = db = schema.connect(path, create=True)
            undo.callback(db.close)
            db.executescript(f"PRAGMA synchronous = FULL; PRAGMA journal_size_limit = {_LOG_BYTES}")
            self.earlier = recall(db, site, self._lock.number)
            held = None if live else db.execute("SELECT start, until FROM spans").fetchall()
            self._version = db.execute("PRAGMA data_version").fetchone()
            fuser.recall(self.earlier.memory)
            fuser.namer.recall(self.earlier.claims, given_names(db))
            undo.pop_all()
        self._recorder = Recorder(site, fuser, self.earlier, held)
        self.problem: str | None = None  # why nothing can be written
        self._unwritten: Changes | None = None
        self._given: list[Claim] | None = None  # names that the fuser has not got yet
        self._tidied = False
        self._recording, self._writing = threading.Lock(), threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="history", daemon=True)

    @contextmanager
    def recording(self) -> Iterator[Recorder]:
        """For the fuser's thread."""
        self._lock.note(self._fuser.last_number)
        with self._recording:
            yield self._recorder
            if self._given is not None:
                self._fuser.namer.recall((), self._given)
                self._given = None
            backlog = self._recorder.backlog
            if backlog > MOST_ROWS:
                self._recorder.drop()
                self._notice(f"{backlog:,} rows could not be written, and are lost")
        if not self._thread.ident:  # not earlier, since a replay forks its receivers
            self._thread.start()
        if backlog > _HURRY_ROWS and not (self._live or self.problem):
            self._write()

    def close(self) -> None:
        """Raises SemsenseError if something could not be written."""
        if self._closing.is_set():
            return
        self._closing.set()
        if self._thread.ident:
            self._thread.join()
        self._recorder.stop()
        self._write(stopped=True)
        self._db.close()
        stored = self._recorder.until is not None and not self.problem
        self._lock.release(saved=stored or not self._lock.number)
        if intervals := self._recorder.passed_over:
            log.warning(
                "%s already held %g s of this run's time, which is not stored twice; "
                "another file would take it",
                self.path,
                intervals * self._site.interval_s,
            )
        if self.problem:
            raise SemsenseError(
                f"the history {self.path} lacks the end of this run: {self.problem}"
            )

    def _work(self) -> None:
        pruning, due_s = iter(list[str]()), 0.0
        while not self._closing.wait(_EVERY_S):
            self._write()
            if self._live and time.monotonic() > due_s:
                pruning, due_s = (
                    prune(self._db, self._site.retention),
                    time.monotonic() + _PRUNE_EVERY_S,
                )
            try:
                self._look_after(pruning)
            except sqlite3.Error as error:
                if not self.problem:
                    log.warning("the history %s could not be pruned: %s", self.path, error)

    def _look_after(self, pruning: Iterator[str]) -> None:
        with self._writing:
            if (version := self._db.execute("PRAGMA data_version").fetchone()) != self._version:
                self._version, given = version, given_names(self._db)
                with self._recording:
                    self._given = given
            until_s = time.monotonic() + _PRUNING_S
            while time.monotonic() < until_s and (done := next(pruning, None)) is not None:
                if done:
                    with self._recording:
                        self._notice(done, logging.INFO)

    def _write(self, stopped: bool = False) -> None:
        with self._writing:
            try:
                if not self.path.exists():
                    raise OSError("the file was moved or deleted; restart the node")
                self._tidy()
                if self._unwritten:
                    self._unwritten.write(self._db)
                with self._recording:
                    if self.problem:
                        self._notice(f"writing again, after: {self.problem}")
                    self._unwritten = self._recorder.take(stopped)
                if self._unwritten:
                    self._unwritten.write(self._db)
                self._unwritten = self.problem = None
            except Exception as error:  # whatever it is, fusion carries on and it is told
                problem = str(error).replace("database or disk", "the disk")
                if problem != self.problem:
                    log.error(
                        "cannot write the history %s: %s; fusion carries on", self.path, problem
                    )
                self.problem = problem

    def _tidy(self) -> None:
        """Ends the transmissions that a node which died left under way."""
        if not self._tidied:
            self._db.execute(
                f"UPDATE transmissions SET state = {schema.CUT_SHORT} WHERE state = {schema.UNDER_WAY} "
                f"AND start > (SELECT until - (2 * {LONGEST_S} + interval_s) * {schema.US} "
                "FROM runs ORDER BY id DESC)"
            )
            self._tidied = True

    def _notice(self, text: str, level: int = logging.WARNING) -> None:
        log.log(level, "the history %s: %s", self.path, text)
        self._recorder.notice(text)
