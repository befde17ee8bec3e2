"""Samples between a radio and a flowgraph that may be too slow for it."""

import math
import threading
from collections import deque
from fractions import Fraction
from typing import NamedTuple

import numpy as np

LATE_S = 0.1
_STUCK_S = 2.0


class Chunk(NamedTuple):
    iq: np.ndarray  # a row for each sample, as its driver gave it
    start_s: float | Fraction  # UTC; exact where the radio keeps it
    gap: bool  # whether samples are missing before it
    center_hz: float | None = None  # on a site that sweeps


class Backlog:
    """A reader that is behind finishes its interval, and goes on with the newest. So skips are even."""

    def __init__(
        self, sample_rate: float, interval_s: float, late_s: float = LATE_S, enough: int = 0
    ) -> None:
        """A reader is behind when `late_s` of samples wait, beside those that came last.

        A waiting reader is woken only by the end of an interval, or by `enough` samples.
        """
        self.late_s, self._enough = late_s, enough
        self._rate, self._interval_s = sample_rate, interval_s
        self._chunks: deque[Chunk] = deque()
        self._changed = threading.Condition()
        self._held = 0
        self._between = True  # whether the last chunk that was taken ended an interval
        self._reached = 0  # the interval that it reached into
        self._skipped_s = 0.0

    @property
    def skipped(self) -> int:
        """Intervals."""
        return round(self._skipped_s / self._interval_s)

    def put(self, chunk: Chunk) -> None:
        with self._changed:
            self._chunks.append(chunk)
            self._held += len(chunk.iq)
            most = (self.late_s + _STUCK_S + self._interval_s) * self._rate
            while len(self._chunks) > 1 and self._held > most:
                self._drop()
            if self._held >= self._enough or self._crosses(chunk):
                self._changed.notify()

    def take(self, wait_s: float) -> Chunk | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._chunks, wait_s):
                return None
            if self._between and self._held - len(self._chunks[-1].iq) > self.late_s * self._rate:
                starts = [i for i, chunk in enumerate(self._chunks) if self._crosses(chunk)]
                for _ in range(starts[-1] if starts else 0):
                    self._drop()
            chunk = self._chunks.popleft()
            self._held -= len(chunk.iq)
            reached = math.floor((chunk.start_s + len(chunk.iq) / self._rate) / self._interval_s)
            self._between, self._reached = reached != self._reached and not chunk.gap, reached
            return chunk

    def _crosses(self, chunk: Chunk) -> bool:
        end_s = chunk.start_s + len(chunk.iq) / self._rate
        return math.floor(end_s / self._interval_s) > math.floor(chunk.start_s / self._interval_s)

    def _drop(self) -> None:
        samples = len(self._chunks.popleft().iq)
        self._held, self._skipped_s = self._held - samples, self._skipped_s + samples / self._rate
        self._chunks[0] = self._chunks[0]._replace(gap=True)
