"""Which channels are busy in each slot."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np
import scipy

from semsense import dsp
from semsense.dsp.jit import kernel
from semsense.errors import SemsenseError
from semsense.plan import ChannelPlan
from semsense.sensing.clock import IntervalClock
from semsense.sensing.floor_tracker import FloorTracker, Groups, span_means
from semsense.sensing.remembered_floor import RISE_DB, RememberedFloor
from semsense.sensing.stft import MeanSpectrum

log = logging.getLogger(__name__)
BUSY, IDLE, UNKNOWN = 1, 0, -1
_GUARD_BINS = 2.5  # the window's main lobe, left out at each channel edge and around DC
_FEWEST_BINS = 6
_LARGEST_FFT = 1 << 18
_STOPBAND_DB = -10.0
_DOUBT_SLOTS = 4  # after the gain seems to step up, since a band-filling burst looks the same
# What a strong signal may put into other channels, as shares of its own power density.
_SKIRT, _IMAGE, _ANYWHERE = 10**-2.5, 10**-3.3, 10**-6.0
_RESTING_SLOTS = 2.0 ** np.arange(0, 12, 0.5)


@dataclass(frozen=True)
class ChannelState:
    slot: int
    busy: np.ndarray  # int8: BUSY, IDLE or UNKNOWN
    snr_db: np.ndarray  # in the channel; NaN where unknown
    noise_power: np.ndarray  # the whole band's, if it were all like the channel
    entropy: np.ndarray | None = None  # of the modulation's posterior; NaN where there is none
    modulation: np.ndarray | None = None  # its place in CLASSES; -1 where there is none

    def listed(self) -> list[bool | None]:
        return [None if value == UNKNOWN else bool(value) for value in self.busy.tolist()]


class OccupancyDetector:
    """An energy detector at a constant false-alarm rate.

    It listens for the first `sense_s` of each slot, by default all of it. `passband` is the share
    of the sample rate that the receiver's filter passes. With a `fixed_gain`, noise that rises
    across the whole band makes every channel busy; without, it is taken for a step in the gain.
    """

    def __init__(
        self,
        plan: ChannelPlan,
        sample_rate: float,
        slot_s: float,
        false_alarm: float = 1e-3,
        sense_s: float | None = None,
        passband: float = 1.0,
        fixed_gain: bool = False,
    ) -> None:
        if not (sample_rate > 0 and 0 < (sense_s or slot_s) <= slot_s < math.inf):
            raise SemsenseError(
                "the sample rate and slot must be above 0, and sensing must fit in the slot"
            )
        if not (0 < false_alarm <= 0.5 and 0.1 <= passband <= 1):
            raise SemsenseError(
                "the false-alarm rate must be above 0 and at most 0.5, and the passband 0.1 to 1"
            )
        self.clock = IntervalClock(sample_rate, slot_s)
        self.sensed = min(self.clock.samples, round((sense_s or slot_s) * sample_rate))
        edges = plan.edges(sample_rate)
        size, hop, frames = _framing(self.sensed, plan.widths_hz.min() / sample_rate, sample_rate)
        self._spectrum, self._heard = MeanSpectrum(size, hop, np.blackman), 0
        self._starts, self._used, self._groups = _group(
            edges, size, frames, passband, self._spectrum
        )
        self._seen = self._groups.spans[:, 1] > self._groups.spans[:, 0]
        if not self._seen.any():
            raise SemsenseError(
                f"no channel lies in the passband of ±{passband * sample_rate / 2:g} Hz; "
                f"the nearest is {np.abs(plan.offsets_hz).min():g} Hz from the centre"
            )
        if not self._seen.all():
            log.warning(
                "channels %s lie outside the passband or on DC, and stay unknown",
                np.flatnonzero(~self._seen),
            )
        self._floor = FloorTracker(self._groups)
        # The floor is itself a mean of noise, so the ratio to it follows an F distribution.
        degrees = 2 * self._groups.span_worth[:, None]
        self._thresholds = scipy.special.fdtri(degrees, degrees * _RESTING_SLOTS, 1 - false_alarm)
        self._neighbours = _neighbours(edges)
        self._doubt, self._fixed_gain = 0, fixed_gain
        self.forget()

    def forget(self) -> None:
        """The gain has changed."""
        self._usual = RememberedFloor() if self._fixed_gain else None

    def set_time(self, time_s: Fraction) -> None:
        self._spectrum.reset()
        self._heard = 0
        self.clock.set_time(time_s)

    def push(self, iq: np.ndarray) -> Iterator[tuple[int, ChannelState]]:
        """Each slot's state as soon as its sensing is over, with the index in `iq` at which it was."""
        for begin, end, slot, over in self.clock.cut(len(iq)):
            if self._heard < self.sensed:
                end = min(end, begin + self.sensed - self._heard)
                self._spectrum.add(iq[begin:end])
                self._heard += end - begin
                if self._heard == self.sensed:
                    yield end, self._decide(slot, self._spectrum.take())
            if over:
                self._heard = 0

    def _decide(self, slot: int, spectrum: np.ndarray) -> ChannelState:
        groups, channels = self._groups, len(self._seen)
        power = np.add.reduceat(spectrum, self._starts, dtype=float)[self._used] / groups.bins
        # Constant samples leave only rounding errors outside the DC bins.
        if not 1e-12 * spectrum.max() < power.min() <= power.max() < np.inf:
            nothing = np.full(channels, np.nan)
            return ChannelState(slot, np.full(channels, UNKNOWN, np.int8), nothing, nothing)
        floor, slots, step = self._floor.follow(power)
        self._doubt = _DOUBT_SLOTS if step > 1 else max(self._doubt - 1, step < 1)
        known = self._seen & (span_means(self._floor.shape_db, groups) > _STOPBAND_DB)
        busy, snr_db, noise = _judge(
            power, floor, slots, known, groups, self._thresholds, self._neighbours
        )
        if self._doubt:
            busy[busy == IDLE] = UNKNOWN
        if self._usual and (rise_db := self._rise_db(self._usual, power)) > RISE_DB:
            busy[known], noise = BUSY, noise / 10 ** (rise_db / 10)
            snr_db = 10 * np.log10(np.maximum(span_means(power, groups) / noise - 1, 1e-3))
        snr_db[busy == UNKNOWN] = np.nan
        return ChannelState(slot, busy, snr_db, noise)

    def _rise_db(self, usual: RememberedFloor, power: np.ndarray) -> float:
        now_db = np.array([10 * math.log10(self._floor.gain)])
        return float(usual.follow(now_db, np.zeros(1, bool), power.mean())[0])


def rehearse() -> None:
    """Loads the kernels, so that the first slots are not late."""
    detector = OccupancyDetector(ChannelPlan.make(4, 0.25), 1.0, 1024.0)
    list(detector.push(dsp.noise(np.random.default_rng(0), 3 * 1024)))


def _framing(samples: int, narrowest: float, sample_rate: float) -> tuple[int, int, int]:
    """The FFT's size and hop, and how many frames then cover the samples."""
    if min(samples, _LARGEST_FFT) * narrowest < _FEWEST_BINS or samples < 32:
        needed_s = max(_FEWEST_BINS / narrowest, 32) / sample_rate
        remedy = (
            f"sense for {needed_s:.3g} s or more"
            if _LARGEST_FFT * narrowest >= _FEWEST_BINS
            else "widths are in Hz"
        )
        raise SemsenseError(
            f"channels of {narrowest * sample_rate:g} Hz cannot be told apart in {samples} samples; {remedy}"
        )
    size = 1 << math.ceil(math.log2(max(36 / narrowest, 256)))
    while size > samples / 4 and size * narrowest >= 32 and size > 32:
        size //= 2
    size = min(size, samples // 2 * 2, _LARGEST_FFT)
    hop = max((samples - size) // max(math.ceil((samples - size) / (0.4 * size)), 1), size // 4)
    return size, hop, (samples - size) // hop + 1


def _group(
    edges: np.ndarray, size: int, frames: int, passband: float, spectrum: MeanSpectrum
) -> tuple[np.ndarray, np.ndarray, Groups]:
    """Cut the bins at each channel's guards and thirds. Gives the cuts, and which groups are used."""
    at = edges * size + size // 2
    guard = np.minimum(_GUARD_BINS, (at[:, 1] - at[:, 0]) / 4)
    cores = np.stack([np.ceil(at[:, 0] + guard), np.floor(at[:, 1] - guard) + 1], 1).astype(int)
    low, high = round(size * (1 - passband) / 2), round(size * (1 + passband) / 2)
    cores[(cores[:, 0] < low) | (cores[:, 1] > high)] = low
    thirds = cores[:, :1] + np.round(np.arange(4) / 3 * (cores[:, 1:] - cores[:, :1])).astype(int)
    notch = size // 2 - int(_GUARD_BINS), size // 2 + int(_GUARD_BINS) + 1
    cuts = np.unique([*thirds.ravel(), low, high, *notch])
    longest = max((high - low) / 48, 2)
    cuts = np.unique(
        np.concatenate(
            [np.linspace(a, b, math.ceil((b - a) / longest) + 1).round() for a, b in pairwise(cuts)]
        )
    ).astype(int)
    used = np.flatnonzero((cuts[:-1] < notch[0]) | (cuts[:-1] >= notch[1]))
    starts, bins = cuts[used], np.diff(cuts)[used]
    spans = np.searchsorted(starts, cores)
    counted = np.concatenate([[0], bins.cumsum()])[spans]
    across = (starts + bins / 2 - 0.5 - size // 2) / (passband * size / 2)
    span_worth = spectrum.independent(frames, np.maximum(counted[:, 1] - counted[:, 0], 1))
    return (
        cuts[cuts < size],
        used,
        Groups(across, bins.astype(float), spectrum.independent(frames, bins), spans, span_worth),
    )


def _neighbours(edges: np.ndarray) -> np.ndarray:
    """[channels, 3]: the channel just below, the one just above, and the mirror image; -1 for none."""
    width = edges[:, 1] - edges[:, 0]
    places = np.stack([edges[:, 0] - width / 2, edges[:, 1] + width / 2, -edges.mean(1)], 1)[
        ..., None
    ]
    inside = (places >= edges[:, 0]) & (places <= edges[:, 1])
    found = np.where(inside.any(2), inside.argmax(2), -1)
    return np.where(found == np.arange(len(edges))[:, None], -1, found)


@kernel()
def _judge(
    power: np.ndarray,
    floor: np.ndarray,
    slots: np.ndarray,
    known: np.ndarray,
    groups: Groups,
    thresholds: np.ndarray,
    neighbours: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    noise = span_means(floor, groups)
    excess = (span_means(power, groups) - noise) * known
    busy = np.full(len(noise), UNKNOWN, np.int8)
    if (power < 0.3 * floor).mean() > 0.5:  # most of the slot's samples are missing
        known = np.zeros_like(known)
    strongest = (power - floor).max()
    for c in np.flatnonzero(known):
        margin = (np.interp(slots[c], _RESTING_SLOTS, thresholds[c]) - 1) * noise[c]
        if excess[c] <= margin:
            busy[c] = IDLE
            continue
        # Power that a strong signal elsewhere explains is no signal, but may hide one.
        explained = _ANYWHERE * strongest
        first, last = groups.spans[c, 0], groups.spans[c, 1] - 1
        middle = power[(first + last) // 2] - floor[(first + last) // 2]
        for other, edge in ((neighbours[c, 0], first), (neighbours[c, 1], last)):
            if other >= 0 and power[edge] - floor[edge] > 1.2 * middle:
                explained += _SKIRT * max(excess[other], 0)
        if neighbours[c, 2] >= 0:
            explained += _IMAGE * max(excess[neighbours[c, 2]], 0)
        if excess[c] > margin + explained or explained < margin / 4:
            busy[c] = BUSY
    return busy, 10 * np.log10(np.maximum(excess / noise, 1e-3)), noise
