"""What a sweeping receiver has heard of each interval, at the tuning that the sweep gave it.

A retune takes the start of an interval. The slices that it touches are replaced by whole ones, so
that none of their samples reaches a report, and the encoder still gets a whole interval.
"""

import logging
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from semsense.receiver.features import FeatureExtractor
from semsense.sensing.clock import IntervalClock
from semsense.site.band import band_mismatch
from semsense.sweep import Timeline
from semsense.values import SLICES

log = logging.getLogger(__name__)
FEWEST_SLICES = 3
_DEAF = 12  # intervals in a row that were not heard, after which the receiver says so
_RETUNE = 0.24  # of an interval, in samples that do not say how they were tuned


class Tuned(NamedTuple):
    time_s: Fraction | None  # if it follows a gap
    center_hz: float | None
    iq: np.ndarray


@dataclass
class _Run:
    """Samples with no gap, counted from 1970."""

    center_hz: float
    first: int
    end: float = math.inf


class Visits:
    def __init__(self, timeline: Timeline, extractor: FeatureExtractor, name: str) -> None:
        self._name, self._missed = name, 0
        self._timeline, self._clock, self._frame = timeline, extractor.clock, extractor.framing.size
        self._runs = deque([_Run(math.nan, 0)])
        self._slices = deque[int](maxlen=40)  # that were used, in each of the latest intervals

    @property
    def center_hz(self) -> float:
        """Of the samples that come now; NaN if that is not known."""
        return self._runs[-1].center_hz

    @property
    def listening(self) -> float:
        return sum(self._slices) / max(SLICES * len(self._slices), 1)

    def gap(self, time_s: Fraction, center_hz: float) -> tuple[int, int | None, int]:
        """The next sample is at this time and tuning. Gives how to carry the intervals over the gap.

        That is how many zeros end the interval under way, the interval to skip to if any, and how
        many zeros then come before the next sample.
        """
        clock, at = self._clock, self._clock.sample_at(time_s)
        self._runs[-1].end = clock.at
        self._runs.append(_Run(center_hz, at))
        if 0 <= at - clock.at <= clock.samples:
            return at - clock.at, None, 0
        ending = clock.next_start(clock.at - 1) - clock.at if at > clock.at else 0
        interval = clock.interval_of(at)
        return ending, interval, at - clock.start(interval)

    def mend(self, interval: int, features: np.ndarray) -> bool:
        """Changes `features`, which is [slices, bins]. False if too little of the interval was heard."""
        start, end = self._clock.start(interval), self._clock.start(interval + 1)
        while len(self._runs) > 1 and self._runs[0].end <= start:
            self._runs.popleft()
        center_hz = self._timeline.at(interval).center_hz
        # A frame belongs to the slice in which it starts, and the slices share all whole frames.
        edges = np.linspace(start, end - self._frame, SLICES + 1)
        whole = np.zeros(SLICES, bool)
        for run in self._runs:
            if self.is_tuned(run.center_hz, center_hz):
                whole |= [
                    run.first <= low and min(high + 2 * self._frame, end) <= run.end
                    for low, high in pairwise(edges)
                ]
        heard = np.flatnonzero(whole)
        self._slices.append(len(heard) * (len(heard) >= FEWEST_SLICES))
        self._missed = (self._missed + 1) * (len(heard) < FEWEST_SLICES)
        if self._missed == _DEAF:
            log.warning(
                "receiver '%s' has too few samples at the sweep's tunings to report: its retunes "
                "are too slow for interval_s, or its recording follows another sweep",
                self._name,
            )
        if self._missed:
            return False
        features[~whole] = features[np.resize(heard, SLICES - len(heard))]
        return True

    def is_tuned(self, stated_hz: float, center_hz: float) -> bool:
        rate = self._timeline.stated.sample_rate
        return not (math.isnan(stated_hz) or band_mismatch(rate, stated_hz, None, center_hz))


class AsScheduled:
    """Cuts samples that are taken to follow the sweep, and leaves out those that a retune would spoil."""

    def __init__(self, timeline: Timeline, interval_s: float) -> None:
        self._timeline, self._rate = timeline, Fraction(str(timeline.stated.sample_rate))
        self._clock, self._anew = IntervalClock(timeline.stated.sample_rate, interval_s), True

    def set_time(self, time_s: Fraction) -> None:
        self._clock.set_time(time_s)
        self._anew = True

    def pieces(self, iq: np.ndarray) -> Iterator[Tuned]:
        clock, origin = self._clock, self._clock.at
        for begin, end, interval, _ in clock.cut(len(iq)):
            center_hz = self._timeline.at(interval).center_hz
            if self._timeline.at(interval - 1).center_hz != center_hz:
                settled = clock.start(interval) + int(_RETUNE * clock.samples) - origin
                begin, self._anew = max(begin, settled), self._anew or begin <= settled
            if begin < end:
                yield Tuned(
                    (origin + begin) / self._rate if self._anew else None, center_hz, iq[begin:end]
                )
                self._anew = False
