"""A cheap receiver: what it does to the signals at its antenna."""

from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
import scipy

from semsense import dsp
from semsense.dsp import log_uniform
from semsense.dsp.jit import fast_kernel
from semsense.simulate.station import Keying

_CLICK_TAPS = 32  # on each side
_SET_EVERY_S = 20.0  # a host puts its clock right this often


@dataclass(frozen=True)
class Flaws:
    """Frequencies are shares of the sample rate, and levels in dB over the whole band's noise."""

    ppm: float = 0.0  # how fast its oscillator runs
    noise_dbfs: float = -36.0
    bits: int | None = None
    saturation_db: float = 200.0  # where it compresses by 3 dB
    passband: float = 1.2  # between the filter's half-power points
    steepness: float = 8.0  # the filter's order
    stopband_db: float = -40.0  # noise that the filter does not remove
    ripple: tuple[tuple[float, float, float], ...] = ()  # dB, cycles across the band, phase
    hump_db: float = -200.0  # of noise at DC, over the floor there
    hump_width: float = 0.01
    hump_slope: float = 1.0  # the power of frequency by which it falls
    lines: tuple[tuple[float, float], ...] = ()  # frequency and level: DC and spurs
    image: complex = 0
    hum: tuple[tuple[float, float], ...] = ()  # frequency and dBc of the oscillator's sidebands
    jitter_dbc: float = -200.0  # all of its phase noise
    clicks_db: float = -200.0  # the mean power of impulses
    local_db: float = -200.0  # noise of its neighbourhood
    local: Keying = field(default_factory=Keying)
    clock_s: float = 0.0  # by which its clock is ahead, before its oscillator adds to that
    clock_step_s: float = 0.0  # and more, while `clock_steps` is on
    clock_steps: Keying = field(default_factory=Keying)

    @classmethod
    def draw(
        cls, rng: np.random.Generator, sample_rate: float, ppm: float, worse: float = 0
    ) -> "Flaws":
        """`worse`, from 0 to 1, widens every range."""

        def sometimes(share: float, low: float, high: float) -> float:
            return rng.uniform(low, high) if rng.random() < share else -200.0

        khz_db = 10 * np.log10(1e3 / sample_rate)  # the noise in 1 kHz
        lines = [(0.0, khz_db + sometimes(0.85, 5, 35 + 20 * worse))]
        lines += [
            (rng.uniform(-0.5, 0.5), khz_db + rng.uniform(3, 25 + 15 * worse))
            for _ in range(rng.integers(5))
        ]
        if rng.random() < 0.25:
            step, level_db = (
                log_uniform(rng, max(0.02, 15e3 / sample_rate), 0.25 + 15e3 / sample_rate),
                rng.uniform(5, 22 + 12 * worse),
            )
            comb = np.arange(-0.5 + step * rng.random(), 0.5, step)
            lines += [(f, khz_db + level_db + rng.normal(0, 4)) for f in comb.tolist()]
        period_s, hum = rng.uniform(3, 15), log_uniform(rng, 8e3, 150e3) / sample_rate
        return cls(
            ppm=rng.uniform(-ppm, ppm),
            noise_dbfs=rng.uniform(-42, -30),
            bits=8,
            passband=rng.uniform(0.5, 1)
            if rng.random() < 0.4
            else rng.uniform(0.85, 1.1 + 0.4 * worse),
            steepness=log_uniform(rng, 5 - 2 * worse, 30 + 170 * worse),
            stopband_db=rng.uniform(-40 - 50 * worse, -10),
            ripple=tuple(
                (log_uniform(rng, 0.02, 0.7 + 0.6 * worse), cycles, rng.uniform(0, 2 * np.pi))
                for cycles in (rng.uniform(0.2, 1), rng.uniform(1, 4), rng.uniform(3, 9))
            ),
            hump_db=sometimes(0.35, 3, 22 + 12 * worse),
            hump_width=log_uniform(rng, 0.001, 0.04),
            hump_slope=rng.choice([0.8, 1, 1, 1, 1.5, 2, 2, 3]),
            lines=tuple(lines),
            image=10 ** (rng.uniform(-55, -32 + 10 * worse) / 20)
            * np.exp(2j * np.pi * rng.random()),
            hum=((hum, sometimes(0.3, -65, -45 + 12 * worse)),),
            jitter_dbc=sometimes(0.6, -60, -42 + 10 * worse),
            clicks_db=sometimes(0.25, -20, 0 + 6 * worse),
            local_db=sometimes(0.3, 0, 15),
            local=Keying(period_s, period_s * rng.uniform(0.1, 0.6), period_s * rng.random()),
        )

    def ahead_s(self, time_s: float) -> float:
        stepped = float(self.clock_steps.since_s(np.array(time_s))) < self.clock_steps.on_s
        return (
            self.clock_s + self.ppm * 1e-6 * (time_s % _SET_EVERY_S) + self.clock_step_s * stepped
        )

    def response(self, frequency: np.ndarray) -> np.ndarray:
        """The filter's power gain. Beyond ±0.5, that for what is aliased."""
        ripple_db = sum(
            a * np.cos(2 * np.pi * n * frequency + phase) for a, n, phase in self.ripple
        )
        beyond = np.minimum(np.abs(2 * frequency / self.passband), 2) ** (2 * self.steepness)
        return 10 ** (ripple_db / 10) / (1 + beyond)


class CheapReceiver:
    """Takes an interval's spectrum, in units of the whole band's noise, and gives its samples."""

    def __init__(self, flaws: Flaws, samples: int, sample_rate: float) -> None:
        self.flaws, self._samples, self._rate = flaws, samples, sample_rate
        frequency = np.arange(-samples, samples) / samples
        coarse = np.linspace(-1, 1, 8193)
        # By bin, from minus the sample rate to plus it.
        self.gain = np.interp(frequency, coarse, np.sqrt(flaws.response(coarse))).astype(np.float32)
        own = slice(samples - samples // 2, 2 * samples - samples // 2)
        self._passed = scipy.fft.ifftshift(self.gain[own] ** 2)
        hump = 1 / (
            1 + np.abs(scipy.fft.ifftshift(frequency[own]) / flaws.hump_width) ** flaws.hump_slope
        )
        own_noise = 10 ** (flaws.stopband_db / 10) + 10 ** (flaws.hump_db / 10) * hump
        self._own_noise = own_noise.astype(np.float32)
        self._shapes: dict[float, np.ndarray] = {}

    def outside_noise(self, start_s: float) -> float:
        """The noise that comes through the filter in an interval, where 1 is usual."""
        on = self.flaws.local.envelope(np.array([start_s]))[0] > 0
        return 1 + on * 10 ** (self.flaws.local_db / 10)

    def floor(self, start_s: float) -> np.ndarray:
        """The density of all its noise, in the FFT's order."""
        flaws = self.flaws
        rounding = 4.0 ** (1 - flaws.bits) / 6 / 10 ** (flaws.noise_dbfs / 10) if flaws.bits else 0
        outside = self.outside_noise(start_s) + 10 ** (flaws.clicks_db / 10)
        return outside * self._passed + self._own_noise + rounding

    def hear(self, rng: np.random.Generator, spectrum: np.ndarray, start_s: float) -> np.ndarray:
        """`spectrum` is in the FFT's order, has been through the filter, and is used up."""
        flaws, samples, outside = self.flaws, self._samples, self.outside_noise(start_s)
        if outside not in self._shapes:
            self._shapes[outside] = np.sqrt(
                (outside * self._passed + self._own_noise) / samples
            ).astype(np.float32)
        spectrum += _hiss(samples)[rng.integers(3 * samples) :][:samples] * self._shapes[outside]
        for frequency, level_db in flaws.lines:
            spectrum[round(frequency * samples)] += 10 ** (level_db / 20)
        iq = scipy.fft.ifft(spectrum, norm="forward", overwrite_x=True)
        if flaws.clicks_db > -100 and samples > 4 * _CLICK_TAPS:
            count = rng.integers(1, 12)
            size = np.sqrt(10 ** (flaws.clicks_db / 10) * samples / count)
            for at in rng.integers(samples - 2 * _CLICK_TAPS, size=count):
                iq[at : at + 2 * _CLICK_TAPS] += size * self._click
        scale, steps = 10 ** (flaws.noise_dbfs / 20), 2.0 ** (flaws.bits - 1) if flaws.bits else 0
        softness = 10 ** (-flaws.saturation_db / 10)
        _convert(
            iq,
            self._phase,
            np.array([softness, scale, steps, flaws.image.real, flaws.image.imag], np.float32),
        )
        return iq

    @cached_property
    def _click(self) -> np.ndarray:
        pulse = np.roll(scipy.fft.ifft(np.sqrt(self._passed)), _CLICK_TAPS)[: 2 * _CLICK_TAPS]
        return (pulse * np.hanning(2 * _CLICK_TAPS)).astype(np.complex64)

    @cached_property
    def _phase(self) -> np.ndarray:
        """Its oscillator's error in radians, the same in each interval."""
        samples, flaws = self._samples, self.flaws
        shape = 1 / np.hypot(1, scipy.fft.rfftfreq(samples, 1 / self._rate) / 8e3)
        spectrum = _hiss(samples)[: len(shape)] * shape / np.linalg.norm(shape)
        spectrum *= 10 ** (flaws.jitter_dbc / 20) / 2**0.5
        for frequency, level_dbc in flaws.hum:
            spectrum[round(frequency * samples) % len(shape)] += 10 ** (level_dbc / 20)
        return scipy.fft.irfft(spectrum.astype(np.complex64), samples, norm="forward")


@cache
def _hiss(samples: int) -> np.ndarray:
    """Each interval's noise is a stretch of this: a live simulation has no time to draw it anew."""
    return dsp.noise(np.random.default_rng(samples), 4 * samples)


@fast_kernel
def _convert(iq: np.ndarray, phase: np.ndarray, settings: np.ndarray) -> None:
    """Amplifier, mixer and converter, in place."""
    softness, scale, steps, image_i, image_q = settings
    values, one, half = iq.view(np.float32), np.float32(1), np.float32(0.5)
    for n in range(len(iq)):
        i, q = values[2 * n], values[2 * n + 1]
        gain = scale / np.sqrt(one + softness * (i * i + q * q))
        i, q = gain * (i - phase[n] * q), gain * (q + phase[n] * i)
        values[2 * n] = i + image_i * i + image_q * q
        values[2 * n + 1] = q + image_q * i - image_i * q
    if steps:
        for n in range(len(values)):
            values[n] = (min(max(np.floor(values[n] * steps), -steps), steps - one) + half) / steps
