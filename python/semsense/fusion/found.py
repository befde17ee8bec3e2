"""What a decoder makes of one interval, before anything is located."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from semsense.locating.likelihood import Readings
from semsense.report.frame import Frame
from semsense.values import Report

FOUND = np.dtype([("freq_hz", "f8"), ("width_hz", "f8"), ("confidence", "f8"), ("on", "i8")])
# An interval, and each receiver's report: as detections, or else as the frame of its latents.
Closed = tuple[int, dict[int, Report | Frame]]


class Found(NamedTuple):
    """Emitters in order of frequency. Those with a confidence under a half need a track to vouch for them."""

    table: np.ndarray  # of FOUND
    readings: Readings | None = None  # powers over the noise in 1 Hz
    places_m: np.ndarray | None = None  # from a model that gives these, and no band or power
    crowded: tuple[int, ...] = ()  # the receivers whose reports left signals out
    common_hz: float = 0.0  # how much too high every frequency is
    # By row, where its channel may hold several: each count's chance, and a radius that allows for them.
    doubts: Mapping[int, tuple[tuple[float, ...], float]] = {}


NOTHING = Found(np.empty(0, FOUND))
