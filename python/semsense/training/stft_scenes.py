"""Reference scenes drawn straight as complex STFTs.

The STFT is linear, so a receiver's is the sum of those of its emitters and its noise. These come
from a bank of real waveforms, moved in frequency by whole bins.
"""

import numpy as np

from semsense import dsp
from semsense.dsp.jit import kernel
from semsense.sensing.stft import ComplexFrames
from semsense.simulate import scenes
from semsense.training.spectra import HOP, SIZE, draw_places, plain_waveform

# A move by a multiple of this many bins turns each frame's phase by whole cycles.
_BIN_STEP = SIZE // np.gcd(SIZE, HOP)


class StftBank:
    def __init__(self, rng: np.random.Generator, size: int) -> None:
        stft = ComplexFrames(SIZE, HOP)

        def transform(iq: np.ndarray) -> np.ndarray:
            stft.add(iq)
            return stft.take()

        self._width = rng.uniform(*scenes.BANDWIDTHS, size)
        self._center = rng.uniform(-0.5, 0.5, size) * _BIN_STEP / SIZE
        self._signals = np.stack(
            [
                transform(dsp.shift(dsp.unit_power(plain_waveform(rng, width)), center))
                for width, center in zip(self._width, self._center, strict=True)
            ]
        )
        self._noise = transform(dsp.noise(rng, 64 * scenes.SAMPLES))

    def draw(self, rng: np.random.Generator, count: int, receivers: int) -> dict[str, np.ndarray]:
        each = (count, scenes.MOST_EMITTERS)
        exists = np.arange(each[1]) < rng.integers(1, each[1] + 1, (count, 1))
        pick = rng.integers(len(self._width), size=each)
        wanted = rng.uniform(-1, 1, each) * (scenes.REACH - self._width[pick] / 2)
        moved = np.round((wanted - self._center[pick]) * SIZE / _BIN_STEP).astype(int) * _BIN_STEP
        places, positions, snr_db = draw_places(rng, each, receivers)
        turn = np.exp(2j * np.pi * rng.random(each))[:, None]
        gains = (10 ** (snr_db / 20) * exists[:, None] * turn).astype(np.complex64)
        starts = rng.integers(len(self._noise) - self._signals.shape[1], size=(count, receivers))
        frames = _mix(self._signals, pick, moved % SIZE, gains, self._noise, starts)
        return {"frames": frames, "receivers": positions, "exists": exists, "places": places}


@kernel(fastmath=True)
def _mix(
    signals: np.ndarray,
    pick: np.ndarray,
    moved: np.ndarray,
    gains: np.ndarray,
    noise: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    count, receivers, emitters = gains.shape
    length = signals.shape[1]
    out = np.empty((count * receivers, length, SIZE), np.complex64)
    for s in range(count):
        for r in range(receivers):
            for f in range(length):
                row, background = out[s * receivers + r, f], noise[starts[s, r] + f]
                for k in range(SIZE):
                    row[k] = background[k]
                for e in range(emitters):
                    gain, by, signal = gains[s, r, e], moved[s, e], signals[pick[s, e], f]
                    if gain != 0:
                        _add(row[by:], signal, gain)
                        _add(row[:by], signal[SIZE - by :], gain)
    return out


@kernel(fastmath=True)
def _add(target: np.ndarray, source: np.ndarray, gain: complex) -> None:
    for k in range(len(target)):
        target[k] += gain * source[k]
