"""From one emitter's power at each receiver to its position.

The estimate comes from a posterior over position, with the transmit power integrated out.
The area is searched coarse to fine: the cells that most need it are split in four, again and again.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from semsense.dsp.jit import fast_inlined, fast_kernel, kernel
from semsense.locating import likelihood as model
from semsense.locating.arrivals import MORE_SPLITS, NO_ARRIVALS, weigh_arrivals
from semsense.locating.likelihood import LANES, Readings, Scene, X, Y
from semsense.locating.prior import USUAL_SHARE, Prior

RADIUS_SHARE = 0.9
INSIDE, OUTSIDE = 0.12, 0.7  # between these chances of being outside the area, it is not known
_LIKELY_INSIDE = 0.2  # up to this chance, a radius leaves the far possibilities out
_RING_CELLS = 12
_POINTED = 0.8  # the mean resultant length of directions that make a bearing: within about 40°
_FIRST_CELLS, _MOST_SPLITS = 100, 160
_MAP_EFFORT = 8  # a map has many narrow peaks, and gets this many times the first cells
_SETTLED = 0.004  # stop when no coarse cell holds this share of the posterior
_NEGLIGIBLE = 1e-6  # of the posterior, in one cell
_HALF_BELL = 1.25  # the area under half a Gaussian of height 1, in standard deviations
_LEAST_ROOM = 0.01  # so that a prior of one exact power leaves some mass
_HALVINGS = 14  # in the search for a radius

# Rows of `cells`, after X and Y, which are from the area's middle.
WIDTH, HEIGHT, MASS = range(2, 5)


class Places(NamedTuple):
    """Each has one value for each emitter."""

    x_m: np.ndarray
    y_m: np.ndarray
    radius_m: np.ndarray
    outside: np.ndarray  # the chance that it is beyond the area
    bearing_deg: np.ndarray  # from the area's middle; NaN if it is inside, or has no clear one
    evidence: np.ndarray  # the log likelihood of the readings, less a constant for each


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
    tables = model.tabulate(prior, receivers_m, readings)
    found = _locate_all(tables, model.scene_of(prior), arrivals)
    found[2] *= prior.radius_scale
    return Places(*found)


def posterior(
    prior: Prior, receivers_m: np.ndarray, readings: Readings, arrivals: np.ndarray = NO_ARRIVALS
) -> Posterior:
    """Of one emitter, whose readings are each [receivers]."""
    table, scene = model.tabulate(prior, receivers_m, readings), model.scene_of(prior)
    cells = search(table[model.usable(table)], scene, arrivals)[0]
    mass, share = _held(cells, beyond(cells, scene))
    cells, mass = cells.T[mass > 0], mass[mass > 0]
    return Posterior(cells[:, :WIDTH] + scene[:2], cells[:, WIDTH:MASS], mass / mass.sum(), share)


def misfits(
    prior: Prior, receivers_m: np.ndarray, readings: Readings, places_m: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For emitters at these places: each one's power, and each reading's excess in shadowings.

    A limit has an excess only where it is broken.
    """
    level_db, shadowing_db = model.expected(prior, receivers_m, places_m)
    scale_db = np.hypot(shadowing_db, readings.above_db)
    over_db = np.nan_to_num(readings.snr_db - level_db)
    known, power_db = ~np.isnan(readings.snr_db + level_db), np.zeros((len(places_m), 1))
    counts = known & readings.plain
    for _ in range(3):
        weights = np.where(counts, 1 / scale_db**2, 1e-9 * known + 1e-30)
        power_db = (weights * over_db).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
        counts = known & (readings.plain | (over_db < power_db))
    return power_db[:, 0], np.where(counts, (over_db - power_db) / scale_db, np.nan)


@kernel()
def _locate_all(tables: np.ndarray, scene: Scene, arrivals: np.ndarray) -> np.ndarray:
    out = np.empty((6, len(tables)))
    for e, table in enumerate(tables):
        cells, evidence = search(table[model.usable(table)], scene, arrivals)
        far = beyond(cells, scene)
        outside, bearing, x, y = far.sum(), np.nan, 0.0, 0.0
        if outside < OUTSIDE:
            x, y = _middle(cells, cells[MASS] - far, len(scene.shadows.values) > 0)
        if outside > _LIKELY_INSIDE:
            turn, pointed = _direction(cells, far)
            bearing = math.degrees(turn) % 360 if pointed > _POINTED else np.nan
            if outside >= OUTSIDE:
                range_m = _radius(cells, far, 0.0, 0.0, 0.5)
                x, y = range_m * math.sin(turn), range_m * math.cos(turn)
        held, share = _held(cells, far)
        radius_m = _radius(cells, held, x, y, share)
        for k, value in enumerate((x + scene.x_m, y + scene.y_m, radius_m, outside, bearing)):
            out[k, e] = value
        out[5, e] = evidence
    return out


@fast_kernel
def beyond(cells: np.ndarray, scene: Scene) -> np.ndarray:
    """Each cell's mass if it is outside the area, and else 0."""
    far = np.empty(cells.shape[1])
    for i in range(len(far)):
        ring = model.ring_of(cells[X, i] / scene.width_m, cells[Y, i] / scene.height_m)
        far[i] = cells[MASS, i] * (ring > 0)
    return far


@fast_kernel
def _held(cells: np.ndarray, far: np.ndarray) -> tuple[np.ndarray, float]:
    """The masses that a radius covers, and the share of them.

    One that is likely inside gets a radius as if it were, made up for the chance that it is not.
    """
    outside = far.sum()
    if outside > _LIKELY_INSIDE:
        return cells[MASS].copy(), RADIUS_SHARE
    return cells[MASS] - far, min(RADIUS_SHARE / (1 - outside), 0.95)


@fast_kernel
def weigh(
    cells: np.ndarray,
    first: int,
    table: np.ndarray,
    scene: Scene,
    work: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Leaves in the lanes' FIT the log mass of the cells from `first` on; the last fills spare lanes.

    The mass is the likelihood of the readings at the best transmit power, times the range of
    powers that fit about as well, times the cell's area and the prior of its place.
    """
    lanes, paths, layers = work
    for c in range(LANES):
        i = min(first + c, cells.shape[1] - 1)
        lanes[X, c], lanes[Y, c] = cells[X, i], cells[Y, i]
        lanes[model.AREA, c] = cells[WIDTH, i] * cells[HEIGHT, i]
    model.expect(table, scene, lanes, paths, layers)
    if len(table):
        model.imply(table, paths)
        model.likeliest_power(scene, lanes, paths)
    model.fit(scene, lanes, paths)
    for c in range(LANES):
        room_db = (
            _room(lanes[model.POWER, c], lanes[model.PRECISION, c], scene) if len(table) else 1
        )
        extent = model.log32(room_db * lanes[model.AREA, c])
        lanes[model.FIT, c] += lanes[model.LOG_PLACE, c] + extent


@fast_inlined
def _room(power_db: float, precision: float, scene: Scene) -> float:
    """The width in dB of the transmit powers that fit, as far as their prior lets them through."""
    low, high, usual = scene.weakest_db, scene.strongest_db, scene.usual_db
    scale = math.sqrt(precision)
    downward = min(max(power_db - low, 0) * scale, _HALF_BELL)
    upward = min(max(high - power_db, 0) * scale, _HALF_BELL)
    room = (downward + upward + _LEAST_ROOM) / scale
    if usual:
        # The prior is then part even, and part a bell around 0 dB; `peak` is the bell over the even part.
        spread = usual**2 + 1 / precision
        bell = math.exp(-(power_db**2) / (2 * spread))
        peak = (high - low) * bell / math.sqrt(2 * math.pi * spread)
        room *= 1 + USUAL_SHARE * (peak - 1)
    return room


@fast_kernel
def _tile(scene: Scene, first: int, room: int) -> tuple[np.ndarray, int]:
    """About `first` cells that tile the area, rings around it, and room for more."""
    columns = min(max(round(math.sqrt(first * scene.width_m / scene.height_m)), 1), first)
    rows = max(first // columns, 1)
    cells, count = np.zeros((MASS + 1, rows * columns + _RING_CELLS * scene.rings + room)), 0
    for ring in range(scene.rings + 1):
        across, down = (4, 4) if ring else (columns, rows)
        w, h = scene.width_m * 2**ring / across, scene.height_m * 2**ring / down
        for i in range(down):
            for j in range(across):
                if not (ring and 0 < i < 3 and 0 < j < 3):
                    _put(cells, count, (j + 0.5 - across / 2) * w, (i + 0.5 - down / 2) * h, w, h)
                    count += 1
    return cells, count


@fast_inlined
def _put(cells: np.ndarray, i: int, x: float, y: float, w: float, h: float) -> None:
    cells[X, i], cells[Y, i], cells[WIDTH, i], cells[HEIGHT, i] = x, y, w, h


@fast_kernel
def search(table: np.ndarray, scene: Scene, arrivals: np.ndarray) -> tuple[np.ndarray, float]:
    """The cells that hold the posterior, with masses that sum to 1; and the log evidence."""
    mapped = len(scene.shadows.values) > 0
    splits = _MOST_SPLITS * (1 + mapped) + MORE_SPLITS * (len(arrivals) > 0)
    cells, count = _tile(scene, _FIRST_CELLS * (_MAP_EFFORT if mapped else 1), 4 * splits)
    work, needs, queue = model.workspace(table, scene), np.empty(cells.shape[1]), [(0.0, -1)]
    first, mass, unit, lanes = 0, 0.0, 0.0, work[0]
    while first < count:
        for i in range(first, count):
            c = (i - first) % LANES
            if not c:
                weigh(cells, i, table, scene, work)
            cells[MASS, i], needs[i] = lanes[model.FIT, c], lanes[model.COARSENESS, c]
            if len(arrivals):
                x, y, area = cells[X, i] + scene.x_m, cells[Y, i] + scene.y_m, lanes[model.AREA, c]
                fit, coarseness = weigh_arrivals(x, y, float(area), arrivals)
                cells[MASS, i], needs[i] = cells[MASS, i] + fit, max(needs[i], coarseness)
        if not first:
            unit = cells[MASS, :count].max()
        for i in range(first, count):
            cells[MASS, i] = math.exp(min(max(cells[MASS, i] - unit, -600.0), 600.0))
            mass += cells[MASS, i]
        for i in range(first, count):
            if cells[MASS, i] * needs[i] > _SETTLED * mass / 100:
                heapq.heappush(queue, (-cells[MASS, i] * needs[i], i))
        first, unsettled = count, -queue[0][0] > _SETTLED * mass / (1 + 3 * mapped)
        while unsettled and queue[0][1] >= 0 and count < min(first + LANES, len(needs)):
            parent = heapq.heappop(queue)[1]
            mass, cells[MASS, parent] = max(mass - cells[MASS, parent], 0), 0
            w, h = cells[WIDTH, parent] / 2, cells[HEIGHT, parent] / 2
            for corner in range(4):
                x = cells[X, parent] + (corner % 2 - 0.5) * w
                _put(cells, count, x, cells[Y, parent] + (corner // 2 - 0.5) * h, w, h)
                count += 1
    mass = cells[MASS, :count].sum()
    least = _NEGLIGIBLE * mass
    held, kept = np.empty((len(cells), (cells[MASS, :count] > least).sum())), 0
    for i in range(count):
        if cells[MASS, i] > least:
            _put(held, kept, cells[X, i], cells[Y, i], cells[WIDTH, i], cells[HEIGHT, i])
            held[MASS, kept], kept = cells[MASS, i] / mass, kept + 1
    return held, unit + math.log(mass)


@fast_inlined
def _distance(cells: np.ndarray, i: int, x: float, y: float) -> float:
    own = cells[WIDTH, i] * cells[HEIGHT, i] / 6
    return math.sqrt((cells[X, i] - x) ** 2 + (cells[Y, i] - y) ** 2 + own)


@fast_kernel
def _middle(cells: np.ndarray, mass: np.ndarray, median: bool) -> tuple[float, float]:
    """The mean; or the geometric median, which a map's far second peaks do not pull into a gap."""
    x = y = 0.0
    for again in range(12 if median else 1):
        total = east = north = 0.0
        for i in range(len(mass)):
            weight = mass[i] / (_distance(cells, i, x, y) if again else 1.0)
            total += weight
            east, north = east + weight * cells[X, i], north + weight * cells[Y, i]
        x, y = east / total, north / total
    return x, y


@fast_kernel
def _radius(cells: np.ndarray, mass: np.ndarray, x: float, y: float, share: float) -> float:
    """Of the circle that holds this share of the mass."""
    distances, wanted = np.empty(len(mass)), share * mass.sum()
    for i in range(len(mass)):
        distances[i] = _distance(cells, i, x, y)
    low, high = distances.min(), distances.max()
    for _ in range(_HALVINGS):
        middle, held = math.sqrt(low * high), 0.0
        for i in range(len(mass)):
            held += mass[i] * (distances[i] <= middle)
        low, high = (middle, high) if held < wanted else (low, middle)
    return high


@fast_kernel
def _direction(cells: np.ndarray, mass: np.ndarray) -> tuple[float, float]:
    """Seen from the area's middle: the mean bearing in radians, and how well the cells agree."""
    east = north = 0.0
    for i in range(len(mass)):
        if mass[i]:
            weight = mass[i] / math.hypot(cells[X, i], cells[Y, i])
            east, north = east + weight * cells[X, i], north + weight * cells[Y, i]
    return math.atan2(east, north), math.hypot(east, north) / mass.sum()
