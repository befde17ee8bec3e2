"""Small signal operations that several stages share."""

import numba
import numpy as np


def power(x: np.ndarray) -> np.ndarray:
    return x.real**2 + x.imag**2


def unit_power(x: np.ndarray) -> np.ndarray:
    return (x / np.sqrt(power(x).mean() + 1e-30)).astype(np.complex64, copy=False)


def noise(rng: np.random.Generator, samples: int) -> np.ndarray:
    """White complex64 noise of unit power."""
    return (rng.standard_normal(2 * samples, np.float32) * np.float32(0.5**0.5)).view(np.complex64)


@numba.njit(cache=True, fastmath=True, nogil=True)
def shift(x: np.ndarray, cycles: float) -> np.ndarray:
    """`x` moved up in frequency by `cycles` a sample, as complex64."""
    out = np.empty(len(x), np.complex64)
    step = np.exp(2j * np.pi * cycles)
    phasor = 1 + 0j
    for n in range(len(x)):
        out[n] = x[n] * phasor
        phasor *= step
    return out
