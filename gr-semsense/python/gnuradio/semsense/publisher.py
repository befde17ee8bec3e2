"""Reports to the fusion node."""

from pathlib import Path

from gnuradio.semsense._block import Streams
from gnuradio.semsense._site_block import SiteBlock
from gnuradio.semsense._stages import Sending
from gnuradio.semsense._streams import REPORT, read_reports

from semsense.site import Site


class publisher(SiteBlock):
    """Connects to `address`, by default the site's."""

    def __init__(self, site: str | Path | Site, name: str, address: str = "") -> None:
        self.site, self._name, self._to = Site.load(site), name, address
        self.prepare()
        super().__init__([REPORT], batch=256)

    def prepare(self) -> None:
        self._sending = Sending(self.site, self._name, self._to)

    @property
    def sent(self) -> int:
        return self._sending.publisher.sent

    def begin(self) -> None:
        self._sending.open(self.fusion_address(self._to))

    def process(self, inputs: Streams, outputs: Streams) -> int:
        self.consume(0, self._sending.send(*read_reports(inputs[0])))
        return 0

    def finish(self) -> None:
        self._sending.close(self.halted)
