"""Between the `field` encoder and a list of signals. Training calls the same code.

Frequencies here are in bins from DC, and `slices` is an interval's [slices, bins] of power.
"""

import math

import numba
import numpy as np

from semsense.bands import overlap

STRIDES = (2, 8, 32, 128, 512)  # of the encoder's levels; each proposes signals of a few strides
FLOOR_STRIDE = 8
LOGIT, CENTER, LOG_WIDTH, SHARE_DB = range(4)  # of a proposal; the share is of `band_powers`
WEAKEST = 0.15  # a less confident proposal is no signal
MOST_SIGNALS = 1000
LOBE = 2.0  # half the window's main lobe, as far as it holds power
_SAME, _RIVAL = 0.6, 0.33  # overlaps from which two proposals are averaged, and exclude each other
_NESTED = 3.0  # a signal this many times narrower than another may lie on top of it


def padded_db(slices: np.ndarray) -> np.ndarray:
    """The encoder's input: in dB, with DC in the middle of a whole number of its largest cells."""
    size = slices.shape[-1]
    margin = -size % STRIDES[-1] // 2
    out = np.empty((*slices.shape[:-1], size + 2 * margin), np.float32)
    own = out[..., margin : margin + size]
    np.log10(np.maximum(slices, slices.max() * np.float32(1e-11)), out=own)
    out[..., :margin], out[..., margin + size :] = own[..., :1], own[..., -1:]
    return np.multiply(out, np.float32(10), out=out)


def framing_input(size: int, frames: int, bin_hz: float) -> np.ndarray:
    return np.array([size, frames, bin_hz], np.float32)


@numba.njit(cache=True, nogil=True)
def distinct(proposals: np.ndarray, size: int) -> np.ndarray:
    """Neighbouring cells and levels propose the same signal; each such group becomes its mean.

    The rows have a confidence in place of the logit.
    """
    likely = proposals[proposals[:, LOGIT] > math.log(WEAKEST / (1 - WEAKEST))].astype(np.float64)
    found, count = np.empty((min(len(likely), MOST_SIGNALS), 4)), 0
    weights, widths = np.empty(len(found)), np.empty(len(found))
    for i in np.argsort(-likely[:, LOGIT]):
        new, nearest, most = likely[i], 0, 0.0
        sure, width = 1 / (1 + math.exp(-new[LOGIT])), math.exp(new[LOG_WIDTH]) + 2 * LOBE
        for k in range(count):
            if abs(found[k, CENTER] - new[CENTER]) < width:
                alike = overlap(found[k, CENTER], widths[k], new[CENTER], width)
                if alike > most:
                    nearest, most = k, alike
        if most > _SAME:
            weights[nearest] += sure**4
            for column in (CENTER, LOG_WIDTH, SHARE_DB):
                step = new[column] - found[nearest, column]
                found[nearest, column] += step * sure**4 / weights[nearest]
        elif most < _RIVAL and count < len(found) and abs(new[CENTER]) < size / 2:
            found[count], weights[count], widths[count] = new, sure**4, width
            found[count, LOGIT] = sure
            count += 1
    return found[:count]


@numba.njit(cache=True, nogil=True, inline="always")
def bins_of(center: float, width: float, size: int) -> tuple[int, int]:
    low = min(max(round(size // 2 + center - width / 2 - LOBE), 0), size - 1)
    return low, min(max(round(size // 2 + center + width / 2 + LOBE), low), size - 1) + 1


@numba.njit(cache=True, nogil=True, fastmath=True)
def band_powers(slices: np.ndarray, centers: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """[signals, slices]: all that is in each band, but for narrow signals that lie on top of it."""
    size = slices.shape[1]
    powers, counted = np.empty((len(centers), len(slices))), np.ones(size, np.float32)
    for i in range(len(centers)):
        low, high = bins_of(centers[i], widths[i], size)
        counted[low:high] = 1
        if widths[i] > _NESTED * 4 * LOBE:
            for k in range(len(centers)):
                if _NESTED * (widths[k] + 2 * LOBE) < widths[i] > 2 * abs(centers[k] - centers[i]):
                    first, last = bins_of(centers[k], 1.5 * widths[k] + 2 * LOBE, size)
                    counted[first:last] = 0
            if counted[low:high].mean() < 0.2:
                counted[low:high] = 1
        scale = 1 / counted[low:high].mean()
        for s in range(len(slices)):
            total = 0.0
            for k in range(low, high):
                total += slices[s, k] * counted[k]
            powers[i, s] = total * scale
    return powers
