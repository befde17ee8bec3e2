"""Where a radio's samples get their time."""

import math
import time

import numpy as np
from gnuradio import gr
from gnuradio.semsense._streams import IQ, UTC_WITHIN_S, read_time, split_at_tags

from semsense.receiver.backlog import Backlog, Chunk
from semsense.receiver.radio import DRIVER_SAMPLES
from semsense.receiver.timing import ArrivalClock
from semsense.report.publisher import Vitals

_BUFFER_S = 0.125
_GATHER_S = 0.001, 0.005  # each call into Python costs, so a driver's small packets are gathered
_DOUBT, _LEAST_DOUBT_S = 0.3, 0.02  # of an interval; samples that come later may follow a loss
_LONGEST_DOUBT_S = 2.0
_STALE_S = 0.1  # after an overflow, a driver may first hand over what it still held


class Tap(gr.sync_block):
    """Stamps samples as they leave the Soapy block, and passes on those whose time is sure."""

    def __init__(
        self, sample_rate: float, interval_s: float, backlog: Backlog, vitals: Vitals
    ) -> None:
        super().__init__("semsense.tap", [IQ], [])
        # This sizes the buffer.
        self.set_output_multiple(max(2 * DRIVER_SAMPLES, round(_BUFFER_S * sample_rate)))
        self._rate, self._backlog, self._vitals = sample_rate, backlog, vitals
        self._gather_s = float(np.clip(interval_s / 10, *_GATHER_S))
        self._doubt_s = max(_DOUBT * interval_s, _LEAST_DOUBT_S)
        self._clock, self._gap = ArrivalClock(sample_rate), True
        self._radio_s, self._since = math.nan, 0  # its own time if that is UTC, and samples since
        self._doubted: list[Chunk] = []  # until the delay ends, or proves to be a loss
        self._stale_until_s = 0.0
        self.heard_s: float | None = None
        self.deaf_until_s = math.inf

    def start(self) -> bool:
        # Samples that were left waiting for a multiple would seem to have come late.
        self.set_output_multiple(1)
        return True

    def work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        now_s, wall_s, left = time.monotonic(), time.time(), len(inputs[0])
        for tags, piece in split_at_tags(self, inputs[0]):
            left -= len(piece)
            if tags:  # the Soapy block tags the first sample, and the first after an overflow
                self._clock.restart()
                self._lose(now_s)
                radio_s = float(read_time(tags["rx_time"])) if "rx_time" in tags else math.nan
                self._radio_s = radio_s if abs(radio_s - wall_s) < UTC_WITHIN_S else math.nan
                self._since, self._stale_until_s = 0, now_s + _STALE_S
            # By the steady clock, so that a step of the host's shows at once, and not as a delay.
            start_s = self._clock.stamp(len(piece), now_s - left / self._rate) + wall_s - now_s
            if self._clock.lost:
                self._lose(now_s)
                self._radio_s = math.nan  # counting on from its last tag would now be wrong
            if not math.isnan(self._radio_s):
                skew_s = self._radio_s + self._since / self._rate - start_s
                self._vitals.skew_s = round(skew_s, 2) if abs(skew_s) > 0.02 else 0.0
                self._since += len(piece)
                start_s += skew_s
            else:
                start_s += self._vitals.skew_s
            if now_s < max(self.deaf_until_s, self._stale_until_s):
                self._doubted, self._gap = [], True
            else:
                self._pass_on(Chunk(piece.copy(), start_s, self._gap))
            self.heard_s = now_s
        if len(inputs[0]) < 2 * self._gather_s * self._rate:
            time.sleep(self._gather_s)
        return len(inputs[0])

    def _lose(self, now_s: float) -> None:
        self._vitals.overflows += now_s > self.deaf_until_s
        self._doubted, self._gap = [], True

    def _pass_on(self, chunk: Chunk) -> None:
        self._doubted.append(chunk)
        self._gap = False
        held_s = chunk.start_s - self._doubted[0].start_s
        if self._clock.delay_s < self._doubt_s or held_s > _LONGEST_DOUBT_S:
            for sure in self._doubted:
                self._backlog.put(sure)
            self._doubted = []
