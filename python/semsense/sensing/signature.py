"""An isolated signal as a fixed vector of measurements, which the classifier's network reads.

None depends on the signal's gain or phase. Measuring what a demodulator would, rather than
learning it from raw IQ, is what lets a small network trained on simulations hold on real signals.
"""

import numpy as np

from semsense import dsp
from semsense.dsp.jit import fast_kernel, kernel
from semsense.sensing import demodulate
from semsense.sensing.spectral_lines import clock, describe_lines, log_bands, padded_power

_ENOUGH = 4096
_ACROSS = np.linspace(-0.3, 0.3, 41)
_UPWARD = np.concatenate([[0.0], np.geomspace(0.002, 0.1, 10), np.linspace(0.14, 0.5, 10)])


def signature(iq: np.ndarray) -> np.ndarray:
    """Float32 measurements of a signal from `isolate`."""
    # Only constellations and cyclic prefixes gain from more samples than this.
    whole, iq = iq, dsp.unit_power(iq[max(0, len(iq) - _ENOUGH) // 2 :][:_ENOUGH])
    power = dsp.power(iq)
    amplitude = np.sqrt(power)
    # Silence between bursts says nothing of the modulation, except for keying.
    local = _smooth(power, 12)
    level = np.float32(np.dot(local, local) / (local.sum() + 1e-30) + 1e-30)
    on = np.minimum(local / (0.5 * level), 1) ** 2
    turns = iq[1:] * iq[:-1].conj()
    parts = [
        np.array(
            [
                np.log(len(whole)),
                np.log(level + 1e-3),
                on.mean(),
                np.log(np.dot(power, power) / len(iq) + 1e-3),
            ]
        ),
        *_envelope(amplitude / np.sqrt(level), local / level),
        *_frequency(turns, on[1:]),
        *_spectra(iq, amplitude, turns, on[1:]),
        demodulate.cyclic_prefix(whole),
        *_constellation(whole),
    ]
    joined = np.concatenate(parts, dtype=np.float32)
    return np.where(np.isfinite(joined), joined, np.float32(0))


def _envelope(amplitude: np.ndarray, local: np.ndarray) -> list[np.ndarray]:
    even = np.ones_like(amplitude)
    slow = _smooth(amplitude, 3)
    return [
        _histogram(amplitude, even, 0, 2.4, 24),
        _histogram(np.sqrt(local), even, 0, 1.6, 12),
        _joint(slow[1:-1], np.abs(slow[2:] - slow[:-2]), even, (1.6, 8), (0.6, 4)),
    ]


def _frequency(turns: np.ndarray, on: np.ndarray) -> list[np.ndarray]:
    """Instantaneous frequency, in radians a sample, at several degrees of smoothing."""
    quick, slow, slower = (dsp.angle(_smooth(turns, width)) for width in (2, 6, 24))
    middle = np.dot(quick, on) / (on.sum() + 1e-9)
    spread = np.sqrt(np.dot((quick - middle) ** 2, on) / (on.sum() + 1e-9)) + 1e-6
    slope = np.sign(slower[12:] - slower[:-12])
    # The frequency changes fastest between symbols, so half a symbol later it is at a level.
    rate, time, clarity = clock(
        np.abs(quick[2:] - quick[:-2]).clip(0, 2 * spread) * on[2:], 0.01, 0.47
    )
    instants = np.arange(time + 1 + 0.5 / rate, len(turns) - 1, 1 / rate)
    settled = np.interp(
        instants, np.arange(len(turns)), dsp.angle(_smooth(turns, max(2, int(0.7 / rate))))
    )
    weight = on[instants.astype(int)]
    settled = (settled - np.dot(settled, weight) / (weight.sum() + 1e-9)).astype(np.float32)
    settled /= np.sqrt(np.dot(settled**2, weight) / (weight.sum() + 1e-9)) + 1e-6
    return [
        np.array(
            [abs(middle), spread, abs(np.dot(slope, on[12:])) / (on.sum() + 1e-9), rate, clarity]
        ),
        _histogram(quick, on, -1.6, 1.6, 32),
        _histogram(slow, on, -1.4, 1.4, 28),
        _histogram(np.abs(slower), on, 0, 1.4, 10),
        _joint(
            np.abs(quick[2:-2] - middle), np.abs(quick[4:] - quick[:-4]), on[2:], (1.4, 7), (1.8, 5)
        ),
        _histogram(np.abs(settled), weight, 0, 2.2, 16),
    ]


def _spectra(
    iq: np.ndarray, amplitude: np.ndarray, turns: np.ndarray, on: np.ndarray
) -> list[np.ndarray]:
    squared = iq * iq
    limited = squared / np.maximum(amplitude * amplitude, 0.3)
    fourth = limited * limited
    frequency = dsp.angle(turns)
    frequency = (frequency.clip(-1.6, 1.6) - frequency.mean()) * on
    delayed = iq[6:] * iq[:-6].conj()
    # With an eighth row of zeros, scipy transforms them four at a time.
    rows = np.zeros((8, len(iq)), np.complex64)
    rows[0], rows[1], rows[2], rows[3] = iq, squared, fourth, fourth * fourth
    rows[4], rows[5, 1:], rows[6, 6:] = (
        amplitude - amplitude.mean(),
        frequency,
        delayed - delayed.mean(),
    )
    spectra = padded_power(rows)[:7]
    return [
        *(describe_lines(power, row in (4, 5)) for row, power in enumerate(spectra)),
        log_bands(spectra[0], _ACROSS),
        log_bands(spectra[4], _UPWARD),
        log_bands(spectra[5], _UPWARD),
    ]


def _constellation(iq: np.ndarray) -> list[np.ndarray]:
    plain, equalized, rate, clarity = demodulate.symbols(iq)
    parts = [np.array([rate, clarity, np.log(len(plain))])]
    for points in (plain, equalized):
        points = dsp.unit_power(_level(points))
        powers, moments = _powers(points)
        fourth, _ = lines = padded_power(powers)
        upright = demodulate.derotate(points, fourth.argmax() / len(fourth))
        even = np.ones(2 * len(points), np.float32)
        parts += [
            moments,
            np.log1p(len(fourth) * lines.max(1) / (lines.sum(1, float) + 1e-30)),
            _histogram(np.sqrt(dsp.power(points)), even, 0, 2, 24),
            _histogram(np.abs(upright.view(np.float32)), even, 0, 1.5, 24),
            _histogram(np.abs(dsp.angle(-((upright * upright) ** 2))), even, 0, np.pi, 6),
        ]
    return parts


@fast_kernel
def _level(points: np.ndarray) -> np.ndarray:
    """The points without the silences, and with fading and unequal bursts levelled out."""
    power = points.real**2 + points.imag**2
    on = _smooth(power, 48) > 0.3
    if on.sum() < 8:
        return np.ones(8, np.complex64)
    return points[on] * (np.float32(1) / np.sqrt(_smooth(power[on], 300) + np.float32(1e-6)))


@fast_kernel
def _powers(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fourth power and the phase's eighth, padded; and moments of phase steps and radius."""
    powers = np.zeros((2, 2 * len(points)), np.complex64)
    sums = np.zeros(6, np.complex128)
    before = 0j
    for n in range(len(points)):
        power = points[n].real ** 2 + points[n].imag ** 2 + 1e-12
        unit = points[n] * (1 / np.sqrt(power))
        step, before = unit * np.conj(before), unit
        for k in range(4):
            sums[k] += step
            step *= step
        sums[4] += power**2
        sums[5] += power**3 / 3
        fourth = (unit * unit) * (unit * unit)
        powers[0, n], powers[1, n] = fourth * power**2, fourth * fourth
    return powers, np.sqrt(np.abs(sums) / len(points))


@fast_kernel
def _smooth(values: np.ndarray, width: int) -> np.ndarray:
    """A centred moving mean of `width`; at an even width, of one more with the ends halved."""
    summed = np.zeros(len(values) + 1, values.dtype) * np.float64(1)
    for n in range(len(values)):
        summed[n + 1] = summed[n] + values[n]
    out = np.empty_like(values)
    outer, inner = width // 2, (width - 1) // 2
    for n in range(len(values)):
        a, b = np.uint64(max(n - outer, 0)), np.uint64(max(n - inner, 0))
        c, d = (
            np.uint64(min(n + inner + 1, len(values))),
            np.uint64(min(n + outer + 1, len(values))),
        )
        out[n] = (summed[c] + summed[d] - summed[a] - summed[b]) * (1 / (c + d - a - b))
    return out


@kernel()
def _histogram(
    values: np.ndarray, weights: np.ndarray, low: float, high: float, bins: int
) -> np.ndarray:
    """The square roots of the shares, whose noise is the same in every bin."""
    counts = np.zeros(bins, np.float32)
    scale = bins / (high - low)
    for n in range(len(values)):
        counts[min(max(int((values[n] - low) * scale), 0), bins - 1)] += weights[n]
    return np.sqrt(counts / np.float32(counts.sum() + 1e-9))


def _joint(
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    rows: tuple[float, int],
    columns: tuple[float, int],
) -> np.ndarray:
    row = np.minimum(np.floor(first * np.float32(rows[1] / rows[0])), rows[1] - 1)
    column = np.minimum(second * np.float32(columns[1] / columns[0]), columns[1] - 0.5)
    return _histogram(
        row * columns[1] + column, weights, 0, rows[1] * columns[1], rows[1] * columns[1]
    )
