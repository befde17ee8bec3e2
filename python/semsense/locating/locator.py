"""From one emitter's power at each receiver to its position.

The estimate comes from a posterior over position, with the transmit power integrated out.
The area is searched coarse to fine: the cell that most needs it is split in four, again and again.
"""

import heapq
import math
from typing import NamedTuple

import numba
import numpy as np

from semsense.locating.arrivals import MORE_SPLITS, NO_ARRIVALS, weigh_arrivals
from semsense.locating.prior import LOG_PRIOR, VARIANCE, Prior, ShadowMap

TAIL_DEGREES = 4  # errors in dB follow Student's t, so that one bad reading cannot pull far
GAUSSIAN_SCALE = 0.77  # the scale at which it holds nine errors in ten, as a unit Gaussian does
LIMIT_DB = 60.0  # the scale below a reading that is only an upper limit
LIMITED_DB = 4.0  # a reading whose scale below is this much larger than above counts as one
RADIUS_SHARE = 0.9
NEAREST_M = 10.0
USUAL_SHARE = 0.8
CLIPPED_DOUBT_DB = 4.0, 12.0  # added to the scales below and above, for a receiver that clips
INSIDE, OUTSIDE = 0.15, 0.7  # between these chances of being outside the area, it is not known
_LIKELY_INSIDE = 0.2  # up to this chance, a radius leaves the far possibilities out
_RING_CELLS = 12
_POINTED = 0.8  # the mean resultant length of directions that make a bearing: within about 40°
_FIRST_CELLS, _MOST_SPLITS = 100, 160
_MAP_EFFORT = 8  # a map has many narrow peaks, and gets this many times the first cells
_SETTLED = 0.004  # stop when no coarse cell holds this share of the posterior
_MAP_DETAIL_M = 100.0  # a cell of this side hides about a quarter of what the map explains
_CLOSE_M = 150.0  # within this, a map misses up to twice as much
_KM2_PER_M2 = 1e-6
_REWEIGHTINGS = 2
_HALF_BELL = 1.25  # the area under half a Gaussian of height 1, in standard deviations
_LEAST_ROOM = 0.01  # so that a prior of one exact power leaves some mass

# Columns of a receiver's row in `table`. _BELOW, _ABOVE and _SHADOW are variances in dB.
_X, _Y, _SNR, _BELOW, _ABOVE, _SLOPE, _SHADOW, _LAYER = range(8)
# Of its row in `implied`: a transmit power, and its variance if the truth is lower or higher.
_POWER, _IF_LOWER, _IF_HIGHER = range(3)
# Of a cell's row, after _X and _Y.
_WIDTH, _HEIGHT, _MASS, _ODDS, _BEYOND = range(2, 7)
# Of `limits`, after the area's four.
_LOW, _HIGH, _USUAL, _RISE, _FAR_ODDS, _RINGS = range(4, 10)

_inlined = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy", inline="always")


class Places(NamedTuple):
    """Each has one value for each emitter."""

    x_m: np.ndarray
    y_m: np.ndarray
    radius_m: np.ndarray
    outside: np.ndarray  # the chance that it is beyond the area
    bearing_deg: (
        np.ndarray
    )  # from the area's middle; NaN if it is inside, or has no clear direction
    evidence: np.ndarray  # the log likelihood of the readings, less a constant for each


class Readings(NamedTuple):
    """Each is [emitters, receivers]."""

    snr_db: np.ndarray  # NaN where a receiver was not heard
    below_db: np.ndarray  # the scale of its error, for a truth below it
    above_db: np.ndarray

    def rows(self, rows: np.ndarray | slice | list[int] | int) -> "Readings":
        return Readings(*(values[rows] for values in self))


class Posterior(NamedTuple):
    """Cells that hold one emitter's likely places."""

    places_m: np.ndarray  # [cells, 2]
    sides_m: np.ndarray
    mass: np.ndarray  # sums to 1
    share: float  # of it that a radius or a region holds


def locate(
    prior: Prior, receivers_m: np.ndarray, readings: Readings, arrivals: np.ndarray = NO_ARRIVALS
) -> Places:
    """`receivers_m` is [receivers, 2] or [emitters, receivers, 2].

    Each emitter needs one reading, or `arrivals`, which are for a single emitter.
    """
    found = _locate_all(*_problem(prior, receivers_m, readings), prior.shadows, arrivals)
    found[2] *= prior.radius_scale
    return Places(*found)


def posterior(
    prior: Prior, receivers_m: np.ndarray, readings: Readings, arrivals: np.ndarray = NO_ARRIVALS
) -> Posterior:
    """Of one emitter, whose readings are each [receivers]."""
    table, limits = _problem(prior, receivers_m, readings)
    cells, share = _held(
        _search(table[np.isfinite(table).all(1)], limits, prior.shadows, arrivals)[0]
    )
    mass = cells[:, _MASS] / cells[:, _MASS].sum()
    return Posterior(cells[:, :_WIDTH], cells[:, _WIDTH:_MASS], mass, share)


def _problem(
    prior: Prior, receivers_m: np.ndarray, readings: Readings
) -> tuple[np.ndarray, np.ndarray]:
    """A row for each reading, and the limits."""
    tables = np.empty((*readings.snr_db.shape, 8))
    gain_db, exponent, shadowing_db, layer = prior.paths(tables.shape[-2]).T
    tables[..., :_SNR], tables[..., _SNR] = receivers_m, readings.snr_db - gain_db
    tables[..., _BELOW], tables[..., _ABOVE] = readings.below_db**2, readings.above_db**2
    tables[..., _SLOPE], tables[..., _LAYER] = exponent * (10 / math.log(10)), layer
    tables[..., _SHADOW] = (GAUSSIAN_SCALE * shadowing_db) ** 2
    habits = prior.usual_db, prior.rise_m, prior.far_share / (1 - prior.far_share), prior.rings
    return tables, np.array([*prior.x_m, *prior.y_m, *prior.snr_at_1km_db, *habits], np.float64)


@numba.njit(cache=True, nogil=True)
def _held(cells: np.ndarray) -> tuple[np.ndarray, float]:
    """The cells that a radius covers, and the share of them.

    One that is likely inside gets a radius as if it were, made up for the chance that it is not.
    """
    inside = cells[:, _BEYOND] == 0
    outside = 1 - cells[inside, _MASS].sum() / cells[:, _MASS].sum()
    if outside > _LIKELY_INSIDE:
        return cells, RADIUS_SHARE
    return cells[inside], min(RADIUS_SHARE / (1 - outside), 0.95)


@numba.njit(cache=True, nogil=True)
def _locate_all(
    tables: np.ndarray, limits: np.ndarray, shadows: ShadowMap, arrivals: np.ndarray
) -> np.ndarray:
    out = np.empty((6, len(tables)))
    middle_x, middle_y = limits[:2].mean(), limits[2:4].mean()
    for e, table in enumerate(tables):
        cells, reference = _search(table[np.isfinite(table[:, _SNR])], limits, shadows, arrivals)
        total = cells[:, _MASS].sum()
        cells = cells[cells[:, _MASS] > 1e-5 * cells[:, _MASS].max()]
        beyond = cells[:, _BEYOND] > 0
        outside, bearing = cells[beyond, _MASS].sum() / total, np.nan
        if outside < OUTSIDE:
            x, y = _middle(cells[~beyond], len(shadows.values) > 0)
        if outside > _LIKELY_INSIDE:
            turn, pointed, range_m = _direction(cells[beyond], middle_x, middle_y)
            bearing = math.degrees(turn) % 360 if pointed > _POINTED else np.nan
            if outside >= OUTSIDE:
                x, y = middle_x + range_m * math.sin(turn), middle_y + range_m * math.cos(turn)
        held, share = _held(cells)
        out[:, e] = x, y, _radius(held, x, y, share), outside, bearing, reference + math.log(total)
    return out


@_inlined
def _read_map(x: float, y: float, shadows: ShadowMap, here: np.ndarray) -> None:
    values = shadows.values
    u, v = (x - shadows.x_m) / shadows.step_m, (y - shadows.y_m) / shadows.step_m
    if not (0 <= u < values.shape[1] - 1 and 0 <= v < len(values) - 1):
        here[:] = 0
        here[VARIANCE] = 1
        return
    i, j, u, v = int(v), int(u), u % 1, v % 1
    for k in range(len(here)):
        near = (1 - u) * values[i, j, k] + u * values[i, j + 1, k]
        here[k] = (1 - v) * near + v * ((1 - u) * values[i + 1, j, k] + u * values[i + 1, j + 1, k])


@_inlined
def _weigh(
    x: float,
    y: float,
    area: float,
    table: np.ndarray,
    limits: np.ndarray,
    here: np.ndarray,
    implied: np.ndarray,
) -> tuple[float, float]:
    """A cell's log mass, and the largest share that its own size has in any reading's variance.

    The mass is the likelihood of the readings at the best transmit power, times the range of
    powers that fit about as well, times the cell's area and the map's prior.
    """
    coarseness, mean_db = _imply_powers(x, y, area, table, limits, here, implied)
    power_db, precision = _likeliest_power(implied, mean_db)
    power_db = min(max(power_db, limits[_LOW]), limits[_HIGH])
    log_mass, misfit = _misfit(implied, power_db, here[LOG_PRIOR])
    room_db = _room(power_db, precision, limits)
    return log_mass - math.log(misfit / (room_db * area) ** 2) / 2, coarseness


@_inlined
def _imply_powers(
    x: float,
    y: float,
    area: float,
    table: np.ndarray,
    limits: np.ndarray,
    here: np.ndarray,
    implied: np.ndarray,
) -> tuple[float, float]:
    """Fills `implied` with the transmit power that each reading implies for an emitter in this cell.

    Gives the cell's coarseness, and the powers' weighted mean.
    """
    coarseness = total = weighted = 0.0
    spread = area / 12  # the variance along one axis of a place in the cell
    hidden = (1 - here[VARIANCE]) * area / (area + _MAP_DETAIL_M**2) / 2
    for m in range(len(table)):
        east, north = table[m, _X] - x, table[m, _Y] - y
        squared = max(east**2 + north**2 + spread + limits[_RISE] ** 2, NEAREST_M**2)
        # Both are variances in dB: from not knowing where in the cell it is, and from shadowing.
        blur, shadow = table[m, _SLOPE] ** 2 * area / (12 * squared), table[m, _SHADOW]
        at_1km = table[m, _SNR] + table[m, _SLOPE] / 2 * math.log(squared * _KM2_PER_M2)
        if table[m, _LAYER] >= 0:
            at_1km -= here[int(table[m, _LAYER])]
            close = 1 + _CLOSE_M**2 / (_CLOSE_M**2 + squared)
            blur, shadow = blur + shadow * hidden, shadow * here[VARIANCE] * close
        below, above = table[m, _BELOW] + shadow + blur, table[m, _ABOVE] + shadow + blur
        implied[m, _POWER], implied[m, _IF_LOWER], implied[m, _IF_HIGHER] = at_1km, below, above
        coarseness = max(coarseness, blur / min(below, above))
        total += 1 / (below + above)
        weighted += at_1km / (below + above)
    return coarseness, weighted / total


@_inlined
def _error(implied: np.ndarray, m: int, power_db: float) -> tuple[float, float]:
    """How far a transmit power is from what reading `m` implies, and the variance on that side."""
    error = power_db - implied[m, _POWER]
    return error, implied[m, _IF_LOWER] if error < 0 else implied[m, _IF_HIGHER]


@_inlined
def _likeliest_power(implied: np.ndarray, power_db: float) -> tuple[float, float]:
    """Under Student's t, by reweighted means from a first guess; and one over its variance."""
    for _ in range(_REWEIGHTINGS):
        total = weighted = 0.0
        for m in range(len(implied)):
            error, variance = _error(implied, m, power_db)
            weight = (TAIL_DEGREES + 1) / (TAIL_DEGREES * variance + error**2)
            total += weight
            weighted += weight * implied[m, _POWER]
        power_db = weighted / total
    return power_db, total


@_inlined
def _misfit(implied: np.ndarray, power_db: float, log_mass: float) -> tuple[float, float]:
    """Adds the readings' log likelihood to `log_mass`, but for a last term of -log(misfit) / 2.

    For speed, the receivers' terms are multiplied, and a logarithm is taken only before an overflow.
    """
    misfit = 1.0
    for m in range(len(implied)):
        error, variance = _error(implied, m, power_db)
        tail = 1 + error**2 / (TAIL_DEGREES * variance)
        misfit *= tail ** (TAIL_DEGREES + 1) * (implied[m, _IF_LOWER] + implied[m, _IF_HIGHER])
        if misfit > 1e150 or misfit < 1e-150:
            log_mass, misfit = log_mass - math.log(misfit) / 2, 1.0
    return log_mass, misfit


@_inlined
def _room(power_db: float, precision: float, limits: np.ndarray) -> float:
    """The width in dB of the transmit powers that fit, as far as their prior lets them through."""
    low, high, usual = limits[_LOW], limits[_HIGH], limits[_USUAL]
    scale = math.sqrt(precision)
    downward = min((power_db - low) * scale, _HALF_BELL)
    upward = min((high - power_db) * scale, _HALF_BELL)
    room = (downward + upward + _LEAST_ROOM) / scale
    if usual:
        # The prior is then part even, and part a bell around 0 dB; `peak` is the bell over the even part.
        spread = usual**2 + 1 / precision
        bell = math.exp(-(power_db**2) / (2 * spread))
        peak = (high - low) * bell / math.sqrt(2 * math.pi * spread)
        room *= 1 + USUAL_SHARE * (peak - 1)
    return room


@numba.njit(cache=True, nogil=True)
def _tile(limits: np.ndarray, first: int, room: int) -> tuple[np.ndarray, int]:
    """About `first` cells that tile the area, rings around it, and room for more.

    Each ring reaches twice as far as the one before, and is as likely to hold an emitter.
    """
    width, height, rings = limits[1] - limits[0], limits[3] - limits[2], int(limits[_RINGS])
    columns = min(max(round(math.sqrt(first * width / height)), 1), first)
    rows = max(first // columns, 1)
    cells, count = np.empty((rows * columns + _RING_CELLS * rings + room, 7)), 0
    for ring in range(rings + 1):
        across, down = (4, 4) if ring else (columns, rows)
        w, h = width * 2**ring / across, height * 2**ring / down
        odds = limits[_FAR_ODDS] / rings / (0.75 * 4**ring) if ring else 1.0
        for i in range(down):
            for j in range(across):
                if not (ring and 0 < i < 3 and 0 < j < 3):
                    x = limits[:2].mean() + (j + 0.5 - across / 2) * w
                    y = limits[2:4].mean() + (i + 0.5 - down / 2) * h
                    cells[count] = x, y, w, h, 0.0, odds, float(ring)
                    count += 1
    return cells, count


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _search(
    table: np.ndarray, limits: np.ndarray, shadows: ShadowMap, arrivals: np.ndarray
) -> tuple[np.ndarray, float]:
    """Cells that tile the area and its surroundings, and the log of the unit of their masses."""
    mapped = len(shadows.values) > 0
    splits = _MOST_SPLITS * (1 + mapped) + MORE_SPLITS * (len(arrivals) > 0)
    cells, count = _tile(limits, _FIRST_CELLS * (_MAP_EFFORT if mapped else 1), 4 * splits)
    implied, here = np.empty((len(table), 3)), np.empty(shadows.values.shape[2])
    _read_map(-1e30, -1e30, shadows, here)
    needs, queue = np.empty(len(cells)), [(0.0, -1)]
    first, mass, reference = 0, 0.0, 0.0
    for split in range(splits + 1):
        for i in range(first, count):
            x, y, area = cells[i, _X], cells[i, _Y], cells[i, _WIDTH] * cells[i, _HEIGHT]
            if mapped:
                _read_map(x, y, shadows, here)
            if len(table):
                cells[i, _MASS], needs[i] = _weigh(x, y, area, table, limits, here, implied)
            else:
                cells[i, _MASS], needs[i] = math.log(area) + here[LOG_PRIOR], 0.0
            if len(arrivals):
                fit, coarseness = weigh_arrivals(x, y, area, arrivals)
                cells[i, _MASS], needs[i] = cells[i, _MASS] + fit, max(needs[i], coarseness)
        if not first:
            reference = cells[:count, _MASS].max()
        for i in range(first, count):
            cells[i, _MASS] = cells[i, _ODDS] * math.exp(min(cells[i, _MASS] - reference, 600.0))
            mass += cells[i, _MASS]
            if cells[i, _MASS] * needs[i] > _SETTLED * mass / 100:
                heapq.heappush(queue, (-cells[i, _MASS] * needs[i], i))
        need, parent = heapq.heappop(queue)
        if split == splits or parent < 0 or -need < _SETTLED * mass / (1 + 3 * mapped):
            break
        mass, first = mass - cells[parent, _MASS], count
        cells[parent, _MASS] = 0
        w, h = cells[parent, _WIDTH] / 2, cells[parent, _HEIGHT] / 2
        for corner in range(4):
            x = cells[parent, _X] + (corner % 2 - 0.5) * w
            y = cells[parent, _Y] + (corner // 2 - 0.5) * h
            cells[count] = x, y, w, h, 0.0, cells[parent, _ODDS], cells[parent, _BEYOND]
            count += 1
    return cells[:count], reference


@numba.njit(cache=True, nogil=True)
def _middle(cells: np.ndarray, median: bool) -> tuple[float, float]:
    """The mean; or the geometric median, which a map's far second peaks do not pull into a gap."""
    weights = share = cells[:, _MASS] / cells[:, _MASS].sum()
    for _ in range(12 if median else 1):
        x, y = (weights * cells[:, _X]).sum(), (weights * cells[:, _Y]).sum()
        weights = share / _distances(cells, x, y)
        weights /= weights.sum()
    return x, y


@numba.njit(cache=True, nogil=True)
def _distances(cells: np.ndarray, x: float, y: float) -> np.ndarray:
    own = cells[:, _WIDTH] * cells[:, _HEIGHT] / 6
    return np.sqrt((cells[:, _X] - x) ** 2 + (cells[:, _Y] - y) ** 2 + own)


@numba.njit(cache=True, nogil=True)
def _radius(cells: np.ndarray, x: float, y: float, share: float) -> float:
    """Of the circle that holds this share of the cells' mass."""
    distances = _distances(cells, x, y)
    order = np.argsort(distances)
    held = np.cumsum(cells[:, _MASS][order])
    return distances[order[np.searchsorted(held, share * held[-1])]]


@numba.njit(cache=True, nogil=True)
def _direction(cells: np.ndarray, x: float, y: float) -> tuple[float, float, float]:
    """Seen from a point: the cells' mean bearing in radians, how well they agree, and their range."""
    weights = cells[:, _MASS] / cells[:, _MASS].sum() / np.hypot(cells[:, _X] - x, cells[:, _Y] - y)
    east, north = (weights * (cells[:, _X] - x)).sum(), (weights * (cells[:, _Y] - y)).sum()
    return math.atan2(east, north), math.hypot(east, north), _radius(cells, x, y, 0.5)
