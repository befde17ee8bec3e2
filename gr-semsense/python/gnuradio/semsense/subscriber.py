"""Reports from the receivers."""

from pathlib import Path

from gnuradio.semsense._block import Block, Streams
from gnuradio.semsense._streams import REPORT, write_reports

from semsense.report.frame import LONGEST_BYTES
from semsense.report.sockets import Subscriber
from semsense.site import Site


class subscriber(Block):
    """Binds at once to `address`, by default the site's. With port 0, read `address` back."""

    def __init__(self, site: str | Path | Site, address: str = "") -> None:
        link = Site.load(site).link
        self._subscriber: Subscriber | None = Subscriber(address or link.bind or link.address)
        self.address = self._subscriber.address
        super().__init__(outputs=[REPORT], batch=256)

    def begin(self) -> None:
        self._subscriber = self._subscriber or Subscriber(self.address)

    def process(self, inputs: Streams, outputs: Streams) -> int:
        assert self._subscriber
        received = self._subscriber.receive(len(outputs[0]))
        if not received:
            # Empty items wake fusion, so that deadlines pass in silence too. They fill the buffer,
            # since only a full one tells a source that its readers have ended.
            outputs[0][:] = 0
            return len(outputs[0])
        # One byte stands for a frame that does not fit, so that fusion counts it as bad.
        frames = [data if 0 < len(data) <= LONGEST_BYTES else b"?" for data in received]
        return write_reports(outputs[0], [0] * len(frames), frames)

    def finish(self) -> None:
        if self._subscriber:
            self._subscriber.close()
        self._subscriber = None
