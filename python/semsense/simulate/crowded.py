"""A band with several signals of any class, in bursts or steady, for testing a scan."""

from dataclasses import dataclass

import numpy as np
import scipy

from semsense import dsp
from semsense.dsp import log_uniform
from semsense.sensing.classes import CLASSES
from semsense.simulate.band import droop, moved
from semsense.simulate.modulations import modulate


@dataclass(frozen=True)
class Placed:
    modulation: str
    start: int
    samples: int
    offset: float  # as fractions of the sample rate
    bandwidth: float
    snr_db: float


def place(rng: np.random.Generator, signal: Placed) -> np.ndarray:
    """A signal's samples, through a transmit filter of twice its bandwidth, for unit noise."""
    length = scipy.fft.next_fast_len(signal.samples)
    bins = max(int(2 * signal.bandwidth * length), 16)
    spectrum = moved(modulate(rng, signal.modulation, 2 * bins, 0.25), bins, signal.offset, length)
    scale = np.float32(10 ** (signal.snr_db / 20) * signal.bandwidth**0.5)
    return dsp.unit_power(scipy.fft.ifft(spectrum)[: signal.samples]) * scale


def crowded_band(rng: np.random.Generator, samples: int) -> tuple[np.ndarray, list[Placed]]:
    """One to five signals at 10 to 35 dB, each in a part of the band, with droop and a DC spike."""
    iq, signals = dsp.noise(rng, samples), []
    for part in rng.permutation(6)[: rng.integers(1, 6)]:
        bandwidth = log_uniform(rng, 0.005, 0.06)
        count = samples if rng.random() < 0.4 else int(rng.uniform(0.15, 0.7) * samples)
        offset = (part - 2.5) * 0.15 + rng.uniform(-1, 1) * (0.07 - bandwidth)
        start = int(rng.integers(samples - count + 1))
        signals.append(
            Placed(
                str(rng.choice(CLASSES[:-1])), start, count, offset, bandwidth, rng.uniform(10, 35)
            )
        )
        iq[start : start + count] += place(rng, signals[-1])
    iq = scipy.fft.ifft(scipy.fft.fft(iq) * droop(samples, rng.uniform(0, 6)))
    return (iq + rng.uniform(0, 3)).astype(np.complex64), signals
