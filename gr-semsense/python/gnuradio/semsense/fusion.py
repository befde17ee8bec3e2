"""Reports to emitters."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import pmt
from gnuradio.semsense._block import DONE, Block, Streams
from gnuradio.semsense._granting import Granting
from gnuradio.semsense._streams import REPORT, read_reports

from semsense.fusion.node import FusionNode, Result
from semsense.fusion.output import JsonLines, Line, describe, to_lines
from semsense.site import Site

log = logging.getLogger("semsense.blocks")


class fusion(Block):
    """Collects, decodes and locates. In replay it ends the flowgraph after the last interval.

    Each interval goes to the message port `emitters` as a dict, to the file `out` as a JSON line
    ("-" is standard output), to the terminal if `show`, and in a list to each of `listeners`.
    For a site with [access] it also has the ports of `spectrum_access`, but for `channels`.
    """

    def __init__(
        self,
        site: str | Path | Site,
        out: str | Path = "",
        overwrite: bool = False,
        show: bool = False,
    ) -> None:
        self._site = Site.load(site)
        self._file = JsonLines(out, overwrite) if out else None
        self._node = FusionNode(self._site)
        self._show = show
        self.listeners: list[Callable[[list[Line]], None]] = []
        self.dropped = self._node.gate.dropped
        self.intervals = 0
        super().__init__([REPORT], batch=256)
        self.message_port_register_out(pmt.intern("emitters"))
        self._granting = None
        if self._node.access:
            granting = self._granting = Granting(self, self._node.access.scheduler, self._site.live)
            self._node.on_decision = lambda state, decision: granting.announce(state.slot, decision)

    def process(self, inputs: Streams, outputs: Streams) -> int:
        _, frames = read_reports(inputs[0])
        for results in self._node.push(filter(None, frames), time.time()):
            self._emit(results)
        self.consume(0, len(frames))
        return DONE if self._node.finished else 0

    def finish(self) -> None:
        self._emit(self._node.flush())
        if self._file:
            self._file.close()
        if self._granting:
            self._granting.close()
        if self.dropped:
            log.warning(
                "dropped frames: %s", ", ".join(f"{n} {why}" for why, n in self.dropped.items())
            )

    def _emit(self, results: list[Result]) -> None:
        if not results:
            return
        lines = to_lines(results, self._site.interval_s)
        if self._file:
            self._file.write(lines)
        if self._show:
            print(
                "\n".join(describe(line, len(self._site.receivers)) for line in lines), flush=True
            )
        if self.heard("emitters"):
            # As a number: PMT keeps every string that it has ever seen.
            self.post(
                "emitters",
                [line | {"time": line["interval"] * self._site.interval_s} for line in lines],
            )
        for listener in self.listeners:
            listener(lines)
        self.intervals += len(lines)
