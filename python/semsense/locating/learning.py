"""What a running node learns of its site from the tracks that it hears."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from semsense.locating.likelihood import Readings
from semsense.locating.locator import locate
from semsense.locating.prior import FAR_SHARE, Prior

USUAL_SHADOWING_DB = 8.0  # a town's
_SHADOWINGS_DB = np.array([2.5, 4.0, 5.5, 8.0, 11.0, 15.0])
_FAR_SHARES = np.array([0.1, 0.15, 0.2, 0.3, 0.45, 0.6])
_SHADOWING_SPREAD, _SHARE_SPREAD = 0.4, 0.7  # of their logarithms, before any track is heard
_TRUST = 0.6  # of a track's evidence, since several may share a mast
_KEEP = 0.99  # of older evidence
_CAUTION = 0.6  # the quantile of the shadowing's posterior that is used
_WORTH_MOVING = 0.08  # a smaller change would only make every place be worked out again


class Habits(NamedTuple):
    shadowing_db: float = USUAL_SHADOWING_DB
    far_share: float = FAR_SHARE  # of emitters that are beyond the area


class Learner:
    """Weighs each shadowing, with each share of far emitters, by how well tracks then fit any place."""

    def __init__(self, shadowing_db: float, stated: bool = False) -> None:
        """A shadowing that is not `stated` is only where it starts."""
        self.habits = Habits(shadowing_db)
        self._shadowings_db = np.array([shadowing_db]) if stated else _SHADOWINGS_DB
        unusual = (
            np.zeros(1) if stated else np.log(_SHADOWINGS_DB / shadowing_db) / _SHADOWING_SPREAD
        )
        self._before = (
            -(unusual[:, None] ** 2 + (np.log(_FAR_SHARES / FAR_SHARE) / _SHARE_SPREAD) ** 2) / 2
        )
        self._evidence = np.zeros_like(self._before)

    def learn(self, prior: Prior, receivers_m: np.ndarray, readings: Readings) -> None:
        """`readings` has one for each new track."""
        fits = np.empty_like(self._evidence)
        for row, shadowing_db in enumerate(self._shadowings_db):
            found = locate(
                replace(prior, shadowing_db=shadowing_db, far_share=0.5), receivers_m, readings
            )
            mixed = np.outer(found.outside, _FAR_SHARES) + np.outer(
                1 - found.outside, 1 - _FAR_SHARES
            )
            fits[row] = found.evidence.sum() + np.log(mixed).sum(0)
        self._evidence = _KEEP * self._evidence + _TRUST * (fits - fits.max())
        chances = scipy.special.softmax(self._before + self._evidence)
        own = chances.sum(1)
        shadowing_db = np.interp(_CAUTION, own.cumsum() - own / 2, self._shadowings_db)
        habits = Habits(
            round(float(shadowing_db), 1), round(float(chances.sum(0) @ _FAR_SHARES), 2)
        )
        if not np.allclose(habits, self.habits, rtol=_WORTH_MOVING):
            self.habits = habits
