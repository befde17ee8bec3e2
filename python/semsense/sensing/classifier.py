"""The modulation classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import scipy

from semsense.models import Manifest, Model
from semsense.sensing.classes import CLASSES, FAMILIES, UNKNOWN
from semsense.sensing.isolate import Isolated
from semsense.sensing.signature import signature

SURE = 0.5  # a name is given only if it is more likely than all others together
_FEWEST_CELLS = 24  # the network has seen nothing shorter, and would guess
NO_IDEA = np.full(len(CLASSES), 1 / len(CLASSES), np.float32)
_FAMILY_NAMES = list(dict.fromkeys(FAMILIES.values()))
_MEMBERS = np.array(
    [[family == name for name in _FAMILY_NAMES] for family in FAMILIES.values()], np.float32
)


class ClassifierManifest(Manifest):
    job: Literal["modulation"] = "modulation"
    classes: list[str]


@dataclass(frozen=True)
class Modulation:
    modulation: str
    family: str  # it may be known where the modulation is not
    confidence: float  # the posterior of the likeliest named class
    entropy: float  # of the posterior, from 0 to 1
    posterior: np.ndarray  # over CLASSES


class Classifier:
    def __init__(self, model: str | Path = "amc") -> None:
        self._network = Model(model, ClassifierManifest).network("classifier")

    def __call__(self, signals: Sequence[Isolated]) -> list[Modulation]:
        posteriors = np.tile(NO_IDEA, (len(signals), 1))
        if enough := [i for i, signal in enumerate(signals) if signal.cells >= _FEWEST_CELLS]:
            posteriors[enough] = self._network(
                signature=np.array([signature(signals[i].iq) for i in enough])
            )[0]
        return [decide(posterior) for posterior in posteriors]


def decide(posterior: np.ndarray) -> Modulation:
    best, families = int(posterior[:-1].argmax()), posterior @ _MEMBERS
    return Modulation(
        modulation=CLASSES[best] if posterior[best] > SURE else UNKNOWN,
        family=_FAMILY_NAMES[families.argmax()] if families.max() > SURE else UNKNOWN,
        confidence=float(posterior[best]),
        entropy=min(float(scipy.special.entr(posterior).sum() / np.log(len(CLASSES))), 1.0),
        posterior=posterior,
    )
