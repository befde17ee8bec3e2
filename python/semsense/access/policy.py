"""What a spectrum-access policy sees and answers, for a batch of independent bands."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from semsense.dsp.jit import kernel

SERVICES = ("urllc", "mmtc", "embb")
NONE = -1  # no packet, no grant, or not sensed
HISTORY = 8
LONGEST_DELAY = 50
WEIGHTS = (3.0, 1.0, 1.5)  # the paper's reward for delivering a packet of each service
_URGENCY = np.array([*WEIGHTS, 0.0])  # the last is for no packet


@dataclass(frozen=True)
class Observation:
    # [batch, channels] int8, of the slot that just ended: 1, 0, or -1 if not sensed.
    busy: np.ndarray
    entropy: np.ndarray  # [batch, channels] float32, NaN where unknown
    allowed: np.ndarray  # [batch, channels] bool
    service: np.ndarray  # [batch, users] of the head packet: an index into SERVICES, or -1
    delay: np.ndarray  # [batch, users] slots that it has waited
    latency: int = 1  # the grants are for the slot this many ahead
    switch_cost: float = 0.0  # the added chance of failure that is worth taking to stay
    tuned: np.ndarray | None = None  # [batch, users]: each user's last channel, or -1


class Policy(Protocol):
    """Built as Policy(channels, users)."""

    def reset(self, batch: int) -> None:
        """Forget everything, and get ready for `batch` bands."""

    def step(self, seen: Observation) -> np.ndarray:
        """[batch, users]: a channel for each user for the next slot, or -1."""


class History:
    """The last slots' occupancy and entropy, as [batch, channels, 8], oldest first.

    A channel that is not sensed repeats its last state.
    """

    def __init__(self, batch: int, channels: int) -> None:
        self.busy = np.zeros((batch, channels, HISTORY), np.float32)
        self.entropy = np.ones_like(self.busy)

    def add(self, seen: Observation) -> None:
        for past in (self.busy, self.entropy):
            past[..., :-1] = past[..., 1:]
        np.copyto(self.busy[..., -1], seen.busy, where=seen.busy != NONE)
        self.entropy[..., -1] = np.nan_to_num(seen.entropy, nan=1.0)


def packet_features(seen: Observation) -> np.ndarray:
    """[batch, users, 4]: the head packet's service, one-hot, and its delay from 0 to 1."""
    service = seen.service[..., None] == np.arange(len(SERVICES))
    delay = np.minimum(seen.delay / LONGEST_DELAY, 1)[..., None]
    return np.concatenate([service, delay], -1, dtype=np.float32)


def serve_queues(risk: np.ndarray, seen: Observation, turn: int) -> np.ndarray:
    """The safest idle channels go to the most urgent packets, and the rest to users with none.

    `risk` is [batch, channels]. Ties between users rotate with `turn`.
    """
    tuned = seen.service if seen.tuned is None else seen.tuned
    cost = 0.0 if seen.tuned is None else seen.switch_cost
    return _serve(risk, seen.busy, seen.allowed, seen.service, seen.delay, tuned, cost, turn)


@kernel()
def _serve(
    risk: np.ndarray,
    busy: np.ndarray,
    allowed: np.ndarray,
    service: np.ndarray,
    delay: np.ndarray,
    tuned: np.ndarray,
    switch_cost: float,
    turn: int,
) -> np.ndarray:
    batch, users = service.shape
    grants = np.full((batch, users), NONE)
    for band in range(batch):
        cost = np.where(allowed[band] & (busy[band] == 0), risk[band].astype(np.float64), np.inf)
        urgency = np.empty(users)
        for user in range(users):
            urgency[user] = _URGENCY[service[band, user]] * (delay[band, user] + 0.5) + 1e-3 * (
                (user + turn) % users
            )
            if service[band, user] != NONE and tuned[band, user] != NONE:
                cost[tuned[band, user]] += switch_cost  # taking it would make that user switch
        for user in np.argsort(-urgency):
            if service[band, user] != NONE and tuned[band, user] != NONE:
                cost[tuned[band, user]] -= 2 * switch_cost
            best = cost.argmin()
            if cost[best] < np.inf:
                grants[band, user], cost[best] = best, np.inf
            if service[band, user] != NONE and tuned[band, user] != NONE:
                cost[tuned[band, user]] += switch_cost
    return grants


def pick_in_turn(cost: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Each user in turn takes its cheapest free channel. `cost` is [batch, users, channels]."""
    free, rows = allowed.copy(), np.arange(len(cost))
    grants = np.empty(cost.shape[:2], np.int64)
    for user in range(cost.shape[1]):
        best = np.where(free, cost[:, user], np.inf).argmin(1)
        grants[:, user] = np.where(free[rows, best], best, NONE)
        free[rows, best] = False
    return grants
