"""Judges each receiver's health from results, once a second."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from semsense.fusion.self_survey import FAILED_DB
from semsense.history.schema import STRETCH_US, US
from semsense.values import Line, Result

SILENT_S, _SILENT_INTERVALS = 3.0, 3
_WINDOW, _LEAST_WINDOW = 10, 5  # seconds
# Columns of a tally. The table `health` has those before the troubles.
_INTERVALS, _REPORTS, _BYTES, _CLIPPED, _CROWDED, _UNCALIBRATED, _TROUBLES = range(7)
_FLAGS = {"clipped": _CLIPPED, "crowded": _CROWDED, "uncalibrated": _UNCALIBRATED}
_COUNTERS = "overflows", "reopened", "skipped"  # a second in which one rises is troubled
_TOLD = "noise_db", "gain_db", "clock_offset_s", *_COUNTERS
# The share of reports, or of seconds, that makes each problem. It lasts down to half of that.
_PROBLEMS = {
    "loses reports": 0.2,
    "clips": 0.5,
    "its radio overflows": 0.3,
    "its radio keeps dropping out": 0.3,
    "its host is too slow": 0.3,
}


@dataclass
class _Receiver:
    last_heard: int | None
    problem: str | None = None
    told: Line = field(default_factory=dict)  # its last word on its health
    start: int | None = None  # of its stretch
    rise_db: float | None = None
    change_db: float = 0.0  # in its sensitivity


class Vitals:
    """`rows` collects those of the table `health`, by their key."""

    def __init__(self, names: Sequence[str], interval_s: float, last_heard: Mapping[str, int]):
        self._receivers = {name: _Receiver(last_heard.get(name)) for name in names}
        self._numbers = {name: number for number, name in enumerate(names)}
        self._step = round(interval_s * US)
        self._silent = round(max(SILENT_S, _SILENT_INTERVALS * interval_s) * US)
        self._second: list[tuple[int, Result]] = []
        self._window: deque[np.ndarray] = deque(maxlen=_WINDOW)
        self._sums = np.zeros((len(names), _TROUBLES + len(_COUNTERS)), int)  # of each stretch
        self._listening_since = 0
        self._until: int | None = None
        self.problems: dict[str, str] = {}
        self.rows: dict[tuple[int, str], tuple] = {}

    def add(self, start: int, result: Result) -> None:
        if self._until is None or abs(start - self._until) > self._step / 2:
            self.judge()
            self._listening_since = start
            self._window.clear()
            for own in self._receivers.values():
                own.start = None
        self._until = start + self._step
        self._second.append((self._until, result))
        if len(self._second) * self._step >= US:
            self.judge()

    def judge(self) -> None:
        """Takes in the results since the last call."""
        second, self._second = self._second, []
        if not second:
            return
        start, until = second[0][0] - self._step, second[-1][0]
        tally, rises_db = self._tally(second)
        if until - self._listening_since > self._silent:  # until then, receivers are connecting
            self._window.append(tally)
        for r, ((name, own), shares) in enumerate(
            zip(self._receivers.items(), self._shares(), strict=True)
        ):
            own.change_db = second[-1][1].notes.get("sensitivity_change_db", {}).get(name, 0.0)
            problem = self._problem(own, until, shares)
            if own.start is None or problem != own.problem or start - own.start >= STRETCH_US:
                own.start, own.rise_db, self._sums[r] = start, None, 0
            own.problem, own.rise_db = problem, rises_db.get(name, own.rise_db)
        self._sums += tally
        for (name, own), sums in zip(
            self._receivers.items(), self._sums[:, :_TROUBLES].tolist(), strict=True
        ):
            told = map(own.told.get, _TOLD)
            row = own.start, name, until, own.last_heard, own.problem, *sums, own.rise_db, *told
            self.rows[own.start or 0, name] = row
        self.problems = {name: r.problem for name, r in self._receivers.items() if r.problem}

    def _tally(self, second: list[tuple[int, Result]]) -> tuple[np.ndarray, dict[str, float]]:
        tally, rises_db, numbers = np.zeros_like(self._sums), dict[str, float](), self._numbers
        tally[:, _INTERVALS] = len(second)
        for until, result in second:
            heard, notes = [numbers[name] for name in result.receivers], result.notes
            tally[heard, _REPORTS] += 1
            tally[heard, _BYTES] += np.array(result.report_bytes or 0)
            for name in result.receivers:
                self._receivers[name].last_heard = until
            for key in notes.keys() & _FLAGS.keys():
                tally[[numbers[name] for name in notes[key] if name in numbers], _FLAGS[key]] += 1
            rises_db |= notes.get("noise_rise_db", {})
            for name, own in self._receivers.items() if "health" in notes else ():
                before, own.told = own.told, notes["health"].get(name, {})
                for column, key in enumerate(_COUNTERS, _TROUBLES):
                    if key in before and own.told.get(key, 0) > before[key]:
                        tally[numbers[name], column] = 1
        return tally, rises_db

    def _shares(self) -> list[list[float]]:
        """For each receiver, how far it has each of the problems: 1 is enough."""
        total = sum(self._window, np.zeros_like(self._sums))
        lost = total[:, _INTERVALS] - total[:, _REPORTS]
        shares = np.column_stack(
            [
                lost / total[:, _INTERVALS].clip(1),
                total[:, _CLIPPED] / total[:, _REPORTS].clip(1),
                total[:, _TROUBLES:] / _WINDOW,
            ]
        )
        return (shares / list(_PROBLEMS.values()) * (len(self._window) >= _LEAST_WINDOW)).tolist()

    def _problem(self, own: _Receiver, now: int, shares: list[float]) -> str | None:
        if refused := own.told.get("refused"):
            return f"refused: it {refused}"
        if own.told.get("clock_off"):
            return "its clock is wrong"
        heard = own.last_heard if own.last_heard and own.last_heard <= now else 0
        if now - max(heard, self._listening_since) > self._silent:
            told = own.told
            alive = (told.get("silent_s") or 0) > 1 and told.get("age_s", 0) * US < self._silent
            return "its radio gives no samples" if alive else "silent"
        for text, share in zip(_PROBLEMS, shares, strict=True):
            if share >= (0.5 if text == own.problem else 1):
                return text
        if own.change_db <= FAILED_DB:
            return "its antenna or cable seems to have failed"
        if own.change_db:
            return f"its sensitivity has changed by {own.change_db:+.0f} dB"
        return None
