"""What a town's transmitters send: loops of baseband, made once and played from any moment."""

import zlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from semsense import dsp
from semsense.dsp import log_uniform
from semsense.simulate import messages
from semsense.simulate.modulations import modulate

SPEECH = ("FM speech", "AM speech")
BROADCAST = "broadcast FM"
_SAMPLES = 1 << 17
_SPEECH_RATE, _SPEECH_TOP_HZ, _SPEECH_WIDTH_HZ = 40e3, 3e3, 11e3
_BROADCAST_RATE, _BROADCAST_WIDTH_HZ = 450e3, 180e3


class Take(NamedTuple):
    iq: np.ndarray  # of unit power
    width: float  # as a share of the rate at which it is played

    def play(self, first: int, samples: int) -> np.ndarray:
        """Forward and then backward, which keeps the spectrum and leaves no click at the seam."""
        at = (first + np.arange(samples)) % (2 * len(self.iq))
        back = at >= len(self.iq)
        iq = self.iq[np.where(back, 2 * len(self.iq) - 1 - at, at)]
        if back.any():
            end = self.iq[-1] / max(abs(self.iq[-1]), 1e-9)
            iq[back] = iq[back].conj() * end**2
        return iq


@lru_cache(maxsize=512)
def take(waveform: str, number: int) -> Take:
    """`waveform` is speech, broadcast FM, "noise", or one of the classifier's classes."""
    rng = np.random.default_rng([zlib.crc32(waveform.encode()), number])
    if waveform in SPEECH:
        iq, width = _speech(rng, waveform == "FM speech"), _SPEECH_WIDTH_HZ / _SPEECH_RATE
    elif waveform == BROADCAST:
        iq, width = _broadcast(rng), _BROADCAST_WIDTH_HZ / _BROADCAST_RATE
    elif waveform == "noise":
        iq, width = dsp.noise(rng, _SAMPLES), 1.0
    else:
        # Some keep their sidelobes far out, as a transmitter with no filter does.
        width = 0.05 if number % 8 == 7 else 0.3
        iq = modulate(rng, waveform, _SAMPLES, width)
        if number % 4 == 1 and waveform != "carrier":  # a packet that repeats has a rugged spectrum
            ripple_db = rng.uniform(0.5, 3) * messages.wander(
                rng, _SAMPLES, log_uniform(rng, 5, 60) / width
            )
            iq = scipy.fft.ifft(scipy.fft.fft(iq) * 10 ** (ripple_db / 20))
    # Starting on the real axis lets the backward half join the next forward one.
    return Take(dsp.unit_power(iq * np.exp(-1j * np.angle(iq[0]))), width)


def _speech(rng: np.random.Generator, fm: bool) -> np.ndarray:
    """Words with pauses between them, through a transmitter's limiter."""
    time_s = np.arange(_SAMPLES) / _SPEECH_RATE
    sound = messages.audio(rng, _SAMPLES, _SPEECH_TOP_HZ / _SPEECH_RATE).real
    talking = messages.wander(rng, _SAMPLES, rng.uniform(5, 20)) + rng.uniform(-0.2, 1.5)
    sound = np.tanh(log_uniform(rng, 0.7, 3) * sound) * np.clip(4 * talking, 0.01, 1)
    if not fm:
        return 1 + rng.uniform(0.5, 1) * sound
    deviation_hz = rng.choice([2.5e3, 2.5e3, rng.uniform(1.5e3, 5e3), 5e3])
    if rng.random() < 0.6:  # a sub-audible tone
        sound = 0.85 * sound + 0.15 * np.sin(2 * np.pi * rng.uniform(67, 254) * time_s)
    return np.exp(2j * np.pi * deviation_hz / _SPEECH_RATE * sound.cumsum(dtype=float))


def _broadcast(rng: np.random.Generator) -> np.ndarray:
    """The stereo multiplex: sum, pilot, difference and data."""
    pilot = 2 * np.pi * 19e3 / _BROADCAST_RATE * np.arange(_SAMPLES)
    both, apart = (messages.audio(rng, _SAMPLES, 15e3 / _BROADCAST_RATE).real for _ in range(2))
    data = scipy.signal.resample(rng.choice([-1.0, 1.0], _SAMPLES // 190), _SAMPLES)
    stereo = rng.random() < 0.8
    sound = log_uniform(rng, 0.25, 0.9) * (
        both + stereo * rng.uniform(0, 0.4) * apart * np.sin(2 * pilot)
    )
    sound = sound + stereo * (0.09 * np.sin(pilot) + 0.04 * data * np.sin(3 * pilot))
    return np.exp(2j * np.pi * 75e3 / _BROADCAST_RATE * sound.cumsum(dtype=float))
