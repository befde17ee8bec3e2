"""What an encoder sees of an interval. Training calls the same code."""

import math
from fractions import Fraction

import numpy as np

from semsense import dsp
from semsense.errors import SemsenseError
from semsense.models import Features
from semsense.receiver.clock import IntervalClock
from semsense.receiver.meter import CLIPPED_SHARE, Meter
from semsense.receiver.stft import ComplexFrames, MeanSpectrum, SlicedSpectrum

_FLOOR_QUANTILE = 0.1  # three emitters of the reference scenes leave at least this much free
_DEEPEST_DB = -12.0
_STRETCH_BINS, _FLOOR_RANK = 16, 2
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


def sliced_db(slices: np.ndarray) -> np.ndarray:
    """[batch, slices, size] powers to [batch, 1 + slices, size] dB: their mean, and then each.

    Zero is near the quietest stretch of the band. The encoder finds the true floor from there.
    """
    rows = np.concatenate([slices.mean(1, keepdims=True), slices], 1)
    stretches = rows[:, 0].reshape(len(rows), -1, _STRETCH_BINS).mean(2)
    floor = np.partition(stretches, _FLOOR_RANK)[:, _FLOOR_RANK]
    floor = np.maximum(floor, stretches.max(1) * np.float32(1e-10))
    with np.errstate(invalid="ignore", divide="ignore"):
        rows /= floor[:, None, None]
    rows = np.log(np.maximum(rows, np.float32(1e-5), out=rows), out=rows)
    return np.multiply(rows, np.float32(10 / np.log(10)), out=rows)


def complex_planes(frames: np.ndarray) -> np.ndarray:
    """[batch, frames, size] STFTs to [batch, 2, frames, size], in units of each one's noise."""
    planes = np.stack([frames.real, frames.imag], 1)
    spectra = np.einsum("bcfk,bcfk->bk", planes, planes) / frames.shape[1]
    rank = int(_FLOOR_QUANTILE * spectra.shape[1])
    with np.errstate(invalid="ignore", divide="ignore"):
        planes /= np.sqrt(np.partition(spectra, rank)[:, rank])[:, None, None, None]
    return planes


def feature_shape(spec: Features) -> tuple[int, ...]:
    if spec.kind == "slices":
        return 1 + (spec.slices or 1), spec.size
    return (spec.bins or spec.size,) if spec.kind == "levels" else (2, spec.frames or 0, spec.size)


class FeatureExtractor:
    """From a stream of IQ to the features of each whole interval in it."""

    def __init__(self, spec: Features, sample_rate: float, interval_s: float) -> None:
        self.shape = feature_shape(spec)
        self.clock = IntervalClock(sample_rate, interval_s)
        self.clipped: set[int] = set()  # intervals; whoever reads it empties it
        self.clipping = math.nan  # the share of the last interval's samples
        self._kind, self._spectrum = spec.kind, np.empty(0)
        fewest = spec.frames or (2 * spec.slices if spec.slices else _FEWEST_FRAMES)
        low, high = (
            spec.size + (fewest - 1) * spec.hop,
            spec.size + (spec.frames or _MOST_FRAMES) * spec.hop - 2,
        )
        if not low <= self.clock.samples <= high:
            raise SemsenseError(
                f"interval_s = {interval_s:g} holds {self.clock.samples} samples, and the model takes "
                f"{low} to {high}: {low / sample_rate:.4g} to {high / sample_rate:.4g} s at this rate"
            )
        self._stft: MeanSpectrum | SlicedSpectrum | ComplexFrames
        if spec.kind == "slices":
            self._stft = SlicedSpectrum(spec.size, spec.hop, spec.slices or 1, self.clock.samples)
        else:
            self._stft = (MeanSpectrum if spec.kind == "levels" else ComplexFrames)(
                spec.size, spec.hop
            )
        self._meter = Meter(self.clock.samples)

    @property
    def noise_db(self) -> float:
        """The whole band's noise in the last interval, over full scale."""
        if not self._spectrum.any():
            return math.nan
        powers = np.abs(self._spectrum) ** 2 if self._kind == "stft" else self._spectrum
        return float(10 * np.log10(np.quantile(np.atleast_2d(powers).mean(0), 0.25) + 1e-30))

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
        return intervals, sliced_db(batch) if self._kind == "slices" else complex_planes(batch)


def rehearse(spec: Features) -> tuple[list[int], np.ndarray]:
    """What `push` gives for one short interval of noise."""
    samples = spec.size + ((spec.frames or _FEWEST_FRAMES) - 1) * spec.hop
    return FeatureExtractor(spec, samples, 1).push(dsp.noise(np.random.default_rng(0), samples))
