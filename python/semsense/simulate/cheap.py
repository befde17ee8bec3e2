"""A cheap receiver: what it does to the signals at its antenna."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numba
import numpy as np
import scipy

from semsense import dsp

_FULL_SCALE = 2.0**-16  # of the noise; keeps the strongest emitter within ±1, as a radio would
_LONGEST_ECHO = 12  # samples: 5 µs at 2.4 MS/s


@dataclass(frozen=True)
class Path:
    """From one emitter to one receiver: a direct ray and an echo, whose powers add up to `snr_db`."""

    snr_db: float  # over the whole band's noise, for a signal of unit power
    echo: complex = 0
    delay: int = 1

    @classmethod
    def draw(cls, rng: np.random.Generator, snr_db: float) -> "Path":
        echo = rng.uniform(0, 0.5) * np.exp(2j * np.pi * rng.random())
        return cls(snr_db, echo, int(rng.integers(1, _LONGEST_ECHO + 1)))


@dataclass(frozen=True)
class CheapReceiver:
    """Frequencies are fractions of the sample rate."""

    gain_db: float = 0.0
    noise_figure_db: float = 0.0
    tuning: float = 0.0  # how much higher every signal appears
    dc_db: float = -200.0  # over the whole band's noise
    image: complex = 0
    droop_db: float = 0.0
    spurs: tuple[tuple[float, float], ...] = ()  # frequency, and dB over the whole band's noise

    @classmethod
    def draw(cls, rng: np.random.Generator, largest_tuning: float) -> "CheapReceiver":
        return cls(
            gain_db=rng.uniform(-20, 20),
            noise_figure_db=rng.uniform(-1.5, 1.5),
            tuning=rng.uniform(-1, 1) * largest_tuning,
            dc_db=rng.uniform(-15, 10),
            image=0.01 * np.exp(2j * np.pi * rng.random()),
            droop_db=6.0,
            spurs=tuple(
                (rng.uniform(-0.5, 0.5), rng.uniform(-30, -10)) for _ in range(rng.integers(3))
            ),
        )

    def hear(
        self,
        rng: np.random.Generator,
        samples: int,
        signals: Iterable[tuple[np.ndarray, Path]],
        hurried: bool = False,
    ) -> np.ndarray:
        """The complex64 stream that it gives. If `hurried`, its noise is a stretch of one recording."""
        iq = np.zeros(samples, np.complex64)
        for signal, path in signals:
            direct = 10 ** ((path.snr_db - self.noise_figure_db) / 20) / np.hypot(1, abs(path.echo))
            _add(iq, signal, np.complex64(direct), np.complex64(direct * path.echo), path.delay)
        iq = dsp.shift(iq, self.tuning)
        iq += np.complex64(self.image) * iq.conj()
        iq += (
            _recorded(self, 2 * samples)[rng.integers(samples) :][:samples]
            if hurried
            else self.own(rng, samples)
        )
        return _filter(iq.view(np.float32), self._taps).view(np.complex64)

    def own(self, rng: np.random.Generator, samples: int) -> np.ndarray:
        """Its noise, DC spike and spurs."""
        iq = dsp.noise(rng, samples)
        for frequency, level_db in ((0.0, self.dc_db), *self.spurs):
            iq += dsp.shift(np.full(samples, 10 ** (level_db / 20), np.complex64), frequency)
        return iq

    @cached_property
    def _taps(self) -> np.ndarray:
        across = np.linspace(0, 1, 33)
        gain = 10 ** ((self.gain_db - self.droop_db * across**4) / 20) * _FULL_SCALE
        return scipy.signal.firwin2(15, across, gain, window=None).astype(np.float32)


@lru_cache(maxsize=16)
def _recorded(receiver: CheapReceiver, samples: int) -> np.ndarray:
    return receiver.own(np.random.default_rng(zlib.crc32(repr(receiver).encode())), samples)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _add(
    iq: np.ndarray, signal: np.ndarray, direct: np.complex64, echo: np.complex64, delay: int
) -> None:
    late = signal[: len(iq) - delay]
    for n in range(delay):
        iq[n] += direct * signal[n]
    target, now = iq[delay:], signal[delay:]
    for n in range(len(late)):
        target[n] += direct * now[n] + echo * late[n]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _filter(values: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """A real filter over interleaved I and Q."""
    out = np.zeros_like(values)
    for k in range(len(taps)):
        target = out[2 * k :]
        for n in range(len(target)):
            target[n] += taps[k] * values[n]
    return out
