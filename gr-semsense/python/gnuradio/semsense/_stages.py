"""The receiver's first and last stages, which the separate blocks and the bundled one share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gnuradio.semsense._streams import Timing

from semsense.errors import SemsenseError
from semsense.receiver.channel_reporter import ChannelReporter
from semsense.receiver.features import FeatureExtractor
from semsense.receiver.sources import open_source
from semsense.report.frame import Status
from semsense.report.sockets import Publisher
from semsense.site import Site


class Listening:
    """IQ with time tags in, features out; and channel-state reports, given a `reporter`."""

    def __init__(self, site: Site, name: str, reporter: ChannelReporter | None = None) -> None:
        rate = open_source(site, name).sample_rate
        self._extractor = FeatureExtractor(
            site.open_model().manifest.features, rate, site.interval_s
        )
        self._reporter = reporter
        self._timing = Timing(
            rate, site.live, *(s.set_time for s in (self._extractor, reporter) if s)
        )
        self.shape, self.samples = self._extractor.shape, self._extractor.clock.samples

    def take(
        self, block: Any, iq: np.ndarray
    ) -> tuple[list[int], np.ndarray, list[tuple[int, bytes]]]:
        """What `iq`, the start of the block's input, completes."""
        intervals, features, sensed = [], [], []
        for piece in self._timing.pieces(block, iq):
            numbers, rows = self._extractor.push(piece)
            intervals += numbers
            features.append(rows)
            sensed += self._reporter.push(piece) if self._reporter else []
        return intervals, features[0] if len(features) == 1 else np.concatenate(features), sensed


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
