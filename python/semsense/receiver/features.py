"""What an encoder sees of an interval. Training calls the same code."""

from fractions import Fraction

import numpy as np

from semsense.errors import SemsenseError
from semsense.models import Features
from semsense.receiver.clock import IntervalClock
from semsense.receiver.stft import ComplexFrames, MeanSpectrum

_FLOOR_QUANTILE = 0.1  # three emitters of the reference scenes leave at least this much free
_DEEPEST_DB = -12.0
_FEWEST_FRAMES = 60  # with fewer, noise alone looks like signals
_MOST_FRAMES = 2_000_000  # with more, float32 sums lose their precision


def levels_db(spectra: np.ndarray, bins: int) -> np.ndarray:
    """[batch, size] mean powers to [batch, bins] float32, in dB over each row's noise floor.

    Dividing by the floor removes the receiver's gain. A row of zeros gives NaN.
    """
    pool = spectra.shape[1] // bins
    pooled = sum((spectra[:, i::pool] for i in range(1, pool)), spectra[:, ::pool])
    rank = int(_FLOOR_QUANTILE * bins)
    floor = np.partition(pooled, rank)[:, rank, None]
    # A recording without noise has a floor of zero.
    floor = np.maximum(floor, pooled.max(axis=1, keepdims=True) * np.float32(1e-9))
    with np.errstate(invalid="ignore", divide="ignore"):
        return 10 * np.log10(np.maximum(pooled / floor, np.float32(10 ** (_DEEPEST_DB / 10))))


def complex_planes(frames: np.ndarray) -> np.ndarray:
    """[batch, frames, size] STFTs to [batch, 2, frames, size], in units of each one's noise."""
    planes = np.stack([frames.real, frames.imag], 1)
    spectra = np.einsum("bcfk,bcfk->bk", planes, planes) / frames.shape[1]
    rank = int(_FLOOR_QUANTILE * spectra.shape[1])
    with np.errstate(invalid="ignore", divide="ignore"):
        planes /= np.sqrt(np.partition(spectra, rank)[:, rank])[:, None, None, None]
    return planes


def feature_shape(spec: Features) -> tuple[int, ...]:
    return (spec.bins or spec.size,) if spec.kind == "levels" else (2, spec.frames or 0, spec.size)


class FeatureExtractor:
    """From a stream of IQ to the features of each whole interval in it."""

    def __init__(self, spec: Features, sample_rate: float, interval_s: float) -> None:
        self.shape = feature_shape(spec)
        self.clock = IntervalClock(sample_rate, interval_s)
        self._first: complex | None = None
        self._varies = False
        self._levels = spec.kind == "levels"
        self._stft = (MeanSpectrum if self._levels else ComplexFrames)(spec.size, spec.hop)
        fewest, most = spec.frames or _FEWEST_FRAMES, spec.frames or _MOST_FRAMES
        low, high = spec.size + (fewest - 1) * spec.hop, spec.size + most * spec.hop - 2
        if not low <= self.clock.samples <= high:
            raise SemsenseError(
                f"interval_s = {interval_s:g} holds {self.clock.samples} samples, and the model takes "
                f"{low} to {high}: {low / sample_rate:.4g} to {high / sample_rate:.4g} s at this rate"
            )

    def set_time(self, time_s: Fraction) -> None:
        """The next sample is at `time_s`, after a gap: the interval under way is abandoned."""
        self._stft.reset()
        self._first, self._varies = None, False
        self.clock.set_time(time_s)

    def push(self, iq: np.ndarray) -> tuple[list[int], np.ndarray]:
        """The intervals that `iq` completes, and their features; NaN where the IQ was unusable."""
        intervals, rows = [], []
        for begin, end, interval, over in self.clock.cut(len(iq)):
            piece = iq[begin:end]
            self._stft.add(piece)
            # A dead converter repeats one value, which need not be zero.
            self._first = piece[0] if self._first is None else self._first
            self._varies = (
                self._varies or piece[-1] != self._first or bool((piece != self._first).any())
            )
            if over:
                intervals.append(interval)
                rows.append(self._stft.take() if self._varies else 0 * self._stft.take())
                self._first, self._varies = None, False
        if not rows:
            return [], np.empty((0, *self.shape), np.float32)
        batch = np.array(rows)
        return intervals, levels_db(batch, self.shape[0]) if self._levels else complex_planes(batch)
