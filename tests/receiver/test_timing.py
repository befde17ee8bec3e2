from fractions import Fraction

import numpy as np
import pytest

from semsense.receiver.backlog import Backlog, Chunk
from semsense.receiver.timing import Aligner, ArrivalClock
from semsense.sensing.clock import IntervalClock


@pytest.mark.parametrize("ppm", [-300, 0, 300])
def test_intervals_stay_on_time_and_none_is_lost_to_drift(ppm):
    """Each sample holds its own true time. In these ten minutes the crystal is off by 180 ms."""
    rate, size, rng = 10_000, 97, np.random.default_rng(0)
    arrivals, aligner, clock = ArrivalClock(rate), Aligner(rate, 0.1), IntervalClock(rate, 0.1)
    errors, numbers = [], []
    for first in range(0, 600 * rate, size):
        times_s = 1000 + (first + np.arange(size)) / (rate * (1 + ppm * 1e-6))
        start_s = Fraction(arrivals.stamp(size, times_s[-1] + rng.exponential(0.003)))
        if not first or not aligner.steer(start_s):
            aligner.set_time(start_s)
            clock.set_time(start_s)
        for _, piece in aligner.pieces(times_s):
            for _, end, interval, over in clock.cut(len(piece)):
                if over:
                    numbers.append(interval)
                    errors.append(piece[end - 1] - (interval + 1) / 10)
    assert np.abs(errors[20:]).max() < 0.002
    assert set(np.diff(numbers[20:])) == {1}


def test_a_slow_reader_skips_whole_intervals_evenly_and_stays_current():
    backlog, clock, done, lags = Backlog(1000, 0.1), IntervalClock(1000, 0.1), [], []
    for step in range(6000):
        backlog.put(Chunk(np.ones(7, np.complex64), step * 0.007, not step))
        if step % 3 == 0 and (chunk := backlog.take(0)):
            if chunk.gap:
                clock.set_time(Fraction(chunk.start_s))
            done += [interval for *_, interval, over in clock.cut(7) if over]
            lags.append(step * 0.007 - chunk.start_s)
    assert len(done) > 120 and max(np.diff(done)) <= 8 and max(lags) < 0.45
    assert backlog.skipped == pytest.approx(420 - 140, abs=8)
