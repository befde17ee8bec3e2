"""A town with stations all over the ranges that a site sweeps."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from semsense.simulate import demo_town
from semsense.simulate.air import Air, Town
from semsense.simulate.station import Station
from semsense.simulate.town import populate
from semsense.sweep import Step, Sweep

_STATIONS = 6  # in each step but the home step, which has the demo's
_HEARD = 0.6  # of the sample rate, from the centre
_MASTS = 100  # in a step


def stations_over(town: Town, sweep: Sweep) -> list[Station]:
    """Their offsets are their frequencies."""
    stations = []
    for number, step in enumerate(sweep.steps):
        rng = np.random.default_rng([town.seed, 35, number])
        own = demo_town.busy(town) if step == sweep.home else populate(rng, town, _STATIONS)
        stations += [
            replace(s, offset_hz=freq_hz, mast=s.mast + _MASTS * number)
            for s in own.stations
            if step.own.low_hz < (freq_hz := step.center_hz + s.offset_hz) < step.own.high_hz
            if s.width_hz < town.sample_rate / 2 and not s.hops_hz
        ]
    return stations


class SweptTown:
    """`air` gives a step's part of it."""

    def __init__(self, town: Town, stations: list[Station]) -> None:
        self._town, self._stations = town, stations
        self.air = lru_cache(maxsize=None)(self._air)

    def _air(self, step: Step) -> Air:
        heard = [
            replace(s, offset_hz=s.offset_hz - step.center_hz)
            for s in self._stations
            if abs(s.offset_hz - step.center_hz) < _HEARD * self._town.sample_rate
        ]
        return Air(replace(self._town, stations=heard, center_hz=step.center_hz))
