"""Spectra and spectral lines of a signal's nonlinear transforms, where modulations differ most."""

import numpy as np
import scipy

from semsense import dsp
from semsense.dsp.jit import fast_kernel


def padded_power(rows: np.ndarray) -> np.ndarray:
    """Power spectra along the last axis, of a power-of-two size, in FFT order."""
    size = 1 << int(np.ceil(np.log2(rows.shape[-1])))
    return dsp.power(scipy.fft.fft(rows, size))


@fast_kernel
def prominence(power: np.ndarray) -> np.ndarray:
    """Each bin, with its stronger neighbour, over the mean of the bins around them."""
    size = len(power)
    reach = max(10, size // 64)
    summed = np.zeros(size + 2 * reach + 1)
    for i in range(size + 2 * reach):
        summed[i + 1] = summed[i] + power[(i - reach) & (size - 1)]
    out = np.empty(size, np.float32)
    least = 1e-7 * summed[-1] / size + 1e-30
    for i in range(size):
        around = (
            summed[i + 2 * reach + 1] - summed[i] - (summed[i + reach + 3] - summed[i + reach - 2])
        )
        line = power[i] + 0.5 * max(power[(i - 1) & (size - 1)], power[(i + 1) & (size - 1)])
        out[i] = line / (around / (2 * reach - 4) + least)
    return out


@fast_kernel
def describe_lines(power: np.ndarray, skip_dc: bool) -> np.ndarray:
    """Nine numbers: the two clearest lines, and how the power gathers at three resolutions."""
    size = len(power)
    clear = prominence(power)
    if skip_dc:
        clear[:3] = 0
        clear[size // 2 :] = 0
    total = power.sum() + 1e-30
    out = np.zeros(9, np.float32)
    for rank in range(2):
        peak = clear.argmax()
        out[3 * rank] = np.log1p(clear[peak])
        out[3 * rank + 1] = np.sqrt(power[peak] / total)
        out[3 * rank + 2] = min(peak, size - peak) / size
        for i in range(peak - 3, peak + 4):
            clear[i & (size - 1)] = 0
    # A line that drifts is lost in one bin, but not in a few.
    for scale, width in enumerate((4, max(4, size // 128), max(8, size // 24))):
        running = best = power[:width].sum()
        for i in range(size):
            running += power[(i + width) & (size - 1)] - power[i]
            best = max(best, running)
        out[6 + scale] = np.log(best / total + 1e-6)
    return out


@fast_kernel
def log_bands(power: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The log mean power between `edges`, in cycles a sample, over the mean of all."""
    size = len(power)
    out = np.empty(len(edges) - 1, np.float32)
    mean = power.mean() + 1e-30
    for band in range(len(out)):
        first = round(edges[band] * size)
        last = max(round(edges[band + 1] * size), first + 1)
        total = 0.0
        for i in range(first, last):
            total += power[i & (size - 1)]
        out[band] = np.log(total / (last - first) / mean + 1e-3)
    return out


def clock(timing: np.ndarray, low: float, high: float) -> tuple[float, float, float]:
    """The clearest line of a real signal between two frequencies: its rate, first peak and clarity."""
    timing = timing - timing.mean()
    power = padded_power(timing)
    first, last = max(int(low * len(power)), 2), int(high * len(power))
    clear = prominence(power)[first:last]
    peak = first + int(clear.argmax())
    rate, time = _refine(timing, peak / len(power), 1 / len(power))
    return rate, time, float(np.log1p(clear.max()))


@fast_kernel
def _refine(timing: np.ndarray, rate: float, bin_width: float) -> tuple[float, float]:
    """The line's frequency within its bin, from its phase in eight parts of the signal."""
    length = len(timing) // 8
    parts = np.zeros(8, np.complex128)
    step, phasor = np.exp(-2j * np.pi * rate), 1 + 0j
    for n in range(8 * length):
        parts[n // length] += timing[n] * phasor
        phasor *= step
    middles = (np.arange(8) + 0.5) * length
    best, best_rate = 0j, rate
    for offset in np.linspace(-0.8, 0.8, 33) * bin_width:
        line = (parts * np.exp(-2j * np.pi * offset * middles)).sum()
        if abs(line) >= abs(best):
            best, best_rate = line, rate + offset
    return best_rate, float(-np.angle(best) / (2 * np.pi)) % 1 / best_rate
