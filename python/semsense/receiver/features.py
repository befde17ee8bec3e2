"""What an encoder sees of an interval. Training calls the same code."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from semsense.errors import SemsenseError
from semsense.models import Features
from semsense.receiver.meter import CLIPPED_SHARE, Meter
from semsense.sensing.clock import IntervalClock
from semsense.sensing.stft import ComplexFrames, MeanSpectrum, SlicedSpectrum, blackman_harris

_FLOOR_QUANTILE = 0.1  # three emitters of the reference scenes leave at least this much free
_DEEPEST_DB = -12.0
_FEWEST_BINS, _SAMPLES_A_BIN = 128, 19  # the second leaves about three frames in a slice
_FAST_SIZES = [2**twos * odd for twos in range(2, 17) for odd in (1, 3, 5, 9, 15, 25, 75, 125)]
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


class Framing(NamedTuple):
    size: int
    hop: int
    frames: int  # in an interval


def framing(spec: Features, sample_rate: float, samples: int) -> Framing:
    """The STFT of an interval. Bins are as near `bin_hz` as a short interval or a low rate allows."""
    size = spec.size
    if spec.bin_hz:
        wanted = min(sample_rate / spec.bin_hz, samples / _SAMPLES_A_BIN, size)
        size = max(fast for fast in _FAST_SIZES if fast <= max(1.03 * wanted, _FEWEST_BINS))
    hop = size * spec.hop // spec.size
    return Framing(size, hop, (samples - size) // hop + 1)


def feature_shape(spec: Features, size: int) -> tuple[int, ...]:
    """`size` is the framing's."""
    if spec.slices:
        return spec.slices, size
    return (spec.bins or size,) if spec.kind == "levels" else (2, spec.frames or 0, size)


class FeatureExtractor:
    """From a stream of IQ to the features of each whole interval in it."""

    def __init__(self, spec: Features, sample_rate: float, interval_s: float) -> None:
        self.clock = IntervalClock(sample_rate, interval_s)
        self.clipped: set[int] = set()  # intervals; whoever reads it empties it
        self.clipping = math.nan  # the share of the last interval's samples
        self._kind, self._spectrum = spec.kind, np.empty(0)
        size, hop, _ = self.framing = framing(spec, sample_rate, self.clock.samples)
        fewest = spec.frames or (2 * spec.slices if spec.slices else _FEWEST_FRAMES)
        low, high = size + (fewest - 1) * hop, size + (spec.frames or _MOST_FRAMES) * hop - 2
        if not low <= self.clock.samples <= high:
            raise SemsenseError(
                f"interval_s = {interval_s:g} holds {self.clock.samples} samples, and the model takes "
                f"{low} to {high}: {low / sample_rate:.4g} to {high / sample_rate:.4g} s at this rate"
            )
        self._stft: MeanSpectrum | SlicedSpectrum | ComplexFrames
        self.shape = feature_shape(spec, size)
        if spec.slices:
            window = blackman_harris if spec.kind == "band" else np.hanning
            self._stft = SlicedSpectrum(size, hop, spec.slices, self.clock.samples, window)
        else:
            self._stft = (MeanSpectrum if spec.kind == "levels" else ComplexFrames)(size, hop)
        self._meter = Meter(self.clock.samples)

    @property
    def noise_db(self) -> float:
        """The whole band's noise in the last interval, over full scale."""
        if not self._spectrum.any():
            return math.nan
        powers = np.abs(self._spectrum) ** 2 if self._kind == "stft" else self._spectrum
        means = np.atleast_2d(powers).mean(0)
        return 10 * math.log10(np.partition(means, len(means) // 4)[len(means) // 4] + 1e-30)

    def set_time(self, time_s: Fraction) -> None:
        """The next sample is at `time_s`, after a gap: the interval under way is abandoned."""
        self._stft.reset()
        self._meter.take()
        self.clock.set_time(time_s)

    def push(self, iq: np.ndarray) -> tuple[list[int], np.ndarray]:
        """The intervals that `iq` completes, and their features; NaN where the IQ was unusable."""
        intervals, rows = [], []
        for begin, end, interval, over in self.clock.cut(len(iq)):
            piece = iq[begin:end]
            self._stft.add(piece)
            self._meter.add(piece)
            if over:
                varies, self.clipping = self._meter.take()
                self._spectrum = self._stft.take() if varies else 0 * self._stft.take()
                intervals.append(interval)
                rows.append(self._spectrum)
                if self.clipping > CLIPPED_SHARE:
                    self.clipped.add(interval)
        if not rows:
            return [], np.empty((0, *self.shape), np.float32)
        batch = np.array(rows)
        if self._kind == "levels":
            return intervals, levels_db(batch, self.shape[0])
        if self._kind == "stft":
            return intervals, complex_planes(batch)
        batch[batch.max((1, 2)) == 0] = np.nan
        return intervals, batch
