"""Whether an emitter's powers point to one particular place."""

import math
from dataclasses import replace

import numpy as np

from semsense.locating.likelihood import Readings
from semsense.locating.locator import locate
from semsense.locating.prior import Prior

_SIDE_M, _SIDE = 100.0, 0.05  # of the square that counts as the place: at most, and of the area's


def log_odds_at(
    place_m: tuple[float, float], prior: Prior, receivers_m: np.ndarray, readings: Readings
) -> float:
    """How much likelier one emitter's readings are from there than from a random place."""
    side_m = min(_SIDE_M, _SIDE * prior.side_m)
    x_m, y_m = ((centre - side_m / 2, centre + side_m / 2) for centre in place_m)
    there = replace(prior, x_m=x_m, y_m=y_m, far_share=0.0, rings=0)
    anywhere_m2 = np.ptp(prior.x_m) * np.ptp(prior.y_m) / (1 - prior.far_share)
    near, overall = (locate(own, receivers_m, readings).evidence[0] for own in (there, prior))
    return float(near - overall) + math.log(anywhere_m2 / side_m**2)
