"""IQ to the features of each interval."""

import math
from pathlib import Path

import numpy as np
import pmt
from gnuradio.semsense._block import Block, Streams
from gnuradio.semsense._stages import Listening
from gnuradio.semsense._streams import CLIPPED, INTERVAL, IQ, IQ_BATCH

from semsense.errors import SemsenseError
from semsense.site import Site


class stft(Block):
    """A float vector for each interval. The first, and each after a gap, has an `interval` tag."""

    def __init__(self, site: str | Path | Site, name: str) -> None:
        site = Site.load(site)
        if site.access:
            raise SemsenseError(
                "a site with [access] needs the receiver block, which also senses the channels"
            )
        self._listening = Listening(site, name)
        self._next = -1
        batch = min(max(1, IQ_BATCH // self._listening.samples), 16)
        super().__init__([IQ], [(np.float32, math.prod(self._listening.shape))], batch)
        self.set_relative_rate(batch, IQ_BATCH)

    def process(self, inputs: Streams, outputs: Streams) -> int:
        # A little less than they take, since a live stream may repeat some samples.
        iq = inputs[0][: len(outputs[0]) * self._listening.samples * 9 // 10]
        intervals, features, clipped, _ = self._listening.take(self, iq)
        self.consume(0, len(iq))
        for offset, interval in enumerate(intervals, self.nitems_written(0)):
            if interval != self._next:
                self.add_item_tag(0, offset, INTERVAL, pmt.from_uint64(interval))
            if interval in clipped:
                self.add_item_tag(0, offset, CLIPPED, pmt.PMT_T)
            self._next = interval + 1
        outputs[0][: len(intervals)] = features.reshape(-1, outputs[0].shape[1])
        return len(intervals)
