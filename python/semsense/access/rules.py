"""Policies that learn no weights."""

import numpy as np

from semsense.access.policy import HISTORY, History, Observation, pick_in_turn, serve_queues
from semsense.dsp.jit import kernel


class Random:
    """Any channel, as in the paper."""

    knows_switch_cost = False

    def __init__(self, channels: int, users: int) -> None:
        self._channels = channels
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._rng, self._history = np.random.default_rng(0), History(batch, self._channels)

    def step(self, seen: Observation) -> np.ndarray:
        return pick_in_turn(
            self._cost(seen)[:, None].repeat(seen.service.shape[1], 1), seen.allowed
        )

    def _cost(self, seen: Observation) -> np.ndarray:
        return self._rng.random(seen.busy.shape)


class Greedy(Random):
    """The paper's Greedy: least busy over the last 8 slots, ties to the lowest channel."""

    def _cost(self, seen: Observation) -> np.ndarray:
        self._history.add(seen)
        return self._history.busy.sum(2)


class CurrentSlot(Random):
    """The paper's current-slot genie: any channel that is idle now, with no memory."""

    def _cost(self, seen: Observation) -> np.ndarray:
        return (seen.busy != 0) + super()._cost(seen)


class Fixed:
    """Keeps to a channel for each user: those that were least busy at first. It waits while they are."""

    def __init__(self, channels: int, users: int) -> None:
        self._channels, self._users = channels, users
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._closed, self._turn = np.zeros((batch, self._channels)), 0

    def step(self, seen: Observation) -> np.ndarray:
        self._turn += 1
        if self._turn <= HISTORY:
            self._closed += ~seen.allowed | (seen.busy != 0)
        place = self._closed.argsort(1, kind="stable").argsort(1)
        return serve_queues(
            np.where(place < self._users, place / self._channels, np.inf), seen, self._turn
        )


class OnsetRate:
    """The best simple rule: idle channels, by how seldom they have turned busy, for queued users first."""

    keep = 1.0  # of the counts, from one slot to the next

    def __init__(self, channels: int, users: int) -> None:
        self._channels = channels
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._chances, self._onsets = np.zeros((2, batch, self._channels))
        self._idle, self._turn = np.zeros((batch, self._channels), bool), 0

    def step(self, seen: Observation) -> np.ndarray:
        self._turn += 1
        return serve_queues(self.risk(seen.busy), seen, self._turn)

    def risk(self, busy: np.ndarray) -> np.ndarray:
        """Takes a slot, and gives each channel's chance of being busy in the next."""
        return _onset_rate(busy, self._idle, self._chances, self._onsets, self.keep)


class RecentOnsetRate(OnsetRate):
    """The same, over about the last 100 slots."""

    keep = 0.99


class LongestIdle(OnsetRate):
    """The channels that have been idle longest, for queued users first."""

    def risk(self, busy: np.ndarray) -> np.ndarray:
        self._chances = (self._chances + 1) * (busy == 0)
        return 1 / (self._chances + 1)


SIMPLE = {
    "onset-rate": OnsetRate,
    "recent-onset-rate": RecentOnsetRate,
    "longest-idle": LongestIdle,
}


@kernel()
def _onset_rate(
    busy: np.ndarray, idle: np.ndarray, chances: np.ndarray, onsets: np.ndarray, keep: float
) -> np.ndarray:
    for at in np.ndindex(busy.shape):
        chances[at] = keep * chances[at] + (idle[at] and busy[at] >= 0)
        onsets[at] = keep * onsets[at] + (idle[at] and busy[at] == 1)
        idle[at] = busy[at] == 0
    return (onsets + 0.5) / (chances + 5)
