"""Reports to emitters."""

import atexit
import logging
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import pmt
from gnuradio.semsense._block import DONE, Streams
from gnuradio.semsense._granting import Granting
from gnuradio.semsense._site_block import SiteBlock
from gnuradio.semsense._streams import REPORT, read_frames

from semsense.access.node import AccessNode
from semsense.files import check_apart, when_exists
from semsense.fusion.node import FusionNode
from semsense.fusion.output import Outputs
from semsense.fusion.report_log import LogWriter
from semsense.fusion.stalls import Stalls
from semsense.fusion.text import describe
from semsense.history.keeper import Keeper
from semsense.inputs import files_read
from semsense.site import Site
from semsense.values import Line, Result, seconds_of

if TYPE_CHECKING:
    from semsense.dashboard.board import Board
    from semsense.dashboard.server import Dashboard

log = logging.getLogger("semsense.blocks")
_STEP_S = 0.2
_LOOK_S = 0.15  # between two looks at the reports, beyond which a simulated town waits


class fusion(SiteBlock):
    """Collects, decodes, locates and tracks. In replay it ends the flowgraph after the last interval.

    Each interval goes to the message port `emitters` as a dict, to the file `out` as a JSON line
    ("-" is standard output), to the terminal if `show`, and in a list of `Result` to each of `listeners`.
    It keeps the site's history, or the one in `history`, and raises the site's alerts.
    For a site with [access] it also has the ports of `spectrum_access`, but for `channels`.
    """

    def __init__(
        self,
        site: str | Path | Site,
        out: str | Path = "",
        overwrite: bool = False,
        show: bool = False,
        transmissions: str | Path = "",
        geojson: str | Path = "",
        report_log: str | Path = "",
        append: bool = False,
        dashboard: str = "",
        history: str | Path = "",
    ) -> None:
        self.site = Site.load(site)
        exists = when_exists(overwrite, append)
        self.history = Path(history) if history else self.site.history_file
        written = out, transmissions, geojson, report_log, self.history
        check_apart((Path(path) for path in written if path), files_read(self.site))
        self._outputs = Outputs(self.site, out, transmissions, geojson, exists)
        self._log = LogWriter(Path(report_log), self.site, exists) if report_log else None
        access = AccessNode(self.site) if self.site.access else None
        self._brief: Path | None = None  # stands in for a history, for the dashboard
        self._fusing = threading.Lock()
        self._make_node(access)
        self._show, self._epoch_s = show, time.time() - time.monotonic()
        self.listeners: list[Callable[[list[Result]], None]] = []
        self._served: list[Dashboard] = []
        self.intervals = 0
        self._stalls = Stalls()
        super().__init__([REPORT], batch=256)
        self.message_port_register_out(pmt.intern("emitters"))
        if dashboard:
            print(f"semsense: the dashboard is at {self.serve(dashboard).url}", file=sys.stderr)
        self._granting = None
        if access:
            self._granting = Granting(self, access.scheduler, self.site.live, self.site.pace.now_s)
            access.on_decision = self._granting.announce

    def prepare(self) -> None:
        """The site has turned out to be a replay. One with [access] never does."""
        self._keeper.close()
        self._make_node(None)
        for dashboard in self._served:
            dashboard.board = self._board()

    def _make_node(self, access: AccessNode | None) -> None:
        self.node = FusionNode(self.site, self._log, access)
        self._keeper = Keeper(self.site, self.node.interpreter, self.history)
        if self._brief:
            self._keeper.keep_briefly(self._brief)
        self.node.interpreter.count_from(self._outputs.last_number)
        self.dropped = self.node.dropped

    def serve(self, address: str = "127.0.0.1", tiles: str = "") -> "Dashboard":
        """Starts the dashboard, which then runs until it is closed or the process ends."""
        from semsense.dashboard.server import Dashboard

        if not (self.history or self._brief):
            folder = tempfile.mkdtemp(prefix="semsense-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            self._brief = Path(folder, "history.sqlite")
            with self._fusing:
                self._keeper.keep_briefly(self._brief)
        self._served.append(Dashboard(self._board(), address, tiles))
        return self._served[-1]

    def _board(self) -> "Board":
        from semsense.dashboard.board import LiveBoard

        path = self.history or self._brief
        assert path
        board = LiveBoard(path, self.site, self.node, temporary=not self.history)
        self.listeners.append(board.offer)
        return board

    def process(self, inputs: Streams, outputs: Streams) -> int:
        frames, dropped, caught_up_s = read_frames(inputs[0])
        for reason, count in dropped:
            self.node.dropped.add(reason, count)
        now_s = self.site.pace.now_s()
        self.site.pace.hold(self, now_s + _LOOK_S)
        if abs(step_s := now_s - self.site.pace.steady_s() - self._epoch_s) > _STEP_S:
            self._epoch_s += step_s
            self.node.gate.clocks.step(step_s, now_s)
        behind_s = self._stalls.behind_s(caught_up_s, time.monotonic())
        with self._fusing:
            for results in self.node.push(frames, now_s, behind_s):
                self._emit(results)
        self.consume(0, len(inputs[0]))
        return DONE if self.node.finished else 0

    def finish(self) -> None:
        self.site.pace.release(self)
        try:
            self._emit(self.node.flush(self.site.pace.now_s()) + self.node.finish())
        finally:
            with ExitStack() as closing:  # each, even if another fails
                for part in filter(None, (self._keeper, self._outputs, self._log, self._granting)):
                    closing.callback(part.close)
        if self.dropped:
            log.warning(
                "dropped frames: %s", ", ".join(f"{n} {why}" for why, n in self.dropped.items())
            )

    def _emit(self, results: list[Result]) -> None:
        if not results:
            return
        results = self._keeper.add(results)
        self._outputs.add(results)
        if self._show:
            print("\n".join(describe(r, len(self.site.receivers)) for r in results), flush=True)
        if self.heard("emitters"):
            self.post("emitters", [self._message(result.to_dict()) for result in results])
        for listener in self.listeners:
            listener(results)
        self.intervals += len(results)

    def _message(self, line: Line) -> Line:
        """With times as numbers: PMT keeps every string that it has ever seen."""
        tracks = [
            track | {key: seconds_of(track[key]) for key in ("first_seen", "last_seen")}
            for track in line["tracks"]
        ]
        return line | {"time": line["interval"] * self.site.interval_s, "tracks": tracks}
