"""A whole receiver: samples in, the frames of its reports out."""

import logging
import math
import time
from fractions import Fraction
from pathlib import Path

import numpy as np

from semsense import dsp
from semsense.errors import SemsenseError
from semsense.inputs import lat_lons, open_model, open_source
from semsense.inputs.clocks import cuts_clips
from semsense.receiver.clipper import Clipper
from semsense.receiver.features import FeatureExtractor
from semsense.receiver.reporter import Reporter
from semsense.recordings.recording import seconds
from semsense.report import frame
from semsense.report.control import End, Status, name_tag
from semsense.report.wishes import CLIP, Asked, Wish
from semsense.site import Site

log = logging.getLogger(__name__)
_WARN_EVERY_S = 600
_PIECE = 1 << 20  # samples; a long array is taken in pieces, so that memory does not grow with it


def status_of(site: Site, name: str) -> Status:
    source, digest = open_source(site, name), open_model(site).digest
    place = lat_lons(site).get(site.number(name))
    return Status(
        name_tag(name), source.sample_rate, source.center_hz, site.interval_s, digest[:4], place
    )


class Listener:
    """The receiver's first stage: samples in, each interval's features out."""

    def __init__(self, site: Site, name: str) -> None:
        rate = open_source(site, name).sample_rate
        self.extractor = FeatureExtractor(open_model(site).manifest.features, rate, site.interval_s)
        self.extractor.clock.rewinds = site.live
        self._name, self._warned_s = name, -math.inf

    def push(self, iq: np.ndarray) -> tuple[list[int], np.ndarray, set[int]]:
        """The intervals that `iq` completes, their features, and those of them that clipped."""
        intervals, features = self.extractor.push(iq)
        clipped, self.extractor.clipped = self.extractor.clipped, set()
        if clipped and time.monotonic() - self._warned_s > _WARN_EVERY_S:
            self._warned_s = time.monotonic()
            log.warning(
                "receiver '%s' is clipping, and counts for less; lower its gain", self._name
            )
        return intervals, features, clipped


class Receiver:
    """One of a site's receivers. It needs no GNU Radio, file or socket.

    The first sample is at the receiver's `start`, or else at 1970, unless `set_time` says otherwise.
    """

    def __init__(self, site: Site | str | Path, name: str) -> None:
        site = Site.load(site)
        source = open_source(site, name)
        self.listener = Listener(site, name)
        if site.live:
            rehearsal = Listener(site, name).extractor
            rehearsal.push(
                dsp.noise(np.random.default_rng(0), min(rehearsal.clock.samples, _PIECE))
            )
        self._reporter = Reporter(site, name, source.sample_rate, source.center_hz)
        self._clipper = Clipper(site, name) if cuts_clips(site, name) else None
        self._channels = None
        if site.access:  # which takes time and memory to import
            from semsense.receiver.channel_reporter import ChannelReporter

            self._channels = ChannelReporter(site, name)
            if site.live:
                ChannelReporter(site, name).rehearse()
        self._status, self._number = status_of(site, name), site.number(name)
        self._introduced, self._sent = False, 0
        self._intervals: list[int] = []  # heard, and not yet reported, as are the next
        self._features: list[np.ndarray] = []
        self._clipped: set[int] = set()
        self._sensed: list[tuple[int, bytes]] = []
        if start := site.receivers[self._number].start:
            self.set_time(seconds(start))

    def push(self, samples: np.ndarray) -> list[bytes]:
        """The frames of the intervals that these complex samples complete. Any length will do."""
        samples = self.checked(samples)
        frames = self._introduce()
        for first in range(0, len(samples), _PIECE):
            piece = np.ascontiguousarray(samples[first : first + _PIECE], np.complex64)
            self.keep(piece)
            self.hear(piece)
            reports = [data for _, data in self.report() if data]
            frames += reports
            self._sent += len(reports)
        return frames

    @staticmethod
    def checked(samples: np.ndarray) -> np.ndarray:
        samples = np.asarray(samples)
        if samples.ndim != 1 or not np.iscomplexobj(samples):
            raise SemsenseError(
                f"samples are a 1-D array of complex numbers, not {samples.dtype} {samples.shape}"
            )
        return samples

    @property
    def interval(self) -> int:
        """The one that it is listening to."""
        return self.listener.extractor.clock.interval

    def absent(self) -> list[bytes]:
        """In place of all its frames, for a receiver that heard nothing and has no time."""
        return [self._frame(frame.Kind.END, End(0).pack(), 0)]

    def finish(self) -> list[bytes]:
        """The frames that tell a fusion node not to wait for this receiver any more."""
        clips = [data for _, data in self.last_clips()]
        end = End(self._sent + len(clips)).pack()
        return [*self._introduce(), *clips, self._frame(frame.Kind.END, end, self.interval)]

    def last_clips(self) -> list[tuple[int, bytes]]:
        """As `report`, for the clips that still wait when the samples end."""
        return self._clips(self.interval - 1, self._clipper.finish() if self._clipper else [])

    def grant(self, wish: Wish) -> None:
        if self._clipper and wish.what == Asked.CLIP and len(wish.body) == CLIP.size:
            self._clipper.ask(*CLIP.unpack(wish.body))

    def set_time(self, time_s: float | Fraction) -> None:
        """The next sample is at this many seconds after 1970. An interval under way is dropped."""
        exact_s = time_s if isinstance(time_s, Fraction) else Fraction(str(time_s))
        self.listener.extractor.set_time(exact_s)
        if self._channels:
            self._channels.set_time(exact_s)
        if self._clipper:
            self._clipper.recent.set_time(exact_s)

    def gain_changed(self) -> None:
        """Without this, a higher gain looks like noise that has risen."""
        self._reporter.forget()
        if self._channels:
            self._channels.forget()

    def keep(self, iq: np.ndarray) -> None:
        """Before `hear`: the samples as the radio gave them, with none repeated or left out."""
        if self._clipper:
            self._clipper.recent.keep(iq)

    def hear(self, iq: np.ndarray) -> None:
        """The first half of `push`, for a caller that reports many short intervals at once."""
        intervals, features, clipped = self.listener.push(iq)
        if intervals:
            self._intervals += intervals
            self._features.append(features)
            self._clipped |= clipped
        self._sensed += self._channels.push(iq) if self._channels else []

    @property
    def waiting(self) -> int:
        """How many intervals and slots have been heard and not reported."""
        return max(len(self._intervals), len(self._sensed))

    def report(self) -> list[tuple[int, bytes]]:
        """The second half: frames with their intervals. An empty frame marks one that is unknown."""
        frames = self._sensed
        if self._intervals:
            frames += self._reporter.frames(
                self._intervals, np.concatenate(self._features), self._clipped
            )
        if clipper := self._clipper:
            ahead = self.listener.extractor.clock.at - clipper.recent.end
            for interval in self._intervals:
                heard = self._reporter.heard.get(interval)
                frames += self._clips(interval, clipper.follow(interval, heard, ahead))
        self._intervals, self._features, self._clipped, self._sensed = [], [], set(), []
        return sorted(frames, key=lambda report: report[0])

    def _clips(self, interval: int, payloads: list[bytes]) -> list[tuple[int, bytes]]:
        """They follow an interval's report, and so come before the next one closes."""
        return [(interval, self._frame(frame.Kind.CLIP, own, interval + 1)) for own in payloads]

    def _introduce(self) -> list[bytes]:
        first, self._introduced = not self._introduced, True
        return [self._frame(frame.Kind.STATUS, self._status.pack(), self.interval)] * first

    def _frame(self, kind: frame.Kind, payload: bytes, interval: int) -> bytes:
        return frame.encode(
            kind, self._number, frame.model_tag(self._status.model), interval, payload
        )
