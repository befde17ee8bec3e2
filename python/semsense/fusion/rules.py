"""Where a plain rule judges a candidate more surely than the set decoder does."""

import numba
import numpy as np

from semsense import bands
from semsense.fusion.candidates import Candidates, Heard
from semsense.values import RISEN, Records

_TOGETHER = 2  # intervals within which a jammer begins at every receiver
_SIDEBAND = 4.0  # tens of dB below its parent
_SAME_BAND = 0.45


def overrule(confidence: np.ndarray, found: Candidates, heard: Heard) -> None:
    """Changes `confidence`, which has a value for each candidate."""
    signals, table, count = heard.signals, found.table, len(found.table)
    for c in np.unique(found.owners[signals["confidence"] == RISEN]):
        own = signals[found.owners == c]
        if (own["confidence"] == RISEN).mean() >= 0.5:
            confidence[c] = _jammed(own["run"], (heard.states["reports"] > 0).sum())

    # Every radio and transmitter has faint sidebands, at offsets of its own.
    plain = np.bincount(found.owners, heard.signs["twinned"] < _SIDEBAND, count)
    confidence[plain == 0] = 0

    # A receiver that finds one signal twice makes a second candidate on top of the first.
    listed = np.flatnonzero(confidence > 0.5)
    _drop_doubles(table[listed], listed, confidence)


def _jammed(runs: np.ndarray, receivers: int) -> float:
    """Noise that rises at several receivers at once is an emitter. At one, it is that one's neighbour."""
    together = (np.abs(runs - runs[:, None]) <= _TOGETHER).sum(1).max()
    if together >= min(3, receivers) or 2 <= together >= receivers / 2:
        return 0.95
    return 0.3 if len(runs) > 1 else 0.0


@numba.njit(cache=True, nogil=True)
def _drop_doubles(table: Records, rows: np.ndarray, confidence: np.ndarray) -> None:
    for i in range(len(table)):
        for k in range(i):
            a, b = table[i], table[k]
            if bands.alike(a.freq_hz, a.width_hz, b.freq_hz, b.width_hz) > _SAME_BAND:
                confidence[rows[i if a.weight < b.weight else k]] = 0
