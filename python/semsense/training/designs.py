"""The reference scenes' two waveforms, as other transmitters shape them.

A network that has seen one pulse and one filter learns their exact edges, and takes any other edge
for a second emitter under the first. `bandwidth` is a fraction of the sample rate.
"""

import numpy as np
import scipy

from semsense import pulses
from semsense.simulate import waveforms
from semsense.simulate.messages import log_uniform

_SETTLING = 960  # samples, for a filter's start to pass


def other_design(rng: np.random.Generator, samples: int, bandwidth: float) -> np.ndarray:
    make = _single_carrier if rng.random() < 0.45 else _ofdm
    return make(rng, samples, bandwidth)


def _symbols(rng: np.random.Generator, shape: int | tuple[int, int]) -> np.ndarray:
    return rng.choice(waveforms.CONSTELLATIONS[rng.choice(list(waveforms.CONSTELLATIONS))], shape)


def _single_carrier(rng: np.random.Generator, samples: int, bandwidth: float) -> np.ndarray:
    """Of any roll-off, with a pulse that is cut short, tapered, or has no sidelobes at all."""
    rolloff = round(rng.uniform(0.15, 0.5) if rng.random() < 0.8 else rng.uniform(0.05, 1), 2)
    # A stated width may be the symbol rate, or include the roll-off.
    rate = bandwidth / (1 + rolloff) if rng.random() < 0.7 else bandwidth
    pulse = pulses.root_raised_cosine(rolloff)
    away = np.abs(np.linspace(-1, 1, len(pulse))) * pulses.SPAN / rng.integers(2, pulses.SPAN + 1)
    style = rng.choice(["cut", "tapered", "exact"], p=[0.6, 0.1, 0.3])
    if style != "exact":
        pulse = pulse * (away <= 1) * (np.cos(np.pi / 2 * away) if style == "tapered" else 1)
    iq = pulses.play(_symbols(rng, pulses.symbols_needed(samples, rate)), pulse, rate, samples)
    return _brick_wall(iq, rate * (1 + rolloff) / 2) if style == "exact" else iq


def _ofdm(rng: np.random.Generator, samples: int, bandwidth: float) -> np.ndarray:
    """Of any number of subcarriers, some of them empty, through any transmit filter."""
    carriers = int(log_uniform(rng, 6, 600))
    size = round(carriers / bandwidth)
    prefix = int(size * rng.choice([0, 1 / 16, 1 / 14, 1 / 8, 1 / 8, 1 / 4, 1 / 4]))
    count = (samples + _SETTLING) // (size + prefix) + 1
    grid = np.zeros((count, size), np.complex64)
    grid[:, np.arange(carriers) - carriers // 2] = _symbols(rng, (count, carriers))
    if carriers >= 12 and rng.random() < 0.4:
        grid[:, 0] = 0
    body = scipy.fft.ifft(grid)
    stream = np.hstack([body[:, size - prefix :], body]).ravel()[: samples + _SETTLING]
    cutoff = bandwidth / 2 * rng.choice([1, rng.uniform(0.95, 1.25), rng.uniform(1, 1.6)])
    return _low_pass(rng, stream, cutoff)[_SETTLING:]


def _low_pass(rng: np.random.Generator, iq: np.ndarray, cutoff: float) -> np.ndarray:
    style = rng.choice(["brick wall", "fir", "iir"], p=[0.3, 0.55, 0.15])
    if style == "brick wall":
        return _brick_wall(iq, cutoff)
    if style == "fir":
        window = "hamming" if rng.random() < 0.5 else ("kaiser", rng.uniform(3, 10))
        taps = scipy.signal.firwin(int(log_uniform(rng, 31, 600)), cutoff, window=window, fs=1)
        return scipy.signal.oaconvolve(iq, taps.astype(np.float32))[: len(iq)]
    sections = scipy.signal.iirfilter(
        rng.integers(4, 11),
        cutoff,
        rp=log_uniform(rng, 0.05, 1),
        rs=rng.uniform(40, 80),
        btype="lowpass",
        ftype=rng.choice(["butter", "butter", "cheby1", "ellip"]),
        output="sos",
        fs=1,
    )
    return scipy.signal.sosfilt(sections, iq)


def _brick_wall(iq: np.ndarray, cutoff: float) -> np.ndarray:
    return scipy.fft.ifft(scipy.fft.fft(iq) * (np.abs(scipy.fft.fftfreq(len(iq))) <= cutoff))
