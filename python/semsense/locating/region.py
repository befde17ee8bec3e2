"""The smallest region that holds an emitter nine times in ten."""

import contourpy
import numpy as np
from scipy.special import ndtr

from semsense.locating.arrivals import NO_ARRIVALS
from semsense.locating.likelihood import Readings
from semsense.locating.locator import posterior
from semsense.locating.prior import Prior
from semsense.values import Region

_PIXELS, _FINE = 56, 200  # on each axis; the steps in which their spacing is worked out
_DRAWN_SHARE = 0.98  # of the posterior, which the grid covers
_BLUR = 0.4  # of a cell's side; it rounds the cells' corners
_CORNERS = 40  # of a ring, at most twice this


def likely_region(
    prior: Prior, receivers_m: np.ndarray, readings: Readings, arrivals: np.ndarray = NO_ARRIVALS
) -> Region:
    """Of one emitter, whose readings are each [receivers]."""
    if not (len(arrivals) or np.isfinite(readings.snr_db + receivers_m[:, 0]).any()):
        return []
    places, sides, mass, share = posterior(prior, receivers_m, readings, arrivals)
    drawn = mass / sides.prod(1) >= _level(mass / sides.prod(1), mass, _DRAWN_SHARE)
    low, high = (places - 1.5 * sides)[drawn].min(0), (places + 1.5 * sides)[drawn].max(0)
    x_m, y_m = (_edges(low[k], high[k], places[:, k], mass) for k in range(2))
    across, up = (
        np.diff(ndtr((edges - places[:, k, None]) / (_BLUR * sides[:, k, None])))
        for k, edges in enumerate((x_m, y_m))
    )
    grid = up.T @ (mass[:, None] * across)
    density = grid / np.outer(np.diff(y_m), np.diff(x_m))
    contours = contourpy.contour_generator(
        (x_m[1:] + x_m[:-1]) / 2, (y_m[1:] + y_m[:-1]) / 2, density, fill_type="OuterOffset"
    )
    middle, level, polygons = mass @ places, _level(density.ravel(), grid.ravel(), share), []
    for points, offsets in zip(*contours.filled(level, np.inf), strict=True):
        scaled = middle + (np.asarray(points) - middle) * prior.radius_scale
        polygons.append(
            [
                _thinned(ring, prior.decimals - 1)
                for ring in np.split(scaled, np.asarray(offsets)[1:-1])
            ]
        )
    return polygons


def _edges(low: float, high: float, centres: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Of pixels on one axis, closer where the mass is: a region may have a sharp part and a far one."""
    even = np.linspace(0, 1, _FINE)
    at = low + (high - low) * even
    held = np.histogram(centres, _FINE - 1, (low, high), weights=mass)[0].cumsum()
    return np.interp(np.linspace(0, 2, _PIXELS + 1), even + np.r_[0, held / held[-1]], at)


def _level(density: np.ndarray, mass: np.ndarray, share: float) -> float:
    """The density above which this share of the mass lies."""
    order = np.argsort(-density)
    return float(density[order[min(np.searchsorted(mass[order].cumsum(), share), len(order) - 1)]])


def _thinned(ring: np.ndarray, decimals: int) -> list[tuple[float, float]]:
    kept = ring[: -1 : max(len(ring) // _CORNERS, 1)].round(decimals).tolist()
    return [(x_m, y_m) for x_m, y_m in (*kept, kept[0])]
