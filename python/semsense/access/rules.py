"""Policies that learn no weights."""

import numpy as np

from semsense.access.policy import History, Observation, pick_in_turn, serve_queues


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
        self._chances = self.keep * self._chances + (self._idle & (seen.busy >= 0))
        self._onsets = self.keep * self._onsets + (self._idle & (seen.busy == 1))
        self._idle, self._turn = seen.busy == 0, self._turn + 1
        return serve_queues((self._onsets + 0.5) / (self._chances + 5), seen, self._turn)


class RecentOnsetRate(OnsetRate):
    """The same, over about the last 100 slots."""

    keep = 0.99


class LongestIdle(OnsetRate):
    """The channels that have been idle longest, for queued users first."""

    def step(self, seen: Observation) -> np.ndarray:
        self._chances, self._turn = (self._chances + 1) * (seen.busy == 0), self._turn + 1
        return serve_queues(1 / (self._chances + 1), seen, self._turn)
