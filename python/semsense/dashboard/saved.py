"""A saved run, of any length: only the intervals on show are read."""

import contextlib
import json
from pathlib import Path

import numpy as np

from semsense.dashboard.board import WINDOW, Board
from semsense.errors import SemsenseError
from semsense.fusion.knowledge import Knowledge
from semsense.inputs import open_source
from semsense.site import Site
from semsense.values import Line, Result

_BLOCK_BYTES, _LONGEST_LINE = 1 << 22, 1 << 22


class SavedRun(Board):
    def __init__(self, site: Site, path: Path) -> None:
        super().__init__(site, Knowledge(site))
        if not self.known.sample_rate:
            with contextlib.suppress(SemsenseError):
                source = open_source(site, site.names[0])
                self.known.sample_rate, self.known.center_hz = source.sample_rate, source.center_hz
        self._path, ends = path, [np.zeros(1, np.int64)]
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                ends.append(
                    np.flatnonzero(np.frombuffer(block, np.uint8) == 10)
                    + file.tell()
                    - len(block)
                    + 1
                )
        self._starts = np.concatenate(ends)
        self._load(len(self._starts) - 2)
        if not self.lines:
            raise SemsenseError(f"{path} is not the output of `semsense run` or `fuse`")
        if strangers := sorted(set(self.reports) - set(site.names)):
            raise SemsenseError(
                f"{path} is of another site: this one has no receiver '{strangers[0]}'"
            )

    def state(self, at: int | None = None) -> Line:
        last = len(self._starts) - 2
        at = last if at is None else min(max(at, 0), last)
        self._load(at)
        return super().state() | {"mode": "saved", "stale": False, "at": at, "last": last}

    def _load(self, at: int) -> None:
        self.clear()
        with self._path.open("rb") as file:
            for number in range(max(at + 1 - WINDOW, 0), at + 1):
                file.seek(self._starts[number])
                # A damaged line shows as a missing one.
                with contextlib.suppress(
                    ValueError, KeyError, TypeError, AttributeError, RecursionError
                ):
                    self.add([Result.from_dict(json.loads(file.readline(_LONGEST_LINE)))])
