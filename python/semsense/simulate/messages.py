"""What transmitters carry: symbols in packets and line codes, and audio."""

import numpy as np
import scipy

from semsense import pulses
from semsense.dsp import log_uniform


def symbols(rng: np.random.Generator, count: int, levels: int) -> np.ndarray:
    """Mostly random, but often with preambles, repeats or a bias, as real packets have."""
    data = rng.integers(levels, size=count)
    style = rng.random()
    if style < 0.3:
        packet = int(count / rng.integers(1, 4)) + 1
        preamble = (
            np.arange(count) % packet < rng.uniform(0.03, 0.45 if levels == 2 else 0.15) * packet
        )
        data = np.where(preamble, np.arange(count) % 2 * (levels - 1), data)
    if 0.2 < style < 0.4:
        data = np.resize(data[: max(16 * levels, count // rng.integers(2, 12))], count)
    if style > 0.9 and levels <= 4:
        data = np.where(rng.random(count) < rng.uniform(0.1, 0.5), rng.integers(levels), data)
    return data


def chips(rng: np.random.Generator, count: int) -> np.ndarray:
    """Bits in a line code: plain, Manchester, pulse width, pulse distance, or brief dips."""
    bits = symbols(rng, count, 2)
    code = rng.choice(
        ["plain", "manchester", "width", "distance", "dips"], p=[0.45, 0.2, 0.15, 0.12, 0.08]
    )
    if code == "plain":
        return bits
    if code == "manchester":
        return np.stack([bits, 1 - bits], 1).ravel()[:count]
    if code == "distance":
        runs = np.stack([np.ones(count, int), rng.integers(1, 5) * (1 + bits)], 1)
    else:
        period, longer = (
            (rng.integers(3, 5), rng.integers(1, 3))
            if code == "width"
            else (rng.integers(4, 11), 1)
        )
        short = 1 + bits * min(longer, period - 2)
        runs = np.stack([short, period - short] if code == "width" else [period - short, short], 1)
    return np.repeat(np.resize([1, 0], runs.size), runs.ravel())[:count]


def wander(rng: np.random.Generator, samples: int, turns: float) -> np.ndarray:
    """A smooth curve of about unit size that changes direction about `turns` times."""
    rate = turns / samples
    return pulses.play(
        rng.standard_normal(pulses.symbols_needed(samples, rate)),
        pulses.gaussian(0.3),
        rate,
        samples,
    ).real


def audio(
    rng: np.random.Generator, samples: int, top: float, one_sided: bool = False
) -> np.ndarray:
    """Speech, music, hiss or tones below the frequency `top`, as an analytic signal of unit peak.

    Hiss on one sideband is noise, and one tone is a carrier, so `one_sided` leaves those out.
    """
    kind = rng.choice(["speech", "speech", "music", "tones", "hiss"][: 4 if one_sided else 5])
    time = np.arange(samples)
    cycles = samples * top  # for speech, 3,000 of these are a second
    if kind == "tones":
        tones = rng.uniform(0.08, 1, rng.integers(2 if one_sided else 1, 6)) * top
        turns = np.outer(tones, time) + rng.random((len(tones), 1))
        source = rng.uniform(0.4, 1, len(tones)) @ np.cos(
            2 * np.pi * (turns % 1).astype(np.float32)
        )
    elif kind == "speech":
        pitch = top * rng.uniform(0.03, 0.09) * np.exp(0.1 * wander(rng, samples, 1 + cycles / 500))
        voice = np.diff(np.floor(pitch.cumsum()), prepend=0) / np.sqrt(pitch)
        source = voice + log_uniform(rng, 0.05, 3) * rng.standard_normal(samples)
        source *= np.maximum(
            wander(rng, samples, 3 + cycles / log_uniform(rng, 30, 600)) + rng.uniform(0.2, 1.2),
            0.02,
        )
    else:
        source = rng.standard_normal(samples)
        if kind == "music":
            source *= np.exp(
                rng.uniform(0.4, 1) * wander(rng, samples, 3 + cycles / log_uniform(rng, 30, 600))
            )
    size = scipy.fft.next_fast_len(samples)
    spectrum = scipy.fft.rfft(source.astype(np.float32), size)[: int(top * size * 1.05) + 2]
    freq = np.arange(len(spectrum)) / (top * size)
    if kind != "tones":
        colour_db = (kind != "hiss") * rng.uniform(2, 8) * wander(rng, len(freq), 8) - rng.uniform(
            0, 15
        ) * freq
        spectrum *= 10 ** (colour_db / 20) * (freq > rng.uniform(0, 0.12))
    spectrum[0] = 0
    analytic = scipy.fft.ifft(spectrum, size)[:samples]
    return analytic / (np.quantile(np.abs(analytic.real), 0.995) + 1e-20)
