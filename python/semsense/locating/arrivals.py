"""What the times at which receivers heard one signal say of its place."""

import math

import numpy as np

from semsense.dsp.jit import fast_inlined

# Columns of a receiver's row. _RANGE is in metres, less a constant that all share and none knows.
# From _VARIANCES on, each is for a strength of the echoes, and these are equally likely.
_X, _Y, _RANGE, _VARIANCES = range(4)
NO_ARRIVALS = np.empty((0, 4))
MORE_SPLITS = 600  # of the search: times give a narrow posterior, and often a long one
_TAIL_DEGREES = 3  # of Student's t: where rays nearly cancel, the delay is far off
_REWEIGHTINGS = 4


@fast_inlined
def weigh_arrivals(x: float, y: float, area: float, arrivals: np.ndarray) -> tuple[float, float]:
    """A cell's log likelihood, and the largest share that its own size has in any variance."""
    blur = area / 12  # the variance along any line of a place in the cell
    best, total = -1e300, 0.0
    for column in range(_VARIANCES, arrivals.shape[1]):
        fit = _fit(x, y, blur, arrivals, column)
        total, best = (
            total * math.exp(min(best - fit, 0)) + math.exp(min(fit - best, 0)),
            max(best, fit),
        )
    least = arrivals[0, _VARIANCES]
    for m in range(len(arrivals)):
        least = min(least, arrivals[m, _VARIANCES])
    return best + math.log(total), blur / (least + blur)


@fast_inlined
def _fit(x: float, y: float, blur: float, arrivals: np.ndarray, column: int) -> float:
    constant = total = 0.0
    for again in range(_REWEIGHTINGS + 1):
        total = weighted = 0.0
        for m in range(len(arrivals)):
            excess, variance = _excess(x, y, arrivals, m), arrivals[m, column] + blur
            error = (excess - constant) * (again > 0)
            weight = (_TAIL_DEGREES + 1) / (_TAIL_DEGREES * variance + error**2)
            total, weighted = total + weight, weighted + weight * excess
        constant = weighted / total
    # The constant is integrated out: its likeliest value, times the width of those that fit.
    fit = -math.log(total) / 2
    for m in range(len(arrivals)):
        error, variance = _excess(x, y, arrivals, m) - constant, arrivals[m, column] + blur
        tail = math.log1p(error**2 / (_TAIL_DEGREES * variance))
        fit -= ((_TAIL_DEGREES + 1) * tail + math.log(variance)) / 2
    return fit


@fast_inlined
def _excess(x: float, y: float, arrivals: np.ndarray, m: int) -> float:
    """The constant that arrival `m` implies for an emitter here."""
    return arrivals[m, _RANGE] - math.sqrt((arrivals[m, _X] - x) ** 2 + (arrivals[m, _Y] - y) ** 2)
