"""The ways from a station to a receiver, and what a receiver's clock does to what arrives."""

from typing import NamedTuple

import numpy as np
import scipy

from semsense.dsp.jit import kernel

_LONGEST_ECHO_S = 3e-6
_ECHOES, _ECHO_POWER = 4, 0.5  # of a town with timing; their power is a share of the direct ray's


class Rays(NamedTuple):
    """Each is [stations, rays], the direct ray first. Their powers sum to 1."""

    sizes: np.ndarray
    delays_s: np.ndarray  # after the direct ray


def one_echo(rng: np.random.Generator, stations: int, strongest: float) -> Rays:
    size, turn, late = rng.random((stations, 3)).T
    return _with_direct(strongest * size * np.exp(2j * np.pi * turn), late * _LONGEST_ECHO_S)


def scattered(rng: np.random.Generator, stations: int, mean_s: float) -> Rays:
    shape = stations, _ECHOES
    sizes = rng.normal(size=(stations, 2 * _ECHOES)).view(complex)
    sizes *= np.sqrt(_ECHO_POWER) / np.linalg.norm(sizes, axis=1, keepdims=True)
    return _with_direct(sizes, rng.exponential(mean_s, shape))


def _with_direct(sizes: np.ndarray, delays_s: np.ndarray) -> Rays:
    sizes = np.c_[np.ones(len(sizes)), sizes]
    sizes /= np.linalg.norm(sizes, axis=1, keepdims=True)
    return Rays(sizes, np.c_[np.zeros(len(sizes)), delays_s])


def stretched(spectrum: np.ndarray, share: float) -> np.ndarray:
    """A burst as a clock that is fast by this share takes it, to first order and about its middle."""
    bins = np.arange(len(spectrum)) - len(spectrum) // 2
    slope = scipy.fft.ifft(scipy.fft.ifftshift(2j * np.pi * bins * spectrum))
    late = share * (np.arange(len(spectrum)) / len(spectrum) - 0.5)
    return (spectrum - scipy.fft.fftshift(scipy.fft.fft(late * slope))).astype(np.complex64)


@kernel(fastmath=True)
def add(
    spectrum: np.ndarray,
    burst: np.ndarray,
    first: int,
    gain: np.ndarray,
    sizes: np.ndarray,
    turns: np.ndarray,
) -> float:
    """Adds a burst's rays through the receiver's filter, and gives the power that they added.

    Each ray's delay turns it by one of `turns` from bin to bin.
    """
    size, power = len(spectrum), 0.0
    begin = max(-size - first, 0)
    rays = sizes * turns ** (first + begin)
    for k in range(begin, min(len(burst), size - first)):
        at, together = first + k, 0j
        for ray in range(len(rays)):
            together += rays[ray]
            rays[ray] *= turns[ray]
        value = burst[k] * gain[at + size] * together
        spectrum[at if at >= 0 else at + size] += value
        power += value.real**2 + value.imag**2
    return power
