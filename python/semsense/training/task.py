"""What the training loop needs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from semsense.training.muon import Muon


class Task(nn.Module, ABC):
    """Networks, their data and their loss. Its constructor takes the seed and a recipe's settings."""

    largest_gradient = 5.0

    @abstractmethod
    def batches(
        self, rng: np.random.Generator, size: int, done: float
    ) -> Iterable[dict[str, np.ndarray]]:
        """The batches of one step; each makes one update. `done` runs from 0 to 1."""

    @abstractmethod
    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """Named scalars. Those that have a gradient are summed into the loss."""

    @abstractmethod
    def export(self, folder: Path) -> None:
        """Write the ONNX files and the manifest."""

    def prepare(self, cache: Path) -> None:
        """Slow work before the first step. A resumed run finds the folder `cache` as it was left."""

    def example(self, size: int) -> dict[str, Tensor]:
        """A batch to export with."""
        batch = next(iter(self.batches(np.random.default_rng(0), size, 1.0)))
        return {name: torch.as_tensor(values) for name, values in batch.items()}

    def optimizers(self, rate: float, decay: float) -> list[torch.optim.Optimizer]:
        matrices = [p for p in self.parameters() if p.ndim > 1]
        vectors = [p for p in self.parameters() if p.ndim <= 1]
        return [Muon(matrices, rate, decay), torch.optim.Adam(vectors, rate, (0.9, 0.99))]

    def schedule(self, done: float) -> float:
        """The share of the learning rate in force."""
        return min(0.02 + done / 0.02, 1.0, (1.005 - done) / 0.7)
