"""The paper's learned policies, run from ONNX: one pass for each user, who then pick in turn."""

from typing import Literal

import numpy as np

from semsense.access.policy import History, Observation, packet_features, pick_in_turn
from semsense.errors import SemsenseError
from semsense.models import Manifest, Model


class PolicyManifest(Manifest):
    job: Literal["access"] = "access"
    inputs: Literal["history", "statistics"]
    horizons: list[int] | None = None  # statistics: how many slots ahead each output looks


class WrongSize(SemsenseError):
    """The network was trained for another number of channels or users."""


def user_views(history: History, seen: Observation) -> dict[str, np.ndarray]:
    """The networks' inputs, with a row for each user of each band."""
    batch, users = seen.service.shape
    return {
        "busy": history.busy.repeat(users, 0),
        "entropy": history.entropy.repeat(users, 0),
        "packet": packet_features(seen).reshape(batch * users, -1),
        "user": np.tile(np.eye(users, dtype=np.float32), (batch, 1)),
    }


class PublishedPolicy:
    knows_switch_cost = False

    def __init__(self, channels: int, users: int, model: Model[PolicyManifest]) -> None:
        self._network = model.network("policy")
        sizes = self._network.shapes["busy"][1], self._network.shapes["user"][1]
        if (channels, users) != sizes:
            raise WrongSize(
                f"policy '{model.name}' serves only {sizes[0]} channels and {sizes[1]} users"
            )
        self._channels = channels
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.history = History(batch, self._channels)

    def step(self, seen: Observation) -> np.ndarray:
        self.history.add(seen)
        logits = self.infer(user_views(self.history, seen))[0]
        return pick_in_turn(-logits.reshape(*seen.service.shape, -1), seen.allowed)

    def infer(self, views: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self._network(**views)
