"""How well an emitter at some place explains the receivers' readings.

The kernels take LANES places at a time, in float32, with the places in the innermost loop and no
call in it. That lets the compiler use vector instructions, which is most of the locator's speed.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from semsense.dsp.jit import fast_inlined, fast_kernel, kernel
from semsense.locating.prior import LOG_PRIOR, VARIANCE, Prior, ShadowMap

LIMIT_DB = 60.0  # the scale below a reading that is only an upper limit
LIMITED_DB = 4.0  # a reading whose scale below is this much larger than above counts as one
CLIPPED_DOUBT_DB = 4.0, 12.0  # added to the scales below and above, for a receiver that clips
LANES = 32
SLOPE_OF_EXPONENT = 10 / math.log(10)  # in dB for each factor e of distance

f32 = np.float32
_ONE, _HALF = f32(1), f32(0.5)
# The chance that a shadow hides a signal below a limit is close to half a bell that is this much
# wider than the shadowing, in variance, and begins this many of its scales below the limit.
_LIMIT_WIDER, _LIMIT_SHIFT = f32(0.6), f32(1.1)
_CLOSE = 3.0  # grains from a receiver, within which a map misses up to twice as much
_KM2_PER_M2 = f32(1e-6)
_REWEIGHTINGS = 2
_STEEPNESS = 4  # of the fall, past the swell, in the chance that a reading is only noise

# Columns of a receiver's row in a table. Places are from the area's middle; SNR has the gain taken
# off. BELOW, ABOVE and SHADOW are variances in dB, RISE is squared, and LIMIT runs from 0 to 1.
X, Y, SNR, BELOW, ABOVE, LIMIT, SLOPE, SHADOW, RISE, LAYER = range(10)
# Rows of `lanes`, with a value for each place: where it is, its cell's area, and what is worked out.
AREA, POWER, PRECISION, LOG_PLACE, FIT, COARSENESS, _TOTAL, _WEIGHTED, _LEFT, _HIDDEN = range(2, 12)
# Planes of `paths`, each [receivers, LANES]: the SNR of an emitter of power 0, and its variance;
# the power that the reading then implies, and its variance if the truth is lower or higher.
LEVEL, SPREAD, IMPLIED, _IF_LOWER, _IF_HIGHER = range(5)


class Readings(NamedTuple):
    """Each is [emitters, receivers]."""

    snr_db: np.ndarray  # NaN where a receiver was not heard
    below_db: np.ndarray  # the scale of its error, for a truth below it
    above_db: np.ndarray

    def rows(self, rows: np.ndarray | slice | list[int] | int | None) -> "Readings":
        return Readings(self.snr_db[rows], self.below_db[rows], self.above_db[rows])

    @property
    def limit(self) -> np.ndarray:
        """From 0 for a level, to 1 for a reading that is only an upper limit."""
        return ((self.below_db - self.above_db) / LIMIT_DB).clip(0, 1)

    @property
    def plain(self) -> np.ndarray:
        """Which are levels, and neither missing nor only an upper limit."""
        return (self.below_db <= self.above_db + LIMITED_DB) & ~np.isnan(self.snr_db)


class Scene(NamedTuple):
    """What the kernels need of a Prior, beside the receivers."""

    x_m: float  # the area's middle
    y_m: float
    width_m: float
    height_m: float
    nearest_m: float
    weakest_db: float
    strongest_db: float
    usual_db: float
    far_odds: float
    tail_degrees: float
    rings: int
    shadows: ShadowMap


def scene_of(prior: Prior) -> Scene:
    (x0, x1), (y0, y1) = prior.x_m, prior.y_m
    numbers = (
        *((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, prior.nearest_m),
        *(*prior.snr_at_1km_db, prior.usual_db, prior.far_share / (1 - prior.far_share)),
        prior.tail_degrees,
    )
    return Scene._make((*map(float, numbers), prior.rings, prior.shadows))


@cache
def gaussian_scale(degrees: float) -> float:
    """At which Student's t holds nine errors in ten, as a unit Gaussian does."""
    return float(scipy.special.ndtri(0.95) / scipy.special.stdtrit(degrees, 0.95))


def only_noise(over_db: np.ndarray, swell_db: float | np.ndarray) -> np.ndarray:
    """The chance that a power this far over its floor is no signal."""
    return swell_db**_STEEPNESS / (swell_db**_STEEPNESS + over_db**_STEEPNESS + 1e-30)


def tabulate(prior: Prior, receivers_m: np.ndarray, readings: Readings) -> np.ndarray:
    """[..., receivers, columns]. Give a kernel only the `usable` rows."""
    if np.any(prior.swell_db):  # the fit took such faint readings as limits, and holds only so
        faint = only_noise(10 * np.log10(1 + 10 ** (readings.snr_db / 10)), prior.swell_db)
        below_db = np.maximum(readings.below_db, readings.above_db + LIMIT_DB * faint)
        readings = readings._replace(below_db=below_db)
    table = np.empty((*readings.snr_db.shape, LAYER + 1), f32)
    table[..., :SNR] = receivers_m - (sum(prior.x_m) / 2, sum(prior.y_m) / 2)
    table[..., SNR], table[..., LAYER] = readings.snr_db - prior.gain_db, prior.layer
    table[..., BELOW], table[..., ABOVE] = readings.below_db**2, readings.above_db**2
    table[..., LIMIT] = readings.limit
    table[..., SLOPE], table[..., RISE] = prior.exponent * SLOPE_OF_EXPONENT, prior.rise_m**2
    variance = prior.shadowing_db**2 + prior.gain_doubt_db**2
    table[..., SHADOW] = gaussian_scale(prior.tail_degrees) ** 2 * variance
    return table


@kernel()
def usable(table: np.ndarray) -> np.ndarray:
    """Which receivers have a reading and a place."""
    return np.isfinite(table[:, SNR] + table[:, X])


@fast_kernel
def workspace(table: np.ndarray, scene: Scene) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`lanes`, `paths`, and `layers` for the map's values."""
    return (
        np.zeros((_HIDDEN + 1, LANES), f32),
        np.zeros((_IF_HIGHER + 1, len(table), LANES), f32),
        np.zeros((scene.shadows.values.shape[2], LANES), f32),
    )


@fast_kernel
def log32(value: np.float32) -> np.float32:
    """To 1e-4, from the float's own exponent and a polynomial. The library's is not vectorized."""
    bits = f32(value).view(np.int32)
    m = np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32)
    rest = f32(2.8212026) + m * (f32(-1.4699568) + m * (f32(0.44717955) - f32(0.05657085) * m))
    return f32(np.int32((bits >> 23) - 127)) * f32(0.69314718) + f32(-1.7417939) + m * rest


@fast_kernel
def ring_of(across: float, up: float) -> int:
    """Of a place, in the area's sides. 0 is inside, and each ring reaches twice as far as the last."""
    reach, ring = 2 * max(abs(across), abs(up)), 0
    while reach > 1:
        reach, ring = reach / 2, ring + 1
    return ring


@fast_kernel
def _look_up(scene: Scene, lanes: np.ndarray, layers: np.ndarray) -> None:
    """The map's layers at each place, and the log of its prior density over that of an unmapped one."""
    shadows, values = scene.shadows, scene.shadows.values
    for c in range(LANES):
        u = (lanes[X, c] + scene.x_m - shadows.x_m) / shadows.step_m
        v = (lanes[Y, c] + scene.y_m - shadows.y_m) / shadows.step_m
        if 0 <= u < values.shape[1] - 1 and 0 <= v < len(values) - 1:
            i, j = int(v), int(u)
            east, north = f32(u - j), f32(v - i)
            for k in range(len(layers)):
                near = values[i, j, k] + east * (values[i, j + 1, k] - values[i, j, k])
                far = values[i + 1, j, k] + east * (values[i + 1, j + 1, k] - values[i + 1, j, k])
                layers[k, c] = near + north * (far - near)
        else:
            for k in range(len(layers)):
                layers[k, c] = 0
            layers[VARIANCE, c] = 1
        lanes[LOG_PLACE, c], lanes[_LEFT, c] = layers[LOG_PRIOR, c], layers[VARIANCE, c]
        # A cell of one grain hides about a quarter of what the map explains.
        hidden = lanes[AREA, c] / (lanes[AREA, c] + shadows.grain_m**2) / 2
        lanes[_HIDDEN, c] = (1 - lanes[_LEFT, c]) * hidden
        ring = ring_of(lanes[X, c] / scene.width_m, lanes[Y, c] / scene.height_m)
        if ring:
            # Each ring is as likely as the next to hold an emitter.
            odds = scene.far_odds / max(scene.rings, 1) / (0.75 * 4.0**ring)
            lanes[LOG_PLACE, c] += log32(f32(odds * (ring <= scene.rings) + 1e-30))


@fast_kernel
def expect(
    table: np.ndarray, scene: Scene, lanes: np.ndarray, paths: np.ndarray, layers: np.ndarray
) -> None:
    """From X, Y and AREA: LEVEL, SPREAD, LOG_PLACE, and COARSENESS.

    That is the largest share that a cell's own size has in any reading's variance.
    """
    _look_up(scene, lanes, layers)
    nearest, close = f32(scene.nearest_m**2), f32((_CLOSE * scene.shadows.grain_m) ** 2)
    lanes[COARSENESS] = 0
    for m in range(len(table)):
        x, y, slope, rise = table[m, X], table[m, Y], table[m, SLOPE], table[m, RISE]
        mapped, layer = f32(table[m, LAYER] >= 0), max(int(table[m, LAYER]), 0)
        shadow, doubt = table[m, SHADOW], min(table[m, BELOW], table[m, ABOVE])
        for c in range(LANES):
            within = lanes[AREA, c] * f32(1 / 12)  # the variance along one axis of a cell
            east, north = x - lanes[X, c], y - lanes[Y, c]
            squared = max(east * east + north * north + within + rise, nearest)
            left = lanes[_LEFT, c] * (_ONE + close / (close + squared))
            blur = slope * slope * within / squared + shadow * mapped * lanes[_HIDDEN, c]
            spread = blur + shadow * (_ONE + mapped * (left - _ONE))
            loss_db = slope * _HALF * log32(squared * _KM2_PER_M2)
            paths[LEVEL, m, c], paths[SPREAD, m, c] = mapped * layers[layer, c] - loss_db, spread
            lanes[COARSENESS, c] = max(lanes[COARSENESS, c], blur / (spread + doubt))


@fast_kernel
def imply(table: np.ndarray, paths: np.ndarray) -> None:
    """From LEVEL and SPREAD, the transmit power that each reading implies, and its variances."""
    for m in range(len(table)):
        snr, below, above, limit = table[m, SNR], table[m, BELOW], table[m, ABOVE], table[m, LIMIT]
        for c in range(LANES):
            spread = paths[SPREAD, m, c]
            shift = _LIMIT_SHIFT * limit * np.sqrt(spread)
            paths[IMPLIED, m, c] = snr - paths[LEVEL, m, c] - shift
            paths[_IF_LOWER, m, c] = below + spread
            paths[_IF_HIGHER, m, c] = above + spread * (_ONE + _LIMIT_WIDER * limit)


@fast_inlined
def error_of(paths: np.ndarray, m: int, c: int, power_db: np.float32) -> tuple[f32, f32]:
    """How far a transmit power is above what reading `m` implies, and the variance on that side."""
    error, lower, higher = (
        power_db - paths[IMPLIED, m, c],
        paths[_IF_LOWER, m, c],
        paths[_IF_HIGHER, m, c],
    )
    return error, lower if error < 0 else higher


@fast_inlined
def weight_of(error: np.float32, variance: np.float32, degrees: np.float32) -> np.float32:
    """One over the variance that Student's t gives a reading with this error."""
    return (degrees + _ONE) / (degrees * variance + error * error)


@fast_kernel
def likeliest_power(scene: Scene, lanes: np.ndarray, paths: np.ndarray) -> None:
    """POWER, by reweighted means; and PRECISION, which is one over its variance."""
    for again in range(_REWEIGHTINGS + 1):
        lanes[_TOTAL] = lanes[_WEIGHTED] = 0
        for m in range(paths.shape[1]):
            for c in range(LANES):
                error, variance = error_of(paths, m, c, lanes[POWER, c])
                if not again:
                    error, variance = f32(0), paths[_IF_LOWER, m, c] + paths[_IF_HIGHER, m, c]
                weight = weight_of(error, variance, f32(scene.tail_degrees))
                lanes[_TOTAL, c] += weight
                lanes[_WEIGHTED, c] += weight * paths[IMPLIED, m, c]
        for c in range(LANES):
            lanes[POWER, c] = lanes[_WEIGHTED, c] / lanes[_TOTAL, c]
    for c in range(LANES):
        lanes[PRECISION, c] = lanes[_TOTAL, c]
        lanes[POWER, c] = min(max(lanes[POWER, c], scene.weakest_db), scene.strongest_db)


@fast_kernel
def fit(scene: Scene, lanes: np.ndarray, paths: np.ndarray) -> None:
    """FIT: the readings' log likelihood at POWER, less a constant."""
    lanes[FIT], degrees = 0, f32(scene.tail_degrees)
    for m in range(paths.shape[1]):
        for c in range(LANES):
            error, variance = error_of(paths, m, c, lanes[POWER, c])
            tail = log32(_ONE + error * error / (degrees * variance))
            width = log32(paths[_IF_LOWER, m, c] + paths[_IF_HIGHER, m, c])
            lanes[FIT, c] -= _HALF * ((degrees + _ONE) * tail + width)


def expected(prior: Prior, receivers_m: np.ndarray, places_m: np.ndarray) -> np.ndarray:
    """The SNR from emitters of power 0 at these places, and its shadowing: [2, places, receivers]."""
    blank = Readings(*np.zeros((3, len(places_m), receivers_m.shape[-2])))
    scene = scene_of(prior)
    level_db, spread = _expected(tabulate(prior, receivers_m, blank), scene, places_m - scene[:2])
    placed = np.where(np.isnan(receivers_m[..., 0]), np.nan, 1)
    shadowing_db = np.sqrt(spread) / gaussian_scale(prior.tail_degrees)
    return np.stack([level_db + prior.gain_db, shadowing_db]) * placed


@fast_kernel
def _expected(tables: np.ndarray, scene: Scene, places_m: np.ndarray) -> np.ndarray:
    out = np.empty((2, tables.shape[0], tables.shape[1]))
    for e, table in enumerate(tables):
        lanes, paths, layers = workspace(table, scene)
        lanes[X], lanes[Y] = places_m[e, X], places_m[e, Y]
        expect(table, scene, lanes, paths, layers)
        for m in range(len(table)):
            out[0, e, m], out[1, e, m] = paths[LEVEL, m, 0], paths[SPREAD, m, 0]
    return out
