"""The default policy: long-run statistics, one pass of a small TACAN, and all queues served at once.

The simple rules run beside the network, and whichever has chosen best is followed.
"""

import numpy as np

from semsense.access.leader import Leader
from semsense.access.policy import Observation, serve_queues
from semsense.access.published import PolicyManifest
from semsense.access.rules import SIMPLE
from semsense.access.statistics import Statistics
from semsense.dsp.jit import kernel
from semsense.models import Model

_KEEP = 0.999
_TRUST = 20.0  # in the network: as much as the evidence of about this many onsets


class SmallTacan:
    def __init__(self, channels: int, users: int, model: Model[PolicyManifest]) -> None:
        self._network, self._channels = model.network("policy"), channels
        horizons = model.manifest.horizons or [1]
        # For each latency, the output that was trained for the nearest one.
        self._outputs = np.abs(np.log(np.arange(1, 101)[:, None] / horizons)).argmin(1).tolist()
        self._rules = [rule(channels, users) for rule in SIMPLE.values()]
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.statistics, self._turn = Statistics(batch, self._channels), 0
        # The last prediction, or -1 for none; and the sums of its errors and of their variance.
        self._record = np.zeros((3, batch, self._channels))
        self._record[0] = -1
        for rule in self._rules:
            rule.reset(batch)
        self.leader = Leader()

    def step(self, seen: Observation) -> np.ndarray:
        self._turn += 1
        logits = self.logits(self.statistics.add(seen.busy, seen.entropy), seen.latency)
        learned = _corrected(logits, seen.busy, self._record, seen.latency == 1)
        simple = [rule.risk(seen.busy) for rule in self._rules]
        # Halfway between the network and the steadiest rule is often better than either.
        risks = np.array([learned, np.sqrt(learned * simple[0]), *simple])
        return serve_queues(self.leader.follow(risks, seen), seen, self._turn)

    def logits(self, features: np.ndarray, latency: int) -> np.ndarray:
        return self._network(statistics=features)[0][..., self._outputs[min(latency, 100) - 1]]


@kernel()
def _corrected(logits: np.ndarray, busy: np.ndarray, record: np.ndarray, learn: bool) -> np.ndarray:
    """Risks, with any lasting bias on a channel taken out, as on traffic unlike the training's."""
    risk = np.empty(logits.shape)
    for b, c in np.ndindex(logits.shape):
        predicted, errors, variance = record[0, b, c], record[1, b, c], record[2, b, c]
        if predicted >= 0 and busy[b, c] >= 0:
            errors = record[1, b, c] = _KEEP * errors + busy[b, c] - predicted
            variance = record[2, b, c] = _KEEP * variance + predicted * (1 - predicted)
        record[0, b, c] = 1 / (1 + np.exp(-logits[b, c])) if learn and busy[b, c] == 0 else -1
        risk[b, c] = 1 / (1 + np.exp(-logits[b, c] - errors / (variance + _TRUST)))
    return risk
