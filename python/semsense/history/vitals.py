"""Judges each receiver's health from results, once a second."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from semsense.history.schema import STRETCH_US, US
from semsense.values import Line, Result

SILENT_S, _SILENT_INTERVALS = 3.0, 3
_WINDOW, _LEAST_WINDOW = 10, 5  # seconds
# Shares of reports, or of seconds, that make a problem. It lasts until half of that is reached.
_LOSS, _CLIPPED, _TROUBLED = 0.2, 0.5, 0.3
_COUNTS = "intervals", "reports", "bytes", "clipped", "crowded", "uncalibrated"
_TOLD = "noise_db", "gain_db", "clock_offset_s", "overflows", "reopened", "skipped"
_TROUBLES = {
    "overflows": "its radio overflows",
    "reopened": "its radio keeps dropping out",
    "skipped": "its host is too slow",
}
LOSING, CLIPPING = "loses reports", "clips"


@dataclass
class _Receiver:
    last_heard: int | None
    problem: str | None = None
    told: Line = field(default_factory=dict)  # its last word on its health
    window: deque[Counter[str]] = field(default_factory=lambda: deque(maxlen=_WINDOW))
    start: int | None = None  # of its stretch, to which the rest belong
    sums: Counter[str] = field(default_factory=Counter)
    rise_db: float | None = None


class Vitals:
    """`rows` collects those of the table `health`, by their key."""

    def __init__(self, names: Sequence[str], interval_s: float, last_heard: Mapping[str, int]):
        self._receivers = {name: _Receiver(last_heard.get(name)) for name in names}
        self._step = round(interval_s * US)
        self._silent = round(max(SILENT_S, _SILENT_INTERVALS * interval_s) * US)
        self._second: list[tuple[int, Result]] = []
        self._listening_since = 0
        self._until: int | None = None
        self.problems: dict[str, str] = {}
        self.rows: dict[tuple[int, str], tuple] = {}

    def add(self, start: int, result: Result) -> None:
        if self._until is None or abs(start - self._until) > self._step / 2:
            self.judge()
            self._listening_since = start
            for own in self._receivers.values():
                own.start = None
                own.window.clear()
        self._until = start + self._step
        self._second.append((start + self._step, result))
        if len(self._second) * self._step >= US:
            self.judge()

    def judge(self) -> None:
        """Takes in the results since the last call."""
        second, self._second = self._second, []
        if not second:
            return
        counts = {key: Counter[str]() for key in _COUNTS}
        heard: dict[str, int] = {}
        told: dict[str, Line] | None = None
        rises_db: dict[str, float] = {}
        for until, result in second:
            heard |= dict.fromkeys(result.receivers, until)
            counts["reports"].update(result.receivers)
            for name, size in zip(result.receivers, result.report_bytes, strict=False):
                counts["bytes"][name] += size
            for key in ("clipped", "crowded", "uncalibrated"):
                counts[key].update(result.notes.get(key, ()))
            told = result.notes.get("health", told)
            rises_db |= result.notes.get("noise_rise_db", {})
        start, until = second[0][0] - self._step, second[-1][0]
        for name, own in self._receivers.items():
            tally = Counter({key: counted[name] for key, counted in counts.items()})
            tally["intervals"], own.last_heard = len(second), heard.get(name, own.last_heard)
            before, own.told = own.told, own.told if told is None else told.get(name, {})
            for key in _TROUBLES:
                tally[key] = key in before and own.told.get(key, 0) > before[key]
            # One that is still connecting has lost nothing.
            if (
                own.window
                or tally["reports"] == len(second)
                or until - self._listening_since > self._silent
            ):
                own.window.append(tally)
            problem = self._problem(own, until)
            if own.start is None or problem != own.problem or start - own.start >= STRETCH_US:
                own.start, own.sums, own.rise_db = start, Counter(), None
            own.problem, own.rise_db = problem, rises_db.get(name, own.rise_db)
            own.sums.update(tally)
            self.rows[own.start, name] = (
                *(own.start, name, until, own.last_heard, problem),
                *(own.sums[key] for key in _COUNTS),
                own.rise_db,
                *map(own.told.get, _TOLD),
            )
        self.problems = {name: r.problem for name, r in self._receivers.items() if r.problem}

    def _problem(self, own: _Receiver, now: int) -> str | None:
        if refused := own.told.get("refused"):
            return f"refused: it {refused}"
        if own.told.get("clock_off"):
            return "its clock is wrong"
        heard = own.last_heard if own.last_heard and own.last_heard <= now else 0
        if now - max(heard, self._listening_since) > self._silent:
            return "its radio gives no samples" if self._radio_is_dead(own.told) else "silent"
        if len(own.window) < _LEAST_WINDOW and own.problem != "silent":
            return None

        def total(key: str) -> int:
            return sum(tally[key] for tally in own.window)

        shares = {
            LOSING: (1 - total("reports") / max(total("intervals"), 1)) / _LOSS,
            CLIPPING: total("clipped") / max(total("reports"), 1) / _CLIPPED,
            **{text: total(key) / _WINDOW / _TROUBLED for key, text in _TROUBLES.items()},
        }
        return next(
            (text for text, share in shares.items() if share >= 1 - (text == own.problem) / 2), None
        )

    def _radio_is_dead(self, told: Line) -> bool:
        return (told.get("silent_s") or 0) > 1 and told.get("age_s", 0) * US < self._silent
