"""Fine-tunes a modulation classifier on a user's recordings, with their labels for classes."""

import hashlib
from pathlib import Path

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from semsense.errors import SemsenseError
from semsense.models import Model
from semsense.scan.labels import Labelled, classes_of, read_labelled
from semsense.sensing.classes import CLASSES, FAMILIES, UNKNOWN
from semsense.sensing.classifier import ClassifierManifest
from semsense.sensing.signature import signature
from semsense.training.cuts import draw_cuts
from semsense.training.export import write_manifest, write_network
from semsense.training.modulation import SignatureNetwork, draw_signatures
from semsense.training.recipe import Recipe
from semsense.training.task import Task

_DROPOUT, _SMOOTHING = 0.15, 0.05
_SIMULATED = 1000
_RESEMBLES = 0.1  # the share of a class's posterior, from which it may be of that family


def recipe_for(base: str, recordings: list[Labelled]) -> Recipe:
    _open(base)  # so that a wrong one is refused before a folder is made
    marks = repr([(r.fingerprint, r.marks) for r in recordings])
    return Recipe(
        task=f"{__name__}:OwnClasses",
        steps=300,
        batch=128,
        learning_rate=3e-4,
        settings={
            "base": base,
            "classes": list(classes_of(recordings)),
            "recordings": [str(r.path) for r in recordings],
            "marks_sha256": hashlib.sha256(marks.encode()).hexdigest(),
        },
    )


class OwnClasses(Task):
    def __init__(
        self, seed: int, base: str, classes: list[str], recordings: list[str], marks_sha256: str
    ) -> None:
        """`marks_sha256` only keeps a run from resuming after the annotations have changed."""
        super().__init__()
        self.network, self._classes = _open(base), classes
        rng, numbers = np.random.default_rng(seed), {c.casefold(): i for i, c in enumerate(classes)}
        cuts = draw_cuts(rng, read_labelled(map(Path, recordings)), "cutting")
        rows = np.array(
            [[*signature(cut.iq), numbers[label.casefold()]] for label, cut in cuts], np.float32
        )
        likeness = self._likeness(rows)
        rows = np.concatenate([rows, _strangers(rng, likeness)])
        self._rows = [rows[rows[:, -1] == number] for number in range(len(classes))]
        # Each class starts as a blend of the modulations that the base takes it for.
        blend = torch.from_numpy(likeness)
        head = {name: blend @ value for name, value in self.network.last[1].state_dict().items()}
        self.network.last[1] = nn.Linear(head["weight"].shape[1], len(classes))
        self.network.last[1].load_state_dict(head)
        self.network.temperature.fill_(1)
        self.train()

    @torch.no_grad()
    def _likeness(self, rows: np.ndarray) -> np.ndarray:
        """[own classes, modulations]: the base's mean posterior. Unknown stays what it was."""
        posteriors = self.network.eval()(torch.from_numpy(rows[:, :-1])).numpy()
        named = [posteriors[rows[:, -1] == i].mean(0) for i in range(len(self._classes) - 1)]
        return np.array([*named, np.eye(len(CLASSES))[-1]], np.float32)

    def optimizers(self, rate: float, decay: float) -> list[torch.optim.Optimizer]:
        return [torch.optim.AdamW(self.parameters(), rate, weight_decay=decay)]

    def batches(
        self, rng: np.random.Generator, size: int, done: float
    ) -> list[dict[str, np.ndarray]]:
        each = -(-size // len(self._rows))
        return [{"rows": np.concatenate([rng.choice(rows, each) for rows in self._rows])}]

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        logits, labels = self.network.logits(batch["rows"][:, :-1]), batch["rows"][:, -1].long()
        return {"loss": F.cross_entropy(logits, labels, label_smoothing=_SMOOTHING)}

    def export(self, folder: Path) -> None:
        example = self.example(256)["rows"][:, :-1]
        write_network(folder / "classifier.onnx", self.network, {"signature": (example, 1)})
        write_manifest(folder, ClassifierManifest(format=2, classes=self._classes))


def _open(base: str) -> SignatureNetwork:
    """The ONNX file keeps torch's names, so it gives the weights back."""
    model = Model(base, ClassifierManifest)
    if tuple(model.manifest.classes) != CLASSES:
        raise SemsenseError(
            f"'{base}' has been fine-tuned; start from amc, with all the recordings"
        )
    model.network("classifier")  # checks its hash
    weights = {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in onnx.load(model.folder / "classifier.onnx").graph.initializer
    }
    width, inputs = weights["first.1.weight"].shape
    network = SignatureNetwork(inputs, width, _DROPOUT)
    # The exporter leaves out a division by 1.
    weights.setdefault("temperature", torch.ones(()))
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return network


def _strangers(rng: np.random.Generator, likeness: np.ndarray) -> np.ndarray:
    """Rows for unknown: simulated noise, and signals of the families that no class resembles."""
    families = np.array(list(FAMILIES.values()))
    shares = likeness[:-1] @ (families[:, None] == families)
    strange = (shares.max(0) < _RESEMBLES) | (families == UNKNOWN)
    rows = draw_signatures(rng, _SIMULATED).astype(np.float32)
    rows = rows[strange[rows[:, -1].astype(int)]]
    rows[:, -1] = len(likeness) - 1
    return rows
