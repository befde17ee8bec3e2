"""A SoapySDR radio that keeps UTC, and comes back by itself."""

import logging
import math
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import pmt
from gnuradio.semsense._block import Block, Streams
from gnuradio.semsense._stages import vitals_of
from gnuradio.semsense._streams import FREQ, IQ, RATE, TIME, iq_batch, time_value
from gnuradio.semsense._tuner import Tuner

from semsense.site import Site
from semsense.site.receiver import Radio

log = logging.getLogger("semsense.blocks")
_RETAG_S = 1e-4


class radio_source(Block):
    """The radio that the site file names for this receiver, through GNU Radio's Soapy source.

    After a gap it tags `rx_time`, `rx_rate` and `rx_freq`. `rx_time` alone corrects for drift.
    """

    def __init__(self, site: str | Path | Site, name: str, gain_db: float | None = None) -> None:
        site = Site.load(site)
        self._name, self.vitals = name, vitals_of(site, name)
        self._tuner = Tuner(site, name, self.vitals)
        self._site_settings = self._tuner.settings
        self.set_gain_db(gain_db)
        self._left = np.empty(0, IQ)
        self._tagged = 0.0, 0  # a time, and its sample
        self._told = -math.inf, 0  # when skips were last logged, and how many
        self.played = 0
        super().__init__(outputs=[IQ], batch=iq_batch(self._tuner.sample_rate, live=True))

    def set_gain_db(self, gain_db: float | None) -> None:
        """None is the site file's. The intervals around the change give no report."""
        self._tuner.settings = Radio(gain_db=gain_db).over(self._site_settings)

    def begin(self) -> None:
        self._tuner.start()

    def process(self, inputs: Streams, outputs: Streams) -> int:
        if self._tuner.failure:
            raise self._tuner.failure
        if not len(self._left):
            chunk = self._tuner.backlog.take(0.05)
            if chunk is None:
                return 0
            self._left = chunk.iq
            self._tag(chunk.start_s, chunk.gap)
        count = min(len(self._left), len(outputs[0]))
        outputs[0][:count], self._left = self._left[:count], self._left[count:]
        self.played += count
        return count

    def finish(self) -> None:
        self._tuner.stop()

    def _tag(self, start_s: float, gap: bool) -> None:
        at, rate = self.nitems_written(0), self._tuner.sample_rate
        if gap or abs(self._tagged[0] + (at - self._tagged[1]) / rate - start_s) > _RETAG_S:
            self._tagged = start_s, at
            self.add_item_tag(0, at, TIME, time_value(Fraction(start_s)))
        if gap:
            self.add_item_tag(0, at, RATE, pmt.from_double(rate))
            self.add_item_tag(0, at, FREQ, pmt.from_double(self._tuner.center_hz))
            skipped = self.vitals.skipped = self._tuner.backlog.skipped
            if skipped > self._told[1] + 5 and time.monotonic() - self._told[0] > 60:
                log.warning(
                    "receiver '%s' is too slow for its sample rate, and has skipped %d intervals",
                    self._name,
                    skipped,
                )
                self._told = time.monotonic(), skipped
