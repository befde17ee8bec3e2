"""The default policy: long-run statistics, one pass of a small TACAN, and all queues served at once."""

import numpy as np

from semsense.access.policy import Observation, serve_queues
from semsense.access.published import PolicyManifest
from semsense.access.statistics import Statistics
from semsense.models import Model


class SmallTacan:
    def __init__(self, channels: int, users: int, model: Model[PolicyManifest]) -> None:
        self._network, self._channels = model.network("policy"), channels
        horizons = model.manifest.horizons or [1]
        # For each latency, the output that was trained for the nearest one.
        self._outputs = np.abs(np.log(np.arange(1, 101)[:, None] / horizons)).argmin(1).tolist()
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.statistics, self._turn = Statistics(batch, self._channels), 0

    def step(self, seen: Observation) -> np.ndarray:
        self._turn += 1
        return serve_queues(
            self.risk(self.statistics.add(seen.busy, seen.entropy), seen.latency), seen, self._turn
        )

    def risk(self, features: np.ndarray, latency: int) -> np.ndarray:
        logits = self._network(statistics=features)[0][..., self._outputs[min(latency, 100) - 1]]
        return 1 / (1 + np.exp(-logits))
