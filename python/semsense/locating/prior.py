"""What is known of a site before any report."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

# Errors in dB follow Student's t, so that one bad reading cannot pull far.
TAIL_DEGREES = 4
USUAL_SHARE = 0.8  # of emitters, that have the usual power where a prior has one
FAR_SHARE, _HORIZON_M = 0.2, 30e3
_NEAREST_SHARE, _NEAREST_M = 0.005, 10.0  # of the area's side, and at most
_MOVED_SHARE, _MOVED_M = 0.04, 30.0  # likewise; a GPS fix wanders by less
NO_LAYER = -1
# The last layers of a shadow map, after one for each fixed receiver.
ANY_RECEIVER, VARIANCE, LOG_PRIOR = -3, -2, -1


def moved_m(side_m: float) -> float:
    """How far a receiver of a site this large may be from its place, and still count as there."""
    return min(_MOVED_SHARE * side_m, _MOVED_M)


class Prices(NamedTuple):
    """What more emitters on one channel cost, in log odds; and how far the odds are then trusted."""

    second: float = 0.8
    further: float = 1.0  # each
    trust: float = 1.0


class ShadowMap(NamedTuple):
    """How far each receiver's power is from its path loss, in dB, by the emitter's place.

    ANY_RECEIVER is what all have in common. VARIANCE is the share of the shadowing's variance that
    the map leaves, and LOG_PRIOR how much likelier an emitter is there than off the map.
    """

    x_m: float  # of the first point
    y_m: float
    step_m: float
    values: np.ndarray  # [y, x, layers] float32
    grain_m: float = 100.0  # about the size of the shadows that it shows


NO_MAP = ShadowMap(0.0, 0.0, 1.0, np.zeros((0, 0, 3), np.float32))


@dataclass(frozen=True)
class Prior:
    """An emitter is heard at its power + gain + shadow − 10 × exponent × log10(distance / 1 km).

    What differs between receivers is one value for all, or an array with one for each.
    """

    x_m: tuple[float, float]
    y_m: tuple[float, float]
    exponent: float | np.ndarray
    shadowing_db: float | np.ndarray
    snr_at_1km_db: tuple[float, float]  # the range of that power
    gain_db: float | np.ndarray = 0.0
    layer: int | np.ndarray = NO_LAYER  # in `shadows`
    shadows: ShadowMap = field(default=NO_MAP)
    usual_db: float = 0.0  # if not 0, most emitters have a power within about this of 0 dB
    rise_m: float | np.ndarray = 0.0  # of an antenna over the emitter's, as it adds to distances
    radius_scale: float = 1.0
    far_share: float = 0.05  # of emitters that are beyond the area
    rings: int = 2  # how many times the area's size doubles before the farthest of them
    # Whether powers are over the noise in the emitter's own band, as when calibrated.
    in_band: bool = False
    gain_doubt_db: float | np.ndarray = 0.0  # how far a gain may be off
    tail_degrees: float = TAIL_DEGREES
    swell_db: float | np.ndarray = 0.0  # how far over its floor a survey took a reading for noise
    on_air: bool = (
        False  # whether it is of a whole band, where the share of far emitters is learned
    )

    @property
    def side_m(self) -> float:
        return max(self.x_m[1] - self.x_m[0], self.y_m[1] - self.y_m[0])

    @property
    def decimals(self) -> int:
        """Of a place in metres."""
        return 1 + (self.side_m < 500)

    @property
    def nearest_m(self) -> float:
        """An emitter is no louder for being nearer to a receiver than this."""
        return min(self.side_m * _NEAREST_SHARE, _NEAREST_M)

    def on_real_air(self) -> "Prior":
        """A band holds distant stations too, which a table of one transmitter's powers does not."""
        rings = int(np.clip(np.ceil(np.log2(2 * _HORIZON_M / self.side_m)), 2, 6))
        return replace(self, far_share=FAR_SHARE, rings=rings, on_air=True)
