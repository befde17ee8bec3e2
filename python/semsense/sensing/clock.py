"""Cuts a stream into intervals numbered from UTC."""

import math
from collections.abc import Iterator
from fractions import Fraction


class IntervalClock:
    """Interval k starts k × interval_s after 1970, at the nearest sample, in exact arithmetic."""

    def __init__(self, sample_rate: float, interval_s: float) -> None:
        self._rate, self._interval_s = Fraction(str(sample_rate)), Fraction(str(interval_s))
        length = self._rate * self._interval_s
        self._length = length.numerator, length.denominator
        self.samples = math.floor(length)  # in an interval; some have one more
        self._finished = -1
        self.rewinds = (
            False  # live, a clock that was ahead is set back, and its intervals come again
        )
        self.set_time(Fraction(0))

    def set_time(self, time_s: Fraction) -> None:
        """The next sample is at `time_s`. An interval that is not whole, or is over, is skipped."""
        self._at = self.sample_at(time_s)
        interval = math.floor(time_s / self._interval_s)
        self.interval = interval + (self.start(interval) < self._at)
        if not self.rewinds:
            self.interval = max(self.interval, self._finished + 1)

    @property
    def at(self) -> int:
        """The next sample, counted from 1970."""
        return self._at

    def start(self, interval: int) -> int:
        """An interval's first sample, counted from 1970."""
        top, bottom = self._length
        return (2 * interval * top + bottom) // (2 * bottom)

    def sample_at(self, time_s: Fraction) -> int:
        return round(time_s * self._rate)

    def interval_of(self, sample: int) -> int:
        top, bottom = self._length
        later = sample * bottom // top + 1
        return later - (self.start(later) > sample)

    def next_start(self, sample: int) -> int:
        """The first sample of the first interval that starts after `sample`."""
        return self.start(self.interval_of(sample) + 1)

    def cut(self, samples: int) -> Iterator[tuple[int, int, int, bool]]:
        """The next `samples` in pieces: first index, end, interval, and whether that is now over."""
        origin = self._at
        self._at += samples
        while (begin := max(self.start(self.interval) - origin, 0)) < samples:
            end = self.start(self.interval + 1) - origin
            if end > samples:
                yield begin, samples, self.interval, False
                return
            self._finished = self.interval
            self.interval += 1
            yield begin, end, self._finished, True
