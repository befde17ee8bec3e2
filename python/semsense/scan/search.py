"""Finds the signals in a stretch of IQ that fits in memory."""

from dataclasses import replace

import numpy as np

from semsense.scan.boxes import Box
from semsense.scan.gather import gather
from semsense.scan.hump import Hump, find_hump
from semsense.scan.regions import Levels, RegionFinder
from semsense.sensing.classifier import Classifier
from semsense.sensing.isolate import isolate, samples_wanted
from semsense.sensing.stft import Stft

_RANGE = 1e-9  # of the mean power: the lowest floor, for recordings that have no noise
_CLIFF = 300.0  # a centred plateau this far above both edges may be the receiver's filter
_UNMISTAKABLE = 0.9  # the confidence that it takes to be a signal, where a hump could pass for one


class Search:
    """Where power alone cannot tell noise from a signal that fills the band, the classifier does."""

    def __init__(
        self, size: int, classifier: Classifier, least_noise: float, longest_pause: int
    ) -> None:
        self._stft = Stft(size, size // 2)
        self._finder = RegionFinder(self._stft)
        self._classifier, self._least_noise = classifier, least_noise
        self._longest_pause = longest_pause
        self.hump_bins = 0  # the farthest from 0 Hz that a hump has been taken for noise

    def __call__(self, iq: np.ndarray) -> tuple[list[Box], np.ndarray]:
        """The boxes and the spectrogram. The receiver's DC offset is taken out of `iq`."""
        dc = dc_offset(iq)
        iq -= np.complex64(dc)
        powers = self._stft.powers(iq)
        least = max(_RANGE * float(powers[::7].mean()), self._least_noise, 1e-30)
        return [replace(box, dc=dc) for box in self._search(iq, powers, least, 1)], powers

    def _search(self, iq: np.ndarray, powers: np.ndarray, least: float, depth: int) -> list[Box]:
        levels = self._finder.levels(powers, least)
        size = powers.shape[1]
        low, high = _passband(levels.quiet)
        inner, humped = self._boxes(iq, powers, levels, low, high)
        total = float(powers[:, low:high].sum(dtype=np.float32))
        filtered = high - low < size
        if total > 0 and sum(box.energy for box in inner) < (0.5 if filtered else 0.15) * total:
            whole = Box(
                0,
                len(powers),
                low,
                high,
                (low + high) / 2,
                (low, high),
                total,
                0.0,
                len(powers) // 2,
                total,
                False,
            )
            # A hump makes the band's noise uneven, which the classifier may take for a signal.
            if self._is_signal(iq, whole, _UNMISTAKABLE if humped else 0):
                return (filtered and self._boxes(iq, powers, levels, 0, size)[0]) or [whole]

        boxes = []
        for box in inner:
            # A step in the gain raises the whole band. Search it again, against its own floor.
            wide = box.width > 0.7 * (high - low) and 48 <= box.frames < len(powers)
            if depth and wide and not self._is_signal(iq, box):
                hop = self._stft.hop
                again = self._search(
                    iq[box.start * hop : (box.end + 1) * hop], powers[box.start : box.end], least, 0
                )
                boxes += [b.moved(frames=box.start) for b in again]
                if (
                    box.start < 4
                    or box.end > len(powers) - 4
                    or box.power < 4 * box.noise * box.width
                ):
                    continue
            boxes.append(box)
        return boxes

    def _boxes(
        self, iq: np.ndarray, powers: np.ndarray, levels: Levels, low: int, high: int
    ) -> tuple[list[Box], bool]:
        """The boxes in these bins, and whether the floor has the receiver's hump."""
        powers = np.ascontiguousarray(powers[:, low:high])
        levels = replace(levels, quiet=levels.quiet[low:high], usual=levels.usual[low:high])
        noise, steady = self._finder.floor(levels)
        hump = find_hump(levels.usual / noise, self._stft.size // 2 - low)
        humped = hump is not None and self._is_noise(iq, hump)
        if hump and humped:
            noise, steady = self._finder.floor(replace(levels, quiet=levels.quiet / hump.gain))
            noise *= hump.gain
            self.hump_bins = max(self.hump_bins, hump.foot_bins)
        regions = self._finder.regions(powers, levels, noise, steady)
        boxes = gather(regions, powers, noise, self._longest_pause)
        return [box.moved(bins=low) for box in boxes], humped

    def _is_noise(self, iq: np.ndarray, hump: Hump) -> bool:
        """Flicker is often stronger in I than in Q, and then looks a little like keying."""
        edge = max(hump.clear_bins, 2) / self._stft.size
        (found,) = self._classifier([isolate(iq[: samples_wanted(2 * edge)], -edge, edge)])
        return found.confidence < _UNMISTAKABLE if hump.flicker else found.family == "unknown"

    def _is_signal(self, iq: np.ndarray, box: Box, confidence: float = 0) -> bool:
        """In both halves, so that a burst somewhere inside does not answer for the whole."""
        size, hop = self._stft.size, self._stft.hop
        low, high = ((edge - 0.5) / size - 0.5 for edge in box.reach)
        inside, count = iq[box.start * hop : (box.end + 1) * hop], samples_wanted(box.width / size)
        for part in [inside[:count], inside[-count:]] if len(inside) > 2 * count else [inside]:
            signal = isolate(part, low, high)
            (found,) = self._classifier([signal])
            named = found.family not in ("carrier", "unknown") and found.confidence >= confidence
            if signal.bandwidth < 0.1 * (high - low) or not named:
                return False
        return True


def dc_offset(iq: np.ndarray) -> complex:
    """The receiver's offset; 0 where the mean is the carrier of a keyed or AM signal at 0 Hz."""
    blocks = iq[: len(iq) // 64 * 64].reshape(-1, 64)[:: max(len(iq) // 100_000, 1)]
    # From the calmest moments, since a signal that clips shifts the mean.
    spread = blocks.var(1)
    calm = blocks[spread <= 2 * np.quantile(spread, 0.1)].mean(1)
    means = np.array([part.mean() for part in np.array_split(calm, min(len(calm), 15))])
    dc = complex(np.median(means.real), np.median(means.imag))
    if not dc:
        return 0j
    # Such a signal swings along its carrier, and not across it.
    rest = (blocks.ravel() - dc) * (abs(dc) / dc)
    along, across = (np.mean(part**2) for part in (rest.real, rest.imag))
    return 0j if along > 1.5 * across and abs(dc) ** 2 > 0.3 * along else dc


def _passband(quiet: np.ndarray) -> tuple[int, int]:
    """The bins of a plateau around DC that drops off a cliff on both sides, or else all bins."""
    size = len(quiet)
    edges = max(np.median(quiet[: size // 16]), np.median(quiet[-size // 16 :]))
    raised = np.flatnonzero(quiet > _CLIFF**0.5 * edges)
    if len(raised) > size // 4 and (plateau := np.quantile(quiet[raised], 0.3)) > _CLIFF * edges:
        inside = np.flatnonzero(quiet > plateau / 4)
        low, high = int(inside[0]), int(inside[-1]) + 1
        if abs(low + high - size - 1) < 0.12 * (high - low) and len(inside) > 0.9 * (high - low):
            return low, high
    return 0, size
