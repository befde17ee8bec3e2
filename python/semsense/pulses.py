"""Pulse shapes, and one kernel that plays symbols through them at any rate."""

from functools import cache

import numpy as np
import scipy

from semsense.dsp.jit import kernel

SPAN = 8  # a pulse reaches this many symbols to each side
_STEPS = 128  # table entries a symbol
_T = np.arange(-SPAN * _STEPS, SPAN * _STEPS + 2) / _STEPS


@cache
def root_raised_cosine(rolloff: float) -> np.ndarray:
    t = _T + 1e-7  # steps around the formula's removable singularities
    top = np.sin(np.pi * t * (1 - rolloff)) + 4 * rolloff * t * np.cos(np.pi * t * (1 + rolloff))
    return top / (np.pi * t * (1 - (4 * rolloff * t) ** 2))


@cache
def gaussian(bt: float) -> np.ndarray:
    """A rectangle through a Gaussian filter. A large `bt` gives the plain rectangle."""
    steepness = np.pi * bt * np.sqrt(2 / np.log(2))
    return (
        scipy.special.erf(steepness * (_T + 0.5)) - scipy.special.erf(steepness * (_T - 0.5))
    ) / 2


@cache
def sinc() -> np.ndarray:
    """Interpolates a signal that is at least 1.5 times oversampled."""
    return np.sinc(_T) * np.kaiser(len(_T), 8.0)


def symbols_needed(samples: int, rate: float) -> int:
    return int(samples * rate) + 2 * SPAN + 2


def play(symbols: np.ndarray, pulse: np.ndarray, rate: float, samples: int) -> np.ndarray:
    """`samples` of complex64, at `rate` symbols a sample. See `symbols_needed`."""
    if len(symbols) < symbols_needed(samples, rate):
        raise ValueError("too few symbols")
    return _play(symbols.astype(np.complex64), pulse.astype(np.float32), rate, samples)


@kernel(fastmath=True)
def _play(symbols: np.ndarray, pulse: np.ndarray, rate: float, samples: int) -> np.ndarray:
    out = np.empty(samples, np.complex64)
    for n in range(samples):
        time = n * rate
        first = int(time)
        position = (time - first) * _STEPS
        entry = int(position)
        between = np.float32(position - entry)
        real = imag = np.float32(0)
        for k in range(2 * SPAN):
            at = np.uint64(entry + (2 * SPAN - 1 - k) * _STEPS)
            weight = pulse[at] + between * (pulse[at + np.uint64(1)] - pulse[at])
            symbol = symbols[np.uint64(first + k)]
            real += weight * symbol.real
            imag += weight * symbol.imag
        out[n] = complex(real, imag)
    return out
