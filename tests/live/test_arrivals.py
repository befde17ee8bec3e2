"""Telling a busy host from lost samples, by when the samples come."""

from unittest.mock import Mock

import numpy as np
import pytest

from semsense.receiver.backlog import Backlog, Chunk
from semsense.receiver.timing import ArrivalClock

RATE = 1e6


def play(size, stall_s=0.0, loss_s=0.0, seed=0):
    """20 s of buffers, with trouble halfway. Gives each one's error in time, and the losses found."""
    clock, rng = ArrivalClock(RATE), np.random.default_rng(seed)
    errors_s, losses, now_s = [], 0, 0.0
    for first in range(0, round(20 * RATE), size):
        start_s = first / RATE + loss_s * (first > 10 * RATE)
        now_s = max(now_s + 1e-4, start_s + size / RATE + rng.exponential(0.004))
        now_s = 10 + stall_s if 10 < now_s < 10 + stall_s else now_s
        errors_s.append(clock.stamp(size, now_s) - start_s)
        losses += clock.lost
    return np.abs(errors_s), losses


@pytest.mark.parametrize("size", [2_000, 20_000, 131_072])
@pytest.mark.parametrize("stall_s", [0, 0.2, 3])
def test_a_stall_is_no_loss_and_moves_no_time(size, stall_s):
    for seed in range(5):
        errors_s, losses = play(size, stall_s, seed=seed)
        assert not losses and errors_s[len(errors_s) // 4 :].max() < 0.005


@pytest.mark.parametrize("size", [2_000, 20_000, 131_072])
@pytest.mark.parametrize("loss_s", [0.02, 0.137, 5])
def test_a_loss_is_found_once_and_the_time_is_right_again(size, loss_s):
    for seed in range(5):
        errors_s, losses = play(size, loss_s=loss_s, seed=seed)
        assert losses == 1 and errors_s[len(errors_s) * 6 // 10 :].max() < 0.01


def test_a_long_buffer_is_not_taken_for_a_slow_reader():
    backlog = Backlog(1000, 0.1)
    for step in range(100):
        backlog.put(Chunk(np.ones(10), step * 0.534, not step))
        backlog.put(Chunk(np.ones(524), step * 0.534 + 0.01, False))
        while backlog.take(0):
            pass
    assert not backlog.skipped


def test_a_waiting_reader_is_woken_by_the_end_of_an_interval_or_by_enough_samples():
    backlog = Backlog(1000, 1.0, late_s=1, enough=300)
    backlog._changed.notify = woken = Mock()
    for start_s, samples, wakes in ((0.1, 200, 0), (0.3, 100, 1), (0.95, 40, 1), (0.99, 20, 2)):
        backlog.put(Chunk(np.ones(samples), start_s, False))
        assert woken.call_count == wakes
        while start_s == 0.3 and backlog.take(0):
            pass
