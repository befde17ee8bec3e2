"""Secondary users with packet queues, on replayed traffic, for many episodes at once."""

from dataclasses import dataclass

import numpy as np

from semsense.access.policy import LONGEST_DELAY, NONE, SERVICES, WEIGHTS, Observation
from semsense.access.traffic import WARM_UP, Traffic

ARRIVAL_RATE = 0.3
_SUCCESS_REWARD = np.array([*WEIGHTS, 0.0])  # the last is for no packet
_DELAY_COST = np.array([2.0, 0.2, 0.5, 0.0])
_HIT_COST, _LATE_COST, URLLC_DEADLINE = 1.5, 5.0, 10


@dataclass(frozen=True)
class Outcome:
    """Of one slot, [episodes, users]."""

    service: np.ndarray  # of the head packet, or -1
    delay: np.ndarray
    clear: np.ndarray  # had a grant that met neither a primary nor another user
    hit: np.ndarray  # had a grant on a primary

    @property
    def reward(self) -> np.ndarray:
        waited = np.minimum(self.delay / LONGEST_DELAY, 1)
        late = (self.service == 0) & (self.delay > URLLC_DEADLINE)
        earned = _SUCCESS_REWARD[self.service] * self.clear - _DELAY_COST[self.service] * waited
        return earned - _HIT_COST * self.hit - _LATE_COST * late


class Simulation:
    """A packet arrives during one slot and is first sent in the next, so the least delay is 1."""

    def __init__(
        self, traffic: Traffic, users: int, rng: np.random.Generator, wait: int = 0
    ) -> None:
        """The first packets come `wait` slots after the warm-up."""
        self.traffic, self.users = traffic, users
        episodes, self.slots, channels = traffic.busy.shape
        self.slot = 1  # the one to be decided
        arrives = rng.random((episodes, users, self.slots)) < ARRIVAL_RATE
        arrives[..., : WARM_UP - 1 + wait] = arrives[..., -1] = False
        self.offered = int(arrives.sum())
        # Each user's arrival slots in order, and then a slot that never comes.
        self._arrivals = np.sort(
            np.where(arrives, np.arange(self.slots, dtype=np.int32), self.slots)
        )
        self._services = rng.integers(len(SERVICES), size=arrives.shape, dtype=np.int8)
        self._head = np.zeros((episodes, users, 1), np.int64)
        self._allowed = np.ones((episodes, channels), bool)
        self._no_entropy = np.full((episodes, channels), np.nan, np.float32)

    @property
    def over(self) -> bool:
        return self.slot >= self.slots

    def observe(self) -> Observation:
        last, entropy = self.slot - 1, self.traffic.entropy
        return Observation(
            np.ascontiguousarray(self.traffic.busy[:, last]),
            self._no_entropy if entropy is None else np.ascontiguousarray(entropy[:, last]),
            self._allowed,
            *self._head_packets(),
        )

    def step(self, grants: np.ndarray) -> Outcome:
        service, delay = self._head_packets()
        granted = grants != NONE
        state = np.take_along_axis(self.traffic.busy[:, self.slot], np.maximum(grants, 0), 1)
        alone = (grants[:, :, None] == grants[:, None]).sum(2) == 1
        outcome = Outcome(service, delay, granted & alone & (state == 0), granted & (state == 1))
        self._head += (outcome.clear & (service != NONE))[..., None]
        self.slot += 1
        return outcome

    def _head_packets(self) -> tuple[np.ndarray, np.ndarray]:
        delay = np.maximum(self.slot - np.take_along_axis(self._arrivals, self._head, 2)[..., 0], 0)
        service = np.take_along_axis(self._services, self._head, 2)[..., 0]
        return np.where(delay > 0, service, NONE).astype(np.int64), delay.astype(np.int64)
