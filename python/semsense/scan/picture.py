"""An annotated spectrogram, of one size for a recording of any length."""

from pathlib import Path

import numpy as np

from semsense.recordings import Recording
from semsense.scan.scanner import Signal

_COLUMNS = 1200
_MOST_LABELS, _MOST_BOXES = 24, 500


class Picture:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._sums = np.zeros((_COLUMNS, 1024))
        self._counts = np.zeros(_COLUMNS)
        self._bin = 0.0

    def add(self, first: int, powers: np.ndarray, hop: int) -> None:
        columns = (
            (first + hop * np.arange(1, len(powers) + 1))
            * _COLUMNS
            // (self._recording.samples + 1)
        )
        used, starts, counts = np.unique(columns, return_index=True, return_counts=True)
        self._sums[used] += np.add.reduceat(powers, starts).repeat(1024 // powers.shape[1], 1)
        self._counts[used] += counts
        self._bin = 1 / powers.shape[1]

    def save(self, path: Path, signals: list[Signal]) -> None:
        from matplotlib.figure import Figure
        from matplotlib.patches import Rectangle

        recording, rate = self._recording, self._recording.sample_rate
        filled = np.flatnonzero(self._counts)
        nearest = filled[
            np.interp(np.arange(_COLUMNS), filled, np.arange(len(filled))).round().astype(int)
        ]
        level_db = 10 * np.log10(self._sums[nearest] / self._counts[nearest, None] + 1e-30).T
        top_db = level_db.max()
        bottom_db = max(np.quantile(level_db[384:640], 0.05) - 3, top_db - 80)
        figure = Figure(figsize=(13, 6.5), layout="constrained")
        axes = figure.subplots()
        unit, scale = ("MHz", 1e6) if rate >= 2e6 else ("kHz", 1e3)
        edges = (np.array([-0.5, 0.5]) - self._bin / 2) * rate / scale
        extent = (0, recording.samples / rate, edges[0], edges[1])
        image = axes.imshow(
            level_db,
            origin="lower",
            aspect="auto",
            extent=extent,
            vmin=bottom_db,
            vmax=top_db,
            cmap="magma",
        )
        figure.colorbar(image, label="Power density (dB)", pad=0.01)
        firsts = [capture.first for capture in recording.captures]
        ranked = sorted(signals, key=lambda s: -s.energy)
        for rank, signal in enumerate(ranked[:_MOST_BOXES]):
            capture = recording.captures[np.searchsorted(firsts, signal.start_s * rate + 0.5) - 1]
            height = max(signal.bandwidth_hz, rate / 100) / scale
            low = (signal.freq_hz - (capture.center_hz or 0)) / scale - height / 2
            axes.add_patch(
                Rectangle(
                    (signal.start_s, low),
                    signal.duration_s,
                    height,
                    fill=False,
                    color="cyan",
                    linewidth=0.8,
                )
            )
            if rank < _MOST_LABELS:
                corner = signal.start_s, min(low + height, 0.92 * edges[1])
                box = {"facecolor": "black", "alpha": 0.6, "linewidth": 0, "pad": 1}
                axes.annotate(
                    signal.modulation,
                    corner,
                    (1, 3),
                    textcoords="offset points",
                    color="cyan",
                    fontsize=8,
                    parse_math=False,  # the name may be a user's
                    bbox=box,
                )
        centers = {capture.center_hz for capture in recording.captures}
        center_hz = centers.pop() if len(centers) == 1 else None
        center = f"{center_hz / 1e6:.9g} MHz" if center_hz else "the centre"
        axes.set(xlabel="Time (s)", ylabel=f"Offset from {center} ({unit})")
        axes.set_title(recording.path.name, parse_math=False)
        figure.savefig(path, dpi=110)
