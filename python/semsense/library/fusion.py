"""The fusion node as a library: frames in, results out, by no clock but the reports' own."""

from collections.abc import Iterable
from pathlib import Path

from semsense.access.node import AccessNode
from semsense.errors import SemsenseError
from semsense.fusion.node import FusionNode
from semsense.fusion.transmissions import Transmissions
from semsense.site import Site
from semsense.values import Result, Transmission


class Fusion:
    """A site's fusion node. It needs no GNU Radio, file or socket.

    An interval's result comes once every receiver has reported it, passed it or finished.
    """

    def __init__(self, site: Site | str | Path) -> None:
        self.site = Site.load(site).replayed()
        self._node = FusionNode(
            self.site, access=AccessNode(self.site) if self.site.access else None
        )

    def push(self, reports: Iterable[bytes] | bytes) -> list[Result]:
        """Takes frames from any receivers, each receiver's in order. Gives the results that they complete."""
        frames = [reports] if isinstance(reports, bytes) else list(reports)
        if not all(isinstance(frame, bytes | bytearray) for frame in frames):
            raise SemsenseError("reports are a list of bytes, as Receiver.push gives them")
        return self._results(self._node.push(map(bytes, frames), 0.0))

    def finish(self) -> list[Result]:
        """The results of the intervals that still wait for some receiver."""
        self._node.stop_waiting()
        return self.push([])

    @property
    def dropped(self) -> dict[str, int]:
        """How many frames could not be used, by reason."""
        return dict(self._node.dropped)

    def _results(self, batches: Iterable[list[Result]]) -> list[Result]:
        return [result for batch in (*batches, self._node.flush(0.0)) for result in batch]


def transmissions(site: Site | str | Path, results: Iterable[Result]) -> list[Transmission]:
    """Each over or message in a site's results, in order of its start."""
    log = Transmissions(Site.load(site).interval_s)
    return sorted(log.follow(results) + log.under_way(), key=lambda found: found.start)
