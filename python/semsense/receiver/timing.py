"""Keeps a live stream's samples in step with UTC, though a radio counts by its own crystal."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from semsense.sensing.clock import IntervalClock

_WINDOW_S = 0.25
_SLEW_S = 0.001  # the most in a window, which is more than any crystal drifts
_LOSS_S = 0.01  # a delay beyond this, that lasts, is lost samples
_FALLING_S = 0.003  # a delay that shrinks by this much in a window is a host catching up
_STEADY_S = 1e-4  # a smaller error is left alone


class ArrivalClock:
    """When samples were taken, from when they came: those that were least delayed say most.

    A busy host delays samples, and then they come at once. After a loss, every sample seems delayed.
    That finds the losses that a driver does not report.
    """

    def __init__(self, sample_rate: float) -> None:
        self._rate = sample_rate
        self.delay_s = 0.0  # of the last samples
        self.lost = False  # whether they showed that samples were lost, in the last three windows
        self.restart()

    def restart(self) -> None:
        """Samples were lost."""
        self._end_s = self._least_s = math.inf
        self._before_s = 0.0  # the least delay of the window before
        self._window: tuple[float, int] | None = None  # when it began, and its samples

    def stamp(self, samples: int, now_s: float) -> float:
        """The time of the first of the `samples` that have just come, by the clock of `now_s`."""
        self._end_s, self.lost = min(self._end_s + samples / self._rate, now_s), False
        self._least_s = min(self._least_s, now_s - self._end_s)
        began_s, count = (
            (self._window[0], self._window[1] + samples) if self._window else (now_s, 0)
        )
        self._window = began_s, count
        # By both measures: a host that stalled has a long wait, and then a backlog that comes at once.
        if min(now_s - began_s, count / self._rate) > _WINDOW_S:
            self._close_window()
        self.delay_s = now_s - self._end_s
        return self._end_s - samples / self._rate

    def _close_window(self) -> None:
        lasting_s = min(self._least_s, self._before_s)
        self.lost = lasting_s > _LOSS_S and self._least_s > self._before_s - _FALLING_S
        step_s = self._least_s if self.lost else min(lasting_s, _SLEW_S)
        self._end_s += step_s
        self._before_s, self._least_s, self._window = self._least_s - step_s, math.inf, None


class Aligner:
    """Mends a small error by repeating or leaving out samples between two intervals, where no frame spans."""

    def __init__(self, sample_rate: float, interval_s: float) -> None:
        self._rate, self._clock = sample_rate, IntervalClock(sample_rate, interval_s)
        self._largest = max(0.15 * interval_s, 0.002) * sample_rate
        self._at = self._owed = 0  # the next sample, counted from 1970; and how far that is behind

    def set_time(self, time_s: Fraction) -> None:
        self._at, self._owed = self._clock.sample_at(time_s), 0

    def steer(self, time_s: Fraction) -> bool:
        """The next sample is really at `time_s`. False if that is too far to mend."""
        error = self._clock.sample_at(time_s) - self._at
        self._owed = error if abs(error) > _STEADY_S * self._rate else 0
        return abs(error) <= self._largest

    def pieces(self, iq: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """`iq` as it should be counted, each piece with its index in `iq`."""
        cut = self._clock.next_start(self._at) - self._at if self._owed else len(iq)
        self._at += len(iq)
        if cut >= len(iq):
            yield 0, iq
            return
        most = self._clock.samples // 50
        step = min(max(self._owed, -most, cut + 1 - len(iq)), most, cut)
        self._at, self._owed = self._at + step, self._owed - step
        yield 0, iq[:cut]
        yield cut - step, iq[cut - step :]
