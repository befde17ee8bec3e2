"""A picture of what a calibration covers."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from semsense.locating.path_loss import spreading_db
from semsense.locating.prior import VARIANCE
from semsense.plots import in_metres
from semsense.survey.calibrating import Calibrated
from semsense.survey.levels import signal_db


def draw_coverage(path: Path, result: Calibrated, places_m: np.ndarray) -> None:
    calibration = result.calibration
    fixed = [r for r in calibration.receivers if r.place_m]
    shadows = calibration.shadows.unpacked if calibration.shadows else None
    x, y = np.linspace(*calibration.x_m, 120), np.linspace(*calibration.y_m, 120)
    if shadows:
        x = shadows.x_m + shadows.step_m * np.arange(shadows.values.shape[1])
        y = shadows.y_m + shadows.step_m * np.arange(len(shadows.values))
    points, hearing = np.stack(np.meshgrid(x, y), -1), np.zeros((len(y), len(x)))
    for r in fixed:
        shadow_db = shadows.values[..., r.layer] if shadows and r.layer >= 0 else 0
        hearing += r.gain_db + r.exponent * spreading_db(
            points - r.place_m, r.rise_m
        ) + shadow_db > signal_db(np.array(2.5 * r.swell_db))

    figure = Figure(figsize=(14, 6.2), layout="compressed")
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    figure.colorbar(
        left.pcolormesh(x, y, hearing, cmap="YlGnBu", vmin=0), label="fixed receivers", shrink=0.8
    )
    left.plot(*places_m[:: len(places_m) // 5000 + 1].T, ".", color="tab:orange", markersize=2)
    left.set(title="Receivers that hear the survey's transmitter, and its path")
    unmapped = shadows.values[..., VARIANCE] if shadows else np.ones_like(hearing)
    right.pcolormesh(x, y, unmapped, cmap="Greys", vmin=0.3, vmax=2.2)
    right.set(title="Error where the survey was left out; grey is not mapped")
    if len(result.errors_m):
        dots = right.scatter(
            *result.tried_m.T,
            9,
            result.errors_m,
            cmap="plasma",
            vmin=0,
            vmax=np.quantile(result.errors_m, 0.95),
        )
        figure.colorbar(dots, label="m", shrink=0.8)
    for axes in (left, right):
        in_metres(axes)
        for r in fixed:
            assert r.place_m
            axes.plot(
                *r.place_m,
                "^",
                color="red" if r.flag else "white",
                markeredgecolor="black",
                markersize=8,
            )
            if axes is right and (r.flag or len(fixed) <= 20):
                axes.annotate(
                    r.name,
                    r.place_m,
                    (5, 5),
                    textcoords="offset points",
                    fontsize=8,
                    parse_math=False,
                )
    figure.savefig(path, dpi=100, format="png")
