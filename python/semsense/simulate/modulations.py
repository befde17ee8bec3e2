"""Every modulation class, in the many forms that real transmitters give it.

`modulate` gives a signal centred on 0 Hz whose main lobe is about `bandwidth` of the sample rate.
"""

import numpy as np
import scipy

from semsense import dsp, pulses
from semsense.dsp import log_uniform
from semsense.simulate import messages, waveforms


def modulate(rng: np.random.Generator, name: str, samples: int, bandwidth: float) -> np.ndarray:
    """Complex64 of unit power."""
    if name in waveforms.CONSTELLATIONS:
        return dsp.unit_power(_linear(rng, name, samples, bandwidth))
    return dsp.unit_power(_MAKERS[name](rng, samples, bandwidth))


def _nyquist(rng: np.random.Generator) -> np.ndarray:
    return pulses.root_raised_cosine(
        round(rng.choice([rng.uniform(0.2, 0.5), rng.uniform(0.12, 1)], p=[0.8, 0.2]), 2)
    )


def _linear(rng: np.random.Generator, name: str, samples: int, bandwidth: float) -> np.ndarray:
    points = waveforms.CONSTELLATIONS[name]
    square = len(points) <= 4 and rng.random() < 0.15
    rate = bandwidth / (rng.uniform(2, 5) if square else 1.15)
    pulse = pulses.gaussian(rng.choice([0.6, 1.0, 8.0])) if square else _nyquist(rng)
    count = pulses.symbols_needed(samples, rate)
    data = points[messages.symbols(rng, count, len(points))]
    if name == "QPSK" and rng.random() < 0.08:  # offset QPSK
        halves = np.stack([data.real, 1j * data.imag], 1).ravel()
        late = int(0.5 / rate + 0.5)
        both = [
            pulses.play(np.resize(halves[i::2], count + 2), pulse, rate, samples + late)
            for i in (0, 1)
        ]
        return both[0][late:] + both[1][:-late]
    if len(points) in (4, 8) and rng.random() < 0.15:  # training sequences in BPSK
        period = rng.integers(30, 300)
        data = np.where(
            np.arange(count) % period < rng.uniform(0.05, 0.35) * period,
            points[0] * rng.choice([1, -1], count),
            data,
        )
    return pulses.play(data, pulse, rate, samples)


def _ask(rng: np.random.Generator, samples: int, bandwidth: float, levels: int) -> np.ndarray:
    shaped = rng.random() < (0.25 if levels == 2 else 0.65)
    rate = bandwidth / (1.15 if shaped else log_uniform(rng, 1, 8))
    count = pulses.symbols_needed(samples, rate)
    if levels == 2:
        data = messages.symbols(rng, count, 2) if shaped else messages.chips(rng, count)
        data = data + rng.choice([0, rng.uniform(0, 0.5)], p=[0.75, 0.25])
    else:
        data = messages.symbols(rng, count, 4) + rng.choice(
            [0, 0.5, 1, -1.5], p=[0.4, 0.1, 0.25, 0.25]
        )
    pulse = _nyquist(rng) if shaped else pulses.gaussian(rng.choice([0.5, 1.0, 2.0, 8.0, 8.0]))
    envelope = pulses.play(data, pulse, rate, samples).real
    if shaped or levels > 2 or rng.random() < 0.5:
        return envelope
    # A cheap keyed oscillator overshoots, is pulled in frequency, and restarts at any phase.
    rising = np.diff((envelope > envelope.mean()).astype(int), prepend=0) > 0
    age = (np.arange(samples) - np.maximum.accumulate(rising * np.arange(samples))) * rate
    settling = np.exp(-age / log_uniform(rng, 0.05, 1))
    phase = (
        rng.normal(0, 1.2) * settling
        + (rng.random() < 0.4) * (rising * rng.uniform(0, 6.3, samples)).cumsum()
    )
    return envelope * (1 + rng.uniform(-0.3, 0.6) * settling) * _phasor(phase)


def _fsk(rng: np.random.Generator, samples: int, bandwidth: float, levels: int) -> np.ndarray:
    usual = (0.5, 0.5, 1.0, 0.32, 0.7) if levels == 2 else (0.27, 0.27, 0.33, 0.5, 1.0)
    index = (
        rng.choice(usual)
        if rng.random() < 0.45
        else log_uniform(rng, 0.25, 16 if levels == 2 else 4)
    )
    rate = bandwidth / (0.6 + index * (levels - 1))
    count = pulses.symbols_needed(samples, rate)
    data = (
        messages.chips(rng, count)
        if levels == 2 and rng.random() < 0.25
        else messages.symbols(rng, count, levels)
    )
    nyquist = rng.random() < (0.05 if levels == 2 else 0.4)
    pulse = (
        pulses.root_raised_cosine(rng.choice([0.2, 0.5]))
        if nyquist
        else pulses.gaussian(rng.choice([0.3, 0.35, 0.5, 0.5, 1.0, 8.0, 8.0]))
    )
    frequency = pulses.play(2 * data - (levels - 1), pulse, rate, samples).real
    phase = np.pi * index * rate * frequency.cumsum(dtype=float)
    if index > 1 and rng.random() < 0.1:  # two oscillators, so the phase jumps
        phase += (
            (np.diff(np.sign(frequency), prepend=0) != 0) * rng.uniform(0, 6.3, samples)
        ).cumsum()
    return _phasor(phase)


def _ofdm(rng: np.random.Generator, samples: int, bandwidth: float) -> np.ndarray:
    sizes = [
        n
        for n in (6, 12, 12, 24, 48, 52, 52, 56, 64, 72, 128, 180, 200, 256, 300, 512, 600, 1024)
        if n * 6 <= max(samples * bandwidth, 72)
    ]
    carriers = int(rng.choice(sizes))
    oversampling = min(rng.uniform(1.1, 4), 1.3 / bandwidth)
    precoded = rng.random() < (0.7 if carriers <= 12 else 0.2)
    iq = waveforms.ofdm(
        rng, samples, bandwidth, carriers, oversampling, precoded, sparse=rng.random() < 0.35
    )
    if rng.random() < 0.2:  # the transmitter's carrier leaks
        iq += np.float32(log_uniform(rng, 0.05, 0.6) * iq.std())
    if rng.random() < 0.3:  # packets that open with repeated training symbols
        symbol, packet = carriers / bandwidth, samples // rng.integers(1, 5)
        for start in range(0, samples - packet + 1, packet):
            short, length = max(2, int(symbol / 4)), min(int(2.5 * symbol), packet // 4)
            iq[start : start + length] = np.resize(iq[start : start + short], length)
            iq[start + length : start + 2 * length] = np.resize(
                iq[start + length :][: int(symbol)], length
            )
    return iq


def _am(rng: np.random.Generator, samples: int, bandwidth: float) -> np.ndarray:
    sound = messages.audio(rng, samples, bandwidth / 2).real
    return np.maximum(1 + rng.uniform(0.3, 1) * sound, 0)


def _ssb(rng: np.random.Generator, samples: int, bandwidth: float) -> np.ndarray:
    top = min(bandwidth, 0.45)
    return dsp.shift(messages.audio(rng, samples, top, one_sided=True), -top / 2)


def _fm(rng: np.random.Generator, samples: int, bandwidth: float) -> np.ndarray:
    index = log_uniform(rng, 0.7, 12)
    top = bandwidth / (1 + 1.3 * index)
    sound = messages.audio(rng, samples, top).real
    if rng.random() < 0.3:  # a squelch tone or a stereo pilot
        sound = sound + 0.12 * np.cos(
            2 * np.pi * top * rng.choice([0.04, 1.27]) * np.arange(samples)
        )
    return _phasor(2 * np.pi * index * top * sound.cumsum(dtype=float))


def _chirp(rng: np.random.Generator, samples: int, bandwidth: float) -> np.ndarray:
    period = min(log_uniform(rng, 24, 2048) / bandwidth, samples * rng.uniform(0.3, 1))
    sweep, phase = np.divmod(np.arange(samples) / period + rng.random(), 1)
    style = rng.random()
    if style < 0.55:  # LoRa: each sweep starts where its data says, after a preamble
        starts = rng.random(int(sweep[-1]) + 1) * (
            np.arange(int(sweep[-1]) + 1) >= rng.integers(10)
        )
        phase = (phase + starts[sweep.astype(int)]) % 1
    elif style < 0.7:
        phase = np.where(sweep % 2, phase, 1 - phase)
    return _phasor(2 * np.pi * bandwidth * (phase - 0.5).cumsum())


def _unknown(rng: np.random.Generator, samples: int, bandwidth: float) -> np.ndarray:
    style = rng.random()
    if style < 0.15:
        names = rng.choice(["QPSK", "2FSK", "FM", "chirp", "BPSK"], 2)
        first, second = (
            modulate(rng, name, samples, bandwidth * rng.uniform(0.4, 0.8)) for name in names
        )
        return dsp.shift(first, bandwidth * rng.uniform(0, 0.25)) + dsp.shift(
            second, -bandwidth * rng.uniform(0, 0.25)
        )
    hiss = dsp.noise(rng, scipy.fft.next_fast_len(samples))
    if style < 0.25:  # sparks
        return hiss[:samples] * (1 + 10 * (rng.random(samples) < log_uniform(rng, 1e-3, 3e-2)))
    freq = np.abs(scipy.fft.fftfreq(len(hiss)) * 2 / bandwidth).clip(0, 3).astype(np.float32)
    hiss /= np.sqrt(1 + freq ** np.float32(log_uniform(rng, 3, 75)))
    if rng.random() < 0.4:  # ripple and slope
        hiss *= np.exp(
            np.float32(rng.uniform(0, 0.3))
            * scipy.fft.ifftshift(messages.wander(rng, len(hiss), 2 / bandwidth))
        )
    swell = rng.uniform(-0.6, 0.5) * messages.wander(rng, samples, log_uniform(rng, 1, 30))
    return scipy.fft.ifft(hiss)[:samples] * np.exp(swell * (rng.random() < 0.35))


def _phasor(phase: np.ndarray) -> np.ndarray:
    phase = (phase % (2 * np.pi)).astype(np.float32)
    return np.cos(phase) + 1j * np.sin(phase)


_MAKERS = {
    "OOK": lambda rng, samples, bandwidth: _ask(rng, samples, bandwidth, 2),
    "4ASK": lambda rng, samples, bandwidth: _ask(rng, samples, bandwidth, 4),
    "2FSK": lambda rng, samples, bandwidth: _fsk(rng, samples, bandwidth, 2),
    "4FSK": lambda rng, samples, bandwidth: _fsk(rng, samples, bandwidth, 4),
    "OFDM": _ofdm,
    "AM": _am,
    "SSB": _ssb,
    "FM": _fm,
    "chirp": _chirp,
    "carrier": lambda rng, samples, bandwidth: np.ones(samples),
    "unknown": _unknown,
}
