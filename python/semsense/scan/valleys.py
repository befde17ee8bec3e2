"""Cuts a region across frequency, at the valleys between independent signals."""

from itertools import pairwise

import numpy as np
import scipy

from semsense.scan.traces import belong_together, same_times

_FEWEST_BINS, _FEWEST_FRAMES = 8, 12  # a smaller region is not cut
_SMOOTHING_BINS = 3
_VALLEY = 6.0  # two peaks are apart if the dip between is this many times below the lower
_SIDEBAND = 6.0  # a peak this many times weaker than another may be its sideband
_MIRROR_BINS = 2  # how far from its place a sideband's twin may lie
_MIRROR_RATIOS = (0.3, 3.0)  # and how far its power may differ
_TOUCHING = 3.0  # times the noise: two hills touch if the valley between stays above this


def bands(excess: np.ndarray, noise: np.ndarray, steady: bool) -> list[tuple[int, int]]:
    """A range of bins for each signal. `excess` is [frames, bins] of power over `noise`."""
    if len(noise) < _FEWEST_BINS or len(excess) < _FEWEST_FRAMES:
        return [(0, len(noise))]
    # Some noise is put back, so that a dip to nothing between two ripples is no deep valley.
    spectrum = np.maximum(excess.mean(0), 0) + noise / 2
    spectrum = scipy.ndimage.uniform_filter1d(spectrum, _SMOOTHING_BINS)
    cuts = [0, *_valleys(spectrum), len(spectrum)]
    if len(cuts) == 2:
        return [(0, len(noise))]
    # Steady signals all share their times, so for them touching proves nothing.
    touching = np.inf if steady else _TOUCHING * noise.mean()
    owners = _Hills(excess, spectrum, cuts, touching).owners()
    kept = [cuts[hill] for hill in range(1, len(owners)) if owners[hill] != owners[hill - 1]]
    return list(pairwise([0, *kept, len(spectrum)]))


def _valleys(spectrum: np.ndarray) -> list[int]:
    levels, cuts, peak, dip = spectrum.tolist(), [], 0.0, 0
    for i, level in enumerate(levels):
        if level > _VALLEY * levels[dip] < peak:
            cuts.append(dip)
            peak, dip = level, i
        elif level > peak:
            peak, dip = level, i
        elif level < levels[dip]:
            dip = i
    return cuts


class _Hills:
    """The parts of a spectrum between its valleys. One signal may have several."""

    def __init__(
        self, excess: np.ndarray, spectrum: np.ndarray, cuts: list[int], touching: float
    ) -> None:
        self._spectrum, self._cuts, self._touching = spectrum, cuts, touching
        self._traces = [excess[:, low:high].sum(1) for low, high in pairwise(cuts)]
        self._peaks = [low + int(spectrum[low:high].argmax()) for low, high in pairwise(cuts)]
        self._heights = spectrum[self._peaks]

    def owners(self) -> list[int]:
        """For each hill, the highest hill of its signal."""
        hills = range(len(self._peaks))
        owners = list(hills)
        # Highest first, each takes in the neighbours that are its own sidebands or other tones.
        for main in sorted(hills, key=lambda hill: -self._heights[hill]):
            if owners[main] != main:
                continue
            for step in (-1, 1):
                other = main + step
                while other in hills and owners[other] == other:
                    signal = [hill for hill in hills if owners[hill] == main]
                    if not self._is_part(other, signal, main):
                        break
                    owners[other], other = main, other + step
        return owners

    def _is_part(self, hill: int, signal: list[int], main: int) -> bool:
        if self._heights[hill] > self._heights[main]:
            return False
        if _SIDEBAND * self._heights[hill] < self._heights[main] and self._has_twin(hill, signal):
            return True
        trace = np.sum([self._traces[part] for part in signal], axis=0)
        if belong_together(trace, self._traces[hill]):
            return True
        valley = self._cuts[hill + 1 if hill < main else hill]
        return self._spectrum[valley] > self._touching and same_times(trace, self._traces[hill])

    def _has_twin(self, hill: int, signal: list[int]) -> bool:
        """Whether as much power lies opposite, on the signal's other side."""
        low, high = self._cuts[signal[0]], self._cuts[signal[-1] + 1]
        center = np.average(np.arange(low, high), weights=self._spectrum[low:high] ** 2)
        mirror = round(2 * center) - self._peaks[hill]
        around = slice(max(mirror - _MIRROR_BINS, 0), max(mirror + _MIRROR_BINS + 1, 0))
        least, most = _MIRROR_RATIOS
        return least < self._spectrum[around].max(initial=0) / self._heights[hill] < most
