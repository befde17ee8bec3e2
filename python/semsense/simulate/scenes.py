"""The reference scenes: emitters placed at random, and the IQ that each receiver hears."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semsense import dsp
from semsense.simulate import waveforms

SIDE_M = 1000.0
SAMPLE_RATE = 40e6
CENTER_HZ = 915e6
INTERVAL_S = 0.001
SAMPLES = 40_000
EXPONENT = 3.0
NEAREST_M = 10.0
SNR_AT_1KM_DB = (0.0, 10.0)
MOST_EMITTERS = 3

# As fractions of the sample rate: 1 to 8 MHz wide, within 18 MHz of the centre.
BANDWIDTHS = (0.025, 0.2)
REACH = 0.45

_LAYOUT, _EMITTERS, _WAVEFORM, _NOISE = range(4)

Area = tuple[tuple[float, float], tuple[float, float]]
AREA: Area = ((0.0, SIDE_M), (0.0, SIDE_M))


@dataclass(frozen=True)
class TrueEmitter:
    x_m: float
    y_m: float
    offset: float  # from the band's centre, as a fraction of the sample rate
    bandwidth: float  # likewise
    snr_at_1km_db: float
    waveform: str


def path_gain_db(distance_m: np.ndarray, exponent: float | np.ndarray = EXPONENT) -> np.ndarray:
    """Received power relative to that at 1 km."""
    return -10 * exponent * np.log10(np.maximum(distance_m, NEAREST_M) / 1000)


def draw_receivers(seed: int, count: int = 4, layout: int = 0) -> np.ndarray:
    """[count, 2] positions in metres. A larger count keeps the first receivers."""
    return np.random.default_rng([seed, layout, _LAYOUT]).uniform(0, SIDE_M, (count, 2)).round(1)


class Scene:
    """One interval. The same seed and index give the same scene, on any host."""

    def __init__(self, seed: int, index: int, area: Area = AREA, samples: int = SAMPLES) -> None:
        self._key = [seed, index]
        self._samples = samples
        rng = np.random.default_rng([*self._key, _EMITTERS])
        self.emitters = [_draw_emitter(rng, area) for _ in range(rng.integers(MOST_EMITTERS) + 1)]

    def snr_db(self, position: Sequence[float] | np.ndarray) -> np.ndarray:
        """Each emitter's power at a position, over the whole band's noise."""
        places = np.array([(e.x_m, e.y_m) for e in self.emitters])
        distance_m = np.linalg.norm(places - np.asarray(position), axis=1)
        return np.array([e.snr_at_1km_db for e in self.emitters]) + path_gain_db(distance_m)

    def heard(self, receiver: int, position: Sequence[float] | np.ndarray) -> np.ndarray:
        """The IQ at a receiver, as complex64 with noise of unit power."""
        iq = dsp.noise(np.random.default_rng([*self._key, _NOISE, receiver]), self._samples)
        for snr_db, signal in zip(self.snr_db(position), self.signals, strict=True):
            iq += np.float32(10 ** (snr_db / 20)) * signal
        return iq

    @cached_property
    def signals(self) -> list[np.ndarray]:
        rng = np.random.default_rng([*self._key, _WAVEFORM])
        return [_transmit(rng, e, self._samples) for e in self.emitters]


def _draw_emitter(rng: np.random.Generator, area: Area) -> TrueEmitter:
    bandwidth = rng.uniform(*BANDWIDTHS)
    return TrueEmitter(
        x_m=rng.uniform(*area[0]),
        y_m=rng.uniform(*area[1]),
        offset=rng.uniform(-1, 1) * (REACH - bandwidth / 2),
        bandwidth=bandwidth,
        snr_at_1km_db=rng.uniform(*SNR_AT_1KM_DB),
        waveform=str(rng.choice(["single_carrier", "ofdm"])),
    )


def _transmit(rng: np.random.Generator, emitter: TrueEmitter, samples: int) -> np.ndarray:
    baseband = getattr(waveforms, emitter.waveform)(rng, samples, emitter.bandwidth)
    return dsp.shift(dsp.unit_power(baseband), emitter.offset)
