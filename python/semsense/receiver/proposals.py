"""Between the `field` encoder and a list of signals. Training calls the same code.

Frequencies here are in bins from DC, and `slices` is an interval's [slices, bins] of power.
"""

import math
from bisect import bisect

import numpy as np

STRIDES = (2, 8, 32, 128, 512)  # of the encoder's levels; each proposes signals of a few strides
FLOOR_STRIDE = 8
LOGIT, CENTER, LOG_WIDTH, SHARE_DB = range(4)  # of a proposal; the share is of `band_powers`
WEAKEST = 0.15  # a less confident proposal is no signal
MOST_SIGNALS = 1000
LOBE = 2.0  # half the window's main lobe, as far as it holds power
_SAME, _RIVAL = 0.6, 0.33  # overlaps from which two proposals are averaged, and exclude each other
_SIDES = np.array([-1, 1])
_NESTED = 3.0  # a signal this many times narrower than another may lie on top of it


def margin(size: int) -> int:
    """The bins that the encoder's input has beyond each end of the band."""
    return -size % STRIDES[-1] // 2


def padded_db(slices: np.ndarray) -> np.ndarray:
    """The encoder's input: in dB, with DC in the middle of a whole number of its largest cells."""
    size, more = slices.shape[-1], margin(slices.shape[-1])
    out = np.empty((*slices.shape[:-1], size + 2 * more), np.float32)
    np.maximum(slices, slices.max() * np.float32(1e-11), out=out[..., more : more + size])
    out[..., :more], out[..., more + size :] = out[..., more, None], out[..., more + size - 1, None]
    # numpy's natural logarithm is several times as fast as its others.
    return np.multiply(np.log(out, out=out), np.float32(10 / math.log(10)), out=out)


def framing_input(size: int, frames: int, bin_hz: float) -> np.ndarray:
    return np.array([size, frames, bin_hz], np.float32)


def distinct(proposals: np.ndarray, size: int) -> np.ndarray:
    """Neighbouring cells and levels propose the same signal; each such group becomes its mean.

    The rows have a confidence in place of the logit.
    """
    logits = proposals[:, LOGIT]
    kept = np.flatnonzero(logits > math.log(WEAKEST / (1 - WEAKEST)))
    likely = proposals[kept[np.argsort(-logits[kept])]].astype(np.float64)
    sure = likely[:, LOGIT] = 1 / (1 + np.exp(-likely[:, LOGIT]))
    widths, weights = np.exp(likely[:, LOG_WIDTH]) + 2 * LOBE, sure**4
    groups = np.array(_groups(likely[:, CENTER], widths, weights, size), int)
    members = np.flatnonzero(groups >= 0)
    firsts = members[groups[members] == members]
    sums = np.zeros(likely.shape)
    likely *= weights[:, None]
    likely[:, LOGIT] = weights
    np.add.at(sums, groups[members], likely[members])
    found = sums[firsts] / sums[firsts, LOGIT, None]
    found[:, LOGIT] = weights[firsts] ** 0.25
    return found


def _groups(centers: np.ndarray, widths: np.ndarray, weights: np.ndarray, size: int) -> list[int]:
    """For each proposal, surest first, the first of its group; or -1 if it is left out."""
    places: list[float] = []  # the centre of each group's first, in order
    known: list[list] = []  # beside each: the group's mean centre, first width, weight and first
    groups = []
    for center, width, weight in zip(
        centers.tolist(), widths.tolist(), weights.tolist(), strict=True
    ):
        nearest, most = [], 0.0
        for group in known[bisect(places, center - width) : bisect(places, center + width)]:
            both = width + group[1]
            common = min(both / 2 - abs(center - group[0]), width, group[1])
            if (overlap := common / (both - common)) > most:
                nearest, most = group, overlap
        if most > _SAME:
            nearest[2] += weight
            nearest[0] += (center - nearest[0]) * weight / nearest[2]
            groups.append(nearest[3])
        elif most < _RIVAL and len(known) < MOST_SIGNALS and abs(center) < size / 2:
            at = bisect(places, center)
            places.insert(at, center)
            known.insert(at, [center, width, weight, len(groups)])
            groups.append(len(groups))
        else:
            groups.append(-1)
    return groups


def _bins_of(centers: np.ndarray, widths: np.ndarray, size: int) -> np.ndarray:
    """[signals, 2]: the first bin of each, and the one after its last."""
    edges = np.rint((centers + size // 2)[:, None] + (widths / 2 + LOBE)[:, None] * _SIDES)
    return np.minimum(np.maximum(edges, 0), size - 1).astype(int) + (_SIDES > 0)


def band_powers(slices: np.ndarray, centers: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """[signals, slices]: all that is in each band, but for narrow signals that lie on top of it."""
    size = slices.shape[1]
    bins, powers = _bins_of(centers, widths, size), np.empty((len(centers), len(slices)))
    # `reduceat` also sums what lies between one band and the next, so they go in order. It takes no
    # end past the last bin.
    order = np.argsort(bins[:, 0])
    powers[order] = np.add.reduceat(slices, np.minimum(bins[order], size - 1).ravel(), 1)[:, ::2].T
    powers[(bins[:, 1] == size) & (bins[:, 0] < size - 1)] += slices[:, -1]

    wide = np.flatnonzero(widths > _NESTED * 4 * LOBE)
    apart = 2 * np.abs(centers - centers[wide, None])
    on_top = np.maximum(_NESTED * (widths + 2 * LOBE), apart) < widths[wide, None]
    for row in np.flatnonzero(on_top.any(1)):
        counted, (low, high), narrow = np.ones(size, np.float32), bins[wide[row]], on_top[row]
        for first, end in _bins_of(centers[narrow], 1.5 * widths[narrow] + 2 * LOBE, size).tolist():
            counted[first:end] = 0
        if (share := counted[low:high].sum() / (high - low)) >= 0.2:
            powers[wide[row]] = slices[:, low:high] @ counted[low:high] / share
    return powers
