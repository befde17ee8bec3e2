"""What each receiver of a town hears of its stations, interval by interval."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from semsense.simulate import paths
from semsense.simulate.cheap import CheapReceiver, Flaws
from semsense.simulate.scenes import path_gain_db
from semsense.simulate.station import Burst, Station
from semsense.timing.ranges import LIGHT_M_S
from semsense.values import OUTPUT_FORMAT, Line

_TIMED_HZ = 100e3  # a wider signal is not stretched by a fast clock, to save time
_SHADOWS, _ECHOES, _NOISE = range(3)


@dataclass(frozen=True, eq=False)
class Town:
    """The same town gives the same samples, on any host."""

    seed: int
    receivers_m: np.ndarray
    stations: Sequence[Station]
    flaws: Sequence[Flaws]
    sample_rate: float = 2.4e6
    center_hz: float = 450e6
    interval_s: float = 0.1
    exponent: float = 3.0
    shadowing_db: float = 4.0
    fading_db: float = 0.5  # how far each path's power wanders
    echo: float = 0.5  # the strongest echo, over the direct ray
    area: tuple[tuple[float, float], tuple[float, float]] = ((0, 2000), (0, 2000))
    # With this, signals take time to arrive and receivers' clocks err. It is the mean delay of
    # four echoes, which replace the one.
    echo_s: float | None = None

    def levels_db(self, station: Station, time_s: float = 0) -> np.ndarray:
        """Its power at each receiver while it is on, over the whole band's noise."""
        distance_m = np.linalg.norm(self.receivers_m - station.place_m(time_s), axis=1)
        shadow, turn, pace = _draws(self.seed, station.mast, len(distance_m))
        return (
            station.level_db
            + 10 * np.log10(station.width_hz / self.sample_rate)
            + path_gain_db(distance_m, self.exponent)
            + self.shadowing_db * shadow
            + self.fading_db * np.sin(turn + pace * time_s)
        )

    def truth(self, interval: int) -> Line:
        """The stations that are on, in the shape of an output line."""
        time_s = (interval + np.linspace(0.01, 0.99, 50)) * self.interval_s
        emitters = [
            {
                **dict(
                    zip(("x_m", "y_m"), np.round(s.place_m(time_s[0]), 1).tolist(), strict=True)
                ),
                "freq_hz": round(self.center_hz + s.offset_hz),
                "bandwidth_hz": round(s.width_hz),
                "snr_at_1km_db": round(
                    s.level_db + 10 * math.log10(s.width_hz / self.sample_rate), 2
                ),
                "waveform": s.waveform,
            }
            for s in sorted(self.stations, key=lambda s: s.offset_hz)
            if (s.overs.envelope(time_s) * s.slots.envelope(time_s)).any()
        ]
        return {"format": OUTPUT_FORMAT, "interval": interval, "emitters": emitters}


_radio = lru_cache(maxsize=32)(CheapReceiver)


@lru_cache(maxsize=4096)
def _draws(seed: int, mast: int, receivers: int) -> np.ndarray:
    """For each receiver: a shadow in standard deviations, and the phase and pace of fading."""
    return np.random.default_rng([seed, mast, _SHADOWS]).normal(0, (1, 9, 1), (receivers, 3)).T


class Sent(NamedTuple):
    station: int
    burst: Burst
    levels_db: np.ndarray  # as `Town.levels_db`


class Arrived(NamedTuple):
    """One interval at one receiver."""

    iq: np.ndarray
    powers: np.ndarray  # of each burst, over the whole band's noise
    shift_hz: float  # how much higher everything appears


class Air:
    def __init__(self, town: Town) -> None:
        self.town, self.samples = town, round(town.sample_rate * town.interval_s)
        # Receivers in one process share the stations' spectra.
        self._sent, self._making = lru_cache(maxsize=8)(self._send), threading.Lock()
        self._rays = lru_cache(maxsize=None)(self._draw_rays)

    def radio(self, receiver: int) -> CheapReceiver:
        return _radio(self.town.flaws[receiver], self.samples, self.town.sample_rate)

    def sent(self, interval: int) -> list[Sent]:
        with self._making:
            return self._sent(interval)

    def heard(self, receiver: int, interval: int) -> Arrived:
        town, radio, sent = self.town, self.radio(receiver), self.sent(interval)
        shift = -round(radio.flaws.ppm * 1e-6 * town.center_hz * town.interval_s)
        spectrum, powers = np.zeros(self.samples, np.complex64), np.empty(len(sent))
        rays, middle_s = self._rays(receiver), (interval + 0.5) * town.interval_s
        ahead_s, fast = radio.flaws.ahead_s(middle_s), radio.flaws.ppm * 1e-6
        for k, (number, burst, levels_db) in enumerate(sent):
            bins, delays_s = burst.spectrum, rays.delays_s[number]
            sizes = rays.sizes[number] * 10 ** (levels_db[receiver] / 20)
            if town.echo_s is not None:
                away_m = math.dist(
                    town.receivers_m[receiver], town.stations[number].place_m(middle_s)
                )
                late_s = away_m / LIGHT_M_S + ahead_s
                # The shadow stands for the echoes' fading too.
                turns = np.exp(-2j * np.pi * delays_s * burst.center_hz)
                sizes = sizes / abs(rays.sizes[number] @ turns)
                # The carrier's phase is left alone, as the shift below stands for all of that.
                sizes = sizes * np.exp(
                    2j * np.pi * late_s * (burst.first_bin + shift) / town.interval_s
                )
                delays_s = delays_s + late_s
                if abs(fast) > 2e-6 and burst.width_hz < _TIMED_HZ:
                    bins = paths.stretched(bins, fast)
            turns = np.exp(-2j * np.pi * delays_s / town.interval_s)
            powers[k] = paths.add(spectrum, bins, burst.first_bin + shift, radio.gain, sizes, turns)
        rng = np.random.default_rng([town.seed, interval, _NOISE, receiver])
        iq = radio.hear(rng, spectrum, interval * town.interval_s)
        return Arrived(iq, powers, shift / town.interval_s)

    def _send(self, interval: int) -> list[Sent]:
        town, start_s = self.town, interval * self.town.interval_s
        return [
            Sent(number, burst, town.levels_db(station, start_s))
            for number, station in enumerate(town.stations)
            for burst in station.bursts(start_s, self.samples, town.sample_rate)
        ]

    def _draw_rays(self, receiver: int) -> paths.Rays:
        town, rng = self.town, np.random.default_rng([self.town.seed, receiver, _ECHOES])
        if town.echo_s is None:
            return paths.one_echo(rng, len(town.stations), town.echo)
        return paths.scattered(rng, len(town.stations), town.echo_s)
