"""Where a spectrogram stands above its noise floor: all the time, or for a while."""

from dataclasses import dataclass

import numpy as np
import scipy

from semsense.dsp.jit import kernel
from semsense.sensing.floor_shape import fit_floor_db
from semsense.sensing.stft import Stft

CELL = 2  # frames and bins in a cell of the mask
_SCALES = ((1, 1), (1, 4), (4, 1), (1, 16), (4, 4), (16, 2), (4, 32), (32, 8))  # in cells
_FALSE_ALARM = 1e-11
_FAINTEST = 1.6  # the least power over the floor's, since real floors are not exact
_QUIET_SHARE = 0.15
_OVER_STEADY = 8.0  # how far a burst must stand above a steady signal to be told from it
_THROUGH_STEADY = 2.0  # and how far, to be followed across one


@dataclass(frozen=True)
class Levels:
    """For each bin."""

    quiet: np.ndarray  # the mean power at its quietest times
    usual: np.ndarray  # and the median over time, short of any strong bursts
    spread: float  # the relative error of `quiet`


@dataclass(frozen=True)
class Region:
    frames: slice
    bins: slice
    excess: np.ndarray  # [frames, bins] power over the floor, and 0 outside the region
    steady: bool


class RegionFinder:
    def __init__(self, stft: Stft) -> None:
        self._stft = stft
        worth = [float(stft.independent(CELL * t, np.array(CELL * f))) for t, f in _SCALES]
        self._thresholds = np.maximum(
            1.15 * scipy.special.gammainccinv(worth, _FALSE_ALARM) / worth, _FAINTEST
        )

    def levels(self, powers: np.ndarray, least: float) -> Levels:
        block = int(np.clip(len(powers) // 24, 1, 32))
        means = np.sort(_pool(powers, block, 1)[: len(powers) // block].T)
        worth = float(self._stft.independent(block, np.array(1)))
        rank = int(_QUIET_SHARE * means.shape[1])
        quiet = means[:, rank] * (
            worth / scipy.special.gammaincinv(worth, (rank + 0.7) / (means.shape[1] + 0.4))
        )
        usual = np.minimum(means[:, means.shape[1] // 2], 3 * quiet)
        return Levels(
            np.maximum(quiet, least),
            np.maximum(usual, least),
            1.7 / np.sqrt(worth * means.shape[1]),
        )

    def floor(self, levels: Levels) -> tuple[np.ndarray, np.ndarray]:
        """The noise in each bin, and whether a steady signal is there."""
        bins = len(levels.quiet)
        across = np.linspace(-1, 1, bins)
        group = max(1, bins // 96)
        starts = np.arange(0, bins, group)
        middle, quiet_db = (
            np.add.reduceat(v, starts) / np.diff(starts, append=bins)
            for v in (across, 10 * np.log10(levels.quiet))
        )
        shape = 10 ** (
            np.interp(
                across, middle, fit_floor_db(middle, quiet_db, 0.4 + 9 * levels.spread / group**0.5)
            )
            / 10
        )
        ratio = levels.quiet / shape
        sure = (ratio > _FAINTEST * np.exp(5 * levels.spread)) | (
            scipy.ndimage.median_filter(ratio, 9) > _FAINTEST * np.exp(2 * levels.spread)
        )
        steady = scipy.ndimage.binary_propagation(
            sure, mask=sure | (scipy.ndimage.uniform_filter1d(ratio, 3) > 1.4)
        )
        steady |= scipy.ndimage.binary_closing(steady, iterations=1)
        ripple = np.where(steady, 1, np.maximum(scipy.ndimage.median_filter(ratio, 9), 1))
        return (shape * np.minimum(ripple, _FAINTEST)).astype(np.float32), steady

    def regions(
        self, powers: np.ndarray, levels: Levels, noise: np.ndarray, steady: np.ndarray
    ) -> list[Region]:
        under = np.where(
            steady, _OVER_STEADY * scipy.ndimage.maximum_filter1d(levels.usual, 5), noise
        ).astype(np.float32)
        whole = slice(0, len(powers))
        found = [
            Region(whole, bins, np.minimum(powers[:, bins], 2 * under[bins]) - noise[bins], True)
            for (bins,) in scipy.ndimage.find_objects(scipy.ndimage.label(steady)[0])
        ]
        mask = _detect(_pool(powers, CELL, CELL, 1 / under), np.array(_SCALES), self._thresholds)
        if steady.any():
            _widen(mask, powers, np.where(steady, _THROUGH_STEADY * levels.usual, np.inf))
        labels = scipy.ndimage.label(mask, np.ones((3, 3)))[0]
        beneath = np.where(steady, levels.usual, noise).astype(np.float32)
        for label, cells in enumerate(scipy.ndimage.find_objects(labels), 1):
            frames, bins = (
                slice(CELL * s.start, min(CELL * s.stop, n))
                for s, n in zip(cells, powers.shape, strict=True)
            )
            found.append(
                Region(
                    frames,
                    bins,
                    _cut(powers[frames, bins], beneath[bins], labels[cells], label),
                    False,
                )
            )
        return found


def _pool(
    powers: np.ndarray, frames: int, bins: int, scale: np.ndarray | None = None
) -> np.ndarray:
    return _block_means(
        powers, frames, bins, np.ones(powers.shape[1], np.float32) if scale is None else scale
    )


@kernel(fastmath=True)
def _block_means(values: np.ndarray, rows: int, columns: int, scale: np.ndarray) -> np.ndarray:
    """Blocks at the far edges count what they lack as 0."""
    height, width = values.shape
    out = np.zeros((-(-height // rows), -(-width // columns)), np.float32)
    summed = np.zeros(out.shape[1] * columns, np.float32)
    for block in range(len(out)):
        summed[:] = 0
        for row in range(block * rows, min((block + 1) * rows, height)):
            source = values[row]
            for i in range(width):
                summed[i] += source[i] * scale[i]
        target = out[block]
        for offset in range(columns):
            for i in range(len(target)):
                target[i] += summed[np.uint64(i * columns + offset)]
        target *= np.float32(1 / (rows * columns))
    return out


@kernel()
def _detect(cells: np.ndarray, scales: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Finest scale first. What one finds is flattened, so that it does not blur into the coarser."""
    mask = np.zeros(cells.shape, np.bool_)
    ones = np.ones(cells.shape[1], np.float32)
    for scale in range(len(scales)):
        rows, columns = scales[scale]
        means = _block_means(cells, rows, columns, ones) if scale else cells
        for row in range(len(means)):
            for column in range(means.shape[1]):
                if means[row, column] > thresholds[scale]:
                    for t in range(row * rows, min((row + 1) * rows, len(cells))):
                        for f in range(
                            column * columns, min((column + 1) * columns, cells.shape[1])
                        ):
                            mask[t, f], cells[t, f] = True, min(cells[t, f], 2)
    return mask


@kernel()
def _widen(mask: np.ndarray, powers: np.ndarray, least: np.ndarray) -> None:
    """Follows bursts sideways through cells above `least`, so that a line does not cut them in two."""
    last = powers.shape[1] // CELL - 1
    for t in range(len(powers) // CELL):
        for step in (1, -1):
            for f in range(1, last + 1) if step > 0 else range(last - 1, -1, -1):
                if mask[t, f - step] and not mask[t, f]:
                    bins = slice(CELL * f, CELL * (f + 1))
                    power = powers[CELL * t : CELL * (t + 1), bins].sum()
                    mask[t, f] = power > CELL * least[bins].sum()


@kernel()
def _cut(powers: np.ndarray, beneath: np.ndarray, labels: np.ndarray, label: int) -> np.ndarray:
    out = np.zeros(powers.shape, np.float32)
    for t in range(len(out)):
        for f in range(out.shape[1]):
            if labels[t // CELL, f // CELL] == label:
                out[t, f] = powers[t, f] - beneath[f]
    return out
