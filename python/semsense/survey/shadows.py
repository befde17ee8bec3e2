"""Maps of each receiver's shadows, as Gaussian processes over the transmitter's place."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy

from semsense.locating.path_loss import PathLoss
from semsense.locating.prior import ANY_RECEIVER, LOG_PRIOR, VARIANCE, ShadowMap

_MOST_SPOTS, _MOST_POINTS = 1000, 16_000  # these bound the cost, whatever the survey's size
_NEAR_M, _FAR_M = 40.0, 300.0
# Shares of what can be mapped: near and far shadows, and those along a bearing from the receiver.
_NEAR, _FAR, _BEARING = 0.3, 0.25, 0.45
_ANGLE, _LOG_RANGE = 0.3, 1.1
_WALKED_M = 220.0
_FADE_M = 200.0
_TRUSTED = (
    0.4  # of the variance that a map explains; with more, odd readings are placed off the map
)


class Texture(NamedTuple):
    stretch: float  # of the two distances
    unmapped: float  # the share of the variance that differs even between close places


class Spots:
    """The survey's places, merged into few enough squares."""

    def __init__(self, places_m: np.ndarray) -> None:
        side_m = 12.0
        while True:
            squares = np.floor(places_m / side_m) @ (1, 1j)
            _, self.of, self.counts = np.unique(squares, return_inverse=True, return_counts=True)
            if len(self.counts) <= _MOST_SPOTS:
                break
            side_m *= 1.25
        self.places_m = np.stack([self.total(c) for c in places_m.T], 1) / self.counts[:, None]

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of, values, len(self.counts))


class Observed(NamedTuple):
    """One receiver's shadows at the spots, in units of its shadowing."""

    used: np.ndarray  # which spots
    values: np.ndarray
    noise: np.ndarray
    counts: np.ndarray
    scale_db: float

    @classmethod
    def of(cls, spots: Spots, rows: np.ndarray, fit: PathLoss) -> "Observed":
        """`rows` are the survey's samples that the fit had."""
        # Capped, so that one sharp reading does not speak for a whole spot.
        weights = 1 / (0.15 + 1 / (fit.precision * fit.shadowing_db**2))
        total, weighted, counts = (
            np.bincount(spots.of[rows], values, len(spots.counts))
            for values in (weights, weights * fit.residual_db, None)
        )
        used = np.flatnonzero(total > 0.05)
        values = weighted[used] / total[used] / fit.shadowing_db
        return cls(
            used, values, 1 / total[used] - 0.15 / counts[used], counts[used], fit.shadowing_db
        )

    def covariance(self, kernel: np.ndarray, texture: Texture) -> np.ndarray:
        matrix = kernel[self.used][:, self.used] * np.float32(1 - texture.unmapped)
        own = self.noise + texture.unmapped * (1 + 1 / self.counts) / 2
        matrix.flat[:: len(matrix) + 1] += own
        return matrix


def choose_texture(spots: Spots, receivers_m: np.ndarray, observed: Sequence[Observed]) -> Texture:
    """The likeliest, for the few receivers that heard most."""
    best = np.argsort([(1 / (1 + o.noise)).sum() for o in observed])[-4:]
    scores: dict[Texture, float] = {}
    for stretch, r in product((0.3, 0.8, 2), best):
        kernel = _kernel(spots.places_m, spots.places_m, stretch, receivers_m[r])
        for texture in (Texture(stretch, unmapped) for unmapped in (0.05, 0.18, 0.55, 0.95)):
            root = scipy.linalg.cholesky(observed[r].covariance(kernel, texture), True)
            white = scipy.linalg.solve_triangular(root, observed[r].values, lower=True)
            scores[texture] = (
                scores.get(texture, 0) + white @ white / 2 + np.log(root.diagonal()).sum()
            )
    return min(scores, key=scores.__getitem__)


def draw_maps(
    bounds_m: np.ndarray,
    spots: Spots,
    receivers_m: np.ndarray,
    versions: Sequence[Sequence[Observed]],
    texture: Texture,
) -> list[ShadowMap]:
    """A map for each version of the receivers' observations. Together they cost little more than one."""
    sides = bounds_m[:, 1] - bounds_m[:, 0]
    step_m = float(np.ceil(max(np.sqrt(sides.prod() / _MOST_POINTS), sides.max() / 1000)))
    x, y = (np.arange(low, high + step_m, step_m) for low, high in bounds_m)
    points = np.stack(np.meshgrid(x, y), -1).reshape(-1, 2)
    values = np.zeros((len(versions), len(points), len(receivers_m) + 3), np.float32)
    among, across = (_plain(a, spots.places_m, texture.stretch) for a in (spots.places_m, points))
    for r, receiver_m in enumerate(receivers_m):
        kernel = among + _bearing(spots.places_m, spots.places_m, receiver_m)
        weights = np.zeros((len(kernel), len(versions)), np.float32)
        for v, own in enumerate(version[r] for version in versions):
            if len(own.used):
                factor = scipy.linalg.cho_factor(
                    own.covariance(kernel, texture), check_finite=False
                )
                solved = scipy.linalg.cho_solve(factor, own.values.astype(np.float32))
                weights[own.used, v] = solved * (1 - texture.unmapped) * own.scale_db
        # Bearings change slowly, so every third point each way will do for them.
        sparse = np.stack(np.meshgrid(x[::3], y[::3]), -1)
        along = _bearing(sparse.reshape(-1, 2), spots.places_m, receiver_m) @ weights
        along = _fill(along.T.reshape(-1, *sparse.shape[:2]), len(y), len(x))
        values[..., r] = (across @ weights).T + along.reshape(len(versions), -1)

    maps = []
    edge = np.minimum(points - bounds_m[:, 0], bounds_m[:, 1] - points).min(1)
    for version, layers in zip(versions, values, strict=True):
        walked = np.unique(np.concatenate([own.used for own in version]))
        layers[:, ANY_RECEIVER] = layers[:, :ANY_RECEIVER].mean(1)
        sparse = across.reshape(len(y), len(x), -1)[::3, ::3][..., walked]
        explained = _explained(among[walked][:, walked], sparse, texture)
        layers[:, VARIANCE] = -_fill(explained[None], len(y), len(x)).ravel()
        # People and their radios go where the survey could.
        edges = [np.append(axis, axis[-1] + step_m) - step_m / 2 for axis in (y, x)]
        density = np.histogramdd(spots.places_m[walked, ::-1], edges)[0]
        density = scipy.ndimage.gaussian_filter(density, _WALKED_M / step_m)
        layers[:, LOG_PRIOR] = np.log1p(density * 2 * np.pi * (_WALKED_M / step_m) ** 2).ravel()
        layers *= (edge / _FADE_M).clip(0, 1)[:, None]
        layers[:, VARIANCE] = 1 + _TRUSTED * layers[:, VARIANCE]
        maps.append(ShadowMap(x[0], y[0], step_m, layers.reshape(len(y), len(x), -1)))
    return maps


def _explained(among: np.ndarray, across: np.ndarray, texture: Texture) -> np.ndarray:
    """The share of the variance that the survey removes, at each point. One serves all receivers."""
    share = np.float32((1 - texture.unmapped) / (_NEAR + _FAR))
    root = scipy.linalg.cholesky(
        among * share + np.eye(len(among), dtype="f") * texture.unmapped, True
    )
    flat = across.reshape(-1, len(among)).T * share
    white = scipy.linalg.solve_triangular(root, flat, lower=True, check_finite=False)
    return (white**2).sum(0).reshape(across.shape[:2])


def _fill(sparse: np.ndarray, rows: int, columns: int) -> np.ndarray:
    return scipy.ndimage.affine_transform(
        sparse, [1, 1 / 3, 1 / 3], 0, (len(sparse), rows, columns), order=1, mode="nearest"
    )


def _kernel(a: np.ndarray, b: np.ndarray, stretch: float, receiver_m: np.ndarray) -> np.ndarray:
    return _plain(a, b, stretch) + _bearing(a, b, receiver_m)


def _plain(a: np.ndarray, b: np.ndarray, stretch: float) -> np.ndarray:
    apart = scipy.spatial.distance.cdist(a / stretch, b / stretch).astype(np.float32)
    # The caps keep clear of denormal numbers, which are slow.
    near, far = (np.exp(np.maximum(apart / -reach, -20)) for reach in (_NEAR_M, _FAR_M))
    return _NEAR * near + _FAR * far


def _bearing(a: np.ndarray, b: np.ndarray, receiver_m: np.ndarray) -> np.ndarray:
    def polar(places_m: np.ndarray) -> np.ndarray:
        offsets = places_m - receiver_m
        distance = np.hypot(np.hypot(*offsets.T), 20)[:, None]
        return np.hstack([offsets / distance / _ANGLE, np.log(distance) / _LOG_RANGE])

    return _BEARING * np.exp(-scipy.spatial.distance.cdist(polar(a), polar(b)).astype(np.float32))
