"""The receiver's first and last stages, which the separate blocks and the bundled one share."""

import logging
import time
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from gnuradio.semsense._streams import TIME, read_time, split_at_tags

from semsense.errors import SemsenseError
from semsense.receiver.features import FeatureExtractor
from semsense.receiver.sources import open_source
from semsense.report.frame import Status
from semsense.report.sockets import Publisher
from semsense.site import Site

log = logging.getLogger("semsense.blocks")
_UTC_WITHIN_S = 60  # a live radio's time that is further from the host's is not UTC


class Listening:
    """IQ with time tags in, features out."""

    def __init__(self, site: Site, name: str) -> None:
        self._rate = open_source(site, name).sample_rate
        self._extractor = FeatureExtractor(
            site.open_model().manifest.features, self._rate, site.interval_s
        )
        self._live, self._timed = site.live, False
        self.shape, self.samples = self._extractor.shape, self._extractor.clock.samples

    def take(self, block: Any, iq: np.ndarray) -> tuple[list[int], np.ndarray]:
        """The intervals that `iq`, the start of the block's input, completes."""
        intervals, features = [], []
        for tag, piece in split_at_tags(block, iq, TIME):
            if tag is not None or not self._timed:
                self._set_time(Fraction(0) if tag is None else read_time(tag), len(piece))
            numbers, rows = self._extractor.push(piece)
            intervals += numbers
            features.append(rows)
        return intervals, features[0] if len(features) == 1 else np.concatenate(features)

    def _set_time(self, time_s: Fraction, waiting: int) -> None:
        if self._live and abs(time_s - time.time()) > _UTC_WITHIN_S:
            time_s = Fraction(time.time() - waiting / self._rate)
        self._extractor.set_time(time_s)
        self._timed = True


class Sending:
    """Frames out, with the receiver's status before them and its end after."""

    def __init__(self, site: Site, name: str, address: str) -> None:
        source, digest = open_source(site, name), site.open_model().digest
        status = Status(name, source.sample_rate, source.center_hz, site.interval_s, digest[:8])
        self._name, self._live = name, site.live
        self._arguments = address or site.link.address, site.number(name), status, site.live
        self._publisher: Publisher | None = None
        self.intervals = self.sent = 0

    def open(self) -> None:
        self._publisher = Publisher(*self._arguments)

    def send(self, intervals: Sequence[int], frames: Sequence[bytes]) -> int:
        assert self._publisher
        done = self._publisher.publish(intervals, frames)
        self.intervals, self.sent = self.intervals + done, self._publisher.sent
        return done

    def close(self, halted: str) -> None:
        empty = not (self.intervals or halted or self._live)
        reason = (
            "its source ended before one whole interval; is interval_s too long?"
            if empty
            else halted
        )
        if self._publisher:
            self._publisher.close(reason)
        if empty:
            raise SemsenseError(f"receiver '{self._name}': {reason}")
