"""The receiver's first and last stages, which the separate blocks and the bundled one share."""

import logging
import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gnuradio.semsense._streams import Timing

from semsense.errors import SemsenseError
from semsense.receiver.channel_reporter import ChannelReporter
from semsense.receiver.features import FeatureExtractor
from semsense.receiver.sources import open_source
from semsense.report.control import Status, name_tag
from semsense.report.publisher import Publisher, Vitals
from semsense.site import Site

log = logging.getLogger("semsense.blocks")
_vitals: dict[tuple[str, str], Vitals] = {}


def vitals_of(site: Site, name: str) -> Vitals:
    """One for all of a receiver's blocks: a silent radio has no samples to carry its news."""
    return _vitals.setdefault((site.key, name), Vitals())


class Heard(NamedTuple):
    intervals: list[int]
    features: np.ndarray
    clipped: set[int]
    sensed: list[tuple[int, bytes]]  # channel-state reports


class Listening:
    """IQ with time tags in, features out; and channel-state reports, given a `reporter`."""

    def __init__(self, site: Site, name: str, reporter: ChannelReporter | None = None) -> None:
        rate = open_source(site, name).sample_rate
        self._extractor = FeatureExtractor(
            site.open_model().manifest.features, rate, site.interval_s
        )
        self._extractor.clock.rewinds = site.live
        self._name, self._reporter, self._vitals = name, reporter, vitals_of(site, name)
        clocks = (stage.set_time for stage in (self._extractor, reporter) if stage)
        self._timing = Timing(rate, site.interval_s, site.live, *clocks)
        self.shape, self.samples = self._extractor.shape, self._extractor.clock.samples
        self._measured_s = self._warned_s = -math.inf

    def take(self, block: Any, iq: np.ndarray) -> Heard:
        """What `iq`, the start of the block's input, completes."""
        intervals, features, sensed = [], [], []
        for _, piece in self._timing.pieces(block, iq):
            numbers, rows = self._extractor.push(piece)
            intervals += numbers
            features.append(rows)
            sensed += self._reporter.push(piece) if self._reporter else []
        clipped, self._extractor.clipped = self._extractor.clipped, set()
        now_s = time.monotonic()
        if intervals and now_s - self._measured_s > 0.5:
            self._measured_s = now_s
            self._vitals.noise_db, self._vitals.clipping = (
                self._extractor.noise_db,
                self._extractor.clipping,
            )
        if clipped and now_s - self._warned_s > 600:
            self._warned_s = now_s
            log.warning(
                "receiver '%s' is clipping, and counts for less; lower its gain", self._name
            )
        return Heard(
            intervals,
            features[0] if len(features) == 1 else np.concatenate(features),
            clipped,
            sensed,
        )


class Sending:
    """Frames out, with the receiver's status before them and its end after."""

    def __init__(self, site: Site, name: str, address: str) -> None:
        source, digest = open_source(site, name), site.open_model().digest
        place = site.lat_lons.get(site.number(name))
        status = Status(
            name_tag(name), source.sample_rate, source.center_hz, site.interval_s, digest[:4], place
        )
        self._name, self._live, self._open = name, site.live, False
        self.publisher = Publisher(site, name, status, vitals_of(site, name), address)
        self.intervals = 0

    def open(self) -> None:
        self.publisher.open()
        self._open = True

    def send(self, intervals: Sequence[int], frames: Sequence[bytes]) -> int:
        done = self.publisher.publish(intervals, frames)
        self.intervals += done
        return done

    def close(self, halted: str) -> None:
        empty = not (self.intervals or halted or self._live)
        reason = (
            "its source ended before one whole interval; is interval_s too long?"
            if empty
            else halted
        )
        if self._open:
            self._open = False
            self.publisher.close(reason)
        if empty:
            raise SemsenseError(f"receiver '{self._name}': {reason}")
