"""The classical baseline: higher-order cumulants, classified by nearest neighbours.

It gets the same isolation, symbol timing and carrier recovery as the shipped classifier, and the
spread of amplitude and frequency besides, without which it could not tell the analogue classes.
"""

import numpy as np
import scipy

from semsense import dsp
from semsense.sensing import demodulate
from semsense.sensing.spectral_lines import padded_power

_NEIGHBOURS = 9


def cumulant_features(iq: np.ndarray) -> np.ndarray:
    points = demodulate.symbols(iq)[1]
    fourth = padded_power(np.pad(points**4, (0, len(points))))
    points = demodulate.derotate(points, int(fourth.argmax()) / len(fourth))
    frequency = np.angle(iq[1:] * iq[:-1].conj())
    frequency -= frequency.mean()
    spread = frequency.var() + 1e-12
    line = padded_power(iq).max() / len(iq) ** 2
    return np.array(
        [
            *_cumulants(points),
            *_cumulants(iq)[[3, 5]],
            np.abs(iq).std(),
            spread,
            np.mean(frequency**4) / spread**2,
            line,
        ]
    )


def _cumulants(x: np.ndarray) -> np.ndarray:
    """|C20|, |C40|, |C41|, C42, |M80| and C63, of a signal of unit power."""
    power, square = dsp.power(x), x * x
    m20, m42 = square.mean(), np.mean(power**2)
    c40, c41 = np.mean(square**2) - 3 * m20**2, np.mean(square * power) - 3 * m20
    c63 = np.mean(power**3) - 9 * m42 + 12 + 12 * abs(m20) ** 2
    return np.array(
        [abs(m20), abs(c40), abs(c41), m42 - abs(m20) ** 2 - 2, abs(np.mean(square**4)), c63]
    )


class CumulantClassifier:
    def __init__(self, features: np.ndarray, labels: np.ndarray) -> None:
        self._sorted, self._labels = np.sort(features, axis=0), labels
        # Ranks put every feature on one scale, whatever its tails.
        self._tree = scipy.spatial.KDTree(scipy.stats.rankdata(features, axis=0))

    def __call__(self, features: np.ndarray) -> int:
        ranks = [
            np.searchsorted(column, value)
            for column, value in zip(self._sorted.T, features, strict=True)
        ]
        distances, nearest = self._tree.query(ranks, _NEIGHBOURS, p=1)
        return int(np.bincount(self._labels[nearest], 1 / (distances + 1)).argmax())
