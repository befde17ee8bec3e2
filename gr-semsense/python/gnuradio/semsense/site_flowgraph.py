"""The flowgraph that the commands run: any of a site's roles, from the blocks that GRC shows."""

from collections.abc import Sequence
from pathlib import Path

from gnuradio import gr
from gnuradio.semsense.fusion import fusion
from gnuradio.semsense.receiver import receiver
from gnuradio.semsense.site_source import site_source
from gnuradio.semsense.subscriber import subscriber

from semsense.receiver.sources import check_together, open_source
from semsense.site import Site


class site_flowgraph(gr.top_block):
    """The receivers `names` (by default all), and the fusion block `node` if one is given."""

    def __init__(
        self,
        site: str | Path | Site,
        node: fusion | None = None,
        names: Sequence[str] | None = None,
        erasure: float = 0.0,
        seed: int = 0,
    ) -> None:
        super().__init__("semsense")
        site = Site.load(site)
        names = site.names if names is None else names
        opened = {name: open_source(site, name) for name in names}
        if opened:
            check_together(opened, site.interval_s)
        self.sources = [site_source(site, name) for name in names]
        self.samples = sum(source.samples(site.interval_s) for source in opened.values())
        address = ""
        if node:
            # With every role here no agreed port is needed, and several runs can share a host.
            listener = subscriber(site, "tcp://127.0.0.1:0" if names else "")
            self.connect(listener, node)
            self.address = address = listener.address
        self.receivers = [receiver(site, name, address, erasure, seed) for name in names]
        for source, block in zip(self.sources, self.receivers, strict=True):
            self.connect(source, block)

    @property
    def played(self) -> int:
        """Samples so far, out of `samples`."""
        return sum(source.played for source in self.sources)
