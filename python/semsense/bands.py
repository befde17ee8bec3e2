"""Comparing signals by their frequencies, widths and on/off patterns."""

import numpy as np

from semsense.dsp.jit import kernel
from semsense.dsp.sorting import order, rank
from semsense.values import SLICES, Records

BLUR_HZ = 3e3  # what a receiver's resolution and a voice's moods add to any width
TONE_HZ = 1.6e3  # a signal that is never wider may be a spur


@kernel(inline="always")
def shared(center: float, width: float, center2: float, width2: float) -> float:
    """How much of two bands is common to both."""
    return max(min((width + width2) / 2 - abs(center - center2), width, width2), 0.0)


@kernel(inline="always")
def overlap(center: float, width: float, center2: float, width2: float) -> float:
    """Intersection over union."""
    common = shared(center, width, center2, width2)
    return common / (width + width2 - common)


@kernel(inline="always")
def alike(freq_hz: float, width_hz: float, freq2_hz: float, width2_hz: float) -> float:
    """From 0 to 1."""
    return overlap(freq_hz, width_hz + BLUR_HZ, freq2_hz, width2_hz + BLUR_HZ)


@kernel()
def pair_up(old: Records, new: Records) -> np.ndarray:
    """For each of `new`, the one of `old` that is the same signal a moment earlier, or -1."""
    pairs, taken = np.full(len(new), -1), np.zeros(len(old), np.bool_)
    rising = order(old.freq_hz, 1.0)
    freqs_hz = old.freq_hz[rising]
    for n in order(new.power_db, -1.0):
        signal, best = new[n], 0.2
        reach_hz = signal.width_hz / 2 + BLUR_HZ
        first = rank(freqs_hz, signal.freq_hz - reach_hz)
        for o in rising[first : rank(freqs_hz, signal.freq_hz + reach_hz)]:
            fit = alike(old[o].freq_hz, old[o].width_hz, signal.freq_hz, signal.width_hz)
            if fit > best and not taken[o]:
                pairs[n], best = o, fit
        if pairs[n] >= 0:
            taken[pairs[n]] = True
    return pairs


def on_channels(freq_hz: np.ndarray, width_hz: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """`channels` is rows of edges. A much wider signal that is only centred on one is not on it."""
    low, high = channels.T
    centred = (low <= freq_hz[:, None]) & (freq_hz[:, None] <= high)
    return (centred & (width_hz[:, None] < 2 * (high - low) + BLUR_HZ)).any(1)


@kernel()
def slices_on(on: int) -> int:
    count = 0
    for bit in range(SLICES):
        count += on >> bit & 1
    return count


@kernel()
def in_step(on: int, on2: int) -> float:
    """The share of two on/off patterns that they have in common."""
    return slices_on(on & on2) / slices_on(on | on2)
