"""Emitters and tracks on a map, in a Qt window."""

from pathlib import Path
from typing import Any

import numpy as np
from gnuradio.semsense._qt import QtSink

from semsense.inputs import lay_out
from semsense.site import Site

_CIRCLE = np.append(np.exp(2j * np.pi * np.arange(49) / 48), np.nan)  # which parts it from the next
_MOST_LABELS, _FADED = 40, "78"  # the second is an opacity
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
        # Making items is slow, and holds up every Python block, so each drawing reuses these.
        self._rings = {
            colour: self._add(self.graph.PlotCurveItem(pen=colour))
            for colour in (*_COLOURS, *(own + _FADED for own in _COLOURS))
        }
        self._brushes = {colour: self.graph.mkBrush(colour) for colour in self._rings}
        self._tracks = self._add(self.graph.ScatterPlotItem(size=10, pen=None))
        self._emitters = self._add(self.graph.ScatterPlotItem(size=5, pen=None, brush="k"))
        self._masts = self._add(self.graph.ScatterPlotItem(size=12, symbol="t1", pen="k"))
        self._labels: dict[int, Any] = {}  # by track
        for name, at in list(self._receivers.items())[:_MOST_LABELS]:
            self._label(name).setPos(*at)
        self._show_receivers(site.names)

    def draw(self, messages: list[dict]) -> str:
        line = messages[-1]
        emitters, tracks = line["emitters"] or [], line["tracks"][-_MOST_LABELS:]
        self._show_receivers(line["receivers"])
        self._emitters.setData(pos=_places(emitters))
        brushes = [self._brushes[_colour(track)] for track in tracks]
        self._tracks.setData(pos=_places(tracks), brush=brushes or None)
        for colour, curve in self._rings.items():
            own = [track for track in tracks if _colour(track) == colour]
            rings = np.ravel([t["x_m"] + 1j * t["y_m"] + t["radius_m"] * _CIRCLE for t in own])
            curve.setData(rings.real, rings.imag, connect="finite")
        self._name(tracks)
        count = "Unknown" if line["emitters"] is None else f"{len(emitters)} emitters"
        return f"{count}, from {len(line['receivers'])} receivers"

    def _show_receivers(self, heard: list[str]) -> None:
        brushes = ["k" if name in heard else "w" for name in self._receivers]
        places = np.reshape(list(self._receivers.values()), (-1, 2))
        self._masts.setData(pos=places, brush=brushes or None)

    def _name(self, tracks: list[dict]) -> None:
        for gone in self._labels.keys() - {track["id"] for track in tracks}:
            self.widget.removeItem(self._labels.pop(gone))
        for track in tracks:
            if track["id"] not in self._labels:
                self._labels[track["id"]] = self._label("")
            label = self._labels[track["id"]]
            label.setText(f"{track['id']}: {track['freq_hz'] / 1e6:.3f} MHz", _colour(track))
            label.setPos(track["x_m"], track["y_m"])

    def _label(self, text: str) -> Any:
        return self._add(self.graph.TextItem(text, color="k", anchor=(0.5, -0.2)))

    def _add(self, item: Any) -> Any:
        self.widget.addItem(item)
        return item


def _colour(track: dict) -> str:
    return _COLOURS[track["id"] % len(_COLOURS)] + ("" if track["active"] else _FADED)


def _places(found: list[dict]) -> np.ndarray:
    return np.reshape([(own["x_m"], own["y_m"]) for own in found], (-1, 2))
