"""What happens to a signal between a real transmitter and a cheap receiver's file."""

from dataclasses import dataclass

import numpy as np

from semsense import dsp
from semsense.dsp import log_uniform
from semsense.simulate.messages import wander
from semsense.simulate.modulations import modulate


@dataclass(frozen=True)
class Example:
    """A signal as a detector hands it over. Frequencies are fractions of the sample rate."""

    iq: np.ndarray
    low: float
    high: float
    noise_power: float  # of the whole band, as the detector believes it


def draw_example(
    rng: np.random.Generator, name: str, snr_db: float, lengths: tuple[float, float]
) -> Example:
    """`snr_db` is in the signal's band while it is on. `lengths` bounds its time-bandwidth product."""
    bandwidth = log_uniform(rng, 0.08, 0.5) if rng.random() < 0.88 else rng.uniform(0.5, 0.95)
    samples = min(int(log_uniform(rng, *lengths) / bandwidth), 24_000)
    iq = transmit(rng, modulate(rng, name, samples, bandwidth), bandwidth, name)
    offset = rng.uniform(-1, 1) * max(0.45 - bandwidth, 0.02) * rng.choice([1, 0.1], p=[0.7, 0.3])
    iq = dsp.shift(iq if rng.random() < 0.5 else iq.conj(), offset)
    noise_power = 10 ** (-snr_db / 10) / bandwidth
    # Only these survive a receiver that is driven into its rails.
    railed = (
        name in ("OOK", "2FSK", "4FSK", "FM", "chirp", "carrier")
        and snr_db > 28
        and rng.random() < 0.4
    )
    iq, gain = receive(rng, iq + np.float32(noise_power**0.5) * dsp.noise(rng, len(iq)), railed)
    reach = bandwidth / 2 * log_uniform(rng, 1.05, 4) * rng.uniform(0.9, 1.1, 2)
    believed = noise_power * gain * 10 ** (rng.normal(0, 0.3) / 10) * (rng.random() > 0.12)
    return Example(iq, max(offset - reach[0], -0.5), min(offset + reach[1], 0.5), believed)


def transmit(rng: np.random.Generator, iq: np.ndarray, bandwidth: float, name: str) -> np.ndarray:
    """The transmitter's flaws, its bursts, and the path."""
    samples, cycles = len(iq), len(iq) * bandwidth
    if name not in ("carrier", "unknown", "AM", "SSB") and rng.random() < 0.12:
        iq = iq.copy()
        iq[: int(samples * rng.uniform(0.02, 0.2))] = 1  # keyed up before the data
    if rng.random() < 0.25:  # a compressing amplifier
        iq = iq / (1 + (dsp.power(iq) / rng.uniform(3, 12)) ** 2) ** 0.25
    if rng.random() < 0.6:  # phase noise and drift
        step = log_uniform(rng, 1e-3, 0.025) * bandwidth**0.5
        phase = step * rng.standard_normal(samples, np.float32).cumsum()
        phase += (
            np.float32(rng.normal(0, log_uniform(rng, 0.1, 8)))
            * np.linspace(-1, 1, samples, dtype=np.float32) ** 2
        )
        iq = iq * (np.cos(phase) + 1j * np.sin(phase))
    if rng.random() < 0.5:  # echoes
        depth = rng.choice([0.2, 0.5], p=[0.8, 0.2])
        delays = np.ceil(rng.uniform(0.1, 2.5, rng.integers(1, 4)) / bandwidth).astype(int)
        echoes = depth * dsp.noise(rng, len(delays)) / np.sqrt(len(delays))
        iq = iq + sum(echo * np.roll(iq, delay) for echo, delay in zip(echoes, delays, strict=True))
    if rng.random() < 0.15:  # slow fading
        iq = iq * np.exp(
            np.float32(rng.uniform(0, 0.2)) * wander(rng, samples, rng.uniform(0.5, 3))
        )
    iq = dsp.unit_power(iq)
    if name not in ("carrier", "AM") and cycles > 300 and rng.random() < 0.22:
        iq = _in_bursts(rng, iq, bandwidth)
    if rng.random() < 0.5:  # silence on both sides
        iq = np.pad(iq, rng.integers(samples // 8, size=2))
    return iq


def receive(rng: np.random.Generator, iq: np.ndarray, railed: bool) -> tuple[np.ndarray, float]:
    """IQ imbalance, DC, a spur and an 8-bit converter. Also gives the power gain of small signals."""
    if rng.random() < 0.5:
        iq = (
            iq
            + np.complex64(log_uniform(rng, 0.003, 0.05) * np.exp(6.3j * rng.random())) * iq.conj()
        )
    for frequency in (0.0, rng.uniform(-0.5, 0.5)):
        if rng.random() < 0.25:
            tone = log_uniform(rng, 0.01, 0.15 if frequency else 0.3) * np.exp(6.3j * rng.random())
            iq = iq + dsp.shift(np.full(len(iq), tone, np.complex64), frequency)
    if not railed and rng.random() < 0.6:
        return iq.astype(np.complex64), 1.0
    # The converter sees a DC offset that is taken out afterwards, as a scan does.
    usual = rng.uniform(1, 2.5) if rng.random() < 0.15 else log_uniform(rng, 2.5, 30)
    headroom = log_uniform(rng, 0.15, 1) if railed else usual
    offset = np.complex64(rng.uniform(0, 0.3) * min(headroom, 2) * np.exp(6.3j * rng.random()))
    values = (iq + offset).astype(np.complex64).view(np.float32)
    scale = 127 / values.std() / headroom
    stored = np.round(values * scale).clip(-128, 127).astype(np.float32).view(np.complex64)
    return stored - offset * np.float32(scale), scale**2


def _in_bursts(rng: np.random.Generator, iq: np.ndarray, bandwidth: float) -> np.ndarray:
    """Cut into packets, with silence between; they may come from senders of other power and tuning."""
    count = rng.integers(2, min(int(len(iq) * bandwidth / 100), 12) + 1)
    senders = rng.random() < 0.35
    gap = log_uniform(rng, 0.03, 1.5)
    parts = []
    for packet in np.array_split(iq, count):
        gain = np.exp(6.3j * rng.random() + senders * rng.normal(0, 0.35))
        parts += [dsp.shift(packet * np.complex64(gain), senders * rng.normal(0, 0.01) * bandwidth)]
        parts += [np.zeros(int(len(packet) * gap * rng.uniform(0.7, 1.3)), np.complex64)]
    return np.concatenate(parts[:-1])
