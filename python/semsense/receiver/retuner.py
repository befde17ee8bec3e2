"""Retunes a radio by the sweep, and says which of its samples are surely of one tuning.

A driver's tags cannot say that. What is sure is when the call began and ended, and that a sample
was taken no later than it came.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from semsense.sweep import Timeline

LAG_S = 0.002  # after an interval's end, by which its last samples' times may be off
_FAILURES = 5  # in a row, after which the radio is opened again
_KEPT = 64


class Stay(NamedTuple):
    """At one tuning, by the steady clock."""

    center_hz: float
    since_s: float
    until_s: float = math.inf


class Retuner:
    """On a thread of its own, since a retune may take longer than the driver's buffers last."""

    def __init__(
        self,
        timeline: Timeline,
        interval_s: float,
        settle_s: float,
        tune: Callable[[float], None],
        utc_s: Callable[[], float],
    ) -> None:
        self._timeline, self._interval_s, self._settle_s = timeline, interval_s, settle_s
        self._tune, self._utc_s = tune, utc_s
        self._stays, self._lock = deque[Stay](maxlen=_KEPT), threading.Lock()
        self.took_s = deque[float](maxlen=_KEPT)  # the latest retunes
        self.failure: Exception | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()

    def stays(self, since_s: float, until_s: float, doubt_s: float) -> Iterator[Stay]:
        """The parts of this time that had one tuning, if samples may be `doubt_s` later than they seem."""
        with self._lock:
            stays = list(self._stays)
        for own in stays:
            part = Stay(
                own.center_hz, max(own.since_s, since_s), min(own.until_s - doubt_s, until_s)
            )
            if part.since_s < part.until_s:
                yield part

    def _follow(self) -> None:
        center_hz, failures, wait_s = None, 0, 0.0
        while not self._stopping.wait(wait_s):
            interval = math.floor((self._utc_s() - LAG_S) / self._interval_s)
            if (wanted_hz := self._timeline.at(interval).center_hz) != center_hz:
                try:
                    center_hz = None
                    self._retune(wanted_hz)
                    center_hz, failures = wanted_hz, 0
                except (
                    Exception
                ) as error:  # drivers raise what they like, and some only now and then
                    failures += 1
                    self.failure = error if failures >= _FAILURES else None
            wait_s = min(
                (interval + 1) * self._interval_s + LAG_S - self._utc_s(), self._interval_s
            )

    def _retune(self, center_hz: float) -> None:
        with self._lock:
            began_s = time.monotonic()
            if self._stays and self._stays[-1].until_s == math.inf:
                self._stays[-1] = self._stays[-1]._replace(until_s=began_s)
        self._tune(center_hz)
        with self._lock:
            self.took_s.append(time.monotonic() - began_s)
            self._stays.append(Stay(center_hz, time.monotonic() + self._settle_s))
