"""Small signal operations that several stages share."""

import numpy as np

from semsense.dsp.jit import fast_kernel, kernel

_RUN = 128  # samples that share a table of phases, so that the loop over them is vectorized


@kernel()
def power(x: np.ndarray) -> np.ndarray:
    return x.real * x.real + x.imag * x.imag


def unit_power(x: np.ndarray) -> np.ndarray:
    """`x` scaled to a mean power of 1, as complex64."""
    x = np.ascontiguousarray(x, np.complex64)
    scale = (float(np.vdot(x, x).real) / len(x) + 1e-30) ** -0.5
    return (x.view(np.float32) * np.float32(scale)).view(np.complex64)


@fast_kernel
def angle(x: np.ndarray) -> np.ndarray:
    """`np.angle` as float32, to 0.002 radians and many times faster."""
    out = np.empty(len(x), np.float32)
    one, quarter = np.float32(1), np.float32(np.pi / 4)
    for n in range(len(x)):
        a, b = abs(x[n].real), abs(x[n].imag)
        ratio = min(a, b) / (max(a, b) + np.float32(1e-30))
        turn = ratio * (quarter + (one - ratio) * (np.float32(0.2447) + np.float32(0.0663) * ratio))
        turn = quarter + quarter - turn if b > a else turn
        turn = np.float32(np.pi) - turn if x[n].real < 0 else turn
        out[n] = -turn if x[n].imag < 0 else turn
    return out


def quick_length(least: int) -> int:
    """The next of four lengths an octave. They transform fast, and are few, so their plans are kept."""
    step = 1 << max(least.bit_length() - 3, 0)
    return -(-least // step) * step


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def noise(rng: np.random.Generator, samples: int) -> np.ndarray:
    """White complex64 noise of unit power."""
    return (rng.standard_normal(2 * samples, np.float32) * np.float32(0.5**0.5)).view(np.complex64)


@kernel(fastmath=True)
def shift(x: np.ndarray, cycles: float) -> np.ndarray:
    """`x` moved up in frequency by `cycles` a sample, as complex64."""
    out = np.empty(len(x), np.complex64)
    turns, step = np.empty(min(len(x), _RUN), np.complex64), np.exp(2j * np.pi * cycles)
    phasor = 1 + 0j
    for n in range(len(turns)):
        turns[n] = phasor
        phasor *= step
    start = 1 + 0j
    for first in range(0, len(x), _RUN):
        source, target, turn = (
            x[first : first + _RUN],
            out[first : first + _RUN],
            np.complex64(start),
        )
        for n in range(len(source)):
            target[n] = source[n] * (turns[n] * turn)
        start *= phasor
    return out
