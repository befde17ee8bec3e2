"""One transmitter of a town: when it is on, and its spectrum in an interval."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from semsense.simulate.takes import Take, take

_RAMP_S = 3e-4
_SETTLING_S = 0.012  # of an oscillator, after key-up
_FLAT = 0.7  # the share of a take's band that the transmit filter leaves alone


@dataclass(frozen=True)
class Keying:
    """On for `on_s` in each `period_s`, from `start_s`. Each such stretch is an over."""

    period_s: float = 1.0
    on_s: float = 1.0
    start_s: float = 0.0

    def since_s(self, time_s: np.ndarray) -> np.ndarray:
        return (time_s - self.start_s) % self.period_s

    def over(self, time_s: float) -> int:
        return 0 if self.steady else math.floor((time_s - self.start_s) / self.period_s)

    @property
    def steady(self) -> bool:
        return self.on_s >= self.period_s

    def envelope(self, time_s: np.ndarray, ramp_s: float = _RAMP_S) -> np.ndarray:
        if self.steady:
            return np.ones(len(time_s), np.float32)
        since_s = self.since_s(time_s)
        edge = np.clip(np.minimum(since_s, self.on_s - since_s) / ramp_s, 0, 1).astype(np.float32)
        return edge * edge * (3 - 2 * edge)


class Burst(NamedTuple):
    """A station on one frequency in one interval. Bins are 1 / the interval apart."""

    first_bin: int  # from the band's centre
    spectrum: np.ndarray  # its squares sum to the share of the interval that it is on
    center_hz: (
        float  # from the band's centre; this and the width are of the middle 90 % of its power
    )
    width_hz: float
    duty: float


@dataclass(frozen=True)
class Station:
    x_m: float
    y_m: float
    offset_hz: float  # from the band's centre
    width_hz: float  # nominal
    level_db: float  # its SNR in that width at 1 km, while it is on
    waveform: str
    take: int | Take = 0  # one of the waveform's, by number; or a recording
    mast: int = 0  # stations on one mast have the same shadows
    overs: Keying = Keying()
    slots: Keying = Keying()  # within an over, as in TDMA
    pull_hz: float = 0.0  # how far off it is at key-up
    clicks: bool = False  # keyed with no ramp, which splatters across the band
    hops_hz: tuple[float, ...] = ()  # from `offset_hz`, one for each period of `slots`
    lap_s: float = 0.0  # if it drives around a circle, which passes through its place
    lap_m: float = 0.0  # that circle's radius

    def place_m(self, time_s: float) -> tuple[float, float]:
        turn = 2 * math.pi * (time_s / self.lap_s % 1) if self.lap_s else 0
        return self.x_m + self.lap_m * (math.cos(turn) - 1), self.y_m + self.lap_m * math.sin(turn)

    def bursts(self, start_s: float, samples: int, sample_rate: float) -> Iterator[Burst]:
        played = self.take if isinstance(self.take, Take) else take(self.waveform, self.take)
        rate, length_s = self.width_hz / played.width, samples / sample_rate
        first = round(start_s * rate) + 7919 * (self.mast + round(self.offset_hz))
        count = scipy.fft.next_fast_len(max(round(rate * length_s), 16))
        time_s = start_s + np.arange(count) * (length_s / count)
        envelope = self.overs.envelope(time_s) * self.slots.envelope(time_s)
        if not envelope.any():
            return
        iq = played.play(first, count)
        if self.pull_hz and not self.overs.steady:
            settling = np.exp(-self.overs.since_s(time_s) / _SETTLING_S)
            iq *= np.exp(-2j * np.pi * self.pull_hz * _SETTLING_S * settling).astype(np.complex64)
        if self.hops_hz:
            hop = np.floor((time_s - self.slots.start_s) / self.slots.period_s).astype(int)
            for number in np.unique(hop[envelope > 0]).tolist():
                own = envelope * (hop == number)
                offset_hz = self.offset_hz + self.hops_hz[number % len(self.hops_hz)]
                yield _burst(_filtered(iq * own), offset_hz, length_s, own)
        elif self.clicks and envelope.min() < 1 and count < samples:
            time_s = start_s + np.arange(samples) / sample_rate
            hard = self.overs.envelope(time_s, 1e-9) * self.slots.envelope(time_s, 1e-9)
            yield _burst(_keyed(_filtered(iq), hard), self.offset_hz, length_s, hard)
        else:
            spectrum = _filtered(iq * envelope, played.width < 1)
            yield _burst(spectrum, self.offset_hz, length_s, envelope)


def _filtered(iq: np.ndarray, tapered: bool = True) -> np.ndarray:
    spectrum = scipy.fft.fftshift(scipy.fft.fft(iq, norm="forward"))
    return spectrum * _taper(len(iq)) if tapered else spectrum


@lru_cache(maxsize=256)
def _taper(count: int) -> np.ndarray:
    return scipy.signal.windows.tukey(count, 1 - _FLAT, sym=False).astype(np.float32) ** 2


def _keyed(spectrum: np.ndarray, envelope: np.ndarray) -> np.ndarray:
    """At the envelope's rate, where its edges are as wide as the band."""
    wide = np.zeros(len(envelope), np.complex64)
    wide[np.arange(len(spectrum)) - len(spectrum) // 2] = spectrum
    return _filtered(scipy.fft.ifft(wide, norm="forward") * envelope, tapered=False)


def _burst(spectrum: np.ndarray, offset_hz: float, length_s: float, envelope: np.ndarray) -> Burst:
    first = round(offset_hz * length_s) - len(spectrum) // 2
    total = (spectrum.real**2 + spectrum.imag**2).cumsum(dtype=float)
    low, high = first + np.searchsorted(total, total[-1] * np.array([0.05, 0.95]))
    duty = float(envelope @ envelope) / len(envelope)
    return Burst(first, spectrum, (low + high) / 2 / length_s, (high - low + 1) / length_s, duty)
