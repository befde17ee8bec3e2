"""Emitters and tracks on a map, in a Qt window."""

from pathlib import Path

import numpy as np
from gnuradio.semsense._qt import QtSink

from semsense.inputs import lay_out
from semsense.site import Site

_CIRCLE = np.exp(2j * np.pi * np.arange(49) / 48)
_COLOURS = "#1f63b5", "#c2410c", "#15803d", "#a21caf", "#0e7490", "#b91c1c", "#6d28d9", "#854d0e"


class emitter_map(QtSink):
    """Takes the fusion block's `emitters`. Put its `widget` in a window."""

    def __init__(self, site: str | Path | Site) -> None:
        site = Site.load(site)
        super().__init__("emitters", 1)
        layout = lay_out(site)
        self._receivers = {
            name: at
            for name, at, placed in zip(site.names, layout.positions_m, layout.placed, strict=True)
            if placed
        }
        self.widget.setAspectLocked()
        self.widget.setLabels(bottom="x (m)", left="y (m)")
        self.widget.setRange(xRange=layout.bounds_m[0], yRange=layout.bounds_m[1])
        self._show_receivers(site.names)

    def draw(self, messages: list[dict]) -> str:
        line = messages[-1]
        self.widget.clear()
        self._show_receivers(line["receivers"])
        for emitter in line["emitters"] or ():
            self.widget.plot(
                [emitter["x_m"]], [emitter["y_m"]], symbol="o", symbolSize=5, symbolBrush="k"
            )
        for track in line["tracks"][-40:]:
            colour = self.graph.mkColor(_COLOURS[track["id"] % len(_COLOURS)])
            colour.setAlpha(255 if track["active"] else 120)
            ring = track["x_m"] + 1j * track["y_m"] + track["radius_m"] * _CIRCLE
            self.widget.plot(ring.real, ring.imag, pen=colour)
            self.widget.plot(
                [track["x_m"]], [track["y_m"]], symbol="o", symbolBrush=colour, symbolPen=None
            )
            self._label(
                f"{track['id']}: {track['freq_hz'] / 1e6:.3f} MHz",
                track["x_m"],
                track["y_m"],
                colour,
            )
        count = "Unknown" if line["emitters"] is None else f"{len(line['emitters'])} emitters"
        return f"{count}, from {len(line['receivers'])} receivers"

    def _show_receivers(self, heard: list[str]) -> None:
        brushes = ["k" if name in heard else "w" for name in self._receivers]
        x, y = np.reshape(list(self._receivers.values()), (-1, 2)).T
        self.widget.plot(
            x, y, pen=None, symbol="t1", symbolSize=12, symbolBrush=brushes, symbolPen="k"
        )
        for name, at in list(self._receivers.items())[:40]:
            self._label(name, at[0], at[1], "k")

    def _label(self, text: str, x_m: float, y_m: float, colour: object) -> None:
        label = self.graph.TextItem(text, color=colour, anchor=(0.5, -0.2))
        label.setPos(x_m, y_m)
        self.widget.addItem(label)
