"""Runs a study: says how far it has come, and prints and saves each table as it arrives."""

import json
import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from semsense.evaluation.findings import Findings, Plot, Table
from semsense.files import replace_text

log = logging.getLogger(__name__)
T = TypeVar("T")
_LINE_EVERY_S = 10.0
_STOPPED = "The study has not finished."


def progress(items: Sequence[T], what: str) -> Iterator[T]:
    """`items`, with a bar on a terminal. A pipe or a log gets a line now and then instead."""
    if sys.stderr.isatty():
        yield from tqdm(items, what, leave=False)
        return
    started_s = due_s = time.monotonic()
    for done, item in enumerate(items):
        if (now_s := time.monotonic()) >= due_s:
            left = done and tqdm.format_interval((now_s - started_s) * (len(items) / done - 1))
            log.info("%s: %d of %d%s", what, done, len(items), f", {left} left" if left else "")
            due_s = now_s + _LINE_EVERY_S
        yield item


def run_study(pieces: Iterable[Findings], folder: Path | None = None) -> list[Table]:
    """Gives the tables. If it is interrupted, the KeyboardInterrupt says what was kept."""
    new_folder = folder and not folder.exists()
    if folder:
        folder.mkdir(parents=True, exist_ok=True)  # now, so that a bad name costs no work
    kept = _Kept(folder)
    try:
        for piece in pieces:
            kept.add(piece)
    except BaseException as error:
        kept.close(finished=False)
        if folder and new_folder and not any(folder.iterdir()):
            folder.rmdir()
        if isinstance(error, KeyboardInterrupt):
            raise KeyboardInterrupt(kept.describe()) from None
        if kept.tables:
            log.info("%s", kept.describe())
        raise
    kept.close(finished=True)
    return list(kept.tables.values())


class _Kept:
    """All that a study has given so far. A table or plot replaces the one of its name."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self.tables: dict[str, Table] = {}
        self._interim: set[str] = set()
        self._printed: set[str] = set()
        self._undrawn: dict[str, Plot] = {}
        self._records: list[str] = []

    def add(self, piece: Findings) -> None:
        names = {table.name for table in piece.tables}
        self._interim = self._interim | names if piece.interim else self._interim - names
        self.tables |= {table.name: table for table in piece.tables}
        self._undrawn |= {plot.table.name: plot for plot in piece.plots}
        self._records += [json.dumps(record) + "\n" for record in piece.records]
        self._save(finished=False, draw=not piece.interim)
        self._print(self.tables.keys() - self._interim)

    def close(self, finished: bool) -> None:
        if finished:
            self._interim = set()
        self._save(finished, draw=True)  # again, in case the last save was cut short
        self._print(self.tables)

    def describe(self) -> str:
        if not self.tables:
            return "no table was ready, so nothing was kept"
        names = ", ".join(name + " (unfinished)" * (name in self._interim) for name in self.tables)
        if self._folder:
            return f"{self._folder} has these tables: {names}"
        return f"these tables were printed, and with no --out none was saved: {names}"

    def _markdown(self, name: str) -> str:
        return "Unfinished: " * (name in self._interim) + self.tables[name].markdown()

    def _print(self, names: Iterable[str]) -> None:
        due = set(names) - self._printed
        for name in filter(due.__contains__, self.tables):
            with tqdm.external_write_mode():
                print("\n" * bool(self._printed) + self._markdown(name), flush=True)
            self._printed.add(name)

    def _save(self, finished: bool, draw: bool) -> None:
        if not (self._folder and self.tables):
            return
        for table in [*self.tables.values(), *(plot.table for plot in self._undrawn.values())]:
            replace_text(self._folder / f"{table.name}.csv", table.csv())
        if self._records:
            replace_text(self._folder / "records.jsonl", "".join(self._records))
        parts = [*map(self._markdown, self.tables), *([] if finished else [_STOPPED])]
        replace_text(self._folder / "tables.md", "\n\n".join(parts) + "\n")
        for name in list(self._undrawn) if draw else ():
            self._undrawn[name].save(self._folder / f"{name}.png")
            del self._undrawn[name]
