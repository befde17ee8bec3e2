"""When one stretch of a signal reached each receiver, by that receiver's own clock."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from semsense.report.clip import Clip
from semsense.timing.delay import Untimed, measure
from semsense.timing.ranges import LIGHT_M_S, Ranges

FEWEST_RECEIVERS = 3
MOST_RECEIVERS = 12  # the strongest; more would cost time and add little
# How well the carriers give two sample clocks' difference: a tuner's steps, and a share of it.
_RATE_DOUBT, _RATE_DOUBT_SHARE, _UNKNOWN_RATE = 1e-7, 0.1, 1e-4
_CARRIER_DOUBT_HZ = 1.0


class Sighting(NamedTuple):
    """Arrays have a value for each receiver."""

    start_s: float  # of its block, after some moment that all sightings share
    arrivals_s: np.ndarray  # after that start; NaN where there is none
    variances_s2: np.ndarray
    faster: np.ndarray  # by which share each clock runs ahead of one of them
    rate_doubt: np.ndarray
    streams: np.ndarray
    gnss: np.ndarray
    snr_db: np.ndarray

    def by_gnss(self) -> Ranges:
        return Ranges(LIGHT_M_S * self.arrivals_s, LIGHT_M_S**2 * self.variances_s2).only(self.gnss)

    def after(self, reference: "Sighting") -> Ranges:
        """Its distances less the reference's. The noise is only the reference's, and the clocks'."""
        apart_s = self.start_s - reference.start_s + (self.arrivals_s - reference.arrivals_s)
        variances_s2 = reference.variances_s2 + (reference.rate_doubt * apart_s) ** 2
        ranges = Ranges(LIGHT_M_S * apart_s * (1 - reference.faster), LIGHT_M_S**2 * variances_s2)
        return ranges.only(self.streams == reference.streams)


def sight(
    clips: Mapping[int, Clip], start_s: float, baselines_m: np.ndarray, tuned: bool
) -> Sighting | Untimed:
    """From the clips of one signal and one block, by receiver. All are compared with the clearest."""
    order = sorted(clips, key=lambda r: (-clips[r].snr_db, r))[:MOST_RECEIVERS]
    faults = Counter([Untimed.WEAK])
    # The clearest may be another signal, or on a clock that is far off.
    for anchor in order[:2] if len(order) >= FEWEST_RECEIVERS else ():
        first = clips[anchor]
        found = {
            r: measure(first, clips[r], baselines_m[anchor, r] / LIGHT_M_S, tuned)
            for r in order
            if r != anchor
        }
        faults.update(own for own in found.values() if isinstance(own, Untimed))
        delays = {r: own for r, own in found.items() if not isinstance(own, Untimed)}
        if len(delays) + 1 < FEWEST_RECEIVERS:
            continue
        table = np.full((5, len(baselines_m)), np.nan)
        own_s2 = min(delay.variance_s2 for delay in delays.values()) / 2
        table[:, anchor] = first.late_s + 0.5 / first.bin_hz, own_s2, 0, first.stream, first.gnss
        for r, (arrival_s, variance_s2, faster) in delays.items():
            clip = clips[r]
            table[:, r] = (
                clip.late_s + arrival_s,
                variance_s2 - own_s2,
                faster,
                clip.stream,
                clip.gnss,
            )
        arrivals_s, variances_s2, faster, streams, gnss = table
        doubt = _RATE_DOUBT + _CARRIER_DOUBT_HZ / first.center_hz if tuned else _UNKNOWN_RATE
        rate_doubt = doubt + _RATE_DOUBT_SHARE * np.abs(faster)
        snr_db = np.full(len(baselines_m), np.nan)
        snr_db[order] = [clips[r].snr_db for r in order]
        return Sighting(
            start_s, arrivals_s, variances_s2, faster, rate_doubt, streams, gnss == 1, snr_db
        )
    return faults.most_common(1)[0][0]
