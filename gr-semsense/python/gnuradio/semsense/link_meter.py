"""A link's throughput, delay, loss or harm to primaries, in a Qt window."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from gnuradio.semsense._qt import QtSink

from semsense.errors import SemsenseError

_COLOURS = (34, 130, 180), (200, 80, 40)
_KEPT = 20_000  # messages


class Curve(NamedTuple):
    """The growth of the sum of some counts, over that of another."""

    label: str  # with a place for the latest value
    tops: tuple[str, ...]
    bottom: str
    scale: float


METERS = {
    "throughput": [Curve("Throughput: {:.1f} kbit/s", ("bytes",), "time_s", 8e-3)],
    "delay": [Curve("Mean delay: {:.0f} ms", ("delay_s",), "packets", 1e3)],
    "loss": [
        Curve("Frames sent again: {:.1f} %", ("retries",), "frames", 100),
        Curve("packets lost: {:.1f} %", ("refused", "expired"), "packets", 100),
    ],
    "harm": [Curve("Primary airtime hit: {:.2f} %", ("hit_s",), "primary_s", 100)],
}
_SOURCES = {"loss": "a transmitter", "harm": "the simulated air"}


class link_meter(QtSink):
    """Takes `stats`: a receiver's for throughput or delay, a transmitter's for loss, the air's for harm.

    Each point is over the `average_s` before it, in the stream's own time.
    """

    def __init__(self, shows: str, shown_s: float = 30.0, average_s: float = 2.0) -> None:
        if shows not in METERS or not 0 < average_s <= shown_s <= 3600:
            raise SemsenseError(
                f"a meter shows {', '.join(METERS)}, for up to 3,600 s and no less than it averages"
            )
        super().__init__("stats", _KEPT)
        self._shows, self._shown_s, self._average_s = shows, shown_s, average_s
        self._counts: deque[dict[str, float]] = deque(maxlen=_KEPT)
        self._lines = [self.widget.plot(pen=self.graph.mkPen(c, width=1)) for c in _COLOURS]
        self.widget.setMinimumSize(300, 110)
        self.widget.getAxis("left").setWidth(48)  # so that meters above one another line up
        self.widget.getAxis("bottom").tickStrings = lambda ticks, *_: [f"{t:g} s" for t in ticks]
        self.widget.setXRange(-shown_s, 0)

    def draw(self, messages: list[dict]) -> str:
        curves = METERS[self._shows]
        keys = {"time_s"}.union(*({curve.bottom, *curve.tops} for curve in curves))
        if not all(isinstance(message, dict) and keys <= message.keys() for message in messages):
            source = _SOURCES.get(self._shows, "a receiver")
            raise SemsenseError(f"a meter of {self._shows} needs the stats of {source}")
        self._counts += messages
        while self._counts[0]["time_s"] < messages[-1]["time_s"] - self._shown_s - self._average_s:
            self._counts.popleft()
        counts = {key: np.array([row[key] for row in self._counts], float) for key in keys}
        ago_s = counts["time_s"] - counts["time_s"][-1]
        before = np.searchsorted(ago_s, ago_s - self._average_s)
        titles = []
        for curve, line, colour in zip(curves, self._lines, _COLOURS, strict=False):
            top, bottom = np.sum([counts[key] for key in curve.tops], 0), counts[curve.bottom]
            grown = bottom - bottom[before]
            # With nothing to divide by, the value is unknown, and the line has a gap.
            values = curve.scale * (top - top[before]) / np.where(grown > 0, grown, np.nan)
            known = np.isfinite(values)
            line.setData(*((ago_s, values) if known.any() else ([], [])), connect="finite")
            text = curve.label.format(values[-1]) if known[-1] else curve.label.split("{")[0] + "?"
            titles.append(f"<span style='color: rgb{colour}'>{text}</span>")
        top = _round_up(max(line.dataBounds(1)[1] or 0 for line in self._lines))
        self.widget.setYRange(0, top, padding=0.3)
        self.widget.getAxis("left").setTicks([[(0, "0"), (top, f"{top:g}")]])
        return ", ".join(titles)


def _round_up(value: float) -> float:
    """To one digit, and to 1 at least."""
    unit = 10 ** math.floor(math.log10(max(value, 1)))
    return max(math.ceil(value / unit), 1) * unit
