"""What the Qt sinks share."""

import time
from collections import deque
from typing import Any

from gnuradio.semsense._block import Block
from gnuradio.semsense._reading import from_pmt

_REDRAW_MS, _STALE_S = 500, 3.0
_WINDOW = 1100, 620


class QtSink(Block):
    """Keeps its last messages, and draws them on Qt's thread. A QApplication must exist first."""

    def __init__(self, port: str, kept: int) -> None:
        from PyQt5 import QtCore  # first, so that pyqtgraph takes the binding that GNU Radio uses

        import pyqtgraph  # isort: skip

        super().__init__()
        self._waiting: deque[Any] = deque(maxlen=kept)
        self._heard_s = time.monotonic()
        self.listen(port, self._waiting.append, raw=True)
        self.graph, self.widget = pyqtgraph, pyqtgraph.PlotWidget(background="w")
        self.widget.setMinimumSize(420, 260)
        self.widget.setTitle("waiting")
        self._timer = QtCore.QTimer(self.widget)
        self._timer.timeout.connect(self.redraw)
        self._timer.start(_REDRAW_MS)
        QtCore.QTimer.singleShot(0, self._make_room)

    def draw(self, messages: list[dict]) -> str:
        """Gives the title."""
        raise NotImplementedError

    def redraw(self) -> None:
        self._guard(self._redraw)
        if self.halted:
            self.widget.setTitle(f"stopped: {self.halted}".replace("<", "&lt;"), color="r")

    def _make_room(self) -> None:
        """Companion's window opens too small for a plot."""
        window = self.widget.window()
        window.resize(max(window.width(), _WINDOW[0]), max(window.height(), _WINDOW[1]))

    def _redraw(self) -> None:
        if messages := [from_pmt(self._waiting.popleft()) for _ in range(len(self._waiting))]:
            self._heard_s = time.monotonic()
            self.widget.setTitle(self.draw(messages), color="k")
        elif (silent_s := time.monotonic() - self._heard_s) > _STALE_S:
            self.widget.setTitle(f"nothing new for {silent_s:.0f} s", color="r")
