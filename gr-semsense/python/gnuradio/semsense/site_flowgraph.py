"""The flowgraph that the commands run: any of a site's roles, from the blocks that GRC shows."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gnuradio import gr, semsense

from semsense.inputs import require_positions
from semsense.inputs.sources import check_together, open_source
from semsense.site import Site
from semsense.site.pace import Pace

if TYPE_CHECKING:  # a receiver's process need not load it
    from gnuradio.semsense.fusion import fusion


class site_flowgraph(gr.top_block):
    """The receivers `names` (by default all), and the fusion block `node` if one is given.

    If `local`, as with both by default, every role is on this host: no agreed port or key is needed.
    Without a `node`, a local flowgraph's receivers send to `address`.
    """

    def __init__(
        self,
        site: str | Path | Site,
        node: "fusion | None" = None,
        names: Sequence[str] | None = None,
        erasure: float = 0.0,
        seed: int = 0,
        local: bool | None = None,
        address: str = "",
    ) -> None:
        super().__init__("semsense")
        site = Site.load(site)
        names = site.names if names is None else names
        local = bool(node and names) if local is None else local
        here = site.names if local and not names else names
        opened = {name: open_source(site, name) for name in here}
        if opened and not address:
            check_together(opened, site.interval_s)
        self.samples = sum(source.samples(site.interval_s) for source in opened.values())
        if local:
            require_positions(site, list(here))
            site = site.on_loopback()
        if node and site.live and all(r.synthetic and r.name in names for r in site.receivers):
            site.memo[Pace] = node.site.pace
            site.pace.wait_for_roles()
        if node:
            listener = semsense.subscriber(site, "tcp://127.0.0.1:0" if local else "")
            self.connect(listener, node)
            self.address = address = listener.address
        self.sources = [semsense.site_source(site, name) for name in names]
        self.receivers = [semsense.receiver(site, name, address, erasure, seed) for name in names]
        for source, block in zip(self.sources, self.receivers, strict=True):
            self.connect(source, block)

    @property
    def played(self) -> int:
        """Samples so far, out of `samples`."""
        return sum(source.played for source in self.sources)
