"""Maps of each receiver's shadows, as Gaussian processes over the transmitter's place."""

from collections.abc import Sequence

import numpy as np
import scipy

from semsense.locating.path_loss import PathLoss
from semsense.locating.prior import ANY_RECEIVER, LOG_PRIOR, VARIANCE, ShadowMap
from semsense.survey.texture import Observed, Texture

_MOST_SPOTS, _MOST_POINTS = 1000, 16_000  # these bound the cost, whatever the survey's size
# Lengths, in sides of the survey: a spot's at least, a map's grain, how far from the survey a map is
# surer, how far emitters are likelier, and the map's faded edge.
_SPOT, _GRAIN, _SURE, _WALKED, _FADE = 0.0056, 0.02, 0.05, 0.1, 0.09
_LIKELIER = 1.2  # the power of the survey's density that a place's prior goes by
_SURE_NOISE = 0.3  # of a spot's variance
# Of the variance that a map explains; with more, odd readings are placed off the map.
_TRUSTED = 0.5
_READING = 0.15  # added to a reading's variance, so that one sharp one does not speak for its spot


class Spots:
    """The survey's places, merged into few enough squares. `places` are in sides of the survey."""

    def __init__(self, places_m: np.ndarray, side_m: float) -> None:
        self.side_m, places, square = side_m, places_m / side_m, _SPOT
        while True:
            squares = np.floor((places - places.min(0)) / square) @ (1, 1j)
            _, self.of, self.counts = np.unique(squares, return_inverse=True, return_counts=True)
            if len(self.counts) <= _MOST_SPOTS:
                break
            square *= 1.25
        self.places = np.stack([self.total(c) for c in places.T], 1) / self.counts[:, None]

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of, values, len(self.counts))

    def observe(self, rows: np.ndarray, fit: PathLoss) -> Observed:
        """`rows` are the survey's samples that the fit had."""
        weights = 1 / (_READING + 1 / (fit.precision * fit.shadowing_db**2))
        total, weighted, counts = (
            np.bincount(self.of[rows], values, len(self.counts))
            for values in (weights, weights * fit.residual_db, None)
        )
        used = np.flatnonzero(total > 0.05)
        noise = np.maximum(1 / total[used] - _READING / counts[used], 0)
        values = weighted[used] / total[used] / fit.shadowing_db
        return Observed(used, values, noise, counts[used], fit.shadowing_db)


def draw_maps(
    bounds_m: np.ndarray,
    spots: Spots,
    receivers_m: np.ndarray,
    versions: Sequence[Sequence[Observed]],
    texture: Texture,
) -> list[ShadowMap]:
    """A map for each version of the receivers' observations. Together they cost little more than one."""
    bounds = bounds_m / spots.side_m
    sides = bounds[:, 1] - bounds[:, 0]
    step = float(max(np.sqrt(sides.prod() / _MOST_POINTS), sides.max() / 1000))
    x, y = (low + step * np.arange(np.ceil((high - low) / step - 1e-3) + 1) for low, high in bounds)
    points = np.stack(np.meshgrid(x, y), -1).reshape(-1, 2)
    values = np.zeros((len(versions), len(points), len(receivers_m) + 3), np.float32)
    among, across = (texture.near_between(a, spots.places) for a in (spots.places, points))
    # Wide shadows change slowly, so every third point each way will do for them.
    sparse = np.stack(np.meshgrid(x[::3], y[::3]), -1)
    for r, receiver in enumerate(receivers_m / spots.side_m):
        at = spots.places - receiver
        kernel = among + texture.wide_between(at, at) + texture.narrow_between(at, at)
        weights = np.zeros((len(kernel), len(versions)), np.float32)
        for v, own in enumerate(version[r] for version in versions):
            if len(own.used):
                covariance = kernel[own.used][:, own.used]
                covariance.flat[:: len(covariance) + 1] += own.variance(texture)
                factor = scipy.linalg.cho_factor(covariance, check_finite=False)
                solved = scipy.linalg.cho_solve(factor, own.values.astype(np.float32))
                weights[own.used, v] = solved * own.scale_db
        wide = texture.wide_between(sparse.reshape(-1, 2) - receiver, at) @ weights
        wide = _fill(wide.T.reshape(-1, *sparse.shape[:2]), len(y), len(x))
        fine = (across + texture.narrow_between(points - receiver, at)) @ weights
        values[..., r] = fine.T + wide.reshape(len(versions), -1)

    maps = []
    edge = np.minimum(points - bounds[:, 0], bounds[:, 1] - points).min(1)
    for version, layers in zip(versions, values, strict=True):
        walked = np.unique(np.concatenate([own.used for own in version]))
        layers[:, ANY_RECEIVER] = layers[:, :ANY_RECEIVER].mean(1)
        explained = _explained(spots.places[walked], sparse, texture)
        layers[:, VARIANCE] = -_fill(explained[None], len(y), len(x)).ravel()
        # People and their radios go where the survey could.
        edges = [np.append(axis, axis[-1] + step) - step / 2 for axis in (y, x)]
        density = np.histogramdd(spots.places[walked, ::-1], edges)[0]
        density = scipy.ndimage.gaussian_filter(density, _WALKED / step)
        layers[:, LOG_PRIOR] = (
            _LIKELIER * np.log1p(density * 2 * np.pi * (_WALKED / step) ** 2).ravel()
        )
        layers *= (edge / _FADE).clip(0, 1)[:, None]
        layers[:, VARIANCE] = 1 + _TRUSTED * layers[:, VARIANCE]
        x_m, y_m, step_m, grain_m = (spots.side_m * v for v in (x[0], y[0], step, _GRAIN))
        maps.append(ShadowMap(x_m, y_m, step_m, layers.reshape(len(y), len(x), -1), grain_m))
    return maps


def _explained(walked: np.ndarray, points: np.ndarray, texture: Texture) -> np.ndarray:
    """About the share of the variance that the survey removes, at each point. One serves all receivers."""
    mapped = texture.near + texture.wide + texture.narrow
    plain = Texture(near=1, near_reach=_SURE)
    among = plain.near_between(walked, walked) + np.eye(len(walked), dtype="f") * _SURE_NOISE
    across = plain.near_between(walked, points.reshape(-1, 2))
    white = scipy.linalg.solve_triangular(scipy.linalg.cholesky(among, True), across, lower=True)
    return (white**2).sum(0).reshape(points.shape[:2]) * mapped / (mapped + texture.unmapped)


def _fill(sparse: np.ndarray, rows: int, columns: int) -> np.ndarray:
    return scipy.ndimage.affine_transform(
        sparse, [1, 1 / 3, 1 / 3], 0, (len(sparse), rows, columns), order=1, mode="nearest"
    )
