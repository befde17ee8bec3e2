"""IQ to the features of each interval."""

import math
from pathlib import Path

import numpy as np
import pmt
from gnuradio.semsense._block import Streams
from gnuradio.semsense._site_block import SiteBlock
from gnuradio.semsense._stages import Gauge, timing_of
from gnuradio.semsense._streams import CLIPPED, INTERVAL, IQ, IQ_BATCH

from semsense.errors import SemsenseError
from semsense.receiver.receiver import Listener
from semsense.site import Site


class stft(SiteBlock):
    """A float vector for each interval. The first, and each after a gap, has an `interval` tag."""

    def __init__(self, site: str | Path | Site, name: str) -> None:
        self.site, self.hears = Site.load(site), name
        if self.site.access:
            raise SemsenseError(
                "a site with [access] needs the receiver block, which also senses the channels"
            )
        self.prepare()
        extractor = self._listener.extractor
        self._samples, self._next = extractor.clock.samples, -1
        batch = min(max(1, IQ_BATCH // self._samples), 16)
        super().__init__([IQ], [(np.float32, math.prod(extractor.shape))], batch)
        self.set_relative_rate(batch, IQ_BATCH)

    def prepare(self) -> None:
        if self.site.sweep:
            raise SemsenseError(
                "a site that sweeps needs the block `receiver`, not its separate stages"
            )
        self._listener = Listener(self.site, self.hears)
        self._timing = timing_of(self.site, self.hears, self._listener.extractor.set_time)
        self._gauge = Gauge(self.site, self.hears, self._listener.extractor)

    def process(self, inputs: Streams, outputs: Streams) -> int:
        # A little less than they take, since a live stream may repeat some samples.
        iq, written = inputs[0][: len(outputs[0]) * self._samples * 9 // 10], 0
        for _, piece in self._timing.pieces(self, iq):
            intervals, features, clipped = self._listener.push(piece)
            for interval, row in zip(intervals, features, strict=True):
                offset = self.nitems_written(0) + written
                if interval != self._next:
                    self.add_item_tag(0, offset, INTERVAL, pmt.from_uint64(interval))
                if interval in clipped:
                    self.add_item_tag(0, offset, CLIPPED, pmt.PMT_T)
                outputs[0][written], self._next, written = row.ravel(), interval + 1, written + 1
        if written:
            self._gauge.read()
        self.consume(0, len(iq))
        return written
