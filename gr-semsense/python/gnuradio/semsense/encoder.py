"""Features to reports."""

import math
from pathlib import Path

import numpy as np
import pmt
from gnuradio.semsense._block import Block, Streams
from gnuradio.semsense._stages import GainWatch
from gnuradio.semsense._streams import REPORT, split_at_tags, write_reports

from semsense.inputs import open_model, open_source
from semsense.receiver.reporter import Reporter
from semsense.report.detections import MOST_PARTS
from semsense.site import Site


class encoder(Block):
    """Runs the site's encoder, and frames the result. A busy interval may give several items."""

    def __init__(self, site: str | Path | Site, name: str) -> None:
        site = Site.load(site)
        source = open_source(site, name)
        self._reporter = Reporter(site, name, source.sample_rate, source.center_hz)
        self._gain, self._next = GainWatch(site, name), 0
        self._parts = MOST_PARTS if open_model(site).manifest.detects else 1
        super().__init__([(np.float32, math.prod(self._reporter.shape))], [REPORT])
        self.set_min_noutput_items(self._parts)

    def process(self, inputs: Streams, outputs: Streams) -> int:
        features = inputs[0][: len(outputs[0]) // self._parts]
        intervals: list[int] = []
        clipped = set()
        for tags, piece in split_at_tags(self, features):
            first = pmt.to_uint64(tags["interval"]) if "interval" in tags else self._next
            if "clipped" in tags:
                clipped.add(first)
            self._next = first + len(piece)
            intervals += range(first, self._next)
        if self._gain.changing():
            self._reporter.forget()
        reports = self._reporter.frames(
            intervals, features.reshape(-1, *self._reporter.shape), clipped
        )
        self.consume(0, len(features))
        return write_reports(
            outputs[0], [interval for interval, _ in reports], [data for _, data in reports]
        )
