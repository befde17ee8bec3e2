"""Scenes drawn straight as power spectra, a hundred times faster than as IQ.

Emitters' spectra come from a bank of real waveforms, measured by the receiver's own STFT. Only
the cross terms between emitters and noise are drawn from a formula.
"""

import math
from dataclasses import dataclass

import numpy as np

from semsense import dsp
from semsense.sensing.stft import MeanSpectrum
from semsense.simulate import scenes, waveforms
from semsense.training.designs import other_design

SIZE, HOP = 256, 160
MOST_EMITTERS = 4
_FRAMES = (scenes.SAMPLES - SIZE) // HOP + 1
_FREQ = (np.arange(SIZE, dtype=np.float32) - SIZE // 2) / SIZE


@dataclass(frozen=True)
class Scenes:
    """Frequencies are fractions of the sample rate, and positions fractions of the area's side."""

    spectra: np.ndarray  # [scenes, receivers, SIZE]
    receivers: np.ndarray  # [scenes, receivers, 2]
    exists: np.ndarray  # [scenes, emitters]
    places: np.ndarray  # [scenes, emitters, 2]
    center: np.ndarray  # [scenes, emitters]
    width: np.ndarray  # [scenes, emitters]
    level_db: np.ndarray  # [scenes, receivers, emitters]: in-band SNR
    share: np.ndarray  # [scenes, receivers, emitters]: the most that it has of any bin's power


class Bank:
    """Measured spectra of unit power. The first `plain` are the reference scenes' waveforms."""

    def __init__(
        self, rng: np.random.Generator, size: int, unfiltered: float = 0.0, redesigned: float = 0.0
    ) -> None:
        """Of the plain ones, an `unfiltered` share is OFDM whose sidelobes cover the band, and a
        `redesigned` share has other pulses and filters than the simulator's.
        """
        self.plain = size * 2 // 3
        makers = [plain_waveform] * self.plain + [_odd] * (size - self.plain)
        others = [_unfiltered] * math.ceil(unfiltered * self.plain)
        others += [_redesigned] * math.ceil(redesigned * self.plain)
        makers[: len(others)] = others
        # For some of those, it is the centre that stays within reach, and the edge may fold over.
        self._folds = np.array([make is _redesigned for make in makers]) & (
            np.arange(size) % 3 == 0
        )
        mean = MeanSpectrum(SIZE, HOP)
        rows = []
        for make in makers:
            mean.add(dsp.shift(dsp.unit_power(make(rng)), rng.uniform(-0.5, 0.5) / SIZE))
            rows.append(mean.take())
        shapes = np.stack(rows) + np.float32(1e-12)
        shapes /= shapes.mean(axis=1, keepdims=True)
        self.center, width = np.array([occupied_band(shape) for shape in shapes], np.float32).T
        self.width = np.maximum(width, 0.008)
        self._rolled = np.lib.stride_tricks.sliding_window_view(np.tile(shapes, 2), SIZE, axis=1)

    def draw(self, rng: np.random.Generator, count: int, receivers: int, varied: float) -> Scenes:
        """Reference scenes, but for a `varied` share with other signals, powers and receivers."""
        odd = rng.random(count) < varied
        each = (count, MOST_EMITTERS)
        emitters = np.where(
            odd, rng.choice([0, 1, 1, 2, 2, 3, 3, 4], count), rng.integers(1, 4, count)
        )
        exists = np.arange(MOST_EMITTERS) < emitters[:, None]

        pick = rng.integers(np.where(odd[:, None], len(self.width), self.plain), size=each)
        width = self.width[pick]
        reach = np.where(odd[:, None], 0.49, scenes.REACH) - width / 2
        reach = np.where(self._folds[pick], scenes.REACH, reach)
        moved = np.round(rng.uniform(-1, 1, each) * np.maximum(reach, 0) * SIZE).astype(int)
        shapes = self._rolled[pick, -moved % SIZE]

        places, positions, snr_db = draw_places(rng, each, receivers)
        snr_db[odd] += rng.uniform(-25, 12, (odd.sum(), 1, 1))
        snr_db[odd] += rng.uniform(0, 6, (odd.sum(), 1, 1)) * rng.standard_normal(snr_db[odd].shape)

        gains = (10 ** (snr_db / 10) * exists[:, None]).astype(np.float32)
        parts = gains[..., None] * shapes[:, None]
        total = 1 + gains @ shapes
        parts /= total[:, :, None]
        frames = np.where(odd, _FRAMES * np.exp(rng.uniform(-1.4, 2.5, count)), _FRAMES)
        spread = np.maximum(1 - np.einsum("srek,srek->srk", parts, parts), 0)
        spread = np.sqrt(spread / frames.astype(np.float32)[:, None, None])
        spectra = total * np.exp(spread * bin_noise(rng, total.shape))
        spectra[odd] = _cheap_receiver(rng, spectra[odd])
        return Scenes(
            spectra=spectra,
            receivers=positions,
            exists=exists,
            places=places,
            center=(self.center[pick] + moved / SIZE).astype(np.float32),
            width=width,
            level_db=(snr_db - 10 * np.log10(width)[:, None]).astype(np.float32),
            share=parts.max(axis=3),
        )


def draw_places(
    rng: np.random.Generator, each: tuple[int, int], receivers: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For [scenes, emitters]: their places, the receivers', and SNRs as [scenes, receivers, emitters]."""
    places = rng.random((*each, 2), np.float32)
    positions = rng.random((each[0], receivers, 2), np.float32)
    distance_m = scenes.SIDE_M * np.linalg.norm(positions[:, :, None] - places[:, None], axis=3)
    snr_db = rng.uniform(*scenes.SNR_AT_1KM_DB, each)[:, None] + scenes.path_gain_db(distance_m)
    return places, positions, snr_db


def occupied_band(spectrum: np.ndarray) -> tuple[float, float]:
    """Centre and width of the middle 90 % of the power, widened as if the signal were flat."""
    size = len(spectrum)
    upper_edges = (np.arange(size) - size // 2 + 0.5) / size
    low, high = np.interp([0.05, 0.95], spectrum.cumsum() / spectrum.sum(), upper_edges)
    return (low + high) / 2, (high - low) / 0.9


def plain_waveform(rng: np.random.Generator, bandwidth: float | None = None) -> np.ndarray:
    make = waveforms.single_carrier if rng.random() < 0.5 else waveforms.ofdm
    return make(rng, scenes.SAMPLES, bandwidth or rng.uniform(*scenes.BANDWIDTHS))


def _redesigned(rng: np.random.Generator) -> np.ndarray:
    return other_design(rng, scenes.SAMPLES, rng.uniform(*scenes.BANDWIDTHS))


def _unfiltered(rng: np.random.Generator) -> np.ndarray:
    """Near its transmitter, such a signal hides the noise floor that levels are measured from."""
    bandwidth = rng.uniform(*scenes.BANDWIDTHS)
    carriers = int(rng.choice([12, 24, 48, 64, 64, 128, 256]))
    return waveforms.ofdm(rng, scenes.SAMPLES, bandwidth, carriers, 1 / bandwidth)


def _odd(rng: np.random.Generator) -> np.ndarray:
    """Other waveforms, with bursts and echoes."""
    samples = int(scenes.SAMPLES * np.exp(rng.uniform(-2, 1)))
    usual = rng.random() < 0.7
    bandwidth = rng.uniform(*scenes.BANDWIDTHS) if usual else np.exp(rng.uniform(-6, -0.55))
    kind = rng.random()
    if kind < 0.45:
        oversampling = rng.uniform(1.2, 3) if kind < 0.2 else min(1 / bandwidth, 40)
        iq = waveforms.ofdm(rng, samples, bandwidth, None, oversampling)
    elif kind < 0.7:
        iq = waveforms.single_carrier(rng, samples, bandwidth)
    elif kind < 0.9:
        iq = waveforms.fsk(rng, samples, min(bandwidth, 0.3))
    else:
        iq = waveforms.keyed(rng, samples, min(bandwidth, 0.2) / 2)
    if rng.random() < 0.4:
        delay = int(rng.uniform(0.3, 3) / bandwidth) + 1
        iq = iq + rng.uniform(0, 0.4) * np.exp(2j * np.pi * rng.random()) * np.roll(iq, delay)
    return iq


def bin_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Unit noise whose neighbouring bins correlate as they do under a Hann window (4/9)."""
    white = rng.standard_normal((*shape[:-1], shape[-1] + 1), np.float32)
    return np.float32(0.854) * white[..., 1:] + np.float32(0.52) * white[..., :-1]


def _cheap_receiver(rng: np.random.Generator, spectra: np.ndarray) -> np.ndarray:
    """Half of the receivers get sloping band edges, and half a DC spike."""
    each = (*spectra.shape[:2], 1)
    droop_db = rng.uniform(-6, 6, each).clip(0) * np.abs(2 * _FREQ) ** rng.uniform(3, 10, each)
    spike = 10 ** rng.uniform(0, 3.5, each) * (rng.random(each) < 0.5)
    spectra = spectra * 10 ** (-droop_db / 10)
    spectra[..., SIZE // 2 - 1 : SIZE // 2 + 2] += spike * np.array([0.25, 1, 0.25])
    return spectra
