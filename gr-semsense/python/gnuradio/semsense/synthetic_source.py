"""A simulated radio."""

import math
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import pmt
from gnuradio.semsense._block import DONE, Block, Streams
from gnuradio.semsense._stages import timeline_of
from gnuradio.semsense._streams import FREQ, IQ, IQ_BATCH, TIME, time_value

from semsense.receiver.visits import AsScheduled
from semsense.simulate.site import SimulatedSite
from semsense.site import Site

_BEHIND_S = 0.15


class synthetic_source(Block):
    """What a site's receiver hears of simulated `scenes`: "town", "field" or "reference".

    It plays `intervals` of them from number `first`, as fast as they are taken. With none it runs
    without end by the site's clock, and skips intervals if that does not wait for it.
    """

    def __init__(
        self,
        site: str | Path | Site,
        name: str,
        seed: int = 0,
        intervals: int | None = None,
        first: int = 0,
        scenes: str | None = None,
    ) -> None:
        site = Site.load(site)
        timeline, self._receiver = timeline_of(site, name), site.number(name)
        self._simulated = SimulatedSite(site, seed, scenes, timeline)
        self._swept = timeline and AsScheduled(timeline, site.interval_s)
        self._interval_s, self._pace = Fraction(str(site.interval_s)), site.pace
        self._next, self._end = first, first + intervals if intervals else None
        self._left = np.empty(0, IQ)
        self.played, self.recorded = 0, bool(intervals)
        if not intervals:  # the first scene takes long enough to make its report late
            self._simulated.heard(self._receiver, math.floor(time.time() / site.interval_s))
        super().__init__(outputs=[IQ], batch=IQ_BATCH)

    def process(self, inputs: Streams, outputs: Streams) -> int:
        if not len(self._left):
            if self._next == self._end:
                return DONE
            expected = self._next if self.played else None
            if self._end is None and not self._due():
                return 0
            self._left, start_s = (
                self._simulated.heard(self._receiver, self._next),
                self._next * self._interval_s,
            )
            if self._swept:
                self._retune(start_s, self._next != expected)
            elif self._next != expected:
                self.add_item_tag(0, self.nitems_written(0), TIME, time_value(start_s))
            self._next += 1
        count = min(len(self._left), len(outputs[0]))
        outputs[0][:count], self._left = self._left[:count], self._left[count:]
        self.played += count
        return count

    def _retune(self, start_s: Fraction, gap: bool) -> None:
        """As a radio would, it loses the start of the interval."""
        assert self._swept
        if gap:
            self._swept.set_time(start_s)
        ((time_s, center_hz, self._left),) = self._swept.pieces(self._left)
        if time_s is not None:
            self.add_item_tag(0, self.nitems_written(0), TIME, time_value(time_s))
            self.add_item_tag(0, self.nitems_written(0), FREQ, pmt.from_double(center_hz))

    def _due(self) -> bool:
        """A radio gives an interval's samples once it is over."""
        now_s = self._pace.now_s()
        self._next = max(self._next, math.floor((now_s - _BEHIND_S) / self._interval_s) - 1)
        wait_s = (self._next + 1) * self._interval_s - now_s
        time.sleep(min(max(wait_s, 0), 0.05))
        return wait_s <= 0.05
