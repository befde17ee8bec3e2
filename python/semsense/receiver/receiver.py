"""A whole receiver: samples in, the frames of its reports out."""

import logging
import math
import time
from collections.abc import Iterator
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
from semsense.receiver.visits import AsScheduled, Visits
from semsense.recordings.recording import seconds
from semsense.report import frame
from semsense.report.control import End, Status, name_tag
from semsense.report.wishes import CLIP, Asked, Wish
from semsense.site import Site
from semsense.sweep import Timeline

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
    On a site that sweeps, `timeline` is what its radio follows; by default, the site file's sweep.
    """

    def __init__(
        self, site: Site | str | Path, name: str, timeline: Timeline | None = None
    ) -> None:
        site = Site.load(site)
        source = open_source(site, name)
        self.listener = Listener(site, name)
        if site.live:
            rehearsal = Listener(site, name).extractor
            rehearsal.push(
                dsp.noise(np.random.default_rng(0), min(rehearsal.clock.samples, _PIECE))
            )
        self._site, self._name = site, name
        self.timeline = timeline or (Timeline(site.sweep) if site.sweep else None)
        self.visits = self.timeline and Visits(self.timeline, self.listener.extractor, name)
        self._assumed = self.timeline and AsScheduled(self.timeline, site.interval_s)
        # By centre: each step of a sweep has a floor of its own.
        self._reporters = {
            source.center_hz: Reporter(site, name, source.sample_rate, source.center_hz)
        }
        self._watch, self._home_hz = site.sweep and site.sweep.watch, source.center_hz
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
            for time_s, center_hz, part in (
                self._assumed.pieces(piece) if self._assumed else [(None, None, piece)]
            ):
                if time_s is not None:
                    self._go_on(time_s, center_hz)
                self.keep(part)
                self.hear(part)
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

    def set_time(self, time_s: float | Fraction, center_hz: float | None = None) -> None:
        """The next sample is at this many seconds after 1970. An interval under way is dropped.

        A sweep's samples are at `center_hz`. Until that is first given, they are taken to follow the sweep.
        """
        exact_s = time_s if isinstance(time_s, Fraction) else Fraction(str(time_s))
        if self._assumed and center_hz is None:
            self._assumed.set_time(exact_s)
        else:
            self._assumed = None
            self._go_on(exact_s, center_hz)

    def _go_on(self, time_s: Fraction, center_hz: float | None) -> None:
        extractor = self.listener.extractor
        if self.visits:
            ending, interval, leading = self.visits.gap(time_s, center_hz or self.visits.center_hz)
            self._listen(np.zeros(ending, np.complex64))
            if interval is not None:
                extractor.set_time(interval * Fraction(str(self._site.interval_s)))
                self._listen(np.zeros(leading, np.complex64))
        else:
            extractor.set_time(time_s)
        if self._channels:
            self._channels.set_time(time_s)
        if self._clipper:
            self._clipper.recent.set_time(time_s, self.visits.center_hz if self.visits else None)

    def gain_changed(self) -> None:
        """Without this, a higher gain looks like noise that has risen."""
        for reporter in self._reporters.values():
            reporter.forget()
        if self._channels:
            self._channels.forget()

    @property
    def is_shown(self) -> bool:
        """Whether the samples that come now are of the tuning whose spectrum the page shows."""
        return not self.timeline or self._is_at(
            self.timeline.sweep_at(self.interval).shown.center_hz
        )

    def _is_at(self, center_hz: float | None) -> bool:
        """Whether the samples that come now have this tuning."""
        return not self.visits or self.visits.is_tuned(self.visits.center_hz, center_hz or 0)

    def keep(self, iq: np.ndarray) -> None:
        """Before `hear`: the samples as the radio gave them, with none repeated or left out."""
        if self._clipper:
            self._clipper.recent.keep(iq)

    def hear(self, iq: np.ndarray) -> None:
        """The first half of `push`, for a caller that reports many short intervals at once."""
        self._listen(iq)
        if self._channels and self._is_at(self._home_hz):
            self._sensed += self._channels.push(iq)

    def _listen(self, iq: np.ndarray) -> None:
        intervals, features, clipped = self.listener.push(iq)
        if intervals:
            self._intervals += intervals
            self._features.append(features)
            self._clipped |= clipped

    @property
    def waiting(self) -> int:
        """How many intervals and slots have been heard and not reported."""
        return max(len(self._intervals), len(self._sensed))

    def report(self) -> list[tuple[int, bytes]]:
        """The second half: frames with their intervals. An empty frame marks one that is unknown."""
        frames = self._sensed
        for site, center_hz, intervals, features in self._tunings() if self._intervals else ():
            if features is None:
                frames += [(interval, b"") for interval in intervals]
                continue
            if center_hz not in self._reporters:
                self._reporters[center_hz] = Reporter(
                    site, self._name, open_source(site, self._name).sample_rate, center_hz
                )
            reporter = self._reporters[center_hz]
            frames += reporter.frames(intervals, features, self._clipped)
            if clipper := self._clipper:
                clipper.tune(site, center_hz, self.listener.extractor.clock.at - clipper.recent.end)
                for interval in intervals:
                    frames += self._clips(
                        interval, clipper.follow(interval, reporter.heard.get(interval))
                    )
        self._intervals, self._features, self._clipped, self._sensed = [], [], set(), []
        return sorted(frames, key=lambda report: report[0])

    def _tunings(self) -> Iterator[tuple[Site, float | None, list[int], np.ndarray | None]]:
        """The intervals that wait, in runs of one tuning. One that was not heard has no features."""
        features = np.concatenate(self._features)
        if not (self.timeline and self.visits):
            yield self._site, self._home_hz, self._intervals, features
            return
        for interval, own in zip(self._intervals, features, strict=True):
            if (watch := self.timeline.sweep_at(interval).watch) != self._watch:
                self._site, self._watch, self._reporters = self._site.watching(watch), watch, {}
            heard = own[None] if self.visits.mend(interval, own) else None
            yield self._site, self.timeline.at(interval).center_hz, [interval], heard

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
