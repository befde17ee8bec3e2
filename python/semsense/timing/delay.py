"""How much later one receiver's clip has a signal than another's.

A coarse search over delay and frequency finds the match. A fit of the phase across the band, on the
samples that both clips share, then takes the delay to a small part of a sample.
"""

import math
from enum import Enum
from typing import NamedTuple

import numpy as np
import scipy

from semsense.report.clip import Clip

MOST_APART_S = 0.015  # between two receivers' clocks
_WORST_RATE = 3e-4  # between their oscillators
_TRIED_SHIFTS, _HALF_BINS = (
    3,
    np.arange(-2, 3),
)  # likely offsets in frequency, and steps around each
_CHANCE = 1e-4  # that noise gives a peak which is believed
_WINDOWED = 1.25  # by which the window raises the variance of such peaks
_RIVAL = 0.8  # of a peak's height
_CARRIER_BINS, _BARE, _LEAKED = 7, 0.02, 1e-4  # shares of a carrier's power
_ROUNDS, _SMOOTHED = 3, 24  # of the fit; and into how many parts it divides the band for weights


class Untimed(Enum):
    """Why a signal is located by power. Each value is said to the operator."""

    NO_REFERENCE = "no station with a position was heard beside it"
    DISAGREE = "the stations that give the time disagree"
    BARE = "it is a bare carrier, or nearly so"
    REPEATS = "it repeats too fast to tell which repeat is which"
    WEAK = "its clips match at fewer than three receivers"
    WEAK_REFERENCE = "the reference's clips match at fewer than three receivers"
    NO_CLIPS = "no clips of it came"


class Delay(NamedTuple):
    arrival_s: float  # after the second clip's start, of what is in the middle of the first
    variance_s2: float
    faster: float  # by which share the second receiver's clock runs ahead of the first's


class _Pair:
    def __init__(self, first: Clip, second: Clip) -> None:
        self.size = scipy.fft.next_fast_len(3 * max(len(first.bins), len(second.bins)) // 2)
        self.at, self.cycles = np.arange(self.size), scipy.fft.fftfreq(self.size)
        self.spectrum = first.spectrum(self.size)
        self.iq = [scipy.fft.ifft(own) for own in (self.spectrum, second.spectrum(self.size))]
        self.fade = first.fade / first.size * self.size


def measure(first: Clip, second: Clip, span_s: float, tuned: bool) -> Delay | Untimed:
    """`span_s` is the flight between the two receivers. If `tuned`, the band's frequency is known."""
    found = _measure(first, second, span_s, tuned) if first.size == second.size else Untimed.WEAK
    bare = isinstance(found, Untimed) and _is_bare(first) and _is_bare(second)
    return Untimed.BARE if bare else found


def _measure(first: Clip, second: Clip, span_s: float, tuned: bool) -> Delay | Untimed:
    pair = _Pair(first, second)
    rate = pair.size * first.bin_hz
    found = _search(pair, first, second, 2 * span_s * rate)
    if isinstance(found, Untimed):
        return found
    lag, shift = found

    def faster() -> float:
        """One crystal drives tuner and converter, so a fast one hears every signal low."""
        if not tuned or (first.gnss and second.gnss):
            return 0.0
        share = (first.center_hz - second.center_hz - shift * first.bin_hz) / first.center_hz
        return share if abs(share) < _WORST_RATE else 0.0

    for _ in range(_ROUNDS):
        stretch = second.rate / first.rate * (1 + faster()) - 1
        later, higher, variance = _fit(pair, lag, shift, stretch)
        if not abs(later) < 2:
            return Untimed.WEAK
        lag, shift = lag + later, shift + higher
    arrival = pair.size / 2 + lag
    return Delay(arrival / (pair.size * second.bin_hz), (variance + later**2) / rate**2, faster())


def _noise(clip: Clip) -> float:
    """In a bin. It is no less than what the window leaks from a carrier."""
    power = np.abs(clip.bins) ** 2
    return max(power.mean() / 10 ** (clip.snr_db / 10), _LEAKED * power.max())


def _is_bare(clip: Clip) -> bool:
    power = np.abs(np.convolve(clip.bins, [-0.5, 1, -0.5], "same")) ** 2
    rest = power.sum() - np.convolve(power, np.ones(_CARRIER_BINS)).max()
    return rest < 3 * power.sum() / 10 ** (clip.snr_db / 10) + _BARE * power.sum()


def _search(pair: _Pair, first: Clip, second: Clip, span: float) -> tuple[float, float] | Untimed:
    """The lag in samples, and by how many bins the second clip is higher."""
    size = pair.size
    window = scipy.signal.windows.tukey(size, 0.4)
    half_down = np.exp(-1j * np.pi * pair.at / size)
    spectra = scipy.fft.fft(
        [pair.iq[0] * window, pair.iq[1] * window, pair.iq[1] * window * half_down]
    )
    # Strong bins count alike, so that a carrier does not drown the modulation; weak ones count less.
    noise = np.array([_noise(first), _noise(second), _noise(second)])[:, None]
    sizes = np.abs(spectra[:2])
    spectra /= np.sqrt(np.abs(spectra) ** 2 + 4 * noise)
    # The fine detail of the two spectra's sizes lines up whatever the delay.
    detail = np.sqrt(sizes) - scipy.ndimage.uniform_filter1d(np.sqrt(sizes), 15, mode="wrap")
    alike = scipy.fft.irfft(scipy.fft.rfft(detail[1]) * scipy.fft.rfft(detail[0]).conj(), size)
    alike[(alike < np.roll(alike, 1)) | (alike < np.roll(alike, -1))] = -np.inf
    likely = (np.argsort(-alike)[:_TRIED_SHIFTS] + size // 2) % size - size // 2
    halves = (2 * likely[:, None] + _HALF_BINS).ravel()
    crossed = (
        spectra[1 + halves[:, None] % 2, (pair.at + halves[:, None] // 2) % size]
        * spectra[0].conj()
    )
    heights = np.abs(_finely(crossed))
    lags = scipy.fft.fftfreq(2 * size, 1 / size)
    rate = size * first.bin_hz
    if first.gnss and second.gnss:
        tried = np.abs(lags - (first.late_s - second.late_s) * rate) < span + 2
    else:
        tried = np.abs(lags) < 1.1 * MOST_APART_S * rate + span
    heights *= tried
    row, peak = np.unravel_index(heights.argmax(), heights.shape)
    own = heights[row]
    needed = _WINDOWED * math.log((tried.sum() + 1) * _TRIED_SHIFTS / _CHANCE)
    if own[peak] <= math.sqrt(needed) * np.linalg.norm(crossed[row]):
        return Untimed.WEAK
    rivals = (own > np.roll(own, 1)) & (own >= np.roll(own, -1)) & (own > _RIVAL * own[peak])
    if (rivals & (np.abs(lags - lags[peak]) < span)).sum() > 1:
        return Untimed.REPEATS
    return float(lags[peak]), float(halves[row] / 2)


def _finely(crossed: np.ndarray) -> np.ndarray:
    """The correlations of these cross spectra, at every half sample."""
    middle = crossed.shape[1] // 2
    padded = np.hstack([crossed[:, :middle], np.zeros_like(crossed), crossed[:, middle:]])
    return scipy.fft.ifft(padded.astype(np.complex64), norm="forward")


def _fit(pair: _Pair, lag: float, shift: float, stretch: float) -> tuple[float, float, float]:
    """One step towards the best lag and shift, and the lag's variance."""
    size, at = pair.size, pair.at
    moved = pair.spectrum * np.exp(-2j * np.pi * pair.cycles * lag)
    model, slope = scipy.fft.ifft([moved, 2j * np.pi * pair.cycles * moved])
    model -= stretch * (at - size / 2 - lag) * slope
    begin, end = pair.fade + max(lag, 0), size - pair.fade + min(lag, 0)
    edge = np.clip(np.minimum(at - begin, end - at) / (0.08 * (end - begin)), 0, 1)
    taper = edge * edge * (3 - 2 * edge)
    model, heard = model * taper, pair.iq[1] * taper * np.exp(-2j * np.pi * shift / size * at)
    higher, _ = _phase_slope(heard * model.conj(), at / size, np.ones(size))
    if not abs(higher) < 1:
        return math.inf, 0, math.inf
    heard *= np.exp(-2j * np.pi * higher / size * at)
    model, heard = scipy.fft.fft([model, heard])
    gain = np.vdot(model, heard) / np.vdot(model, model)
    model *= gain
    both, misfit = scipy.ndimage.uniform_filter1d(
        np.abs([model * heard, (heard - model) ** 2]), size // _SMOOTHED, mode="wrap"
    )
    shared = np.maximum(both - misfit / 2, 0)
    weights = shared / (both * (misfit + 0.2 * misfit.mean()) + 1e-60)
    earlier, variance = _phase_slope(heard * model.conj(), pair.cycles, weights)
    # Under the taper, neighbouring bins are not independent.
    return -earlier, higher, variance * size / (taper @ taper)


def _phase_slope(crossed: np.ndarray, at: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """In cycles for each unit of `at`, where the phase changes little; and its variance."""
    crossed = crossed * weights
    crossed *= np.exp(-1j * np.angle(crossed.sum()))
    if not crossed.any():
        return math.inf, math.inf
    away = at - crossed.real @ at / crossed.real.sum()
    pulls, stiffness = crossed.imag * away, 2 * np.pi * (crossed.real @ away**2)
    if not stiffness > 0:
        return math.inf, math.inf
    return float(pulls.sum() / stiffness), float(pulls @ pulls / stiffness**2)
