"""What a page is served from: a history, and a run's results where they are at hand."""

import bisect
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from semsense.dashboard.moment import describe
from semsense.fusion.node import FusionNode
from semsense.history import History, Setup
from semsense.site import Site
from semsense.values import Line, Result, seconds_of

KEPT_RESULTS = 600
_BACKLOG = 20_000
_WRITING_S = 2.5  # for a result to reach the file, with room for a busy host


@dataclass
class Controls:
    """What the page may change. Only the demo has any."""

    erasure: float = 0.0
    off: set[str] = field(default_factory=set)  # receivers

    def apply(self) -> None:
        raise NotImplementedError


class Board:
    """A history alone. A node in another process may be writing it."""

    temporary = False  # whether names that are given to tracks are lost at the end

    def __init__(self, history: Path, site: Site | None = None) -> None:
        self.history, self.site = History(history), site
        self.truth: Callable[[int], list[Line]] | None = None  # of an interval
        self.controls: Controls | None = None
        self._newest = math.nan, 0.0  # the latest time, and when it was first seen

    def refresh(self) -> None:
        """Called often, on the server's thread."""

    def check(self) -> None:
        """Raises SemsenseError if there is nothing to show any more."""

    def results(self, until_s: float) -> Iterator[Result]:
        """Those at hand, going back from a time. They have what a history leaves out, such as grants."""
        return iter(())

    def extent(self) -> tuple[float, float] | None:
        return self.history.extent()

    def mode(self) -> str:
        return "live" if self.history.running else "saved"

    def remarks(self) -> Line:
        return {}

    def state(self, at_s: float | None = None) -> Line:
        """The site at a time, or at the latest."""
        extent = self.extent()
        common = {
            "mode": self.mode(),
            "extent": extent,
            "temporary": self.temporary,
            "controls": self.controls
            and {"erasure": self.controls.erasure, "off": sorted(self.controls.off)},
        } | self.remarks()
        time_s = extent and (extent[1] if at_s is None else at_s)
        if not extent or time_s is None or not (setup := self.history.setup(time_s)):
            return common | {"time_s": None}
        interval = math.ceil(round(time_s / setup.interval_s, 3)) - 1
        truth = self.truth(interval) if self.truth and extent[0] < time_s <= extent[1] else None
        return (
            common
            | {"stale": self._is_stale(extent[1], setup) and common["mode"] != "saved"}
            | describe(self.history, setup, time_s, self.results(time_s), truth)
        )

    def _is_stale(self, newest_s: float, setup: Setup) -> bool:
        if newest_s != self._newest[0]:
            self._newest = newest_s, time.monotonic()
        deadline_s = setup.settings.get("link", {}).get("deadline_s", 0)
        return time.monotonic() - self._newest[1] > 2 * setup.interval_s + deadline_s + _WRITING_S


class LiveBoard(Board):
    """The fusion node only appends to a queue here, so no browser can hold it up."""

    site: Site

    def __init__(self, history: Path, site: Site, node: FusionNode, temporary: bool) -> None:
        super().__init__(history, site)
        self.node, self.temporary = node, temporary
        self._waiting = deque[Result](maxlen=_BACKLOG)
        self.recent: list[Result] = []  # replaced whole, since other threads read it
        self.intervals = 0
        self.reports: Counter[str] = Counter()
        self.last_heard: dict[str, int] = {}  # an interval

    def offer(self, results: list[Result]) -> None:
        self.intervals += len(results)
        self._waiting.extend(results)

    def refresh(self) -> None:
        results = [self._waiting.popleft() for _ in range(len(self._waiting))]
        for result in results:
            self.reports.update(result.receivers)
            self.last_heard |= dict.fromkeys(result.receivers, result.interval)
        self.recent = (self.recent + results)[-KEPT_RESULTS:]

    def results(self, until_s: float) -> Iterator[Result]:
        recent = self.recent
        end = bisect.bisect_left(recent, until_s - 1e-6, key=lambda own: seconds_of(own.time))
        return reversed(recent[:end])

    def extent(self) -> tuple[float, float] | None:
        """A replay's present is where it has got to, though the file may hold later times."""
        held, recent = self.history.extent(), self.recent
        if not (held and recent):
            return held
        return held[0], min(held[1], seconds_of(recent[-1].time) + self.site.interval_s)

    def mode(self) -> str:
        return "live" if self.site.live else "replay"

    def remarks(self) -> Line:
        problem = self.recent[-1].notes.get("history_error") if self.recent else None
        return {
            "waiting": not self.recent,
            "can_time": bool(self.site.live and self.node.interpreter.clips),
            "can_retune": bool(self.site.live and self.site.sweep),
            "misplaced": self.recent[-1].notes.get("misplaced", []) if self.recent else [],
            "dropped": dict(self.node.dropped),
            "notice": problem and f"The history cannot be written: {problem}",
        }
