"""Gathers reports by interval, and hands the intervals on in order."""

import heapq
import logging
import math
from collections.abc import Iterator
from typing import Generic, TypeVar

from semsense.report.frame import BadFrame

log = logging.getLogger(__name__)
LONGEST_GAP = 100_000  # intervals; a longer silence is passed over, not written line by line
T = TypeVar("T")


class Collector(Generic[T]):
    """What both modes share. A subclass says up to which interval nothing more can come."""

    def __init__(self, receivers: int) -> None:
        self._receivers = receivers
        self._open: dict[int, dict[int, T]] = {}
        self._order: list[int] = []  # a heap of the open intervals
        self._next: int | None = None

    def start(self, now_s: float) -> None:
        """The first call marks when collecting began."""

    def add(self, receiver: int, interval: int, report: T, now_s: float) -> None:
        """Raises BadFrame for a report that cannot be used."""
        if self._next is not None and interval < self._next:
            raise BadFrame("late")
        if interval not in self._open:
            heapq.heappush(self._order, interval)
        reports = self._open.setdefault(interval, {})
        if receiver in reports:
            raise BadFrame("duplicate")
        reports[receiver] = report

    def close(self, now_s: float) -> Iterator[tuple[int, dict[int, T]]]:
        """Each interval that is over, with its reports by receiver; none if all were lost."""
        limit = self._limit(now_s)
        while self._next is not None:
            if self._next in self._open:
                if self._next >= limit and len(self._open[self._next]) < self._receivers:
                    return
                self._next += 1
                yield self._next - 1, self._open.pop(heapq.heappop(self._order))
                continue
            resume = self._silence_until(limit)
            if resume <= self._next:
                return
            silent, self._next = range(self._next, resume), resume
            if len(silent) > LONGEST_GAP:
                log.warning(
                    "no receiver covers intervals %d to %d; they are left out",
                    silent[0],
                    silent[-1],
                )
            else:
                yield from ((interval, {}) for interval in silent)

    def _silence_until(self, limit: int) -> int:
        return min([limit, *self._order[:1]])

    def _limit(self, now_s: float) -> int:
        raise NotImplementedError


class LiveCollector(Collector[T]):
    """An interval closes when every receiver is in, or `deadline_s` after its end."""

    def __init__(
        self, receivers: int, interval_s: float, deadline_s: float, early_s: float | None = None
    ) -> None:
        """A report may come `early_s` before its interval starts; by default, `deadline_s`."""
        super().__init__(receivers)
        self._early_s = deadline_s if early_s is None else early_s
        self._interval_s, self._deadline_s = interval_s, deadline_s
        self._first = -math.inf

    def start(self, now_s: float) -> None:
        current = math.floor(now_s / self._interval_s)
        if (
            self._next is not None
            and (self._next - current - 1) * self._interval_s > self._early_s + 1
        ):
            log.warning("the clock was set back, so the intervals go back too")
            self._next, self._open, self._order = None, {}, []
        if self._next is None:
            self._next = self._first = current

    def add(self, receiver: int, interval: int, report: T, now_s: float) -> None:
        if interval * self._interval_s > now_s + self._early_s:
            raise BadFrame("from the future")
        # What was on its way when collecting began is not late.
        if not 0 < (self._first - interval) * self._interval_s <= self._early_s + self._interval_s:
            super().add(receiver, interval, report, now_s)

    def _limit(self, now_s: float) -> int:
        return math.floor((now_s - self._deadline_s) / self._interval_s)


class ReplayCollector(Collector[T]):
    """An interval closes when every receiver has passed it or ended. Time plays no part."""

    def __init__(self, receivers: int) -> None:
        super().__init__(receivers)
        self._passed = dict.fromkeys(range(receivers), -1)  # of those that have not ended
        self._first, self._end = math.inf, 0

    @property
    def finished(self) -> bool:
        return not self._passed

    def awaited(self) -> list[int]:
        """The receivers that hold the others up."""
        slowest = min(self._passed.values(), default=0)
        return [receiver for receiver, passed in self._passed.items() if passed == slowest]

    def add(self, receiver: int, interval: int, report: T, now_s: float) -> None:
        super().add(receiver, interval, report, now_s)
        self.reach(receiver, interval)
        self._end = max(self._end, interval + 1)

    def reach(self, receiver: int, interval: int) -> None:
        """The receiver has nothing more before `interval`."""
        self._first = min(self._first, interval)
        if receiver in self._passed:
            self._passed[receiver] = max(self._passed[receiver], interval)

    def end(self, receiver: int, interval: int) -> None:
        """The receiver has ended, just before `interval`."""
        self._passed.pop(receiver, None)
        self._end = max(self._end, interval)

    def _silence_until(self, limit: int) -> int:
        """Not before its end is known, so that what is left out does not depend on timing."""
        known = self.finished or (self._order and self._order[0] <= limit)
        return super()._silence_until(limit) if known else -1

    def _limit(self, now_s: float) -> int:
        limit = min(self._passed.values(), default=self._end)
        if self._next is None and limit >= 0 and self._first < math.inf:
            self._next = int(self._first)
        return limit
