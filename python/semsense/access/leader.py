"""Follows whichever of several predictors has lately chosen best.

Every channel is sensed whatever is granted. So it is known how each predictor's choices would have
fared, though only one was followed. Over any stretch of slots, the choices that are followed fail
no more often than those of the best predictor in hindsight, except for MOST_BEHIND failures, and
for `latency` slots' worth each time that the lead changes.
"""

from collections import deque

import numpy as np

from semsense.access.policy import NONE, Observation
from semsense.dsp.jit import kernel

MOST_BEHIND = 30  # failures; older ones are forgiven, so that a band may change
_HEAD_START = 2  # failures, of the first predictor


class Leader:
    def __init__(self) -> None:
        self.behind: np.ndarray | None = (
            None  # [batch, predictors]: failures more than the leader's
        )
        self._chosen: deque[np.ndarray] = deque()  # for slots that have not yet been sensed

    def follow(self, risks: np.ndarray, seen: Observation) -> np.ndarray:
        """From each predictor's risks, [predictors, batch, channels], to the leader's."""
        if self.behind is None:
            self.behind = np.full(risks.shape[1::-1], _HEAD_START)
            self.behind[:, 0] = 0
        if len(self._chosen) >= seen.latency:
            _score(self._chosen.popleft(), seen.busy, self.behind)
        chosen, followed = _choose(risks, seen.busy, seen.allowed, seen.service, self.behind)
        self._chosen.append(chosen)
        return followed


@kernel()
def _choose(
    risks: np.ndarray,
    busy: np.ndarray,
    allowed: np.ndarray,
    service: np.ndarray,
    behind: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The channels that each predictor would grant, as a mask like `risks`; and the leader's risks."""
    chosen, followed = np.zeros(risks.shape, np.bool_), np.empty(risks.shape[1:])
    for band in range(len(busy)):
        followed[band] = risks[behind[band].argmin(), band]
        # With no packet waiting, there is still something to learn.
        wanted = max((service[band] != NONE).sum(), 1)
        free = np.flatnonzero(allowed[band] & (busy[band] == 0))
        for predictor in range(len(risks)):
            order = np.argsort(risks[predictor, band][free], kind="mergesort")
            for place in order[:wanted]:
                chosen[predictor, band, free[place]] = True
    return chosen, followed


@kernel()
def _score(chosen: np.ndarray, busy: np.ndarray, behind: np.ndarray) -> None:
    for band in range(len(busy)):
        for predictor, channel in np.ndindex((len(chosen), busy.shape[1])):
            behind[band, predictor] += chosen[predictor, band, channel] and busy[band, channel] == 1
        behind[band] = np.minimum(behind[band] - behind[band].min(), MOST_BEHIND)
