"""From an encoder's proposals to the list of signals that one report carries.

The latents are SIGNALS rows of the columns below, most certain first, and then three of the whole:
how many signals are expected to be real, whether more were found than fit, and the band's clutter.
"""

import math

import numba
import numpy as np

from semsense.models import QuantizerRanges

SIGNALS, COLUMNS = 8, 5
CENTER, LOG_WIDTH, SNR, MARK, OTHER_MARK, CONFIDENCE = range(6)
SURE, CROWDED, CLUTTER = range(SIGNALS * COLUMNS, SIGNALS * COLUMNS + 3)
NONE_DB = -36.0  # the SNR of an empty row
BIN = 1 / 1024
RANGES = QuantizerRanges(
    bits=[10, 5, 7, 3, 3] * SIGNALS + [4, 1, 3],
    low=[-0.5, math.log(2 * BIN), NONE_DB, 0, 0] * SIGNALS + [0, 0, 0],
    high=[0.5 - BIN, 0, 72, 1, 1] * SIGNALS + [SIGNALS, 1, 35],
)
NO_CHANNELS = np.empty((0, 2))
_DOUBTFUL = 0.2  # below this confidence a signal is not sent
_MOST_FOUND = 64


def choose(
    proposals: np.ndarray,
    features: np.ndarray,
    watch: np.ndarray = NO_CHANNELS,
    ignore: np.ndarray = NO_CHANNELS,
) -> np.ndarray:
    """[batch, latents]. `watch` and `ignore` are rows of edges, in fractions of the sample rate."""
    latents = np.tile(np.array(RANGES.low, np.float32), (len(proposals), 1))
    _choose(proposals, features[:, 0], watch, ignore, latents)
    return latents


@numba.njit(cache=True, nogil=True)
def likeness(center: float, width: float, center2: float, width2: float) -> float:
    """Intersection over union of two bands, padded so that narrow bands may be a bin apart."""
    width, width2 = width + 4 * BIN, width2 + 4 * BIN
    shared = max(min((width + width2) / 2 - abs(center - center2), width, width2), 0.0)
    return shared / (width + width2 - shared)


@numba.njit(cache=True, nogil=True)
def on_channel(center: float, width: float, channels: np.ndarray) -> bool:
    """A much wider signal that only happens to be centred on a channel is not on it."""
    for low, high in channels:
        if low - BIN <= center <= high + BIN and width < 2 * (high - low) + 4 * BIN:
            return True
    return False


@numba.njit(cache=True, nogil=True)
def _choose(
    proposals: np.ndarray,
    mean_db: np.ndarray,
    watch: np.ndarray,
    ignore: np.ndarray,
    latents: np.ndarray,
) -> None:
    for b in range(len(proposals)):
        found = _distinct(proposals[b])
        rank = np.empty(len(found))
        for i, signal in enumerate(found):
            center, width, sure = signal[CENTER], math.exp(signal[LOG_WIDTH]), signal[CONFIDENCE]
            rank[i] = 200 + signal[SNR] if sure > 0.5 else sure
            if on_channel(center, width, ignore):
                rank[i] = -1
            elif on_channel(center, width, watch):
                rank[i] += 1000
        order = np.argsort(-rank)[: (rank >= 0).sum()]
        kept = found[order[:SIGNALS]]
        for row, i in enumerate(np.argsort(-kept[:, CONFIDENCE])):
            latents[b, row * COLUMNS : (row + 1) * COLUMNS] = kept[i, :COLUMNS]
            latents[b, row * COLUMNS + SNR] = max(kept[i, SNR], NONE_DB + 1)
        latents[b, SURE] = kept[:, CONFIDENCE].sum()
        latents[b, CROWDED] = (found[order[SIGNALS:], CONFIDENCE] > 0.5).any()
        latents[b, CLUTTER] = np.median(mean_db[b, ::8])


@numba.njit(cache=True, nogil=True)
def _distinct(proposals: np.ndarray) -> np.ndarray:
    """Neighbouring cells and scales propose the same signal; each such group becomes its mean."""
    likely = proposals[proposals[:, CONFIDENCE] > math.log(_DOUBTFUL / (1 - _DOUBTFUL))]
    found, weights, count = np.empty((_MOST_FOUND, 6)), np.empty(_MOST_FOUND), 0
    for i in np.argsort(-likely[:, CONFIDENCE]):
        new = likely[i].astype(np.float64)
        new[CONFIDENCE] = sure = 1 / (1 + math.exp(-new[CONFIDENCE]))
        nearest, least = 0, np.inf
        for k in range(count):
            old = found[k]
            alike = likeness(
                old[CENTER], math.exp(old[LOG_WIDTH]), new[CENTER], math.exp(new[LOG_WIDTH])
            )
            marks = abs(old[MARK] - new[MARK]) + abs(old[OTHER_MARK] - new[OTHER_MARK])
            apart = (1 - alike) * 1.3 + abs(old[SNR] - new[SNR]) / 7 + marks * 0.7
            if apart < least:
                nearest, least = k, apart
        if least < 0.5:
            weights[nearest] += sure**2
            step = (new[:COLUMNS] - found[nearest, :COLUMNS]) * sure**2 / weights[nearest]
            found[nearest, :COLUMNS] += step
        elif least > 1 and count < _MOST_FOUND:
            found[count], weights[count] = new, sure**2
            count += 1
    return found[:count]
