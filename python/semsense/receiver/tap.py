"""Where a radio's samples get their time."""

import math
import time
from collections.abc import Iterator
from fractions import Fraction

from semsense.receiver.backlog import Backlog, Chunk
from semsense.receiver.retuner import LAG_S, Retuner
from semsense.receiver.stream import Read
from semsense.receiver.timing import ArrivalClock
from semsense.report.publisher import Vitals

UTC_WITHIN_S = 60  # a live radio's time that is further from the host's is not UTC
_DOUBT, _LEAST_DOUBT_S = 0.3, 0.02  # of an interval; samples that come later may follow a loss
_LONGEST_DOUBT_S = 2.0
_VOUCHED_S = 0.05
_STALE_S = 0.1  # after an overflow, a driver may first hand over what it still held


class Tap:
    """Stamps samples as they leave the driver, and passes on those whose time is sure."""

    def __init__(
        self, sample_rate: float, interval_s: float, backlog: Backlog, vitals: Vitals
    ) -> None:
        self._rate, self._backlog, self._vitals = Fraction(str(sample_rate)), backlog, vitals
        self._doubt_s = max(_DOUBT * interval_s, _LEAST_DOUBT_S)
        self._clock, self._gap = ArrivalClock(sample_rate), True
        self._radio_s: Fraction | None = None  # of the next sample, if the radio keeps UTC
        # Until the delay ends, or proves to be a loss; each with its time by the steady clock.
        self._doubted: list[tuple[Chunk, float]] = []
        self.retuner: Retuner | None = None
        self._unbroken_hz: float | None = (
            None  # the tuning, if the last chunk was passed to its end
        )
        self._stale_until_s = 0.0
        self.deaf_until_s = math.inf  # samples that come sooner, by the steady clock, are dropped

    def take(self, read: Read) -> None:
        """Samples that have come this moment."""
        now_s, wall_s = time.monotonic(), time.time()
        if read.fresh:
            self._clock.restart()
            self._lose(now_s)
            utc = read.radio_s is not None and abs(read.radio_s - wall_s) < UTC_WITHIN_S
            self._radio_s, self._stale_until_s = read.radio_s if utc else None, now_s + _STALE_S
        # By the steady clock, so that a step of the host's shows at once, and not as a delay.
        steady_s = self._clock.stamp(len(read.raw), now_s)
        host_s = steady_s + wall_s - now_s
        if self._clock.lost:
            self._lose(now_s)
            self._radio_s = None  # counting on from its last time would now be wrong
        start_s: float | Fraction = host_s + self._vitals.skew_s
        if self._radio_s is not None:
            start_s, skew_s = self._radio_s, self._radio_s - host_s
            self._vitals.skew_s = round(skew_s, 2) if abs(skew_s) > 0.02 else 0.0
            self._radio_s += len(read.raw) / self._rate
        if now_s < max(self.deaf_until_s, self._stale_until_s):
            self._doubted, self._gap = [], True
        else:
            self._pass_on(Chunk(read.raw, start_s, self._gap), steady_s)

    def _lose(self, now_s: float) -> None:
        self._vitals.overflows += now_s > self.deaf_until_s
        self._doubted, self._gap = [], True

    def _pass_on(self, chunk: Chunk, steady_s: float) -> None:
        self._doubted.append((chunk, steady_s))
        self._gap = False
        held_s, delay_s = steady_s - self._doubted[0][1], self._clock.delay_s
        # Samples that came late may be from after a retune, until prompt ones vouch for them.
        if self.retuner and delay_s > LAG_S and held_s < _VOUCHED_S:
            return
        if delay_s < self._doubt_s or held_s > _LONGEST_DOUBT_S:
            for sure in self._doubted:
                for part in self._tunings(*sure) if self.retuner else sure[:1]:
                    self._backlog.put(part)
            self._doubted = []

    def _tunings(self, chunk: Chunk, steady_s: float) -> Iterator[Chunk]:
        """The parts of it that are surely of one tuning."""
        assert self.retuner
        rate, count = float(self._rate), len(chunk.iq)
        before_hz, self._unbroken_hz = self._unbroken_hz, None
        for stay in self.retuner.stays(steady_s, steady_s + count / rate, self._clock.delay_s):
            first, end = (round((at_s - steady_s) * rate) for at_s in stay[1:])
            if first < end:
                gap = chunk.gap or first > 0 or stay.center_hz != before_hz
                yield Chunk(
                    chunk.iq[first:end], chunk.start_s + first / self._rate, gap, stay.center_hz
                )
                self._unbroken_hz = stay.center_hz if end == count else None
