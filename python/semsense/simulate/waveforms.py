"""Baseband waveforms, each with its free parameters drawn at random.

A generator takes (rng, samples, bandwidth) and gives a signal centred on 0 Hz. `bandwidth` is a
fraction of the sample rate: the symbol rate of a single carrier, the span of OFDM's subcarriers.
"""

import numpy as np
import scipy

from semsense import pulses
from semsense.dsp import unit_power


def _square(side: int) -> np.ndarray:
    axis = np.arange(1 - side, side, 2)
    return unit_power((axis[:, None] + 1j * axis).ravel())


CONSTELLATIONS = {
    "BPSK": np.array([1, -1], np.complex64),
    "QPSK": _square(2),
    "8PSK": np.exp(2j * np.pi * np.arange(8) / 8).astype(np.complex64),
    "16QAM": _square(4),
    "64QAM": _square(8),
}


def single_carrier(rng: np.random.Generator, samples: int, bandwidth: float) -> np.ndarray:
    """PSK or QAM through a root-raised-cosine filter."""
    points = CONSTELLATIONS[rng.choice(list(CONSTELLATIONS))]
    symbols = rng.choice(points, pulses.symbols_needed(samples, bandwidth))
    pulse = pulses.root_raised_cosine(round(rng.uniform(0.2, 0.5), 2))
    return pulses.play(symbols, pulse, bandwidth, samples)


def ofdm(
    rng: np.random.Generator,
    samples: int,
    bandwidth: float,
    carriers: int | None = None,
    oversampling: float = 2.0,
    precoded: bool = False,
    sparse: bool = False,
) -> np.ndarray:
    """OFDM with a cyclic prefix; `precoded` makes it SC-FDMA, and `sparse` leaves parts unused.

    Sidelobes reach out to `oversampling` times the bandwidth, where the transmit filter cuts.
    """
    carriers = carriers or int(rng.choice([52, 64, 128, 200, 256]))
    size = scipy.fft.next_fast_len(int(np.ceil(carriers * oversampling)))
    rate = bandwidth * size / carriers
    prefix = max(1, int(size * rng.choice([1 / 4, 1 / 8, 1 / 14])))
    count = pulses.symbols_needed(samples, rate) // (size + prefix) + 2
    points = CONSTELLATIONS[rng.choice(["BPSK", "QPSK", "QPSK", "16QAM", "64QAM"])]
    data = rng.choice(points, (count, carriers))
    if precoded:
        data = scipy.fft.fft(data)
    elif carriers > 24 and rng.random() < 0.5:
        data[:, carriers // 2] = 0
    if sparse:
        blocks = rng.random((count // 7 + 1, carriers // 12 + 1)) < rng.uniform(0.2, 1.3)
        blocks &= rng.random((len(blocks), 1)) < rng.uniform(0.2, 1.5)
        pilots = (np.arange(count)[:, None] % rng.integers(1, 5) == 0) & (
            np.arange(carriers) % 6 == 0
        )
        data = data * (blocks.repeat(7, 0).repeat(12, 1)[:count, :carriers] | pilots)
    grid = np.zeros((count, size), np.complex64)
    grid[:, np.arange(carriers) - carriers // 2] = data
    body = scipy.fft.ifft(grid)
    stream = np.hstack([body[:, -prefix:], body]).ravel()
    return pulses.play(stream[rng.integers(size + prefix) :], pulses.sinc(), rate, samples)


def fsk(rng: np.random.Generator, samples: int, bandwidth: float) -> np.ndarray:
    index = np.exp(rng.uniform(np.log(0.3), np.log(4)))
    rate = bandwidth / (0.6 + index)
    symbols = rng.choice([-1, 1], pulses.symbols_needed(samples, rate))
    pulse = pulses.gaussian(rng.choice([0.3, 0.5, 1.0, 8.0]))
    return np.exp(
        1j * np.pi * index * rate * pulses.play(symbols, pulse, rate, samples).real.cumsum()
    )


def keyed(rng: np.random.Generator, samples: int, bandwidth: float) -> np.ndarray:
    """OOK or BPSK with unfiltered pulses."""
    symbols = rng.choice([rng.choice([0, -1]), 1], pulses.symbols_needed(samples, bandwidth))
    return pulses.play(symbols, pulses.gaussian(rng.choice([0.5, 1.0, 8.0])), bandwidth, samples)
