"""How a site's shadows vary from place to place: a covariance, learned from the survey.

It has three parts. Near shadows are alike at close places. Wide and narrow ones are alike along a
bearing from the receiver, as a hill's and a building's are. Lengths are in sides of the survey.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from semsense.dsp.jit import fast_kernel

_AT_RECEIVER = 0.01  # from it, within which a bearing means little
_TEACHERS, _TAUGHT_SPOTS = 6, 400  # these bound the cost of learning
_SPREAD = 1.0  # of the logarithm of each setting, around the usual one
_STEPS = 20


class Texture(NamedTuple):
    """Variances are in units of the receiver's shadowing. The defaults are a campus's."""

    near: float = 0.1
    near_reach: float = 0.03
    wide: float = 0.55
    wide_angle: float = 0.5
    wide_range: float = 0.8  # as a logarithm
    narrow: float = 0.06
    narrow_angle: float = 0.03
    narrow_range: float = 0.4
    unmapped: float = 0.25  # what differs even between two readings at one spot

    def near_between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return _decay(self.near, _apart(a / self.near_reach, b / self.near_reach))

    def wide_between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """`a` and `b` are offsets from the receiver, here and in the next."""
        scales = self.wide_angle, self.wide_angle, self.wide_range
        return _decay(self.wide, _apart(_polar(a) / scales, _polar(b) / scales))

    def narrow_between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        scales = self.narrow_angle, self.narrow_angle, self.narrow_range
        return _decay(self.narrow, _apart(_polar(a) / scales, _polar(b) / scales))


class Observed(NamedTuple):
    """One receiver's shadows at the survey's spots, in units of its shadowing."""

    used: np.ndarray  # which spots
    values: np.ndarray
    noise: np.ndarray  # the variance of each, for being only a limit
    counts: np.ndarray  # of readings
    scale_db: float

    def variance(self, texture: Texture) -> np.ndarray:
        """Of each value around the map. A spot's readings share a part of it."""
        return self.noise + texture.unmapped * (0.15 + 0.85 / self.counts)


def learn_texture(
    places: np.ndarray, receivers: np.ndarray, observed: Sequence[Observed]
) -> Texture:
    """The likeliest, for the few receivers that heard most."""
    lessons = []
    for r in np.argsort([(1 / (1 + own.noise)).sum() for own in observed])[-_TEACHERS:]:
        best = np.argsort(observed[r].noise.round(2), kind="stable")[:_TAUGHT_SPOTS]
        own = Observed._make((*(values[best] for values in observed[r][:-1]), 1.0))
        at, polar = places[own.used], _polar(places[own.used] - receivers[r])
        turns, ranges = (_apart(part, part) ** 2 for part in (polar[:, :2], polar[:, 2:]))
        lessons.append((own, _apart(at, at), turns, ranges))
    usual = np.log(Texture())

    def surprise(logs: np.ndarray) -> tuple[float, np.ndarray]:
        unusual, texture = (logs - usual) / _SPREAD, Texture(*np.exp(logs).tolist())
        costs, slopes = zip(*(_surprise(texture, *lesson) for lesson in lessons), strict=True)
        return sum(costs) + unusual @ unusual / 2, sum(slopes) + unusual / _SPREAD

    bounds = np.column_stack([usual - 3 * _SPREAD, usual + 3 * _SPREAD])
    found = scipy.optimize.minimize(
        surprise, usual, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": _STEPS}
    )
    return Texture(*np.exp(found.x).tolist())


def _surprise(
    texture: Texture, own: Observed, apart: np.ndarray, turns: np.ndarray, ranges: np.ndarray
) -> tuple[float, np.ndarray]:
    """Minus the log likelihood of one receiver's values, and its slope in each setting's logarithm."""
    parts = [(_decay(texture.near, apart / texture.near_reach), [apart / texture.near_reach])]
    for share, angle, reach in (texture[2:5], texture[5:8]):
        squares = turns / angle**2, ranges / reach**2
        distance = np.sqrt(squares[0] + squares[1] + 1e-9)
        parts.append((_decay(share, distance), [square / distance for square in squares]))
    covariance = sum(part for part, _ in parts) + np.diag(own.variance(texture).astype("f"))
    root = scipy.linalg.cholesky(covariance, True, check_finite=False)
    inverse = scipy.linalg.lapack.spotri(root, lower=True)[0]
    inverse += np.tril(inverse, -1).T
    solved = inverse @ own.values.astype("f")
    pull, slopes = (inverse - np.outer(solved, solved)) / 2, []
    for part, stretches in parts:
        weighted = pull * part
        slopes += [weighted.sum(), *(np.vdot(weighted, stretch) for stretch in stretches)]
    slopes.append(pull.diagonal() @ (own.variance(texture) - own.noise))
    return float(own.values @ solved / 2 + np.log(root.diagonal()).sum()), np.array(slopes, float)


def _polar(offsets: np.ndarray) -> np.ndarray:
    """A direction, and the logarithm of the range."""
    distance = np.hypot(np.hypot(*offsets.T), _AT_RECEIVER)[:, None]
    return np.hstack([offsets / distance, np.log(distance)])


def _apart(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The distance from each row of one to each of the other."""
    return _distances(np.ascontiguousarray(a, np.float32), np.ascontiguousarray(b.T, np.float32))


@fast_kernel
def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    out = np.zeros((len(a), b.shape[1]), np.float32)
    for i in range(len(a)):
        for axis in range(len(b)):
            own = a[i, axis]
            for j in range(b.shape[1]):
                out[i, j] += (own - b[axis, j]) ** 2
        for j in range(b.shape[1]):
            out[i, j] = np.sqrt(out[i, j])
    return out


def _decay(share: float, distance: np.ndarray) -> np.ndarray:
    # The cap keeps clear of denormal numbers, which are slow.
    logs = np.minimum(distance, 20)
    return np.exp(np.subtract(np.float32(np.log(share)), logs, out=logs), out=logs)
