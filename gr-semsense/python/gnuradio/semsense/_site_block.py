"""What a site may leave open until its flowgraph starts: whether it is live, and its port."""

import logging
import threading

from gnuradio.semsense._block import Block, built
from gnuradio.semsense._wiring import Wiring

from semsense.errors import SemsenseError
from semsense.site import Site

log = logging.getLogger("semsense.blocks")
PRIVATE = "tcp://127.0.0.1:0"  # any free port, which only this process's blocks are told
_settling = threading.Lock()


class SiteBlock(Block):
    """A block that works differently live and in replay.

    A site that names neither a mode nor a source is built live. It becomes a replay at the start,
    if all of it is in this process and every receiver is fed from a file.
    """

    site: Site
    hears = ""  # the receiver whose IQ it takes
    address = ""  # where it listens for reports

    def prepare(self) -> None:
        """Builds what depends on `site.live`. It is called again if that changes."""
        raise NotImplementedError

    def start(self) -> bool:
        # No block works until all have started, so the first can settle it for the rest.
        with _settling:
            self._guard(self._settle)
        return super().start()

    def fusion_address(self, address: str) -> str:
        """Where to send reports, given the block's own setting. Empty is the site's address."""
        if address or self.site.link.address != PRIVATE:
            return address
        for block in self._peers():
            if block.address:
                return block.address
        raise SemsenseError(
            "the site has no address, and this flowgraph no Report Subscriber; "
            "add one, or set the address of the fusion node"
        )

    def _peers(self) -> list["SiteBlock"]:
        return [b for b in built() if isinstance(b, SiteBlock) and b.site.key == self.site.key]

    def _settle(self) -> None:
        site, peers = self.site, self._peers()
        if site.mode or any(r.source for r in site.receivers) or not any(b.hears for b in peers):
            return
        wiring = Wiring()
        peers = [block for block in peers if wiring.has(block.alias())]
        recorded = {b.hears for b in peers if b.hears and wiring.recorded(b.alias())}
        if not recorded:
            return
        if obstacle := _obstacle(site, peers, recorded):
            if self.hears in recorded:
                log.warning(
                    "receiver '%s' is fed from a file, but runs live, because %s",
                    self.hears,
                    obstacle,
                )
            return
        replayed = site.replayed()
        for block in peers:
            block.site = replayed
            block.prepare()


def _obstacle(site: Site, peers: list[SiteBlock], recorded: set[str]) -> str | None:
    """Why the site cannot be taken for a replay, though these receivers play files."""
    if live := {block.hears for block in peers if block.hears} - recorded:
        return f"receiver '{min(live)}' is not"
    absent = [name for name in site.names if name not in recorded]
    if absent and site.link.address == PRIVATE:
        raise SemsenseError(
            f"receiver '{absent[0]}' has no block in this flowgraph; "
            "add one, or take it out of the site"
        )
    advice = "to play it as a recording, set the site's mode to replay"
    if absent or not any(block.address for block in peers):
        return f"part of the site is outside this flowgraph; {advice} on every host"
    if site.access or any(r.datagrams for r in site.receivers):
        return f"the site has [access] or datagrams; {advice}"
    return None
