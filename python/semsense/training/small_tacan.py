"""Training of the default policy: a small TACAN that predicts each idle channel's risk.

Every channel is sensed whatever is granted, so there is nothing to explore: the best grant is the
channel least likely to turn busy, and that can be learned from labels, far faster than by PPO.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from semsense.access.other_traffic import KINDS
from semsense.access.published import PolicyManifest
from semsense.access.statistics import FEATURES, LONG_RUN_RATE, Statistics
from semsense.access.traffic import EPISODE, Traffic, paper
from semsense.dsp import log_uniform
from semsense.training.export import write_manifest, write_network
from semsense.training.published_policies import AttentionBlock
from semsense.training.task import Task

HORIZONS = (1, 2, 5, 20)
_UPDATES = 6  # for each set of simulated bands


class SmallTacan(nn.Module):
    """[batch, channels, FEATURES] to logits [batch, channels, horizons] that a channel will be busy."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.embed = nn.Sequential(
            nn.Linear(FEATURES, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, width)
        )
        # No positions, so that one set of weights serves any number of channels.
        self.block = AttentionBlock(width, heads=2, expansion=2)
        self.head = nn.Linear(width, len(HORIZONS))

    def forward(self, statistics: Tensor) -> Tensor:
        # The best simple rule is the prior, as Greedy is in the paper's network.
        prior = 1.5 * (statistics[..., LONG_RUN_RATE, None] - 2)
        return prior + self.head(self.block(self.embed(statistics))[0])


class Risks(Task):
    def __init__(self, seed: int, mix: dict[str, float]) -> None:
        super().__init__()
        self.network = SmallTacan()
        self._mix = mix

    def batches(
        self, rng: np.random.Generator, size: int, done: float
    ) -> Iterator[dict[str, np.ndarray]]:
        """Each update sees about `size` channel tokens from each of four kinds of band."""
        shares = np.array(list(self._mix.values()))
        kinds = ["reference", *rng.choice(list(self._mix), 3, p=shares / shares.sum())]
        examples = [_examples(rng, kind, size * _UPDATES) for kind in kinds]
        for update in range(_UPDATES):
            yield {
                f"{name}{i}": v[update::_UPDATES]
                for i, part in enumerate(examples)
                for name, v in part.items()
            }

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        losses = []
        for i in range(4):
            logits, idle = self.network(batch[f"statistics{i}"]), batch[f"idle{i}"][..., None]
            # Only the order among the safest channels decides a grant, so those weigh most.
            weight = (
                idle
                * (torch.sigmoid(logits.detach()) + 0.02).rsqrt()
                * logits.new_tensor([1, 0.1, 0.1, 0.1])
            )
            loss = F.binary_cross_entropy_with_logits(
                logits, batch[f"busy{i}"], weight, reduction="sum"
            )
            losses.append(loss / (idle.sum() + 100))
        return {"reference": 3 * losses[0], "others": torch.stack(losses[1:]).sum()}

    def export(self, folder: Path) -> None:
        write_network(
            folder / "policy.onnx",
            self.network,
            {"statistics": (self.example(2000)["statistics0"], 2)},
        )
        write_manifest(folder, PolicyManifest(inputs="statistics", horizons=list(HORIZONS)))


def _draw(rng: np.random.Generator, kind: str) -> Traffic:
    reference = kind == "reference"
    channels = (
        20
        if reference
        else round(log_uniform(rng, *((2, 40) if rng.random() < 0.85 else (40, 256))))
    )
    slots = (
        EPISODE + HORIZONS[-1]
        if rng.random() < (0.8 if reference else 0.45)
        else int(log_uniform(rng, 400, 12_000))
    )
    slots = min(slots, max(50_000 // channels, 400))
    episodes = max(1, min(50_000 // (channels * slots), 32))
    if kind == "paper":
        return paper(
            rng,
            episodes,
            channels,
            slots,
            rng.uniform(1, 5),
            log_uniform(rng, 1e-4, 2e-2) * (rng.random() < 0.5),
        )
    return KINDS["paper" if reference else kind](rng, episodes, channels, slots)


def _examples(rng: np.random.Generator, kind: str, tokens: int) -> dict[str, np.ndarray]:
    traffic = _draw(rng, kind)
    busy, risk = traffic.busy, traffic.risk
    episodes, slots, channels = busy.shape
    # Entropy is real in the paper's traffic, absent in half of all bands, and otherwise meaningless.
    entropy = rng.random((episodes, 1, channels), np.float32) + np.zeros(busy.shape, np.float32)
    if traffic.entropy is not None:
        entropy = np.where(rng.random((episodes, 1, 1)) < 0.8, traffic.entropy, entropy)
    entropy[rng.random(episodes) < 0.5] = np.nan
    if kind != "reference" and slots > 400 and rng.random() < 0.3:  # the whole band changes at once
        at, order = rng.integers(slots), rng.permutation(channels)
        for values in (busy, entropy) if risk is None else (busy, entropy, risk):
            values[:, at:] = values[:, at:, order]
    unseen = rng.uniform(0, 0.4, (episodes, 1, 1)) * (rng.random((episodes, 1, 1)) < 0.12)
    sensed = np.where(rng.random(busy.shape) < unseen, -1, busy).astype(np.int8)

    last = slots - HORIZONS[-1]
    wanted = rng.random((last, episodes)) < tokens / (last * episodes * channels)
    wanted[rng.choice(last, _UPDATES, replace=False), 0] = True
    statistics = Statistics(episodes, channels)
    by_slot = zip(sensed.swapaxes(0, 1).copy(), entropy.swapaxes(0, 1).copy(), wanted, strict=False)
    rows = np.concatenate([statistics.add(b, e)[keep] for b, e, keep in by_slot])
    slot, episode = wanted.nonzero()
    labels = np.stack([busy[episode, slot + ahead] for ahead in HORIZONS], -1).astype(np.float32)
    if risk is not None:
        labels[..., 0] = risk[episode, slot]  # the same in the mean, without the noise
    return {"statistics": rows, "idle": sensed[episode, slot] == 0, "busy": labels}
