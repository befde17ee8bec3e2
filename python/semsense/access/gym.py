"""The simulator as a Gymnasium environment. Importing this registers "semsense/Access-v0"."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from semsense.access.other_traffic import KINDS
from semsense.access.policy import HISTORY, NONE, History, packet_features
from semsense.access.simulation import Simulation
from semsense.access.traffic import EPISODE, WARM_UP


class AccessEnv(gymnasium.Env):
    """One agent decides for all users. Its action is a channel for each; `channels` means none."""

    def __init__(
        self, channels: int = 20, users: int = 4, traffic: str = "paper", slots: int = EPISODE
    ) -> None:
        if traffic not in KINDS:
            raise ValueError(f"no traffic '{traffic}': give {', '.join(KINDS)}")
        self._channels, self._users, self._traffic, self._slots = (
            channels,
            users,
            KINDS[traffic],
            slots,
        )
        history = spaces.Box(0, 1, (channels, HISTORY))
        self.observation_space = spaces.Dict(
            {"busy": history, "entropy": history, "packets": spaces.Box(0, 1, (users, 4))}
        )
        self.action_space = spaces.MultiDiscrete([channels + 1] * users)

    def reset(
        self, *, seed: int | None = None, options: dict | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        super().reset(seed=seed)
        traffic = self._traffic(self.np_random, 1, self._channels, self._slots)
        self._simulation = Simulation(traffic, self._users, self.np_random)
        self._history = History(1, self._channels)
        while self._simulation.slot < WARM_UP:
            self._observe()
            self._simulation.step(np.full((1, self._users), NONE))
        return self._observe(), {}

    def step(
        self, action: np.ndarray
    ) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(np.asarray(action)):
            raise ValueError(f"an action is {self._users} integers from 0 to {self._channels}")
        outcome = self._simulation.step(
            np.where(np.equal(action, self._channels), NONE, action)[None]
        )
        queued = outcome.service[0] != NONE
        info = {"queued": queued, "delivered": queued & outcome.clear[0], "hit": outcome.hit[0]}
        return self._observe(), float(outcome.reward.sum()), False, self._simulation.over, info

    def _observe(self) -> dict[str, np.ndarray]:
        seen = self._simulation.observe()
        self._history.add(seen)
        return {
            "busy": self._history.busy[0].copy(),
            "entropy": self._history.entropy[0].copy(),
            "packets": packet_features(seen)[0],
        }


gymnasium.register("semsense/Access-v0", f"{__name__}:AccessEnv")
