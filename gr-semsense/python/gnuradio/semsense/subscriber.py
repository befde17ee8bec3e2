"""Reports from the receivers."""

import time
from pathlib import Path

from gnuradio.semsense._block import Streams
from gnuradio.semsense._site_block import SiteBlock
from gnuradio.semsense._streams import CAUGHT_UP, DROPPED, REPORT, write_reports

from semsense.report.subscriber import Subscriber
from semsense.site import Site

_TICK_S = 0.015


class subscriber(SiteBlock):
    """Binds at once to `address`, by default the site's. With port 0, read `address` back."""

    def __init__(self, site: str | Path | Site, address: str = "") -> None:
        self.site = Site.load(site)
        self._subscriber: Subscriber | None = Subscriber(self.site, address)
        self.address = self._subscriber.address
        self._told_s = 0.0
        super().__init__(outputs=[REPORT], batch=256)

    def prepare(self) -> None:
        self.finish()
        self.begin()

    def begin(self) -> None:
        self._subscriber = self._subscriber or Subscriber(self.site, self.address)

    def process(self, inputs: Streams, outputs: Streams) -> int:
        assert self._subscriber
        dropped = self._subscriber.dropped
        if dropped and time.monotonic() - self._told_s > _TICK_S:
            self._told_s, (reason, count) = time.monotonic(), dropped.popitem()
            return write_reports(outputs[0], [count], [DROPPED + reason.encode()]) if count else 0
        room = len(outputs[0])
        received = self._subscriber.receive(room)
        numbers, idle = [0] * len(received), not received
        if 2 * len(received) < room:  # neither of its sockets used up its half
            numbers.append(time.monotonic_ns() // 1000)
            received.append(CAUGHT_UP)
        written = write_reports(outputs[0], numbers, received)
        if idle:
            # Empty items fill the buffer, since only a full one tells a source that its readers have ended.
            outputs[0][written:] = 0
        return room if idle else written

    def finish(self) -> None:
        if self._subscriber:
            self._subscriber.close()
        self._subscriber = None
