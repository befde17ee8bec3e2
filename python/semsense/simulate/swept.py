"""A town with stations all over the ranges that a site sweeps."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from semsense.simulate import demo_town
from semsense.simulate.air import Air, Town
from semsense.simulate.station import Station
from semsense.simulate.town import populate
from semsense.sweep import Step, Sweep

_STATIONS = 6  # in each step but the first, which has the demo's
_HEARD = 0.6  # of the sample rate, from the centre
_MASTS = 100  # in a step


class SweptTown:
    """`town` gives the receivers. The stations' offsets are their frequencies."""

    def __init__(self, town: Town, sweep: Sweep) -> None:
        self._town, self.stations = town, list[Station]()
        for number, step in enumerate(sweep.steps):
            rng = np.random.default_rng([town.seed, 35, number])
            own = demo_town.busy(town) if step == sweep.home else populate(rng, town, _STATIONS)
            self.stations += [
                replace(s, offset_hz=freq_hz, mast=s.mast + _MASTS * number)
                for s in own.stations
                if step.own.low_hz < (freq_hz := step.center_hz + s.offset_hz) < step.own.high_hz
                if s.width_hz < town.sample_rate / 2 and not s.hops_hz
            ]
        self.air = lru_cache(maxsize=None)(self._air)

    def _air(self, step: Step) -> Air:
        heard = [
            replace(s, offset_hz=s.offset_hz - step.center_hz)
            for s in self.stations
            if abs(s.offset_hz - step.center_hz) < _HEARD * self._town.sample_rate
        ]
        return Air(
            replace(self._town, stations=heard, center_hz=step.center_hz, echo_s=demo_town.ECHO_S)
        )
