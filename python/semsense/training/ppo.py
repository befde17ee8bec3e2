"""The TACAN paper's training: clone Greedy, then PPO with generalized advantage estimation."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from semsense.access import traffic
from semsense.access.policy import History, pick_in_turn
from semsense.access.published import PolicyManifest, user_views
from semsense.access.simulation import Simulation
from semsense.plugins import load_class
from semsense.training.export import write_manifest, write_network
from semsense.training.published_policies import CHANNELS, USERS
from semsense.training.task import Task

_VIEW = ("busy", "entropy", "packet", "user")


@dataclass(frozen=True)
class Settings:
    """A step plays `episodes` episodes, of 800 decisions each."""

    network: str
    episodes: int = 4
    cloning: float = 20_000 / 520_000  # the share of the steps
    cloning_epochs: int = 4
    epochs: int = 3
    discount: float = 0.9
    gae_lambda: float = 0.6
    clip: float = 0.2
    value_weight: float = 0.25
    occupancy_weight: float = 0.1
    entropy_weights: tuple[float, float] = (0.03, 0.01)


class Ppo(Task):
    largest_gradient = 0.5

    def __init__(self, seed: int, network: str, **settings: float) -> None:
        super().__init__()
        self.settings = Settings(network, **settings)  # type: ignore[arg-type]
        self.network = load_class(network)()
        self._done = 0.0

    def optimizers(self, rate: float, decay: float) -> list[torch.optim.Optimizer]:
        return [torch.optim.AdamW(self.parameters(), rate, weight_decay=decay, fused=True)]

    def schedule(self, done: float) -> float:
        """Flat while cloning; then a warm-up of 3 %, and a cosine down to a thirtieth."""
        ppo = self._ppo_share(done)
        cosine = 1 / 30 + 29 / 30 * (1 + math.cos(math.pi * ppo)) / 2
        return 1.0 if ppo < 0 else min(0.1 + ppo / 0.03, cosine)

    def batches(
        self, rng: np.random.Generator, size: int, done: float
    ) -> Iterator[dict[str, np.ndarray]]:
        self._done = self._ppo_share(done)
        rollout = self._play(rng)
        count = len(rollout["action"])
        for _ in range(self.settings.cloning_epochs if self._done < 0 else self.settings.epochs):
            for rows in np.array_split(rng.permutation(count), max(1, count // size)):
                yield {name: values[rows] for name, values in rollout.items()}

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        s = self.settings
        logits, value, *more = self.network(*(batch[name] for name in _VIEW))
        log_chances = logits.masked_fill(~batch["free"], -1e4).log_softmax(1)
        log_chance = log_chances.gather(1, batch["action"][:, None])[:, 0]
        terms = {"success": batch["clear"].float().mean()}
        if more:
            terms["occupancy"] = s.occupancy_weight * F.binary_cross_entropy_with_logits(
                more[0], batch["next"]
            )
        if self._done < 0:
            return terms | {"cloning": -log_chance.mean()}
        advantage = (batch["advantage"] - batch["advantage"].mean()) / (
            batch["advantage"].std() + 1e-8
        )
        ratio = torch.exp(log_chance - batch["log_chance"])
        surrogate = torch.minimum(
            ratio * advantage, ratio.clamp(1 - s.clip, 1 + s.clip) * advantage
        )
        entropy_weight = float(np.interp(self._done, (0, 1), s.entropy_weights))
        return terms | {
            "policy": -surrogate.mean(),
            "value": s.value_weight * F.smooth_l1_loss(value, batch["return"]),
            "entropy": entropy_weight * (log_chances.exp() * log_chances).sum(1).mean(),
        }

    def export(self, folder: Path) -> None:
        batch = self.example(64)
        inputs = {name: (batch[name], 1) for name in _VIEW}
        write_network(folder / "policy.onnx", self.network, inputs)
        write_manifest(folder, PolicyManifest(inputs="history"))

    def _ppo_share(self, done: float) -> float:
        """How far PPO has come; negative while cloning."""
        return (done - self.settings.cloning) / (1 - self.settings.cloning)

    @torch.no_grad()
    def _play(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        episodes, device = self.settings.episodes, next(self.parameters()).device
        simulation = Simulation(traffic.paper(rng, episodes), USERS, rng)
        history = History(episodes, CHANNELS)
        log = defaultdict(list)
        while not simulation.over:
            seen = simulation.observe()
            history.add(seen)
            if simulation.slot < traffic.WARM_UP:
                simulation.step(np.full((episodes, USERS), -1))
                continue
            views = user_views(history, seen)
            if self._done < 0:
                logits, value = -views["busy"].sum(2), np.zeros(episodes * USERS, np.float32)
                noise = np.zeros(logits.shape)
            else:
                outputs = self.network(
                    *(torch.as_tensor(views[name], device=device) for name in _VIEW)
                )
                logits, value = (output.cpu().numpy() for output in outputs[:2])
                # Makes the best logit a draw from the softmax.
                noise = rng.gumbel(size=logits.shape)
            grants = pick_in_turn(-(logits + noise).reshape(episodes, USERS, -1), seen.allowed)
            taken = grants[..., None] == np.arange(CHANNELS)
            following = simulation.traffic.busy[:, simulation.slot].repeat(USERS, 0)
            outcome = simulation.step(grants)
            step = views | {
                "free": (taken.cumsum(1) - taken == 0).reshape(logits.shape),
                "next": following.astype(np.float32),
                "logits": logits,
                "value": value,
                "action": grants.ravel(),
                "reward": outcome.reward.ravel().astype(np.float32),
                "clear": outcome.clear.ravel(),
            }
            for name, values in step.items():
                log[name].append(values)
        rollout = {name: np.concatenate(values) for name, values in log.items()}
        rollout["advantage"] = self._advantages(
            np.array(log["reward"]), np.array(log["value"])
        ).ravel()
        rollout["return"] = rollout["advantage"] + rollout["value"]
        log_chances = torch.from_numpy(
            np.where(rollout["free"], rollout["logits"], -1e4)
        ).log_softmax(1)
        rollout["log_chance"] = np.take_along_axis(
            log_chances.numpy(), rollout["action"][:, None], 1
        )[:, 0]
        return rollout

    def _advantages(self, reward: np.ndarray, value: np.ndarray) -> np.ndarray:
        """[slots, decisions]. Episodes are cut off, not ended, so the last value stands in for the next."""
        s = self.settings
        advantage = reward + s.discount * np.vstack([value[1:], value[-1:]]) - value
        for slot in range(len(advantage) - 2, -1, -1):
            advantage[slot] += s.discount * s.gae_lambda * advantage[slot + 1]
        return advantage
