"""Features to reports."""

import math
from pathlib import Path

import numpy as np
import pmt
from gnuradio.semsense._block import Block, Streams
from gnuradio.semsense._streams import REPORT, split_at_tags, write_reports

from semsense.receiver.encoder import Encoder
from semsense.receiver.features import feature_shape
from semsense.site import Site


class encoder(Block):
    """Runs the site's encoder and quantizer, and frames the result."""

    def __init__(self, site: str | Path | Site, name: str) -> None:
        site = Site.load(site)
        model = site.open_model()
        self._encoder = Encoder.of(site, name)
        self._shape = feature_shape(model.manifest.features)
        self._next = 0
        super().__init__([(np.float32, math.prod(self._shape))], [REPORT])

    def process(self, inputs: Streams, outputs: Streams) -> int:
        features = inputs[0][: len(outputs[0])]
        intervals: list[int] = []
        clipped = set()
        for tags, piece in split_at_tags(self, features):
            first = pmt.to_uint64(tags["interval"]) if "interval" in tags else self._next
            if "clipped" in tags:
                clipped.add(first)
            self._next = first + len(piece)
            intervals += range(first, self._next)
        frames = self._encoder.reports(intervals, features.reshape(-1, *self._shape), clipped)
        self.consume(0, len(features))
        return write_reports(outputs[0], intervals, frames)
