"""Training of the modulation classifier, on signatures of simulated signals."""

import os
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import trange

from semsense.sensing.classes import CLASSES
from semsense.sensing.classifier import ClassifierManifest
from semsense.sensing.isolate import isolate
from semsense.sensing.signature import signature
from semsense.simulate.impairments import draw_example
from semsense.training.export import write_manifest, write_network
from semsense.training.task import Task

_SHARD = 2000
_HELD_OUT = 0.04  # of the examples, to fit the temperature
# These classes come in many more forms than the others.
_SHARES = np.array(
    [{"OOK": 2, "2FSK": 2, "OFDM": 2, "unknown": 1.5, "carrier": 0.6}.get(c, 1) for c in CLASSES]
)


def draw_signatures(rng: np.random.Generator, count: int) -> np.ndarray:
    """Rows of a signature and then its class."""
    rows = []
    for label in rng.choice(len(CLASSES), count, p=_SHARES / _SHARES.sum()):
        snr_db = rng.uniform(7, 24) if rng.random() < 0.45 else rng.uniform(-8, 46)
        example = draw_example(
            rng, CLASSES[label], snr_db, (30, 800) if rng.random() < 0.35 else (500, 5000)
        )
        narrow = isolate(example.iq, example.low, example.high, example.noise_power).iq
        rows.append(np.append(signature(narrow), label))
    return np.array(rows, np.float16)


class SignatureNetwork(nn.Module):
    """Signatures to a calibrated posterior."""

    mean: Tensor
    scale: Tensor
    temperature: Tensor

    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))
        self.register_buffer("temperature", torch.ones(()))
        # Dropping inputs keeps it from leaning on any one measurement, which a real signal may upset.
        self.first = nn.Sequential(nn.Dropout(dropout), nn.Linear(inputs, width))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, width),
                nn.GELU(),
                nn.Dropout(dropout),
                nn.Linear(width, width),
            )
            for _ in range(3)
        )
        self.last = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, len(CLASSES)))

    def logits(self, signatures: Tensor) -> Tensor:
        x = self.first(((signatures - self.mean) / self.scale).clamp(-5, 5))
        for block in self.blocks:
            x = x + block(x)
        return self.last(x)

    def forward(self, signatures: Tensor) -> Tensor:
        return (self.logits(signatures) / self.temperature).softmax(1)


class Modulations(Task):
    def __init__(self, seed: int, examples: int, width: int, dropout: float) -> None:
        super().__init__()
        self._seed, self._examples = seed, examples
        self.network = SignatureNetwork(
            draw_signatures(np.random.default_rng(seed), 1).shape[1] - 1, width, dropout
        )

    def prepare(self, cache: Path) -> None:
        """Measuring a signal costs far more than learning from it, so examples are kept and reused."""
        shards = []
        for shard in trange(-(-self._examples // _SHARD), desc="simulating", mininterval=5):
            path = cache / f"{shard}.npy"
            if not path.exists():
                partial = cache / f"{os.getpid()}.npy"
                np.save(
                    partial,
                    draw_signatures(
                        np.random.default_rng([self._seed, shard]), min(_SHARD, self._examples)
                    ),
                )
                partial.replace(path)
            shards.append(np.load(path))
        rows = np.concatenate(shards)
        self._held_out, self._rows = np.split(rows, [int(_HELD_OUT * len(rows)) + 2])
        sample = torch.from_numpy(self._rows[:20_000, :-1]).float()
        self.network.mean.copy_(sample.mean(0))
        self.network.scale.copy_(sample.std(0) + 0.01)

    def batches(
        self, rng: np.random.Generator, size: int, done: float
    ) -> list[dict[str, np.ndarray]]:
        return [{"rows": self._rows[rng.integers(len(self._rows), size=size)]}]

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        logits, labels = (
            self.network.logits(batch["rows"][:, :-1].float()),
            batch["rows"][:, -1].long(),
        )
        return {
            "loss": F.cross_entropy(logits, labels),
            "right": (logits.argmax(1) == labels).float().mean(),
        }

    @torch.no_grad()
    def export(self, folder: Path) -> None:
        rows = torch.from_numpy(self._held_out).float()
        logits, labels = self.network.logits(rows[:, :-1]), rows[:, -1].long()
        self.network.temperature.fill_(
            min(np.geomspace(0.5, 3, 60), key=lambda t: F.cross_entropy(logits / t, labels).item())
        )
        write_network(
            folder / "classifier.onnx",
            self.network,
            {"signature": (rows[:256, :-1], 1)},
        )
        write_manifest(folder, ClassifierManifest(classes=list(CLASSES)))
