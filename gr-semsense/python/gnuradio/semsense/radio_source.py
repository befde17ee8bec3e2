"""A SoapySDR radio that keeps UTC, and comes back by itself."""

import logging
import math
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import pmt
from gnuradio.semsense._block import Block, Streams
from gnuradio.semsense._stages import timeline_of, vitals_of
from gnuradio.semsense._streams import FREQ, IQ, RATE, TIME, iq_batch, time_value
from gnuradio.semsense._tuner import Tuner

from semsense.receiver.backlog import Chunk
from semsense.receiver.stream import to_iq
from semsense.site import Site
from semsense.site.receiver import Radio

log = logging.getLogger("semsense.blocks")
_RETAG_S = 1e-4
_WAIT_S = 0.2
_TELL_S = 60
# By their name among the vitals: how many pass without a word, and the words.
_LOSSES = {
    "skipped": (5, "receiver '%s' is too slow for its sample rate, and has skipped %d intervals"),
    "overflows": (
        0,
        "receiver '%s': its radio has lost samples (overflows: %d); "
        "lower sample_rate, or give it a USB port of its own",
    ),
}


class radio_source(Block):
    """The radio that the site file names for this receiver.

    On a site that sweeps it retunes, and passes on only samples that are surely of one tuning.
    After a gap it tags `rx_time`, `rx_rate` and `rx_freq`. `rx_time` alone corrects for drift.
    """

    def __init__(self, site: str | Path | Site, name: str, gain_db: float | None = None) -> None:
        site = Site.load(site)
        self._name, self.vitals = name, vitals_of(site, name)
        self.tuner = Tuner(site, name, self.vitals, timeline_of(site, name))
        self._site_settings = self.tuner.settings
        self.set_gain_db(gain_db)
        self._left = np.empty(0, IQ)
        self._tagged = 0.0, 0  # a time, and its sample
        self._told = dict.fromkeys(_LOSSES, (-math.inf, 0))  # when each was logged, and its count
        self.played = 0
        # With room for all that wakes it, one call passes that on.
        pace, rate = self.tuner.pace, self.tuner.sample_rate
        batch = max(pace.passed + 2 * pace.read, iq_batch(rate, live=True))
        super().__init__(outputs=[IQ], batch=batch)

    def set_gain_db(self, gain_db: float | None) -> None:
        """None is the site file's. The intervals around the change give no report."""
        self.tuner.settings = Radio(gain_db=gain_db).over(self._site_settings)

    def begin(self) -> None:
        self.tuner.start()

    def process(self, inputs: Streams, outputs: Streams) -> int:
        self.tuner.check()
        self._tell_losses()
        out, made = outputs[0], 0
        while made < len(out):
            if not len(self._left):
                chunk = self.tuner.backlog.take(0 if made else _WAIT_S)
                if chunk is None:
                    break
                self._left = chunk.iq
                self._tag(self.nitems_written(0) + made, chunk)
            count = min(len(self._left), len(out) - made)
            to_iq(self._left[:count], self.tuner.driver, out[made : made + count])
            self._left, made = self._left[count:], made + count
        self.played += made
        return made

    def finish(self) -> None:
        self.tuner.stop()

    def _tag(self, at: int, chunk: Chunk) -> None:
        rate, start_s, gap = self.tuner.sample_rate, chunk.start_s, chunk.gap
        if gap or abs(self._tagged[0] + (at - self._tagged[1]) / rate - start_s) > _RETAG_S:
            self._tagged = float(start_s), at
            self.add_item_tag(0, at, TIME, time_value(Fraction(start_s)))
        if gap:
            self.add_item_tag(0, at, RATE, pmt.from_double(rate))
            self.add_item_tag(0, at, FREQ, pmt.from_double(chunk.center_hz or self.tuner.center_hz))

    def _tell_losses(self) -> None:
        self.vitals.skipped = self.tuner.backlog.skipped
        for key, (few, words) in _LOSSES.items():
            count, (told_s, told) = getattr(self.vitals, key), self._told[key]
            if count > told + few and time.monotonic() - told_s > _TELL_S:
                log.warning(words, self._name, count)
                self._told[key] = time.monotonic(), count
