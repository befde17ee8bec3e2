"""Blind demodulation, as far as it goes without knowing the modulation."""

import statistics

import numpy as np
import scipy

from semsense import dsp
from semsense.dsp.jit import fast_kernel
from semsense.pulses import root_raised_cosine
from semsense.sensing.spectral_lines import clock

_TAPS = 11  # of the equalizer, at two a symbol
# A root-raised cosine over eight symbols, in 64 steps each; near enough to most real pulses.
_MATCHED = root_raised_cosine(0.35)[512:1540:2].astype(np.float32)


def symbols(iq: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Symbols before and after equalizing, the symbol rate, and how clear its line was."""
    # The symbol clock lies in the band's edges, which a difference brings out.
    rate, time, clarity = clock(dsp.power(iq[2:] - iq[:-2]), 0.04, 0.46)
    halves = dsp.unit_power(_sample(iq, rate, time + 1, _MATCHED))
    if len(halves) < 8 * _TAPS:
        return halves[::2], halves[::2], rate, clarity
    return dsp.unit_power(halves[::2]), dsp.unit_power(_equalize(halves)), rate, clarity


def derotate(points: np.ndarray, fourth_line: float) -> np.ndarray:
    """Points turned so that a square constellation stands upright, given their fourth power's line."""
    return _track(dsp.shift(points, -fourth_line / 4), 96)


def cyclic_prefix(iq: np.ndarray) -> np.ndarray:
    """Eight numbers on whether the signal repeats a stretch at a fixed lag, once in each symbol."""
    size = dsp.quick_length(len(iq) + len(iq) // 3 + 1)
    correlation = np.abs(scipy.fft.rfft(dsp.power(scipy.fft.fft(iq, size)))[: len(iq) // 3 + 1])
    correlation /= correlation[0] + 1e-30
    lags = np.arange(len(correlation))
    score = correlation / np.sqrt(1 - lags / len(iq)) * (lags >= 12)
    score[1:-1] *= (score[1:-1] >= score[2:]) & (score[1:-1] >= score[:-2])
    candidates = sorted(np.argpartition(score, -4)[-4:], key=lambda lag: -score[lag])
    folded = np.array([_fold(iq, max(lag, 12)) for lag in candidates])
    best = int(folded[:, 0].argmax())
    usual = np.sqrt(np.mean(correlation[12:] ** 2)) + 1e-9
    first, last = score[candidates[0]], score[candidates[-1]]
    found = [first, np.log1p(first / usual), np.log1p(last / usual), np.log1p(candidates[best])]
    return np.array(
        [
            *found,
            *folded[best],
            statistics.median(folded[:, 0].tolist()),
            np.log(usual * len(iq) ** 0.5),
        ],
        np.float32,
    )


@fast_kernel
def _fold(iq: np.ndarray, lag: int) -> tuple[float, float]:
    """Of all symbol periods, the clearest that one stretch repeats, and its correlation."""
    step = max(1, lag // 24)
    count = (len(iq) - lag) // step
    products = np.zeros(count, np.complex64)
    energy = 1e-30
    for i in range(count):
        for n in range(i * step, (i + 1) * step):
            products[i] += iq[n + lag] * np.conj(iq[n])
        energy += products[i].real ** 2 + products[i].imag ** 2
    clearest = strength = 0.0
    bins = np.empty(32, np.complex64)
    # Prefixes in use are near 1/14, 1/8 and 1/4 of a symbol, and rounded to whole samples.
    for share in (1 / 14, 1 / 8, 1 / 4):
        width = int(32 * share / (1 + share) + 0.5)
        for nudge in range(-2, 3):
            cycles = step / (lag * (1 + share)) * (1 + nudge * min(0.06 * lag / len(iq), 0.012))
            bins[:] = 0
            for i in range(count):
                bins[np.uint64(i * cycles * 32) & np.uint64(31)] += products[i]
            for first in range(32):
                total = np.complex64(0)
                for i in range(first, first + width):
                    total += bins[i & 31]
                squared = float(total.real**2 + total.imag**2) * 32 / width
                if squared / energy > clearest:
                    clearest, strength = (
                        squared / energy,
                        np.sqrt(squared * 32 / width) / (count * step),
                    )
    return np.log1p(clearest), min(strength, 2.0)


@fast_kernel
def _sample(iq: np.ndarray, rate: float, time: float, pulse: np.ndarray) -> np.ndarray:
    """The matched filter's output, twice a symbol from `time`."""
    out = np.zeros(max(int((len(iq) - time) * rate * 2), 4), np.complex64)
    for k in range(len(out)):
        middle = time + k / (2 * rate)
        total = np.complex64(0)
        for n in range(max(int(middle - 4 / rate) + 1, 0), min(int(middle + 4 / rate), len(iq))):
            weight = pulse[np.uint64((n - middle) * rate * 64 + 256.5)]
            total += np.complex64(complex(weight * iq[n].real, weight * iq[n].imag))
        out[k] = total
    return out


def _equalize(halves: np.ndarray) -> np.ndarray:
    """Newton steps on the constant-modulus cost, which undoes echoes for PSK and QAM alike.

    As matrix products they would wake BLAS's threads, whose spinning costs more than the work.
    """
    count = (len(halves) - _TAPS + 1) // 2
    delayed = np.array([halves[1 + tap :: 2][:count] for tap in range(_TAPS)])
    squares = _correlate(delayed, delayed) + np.float32(0.01 * count) * np.eye(_TAPS, dtype="f")
    root = scipy.linalg.cho_factor(squares, check_finite=False)
    out = delayed[_TAPS // 2]
    for _ in range(4):
        out = dsp.unit_power(out)
        pull = _correlate(delayed, (out * (2.3 - np.minimum(dsp.power(out), 3.3)))[None])
        out = _combine(delayed, scipy.linalg.cho_solve(root, pull[:, 0], check_finite=False))
    return out


@fast_kernel
def _correlate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The conjugate of each row of `first`, times each of `second`."""
    out = np.empty((len(first), len(second)), np.complex64)
    for i in range(len(first)):
        for k in range(len(second)):
            total = np.complex64(0)
            for n in range(first.shape[1]):
                total += np.conj(first[i, n]) * second[k, n]
            out[i, k] = total
    return out


@fast_kernel
def _combine(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.zeros(rows.shape[1], np.complex64)
    for i in range(len(rows)):
        for n in range(len(out)):
            out[n] += weights[i] * rows[i, n]
    return out


@fast_kernel
def _track(points: np.ndarray, reach: int) -> np.ndarray:
    summed = np.zeros(len(points) + 1, np.complex128)
    for n in range(len(points)):
        summed[n + 1] = summed[n] - (points[n] * points[n]) ** 2
    out = np.empty_like(points)
    for first in range(0, len(points), 8):
        around = summed[min(first + 4 + reach, len(points))] - summed[max(first + 4 - reach, 0)]
        out[first : first + 8] = points[first : first + 8] * np.complex64(
            np.exp(-0.25j * np.angle(around))
        )
    return out
