"""The modulation classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import scipy

from semsense.errors import SemsenseError
from semsense.models import Manifest, Model
from semsense.sensing.classes import CLASSES, FAMILIES, UNKNOWN
from semsense.sensing.isolate import Isolated
from semsense.sensing.signature import signature

SURE = 0.5  # a name is given only if it is more likely than all others together
FEWEST_CELLS = 24  # the network has seen nothing shorter, and would guess
_FAMILY_NAMES = list(dict.fromkeys(FAMILIES.values()))
_MEMBERS = np.array(
    [[family == name for name in _FAMILY_NAMES] for family in FAMILIES.values()], np.float32
)


class ClassifierManifest(Manifest):
    format: Literal[1, 2] = 1  # type: ignore[assignment]  # 2 has classes of its own
    job: Literal["modulation"] = "modulation"
    classes: list[str]


@dataclass(frozen=True)
class Modulation:
    modulation: str
    family: str  # it may be known where the modulation is not
    confidence: float  # the posterior of the likeliest named class
    entropy: float  # of the posterior, from 0 to 1
    posterior: np.ndarray  # over `classes`
    classes: tuple[str, ...]  # the last is unknown


class Classifier:
    def __init__(self, model: str | Path = "amc", own_classes: bool = False) -> None:
        """`own_classes` admits a model that was fine-tuned to other classes than CLASSES."""
        opened = Model(model, ClassifierManifest)
        self._network, self.classes = opened.network("classifier"), tuple(opened.manifest.classes)
        if self.classes != CLASSES and not own_classes:
            raise SemsenseError(
                f"'{model}' has classes of its own, which only `semsense scan` and find_signals use"
            )
        blank = np.zeros((1, self._network.shapes["signature"][1]), np.float32)
        outputs = self._network(signature=blank)[0].shape[1]
        if len(self.classes) != outputs or self.classes[-1] != UNKNOWN:
            raise SemsenseError(
                f"the manifest of '{model}' must list {outputs} classes, with {UNKNOWN} last"
            )

    def __call__(self, signals: Sequence[Isolated]) -> list[Modulation]:
        posteriors = np.tile(no_idea(self.classes), (len(signals), 1))
        if enough := [i for i, signal in enumerate(signals) if signal.cells >= FEWEST_CELLS]:
            posteriors[enough] = self._network(
                signature=np.array([signature(signals[i].iq) for i in enough])
            )[0]
        return [decide(posterior, self.classes) for posterior in posteriors]


def no_idea(classes: tuple[str, ...]) -> np.ndarray:
    return np.full(len(classes), 1 / len(classes), np.float32)


def decide(posterior: np.ndarray, classes: tuple[str, ...] = CLASSES) -> Modulation:
    best, family = int(posterior[:-1].argmax()), UNKNOWN
    if classes == CLASSES and (families := posterior @ _MEMBERS).max() > SURE:
        family = _FAMILY_NAMES[families.argmax()]
    return Modulation(
        modulation=classes[best] if posterior[best] > SURE else UNKNOWN,
        family=family,
        confidence=float(posterior[best]),
        entropy=min(float(scipy.special.entr(posterior).sum() / np.log(len(classes))), 1.0),
        posterior=posterior,
        classes=classes,
    )
