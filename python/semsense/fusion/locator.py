"""From one emitter's power at each receiver to its position.

The estimate is the mean of a posterior over position, with the transmit power integrated out.
The area is searched coarse to fine: the cell that most needs it is split in four, again and again.
"""

import heapq
import math
from dataclasses import dataclass

import numba
import numpy as np

TAIL_DEGREES = 4  # errors in dB follow Student's t, so that one bad reading cannot pull far
GAUSSIAN_SCALE = 0.77  # the scale at which it holds nine errors in ten, as a unit Gaussian does
RADIUS_SHARE = 0.9
_NEAREST_M = 10.0
_FIRST_CELLS = 100
_MOST_SPLITS = 160
_SETTLED = 0.004  # stop when no coarse cell holds this share of the posterior


@dataclass(frozen=True)
class Prior:
    """What is known of a site before any report."""

    x_m: tuple[float, float]
    y_m: tuple[float, float]
    exponent: float
    shadowing_db: float
    snr_at_1km_db: tuple[float, float]


def locate(
    prior: Prior,
    receivers_m: np.ndarray,
    snr_db: np.ndarray,
    below_db: np.ndarray,
    above_db: np.ndarray,
) -> np.ndarray:
    """[emitters, 3] of x, y and radius in metres.

    `receivers_m` is [emitters, receivers, 2]; the rest are [emitters, receivers]. `snr_db` is NaN where a
    receiver was not heard, and each emitter needs one that was. `below_db` and `above_db` are the
    scales of its error, for a truth below and above it.
    """
    shadow = (GAUSSIAN_SCALE * prior.shadowing_db) ** 2
    readings = np.stack([snr_db, below_db**2 + shadow, above_db**2 + shadow], 1, dtype=np.float64)
    limits = np.array([prior.x_m, prior.y_m, prior.snr_at_1km_db], np.float64)
    return _locate_all(np.asarray(receivers_m, np.float64), readings, limits, float(prior.exponent))


@numba.njit(cache=True, nogil=True)
def _locate_all(
    receivers_m: np.ndarray, readings: np.ndarray, limits: np.ndarray, exponent: float
) -> np.ndarray:
    out = np.empty((len(readings), 3))
    for e in range(len(readings)):
        heard = ~np.isnan(readings[e, 0])
        table = np.hstack((receivers_m[e][heard], readings[e].T[heard]))
        out[e] = _summarize(_search(table, limits, exponent))
    return out


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _weigh(
    x: float,
    y: float,
    side: float,
    table: np.ndarray,
    limits: np.ndarray,
    exponent: float,
    work: np.ndarray,
) -> tuple[float, float]:
    """A cell's log mass, and the largest share that its own size has in any reading's variance.

    `table` has a row for each receiver: x, y, SNR, variance below, variance above.
    """
    slope = 10 * exponent / math.log(10)
    coarseness = total = weighted = 0.0
    for m in range(len(table)):
        squared = max((x - table[m, 0]) ** 2 + (y - table[m, 1]) ** 2 + side**2 / 12, _NEAREST_M**2)
        blur = (slope * side) ** 2 / (12 * squared)
        at_1km = table[m, 2] + slope / 2 * math.log(squared * 1e-6)
        below, above = table[m, 3] + blur, table[m, 4] + blur
        work[m, 0], work[m, 1], work[m, 2] = at_1km, below, above
        coarseness = max(coarseness, blur / min(below, above))
        total += 1 / (below + above)
        weighted += at_1km / (below + above)

    # Two reweighted means find the likeliest transmit power.
    power = weighted / total
    for _ in range(2):
        total = weighted = 0.0
        for m in range(len(table)):
            error = power - work[m, 0]
            variance = work[m, 1] if error < 0 else work[m, 2]
            weight = (TAIL_DEGREES + 1) / (TAIL_DEGREES * variance + error**2)
            total += weight
            weighted += weight * work[m, 0]
        power = weighted / total
    low, high = limits[2]
    allowed = min(max(power, low), high)

    log_mass, product = 0.0, 1.0
    for m in range(len(table)):
        error = allowed - work[m, 0]
        variance = work[m, 1] if error < 0 else work[m, 2]
        tail = 1 + error**2 / (TAIL_DEGREES * variance)
        product *= tail ** (TAIL_DEGREES + 1) * (work[m, 1] + work[m, 2])
        if product > 1e150 or product < 1e-150:  # one logarithm serves many receivers
            log_mass, product = log_mass - math.log(product) / 2, 1.0
    # The share of the power's own spread that its prior range lets through.
    scale = math.sqrt(total)
    room = (min((allowed - low) * scale, 1.25) + min((high - allowed) * scale, 1.25) + 0.01) / scale
    return log_mass - math.log(product / (room * side**2) ** 2) / 2, coarseness


@numba.njit(cache=True, nogil=True)
def _search(table: np.ndarray, limits: np.ndarray, exponent: float) -> np.ndarray:
    """Cells that tile the area, as rows of x, y, width, height and mass."""
    width, height = limits[0, 1] - limits[0, 0], limits[1, 1] - limits[1, 0]
    columns = min(max(round(math.sqrt(_FIRST_CELLS * width / height)), 1), _FIRST_CELLS)
    rows = max(_FIRST_CELLS // columns, 1)
    cells = np.zeros((rows * columns + 4 * _MOST_SPLITS, 6))
    work = np.empty((len(table), 3))
    count = rows * columns
    for i in range(count):
        w, h = width / columns, height / rows
        x, y = limits[0, 0] + (i % columns + 0.5) * w, limits[1, 0] + (i // columns + 0.5) * h
        cells[i, 0], cells[i, 1], cells[i, 2], cells[i, 3] = x, y, w, h
        cells[i, 4], cells[i, 5] = _weigh(x, y, math.sqrt(w * h), table, limits, exponent, work)
    reference = cells[:count, 4].max()
    cells[:count, 4] = np.exp(cells[:count, 4] - reference)
    mass = cells[:count, 4].sum()
    queue = [(-cells[i, 4] * cells[i, 5], i) for i in range(count)]
    heapq.heapify(queue)

    for _ in range(_MOST_SPLITS):
        need, parent = heapq.heappop(queue)
        if -need < _SETTLED * mass:
            break
        mass -= cells[parent, 4]
        cells[parent, 4] = 0
        w, h = cells[parent, 2] / 2, cells[parent, 3] / 2
        for corner in range(4):
            x = cells[parent, 0] + (corner % 2 - 0.5) * w
            y = cells[parent, 1] + (corner // 2 - 0.5) * h
            log_mass, coarseness = _weigh(x, y, math.sqrt(w * h), table, limits, exponent, work)
            cells[count, 0], cells[count, 1], cells[count, 2], cells[count, 3] = x, y, w, h
            cells[count, 4] = math.exp(min(log_mass - reference, 600.0))
            mass += cells[count, 4]
            heapq.heappush(queue, (-cells[count, 4] * coarseness, count))
            count += 1
    return cells[:count]


@numba.njit(cache=True, nogil=True)
def _summarize(cells: np.ndarray) -> np.ndarray:
    cells = cells[cells[:, 4] > 1e-5 * cells[:, 4].max()]
    share = cells[:, 4] / cells[:, 4].sum()
    x, y = (share * cells[:, 0]).sum(), (share * cells[:, 1]).sum()
    squared = (cells[:, 0] - x) ** 2 + (cells[:, 1] - y) ** 2 + cells[:, 2] * cells[:, 3] / 6
    order = np.argsort(squared)
    last = np.searchsorted(np.cumsum(share[order]), RADIUS_SHARE)
    return np.array([x, y, math.sqrt(squared[order[last]])])
