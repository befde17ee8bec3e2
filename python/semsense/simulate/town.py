"""Towns drawn at random, for studies and for training, and the one that the demo shows."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from semsense.dsp import log_uniform
from semsense.simulate.air import Town
from semsense.simulate.cheap import Flaws
from semsense.simulate.scenes import Area
from semsense.simulate.station import Keying, Station
from semsense.simulate.takes import BROADCAST

FAR_M = 3e3, 30e3  # beyond the area's edge
FAR_SHARE = 0.2
# Each kind of station, with its share of a town's.
_KINDS = {
    "speech": 0.4,
    "AM": 0.05,
    "carrier": 0.05,
    "data": 0.15,
    "TDMA": 0.12,
    "packets": 0.14,
    "broadcast": 0.04,
    "other": 0.05,
}
_DATA = ("4FSK", "4FSK", "2FSK", "QPSK", "8PSK", "BPSK", "16QAM")
_OTHERS = (*_DATA, "OOK", "4ASK", "OFDM", "OFDM", "AM", "SSB", "FM", "FM", "chirp", "noise")
_TAKES = 16  # of each waveform, in the studies
SHARING_TAKES = (
    100  # training towns in a row that play the same few takes, none of them the studies'
)


def draw_town(
    seed: int,
    sample_rate: float | None = None,
    interval_s: float = 0.1,
    receivers: int | None = None,
    worse: float = 0.0,
) -> Town:
    """`worse`, from 0 to 1, widens every range, as for training."""
    rng = np.random.default_rng([seed, 31])
    side_m = float(rng.choice([2e3, 15e3]))
    rate = sample_rate or float(rng.choice([250e3, 2.4e6, 2.4e6, 10e6]))
    count = receivers or int(rng.integers(4, 9))
    ppm = rng.choice([1, 10, 50]) * (1 - worse * (rng.random() < 0.3))
    flaws = [Flaws.draw(rng, rate, ppm, worse * rng.random()) for _ in range(count)]
    if rng.random() < 0.5:  # radios of one make
        alike = {
            key: getattr(flaws[0], key)
            for key in ("passband", "steepness", "hump_db", "hump_width", "hum")
        }
        shared = flaws[0].lines[1:] if ppm > 5 and rng.random() < 0.5 else ()
        flaws[1:] = [replace(f, lines=f.lines + shared, **alike) for f in flaws[1:]]
    if rng.random() < 0.15 * worse:  # as good as a laboratory's
        flaws = [
            Flaws(ppm=f.ppm, passband=2, steepness=20, lines=f.lines[: rng.integers(2)])
            for f in flaws
        ]
    town = Town(
        seed,
        rng.uniform(0, side_m, (count, 2)).round(1),
        [],
        flaws,
        rate,
        float(rng.choice([145e6, 446e6, 868e6])),
        interval_s,
        exponent=rng.uniform(3, 3.5),
        shadowing_db=float(rng.choice([4, 6, 8])),
        fading_db=rng.uniform(0, 1 + 2 * worse),
        echo=0.5 + 0.4 * worse * rng.random(),
        area=((0, side_m), (0, side_m)),
    )
    stations = rng.integers(5 if rng.random() < 0.25 * worse else 61)
    return overdriven(rng, populate(rng, town, stations, worse), worse)


def populate(rng: np.random.Generator, town: Town, count: int, worse: float = 0.0) -> Town:
    """With about `count` stations, or as many as the band holds."""
    plan, rate = _Plan(rng, town, worse), town.sample_rate
    if count and rng.random() < 0.35 * worse:  # someone has tuned to a signal
        width_hz = log_uniform(rng, min(8e3, 0.1 * rate), 0.4 * rate)
        plan.add(
            str(rng.choice(_OTHERS)), width_hz, rng.normal(0, 0.03 * width_hz), rng.uniform(1, 18)
        )
    if count and rng.random() < 0.35:
        plan.add("OFDM", log_uniform(rng, 0.04, 0.42) * rate)
    kinds = list(_KINDS)
    shares = rng.dirichlet(np.array(list(_KINDS.values())) * (40 - 37 * worse))
    for kind in ["other"] * min(rng.poisson(1.5 * worse), count) + [
        *rng.choice(kinds, count, p=shares)
    ]:
        _add_kind(rng, plan, str(kind), worse)
    if count and rng.random() < 0.12:
        dwell_s, width_hz = (
            log_uniform(rng, 0.02 - 0.013 * worse, 0.4),
            min(log_uniform(rng, 8e3, 40e3), rate / 20),
        )
        hops_hz = rng.choice(np.linspace(-0.35, 0.35, 25) * rate * plan.passed, 97)
        slots = Keying(dwell_s, dwell_s * 0.95, rng.random())
        plan.add("2FSK", width_hz, offset_hz=0.0, slots=slots, hops_hz=tuple(hops_hz.tolist()))
    if count and rng.random() < 0.06:
        overs = Keying(60, rng.uniform(1, 3), rng.uniform(0.3, 6 - 5.5 * worse))
        plan.add("noise", 1.1 * rate, offset_hz=0.0, overs=overs, snr_db=rng.uniform(10, 18))
    return replace(town, stations=plan.stations)


def overdriven(rng: np.random.Generator, town: Town, worse: float = 0.0) -> Town:
    """With gains set for the stations that each receiver hears, and a third of them compressing."""
    levels_db = np.array([town.levels_db(s) for s in town.stations]).reshape(-1, len(town.flaws))
    flaws, compressing = [], 1.0 if rng.random() < 0.2 * worse else 0.35
    for own, total_db in zip(
        town.flaws, 10 * np.log10(1 + (10 ** (levels_db / 10)).sum(0)), strict=True
    ):
        noise_dbfs = max(min(own.noise_dbfs, -total_db - rng.uniform(8 - 12 * worse, 14)), -45)
        saturation_db = (
            total_db + rng.uniform(12 - 10 * worse, 30) if rng.random() < compressing else 200
        )
        bits = 8 if rng.random() > 0.5 * worse and total_db < 46 else None
        flaws.append(
            replace(own, noise_dbfs=noise_dbfs, saturation_db=max(saturation_db, 25), bits=bits)
        )
    return replace(town, flaws=flaws)


class _Plan:
    """Gives each new station a place, a power and a free channel."""

    def __init__(self, rng: np.random.Generator, town: Town, worse: float) -> None:
        self._rng, self.town, self._worse = rng, town, worse
        self.stations: list[Station] = []
        self.raster_hz = float(rng.choice([12.5e3, 25e3]))
        self.passed = (
            min(1, *(flaws.passband for flaws in town.flaws)) if rng.random() > worse else 1.04
        )
        self._taken: list[tuple[float, float]] = []
        # Stations gather in a part of the band, as a licence plan puts them.
        self._reach = min(
            0.47 * self.passed, log_uniform(rng, 4e5 - 3.2e5 * worse, 2e7) / town.sample_rate
        )
        self._middle = rng.uniform(-1, 1) * (0.47 * self.passed - self._reach)
        self._start_hz = self.raster_hz * rng.choice([0, rng.random()])
        self._loudest_db = 30 + worse * rng.choice([0, 12, 30])
        self._snr_db = (
            sorted(rng.uniform(0, 50, 2)) if rng.random() < 0.4 * worse else (5 - 8 * worse, 40)
        )

    def add(
        self,
        waveform: str,
        width_hz: float,
        offset_hz: float | None = None,
        snr_db: float | None = None,
        **rest: Any,
    ) -> float | None:
        """Gives its frequency, or None if there is no room."""
        rng, town, sharing = self._rng, self.town, offset_hz is not None
        if offset_hz is None and (offset_hz := self._channel(width_hz)) is None:
            return None
        if snr_db and width_hz < town.sample_rate:
            self._taken.append((offset_hz, width_hz))
        mast, place = len(self.stations) + 1, _place(rng, town.area)
        if self.stations and not sharing and rng.random() < 0.15:
            other = self.stations[rng.integers(len(self.stations))]
            mast, place = other.mast, (other.x_m, other.y_m)
        number = int(rng.integers(_TAKES))
        if self._worse:
            number = _TAKES + town.seed // SHARING_TAKES * 4 + number % 4
        station = Station(*place, offset_hz, width_hz, 0, waveform, number, mast, **rest)
        levels_db = town.levels_db(station)
        in_band_db = np.median(levels_db) - 10 * math.log10(width_hz / town.sample_rate)
        wanted_db = snr_db or rng.uniform(*self._snr_db)
        level_db = min(wanted_db - in_band_db, self._loudest_db - levels_db.max())
        self.stations.append(replace(station, level_db=float(level_db)))
        return offset_hz

    def _channel(self, width_hz: float) -> float | None:
        rng, rate = self._rng, self.town.sample_rate
        if rng.random() < 0.01:  # just beyond the edge, whence it is aliased
            return float(rng.choice([-1, 1]) * (rng.uniform(0.51, 0.58) * rate + width_hz / 2))
        for _ in range(8):
            wide = width_hz > 2 * self.raster_hz
            reach, middle = (0.47 * self.passed, 0) if wide else (self._reach, self._middle)
            offset_hz = middle * rate + rng.uniform(-1, 1) * max(reach * rate - width_hz / 2, 0)
            if rng.random() < (0.15 if wide else 0.01) * self._worse:
                offset_hz = 0.0
            elif rng.random() < 0.9:
                offset_hz = self._start_hz + round(offset_hz / self.raster_hz) * self.raster_hz
            room_hz = max(width_hz, 10e3)
            clear = all(abs(offset_hz - f) >= (room_hz + w) / 2 for f, w in self._taken)
            if width_hz < 0.6 * rate and (clear or rng.random() < 0.03 * self._worse):
                self._taken.append((offset_hz, room_hz))
                return float(offset_hz)
        return None


def _add_kind(rng: np.random.Generator, plan: _Plan, kind: str, worse: float) -> None:
    pace = 1 - 0.9 * worse * rng.random()  # training has few intervals in which to see a key-up
    period_s = pace * rng.uniform(4, 12)
    overs = Keying(period_s, period_s * rng.uniform(0.25, 0.7), period_s * rng.random())
    keyed: dict[str, Any] = {
        "overs": overs if rng.random() < 0.6 else Keying(),
        "clicks": rng.random() < 0.3 * worse,
    }
    narrow_hz = plan.raster_hz * rng.uniform(0.5, 0.8)
    if kind == "speech" and rng.random() < 0.2:
        turns, offset_hz = int(rng.integers(2, 4)), None
        turn_s = pace * rng.uniform(1.5, 3.5)
        for turn in range(turns):
            overs = Keying(
                turns * turn_s, turn_s * rng.uniform(0.65, 0.9), turn * turn_s + period_s
            )
            offset_hz = plan.add(
                "FM speech", 11e3, offset_hz, overs=overs, pull_hz=rng.normal(0, 2e3)
            )
    elif kind == "speech":
        plan.add(
            "FM speech",
            11e3 * log_uniform(rng, 1 - 0.3 * worse, 1 + 0.3 * worse),
            pull_hz=rng.normal(0, 2e3),
            **keyed,
        )
    elif kind == "AM":
        plan.add("AM speech", 11e3, **keyed)
    elif kind == "carrier":
        plan.add("carrier", 2e3, **keyed)
    elif kind == "data":
        plan.add(str(rng.choice(_DATA)), narrow_hz, **keyed)
    elif kind == "TDMA":
        frame_s, duty = [(0.06, 0.46), (0.0567, 0.25)][rng.integers(2)]
        plan.add(
            str(rng.choice(["4FSK", "QPSK"])),
            narrow_hz,
            slots=Keying(frame_s, frame_s * duty, rng.random()),
            **keyed,
        )
    elif kind == "packets":
        period_s = pace * rng.uniform(1.5, 6)
        keyed["overs"] = Keying(
            period_s,
            min(log_uniform(rng, 0.02 - 0.018 * worse, 0.6), period_s / 2),
            period_s * rng.random(),
        )
        plan.add(
            str(rng.choice(["2FSK", "2FSK", "OOK", "chirp", "QPSK"])),
            log_uniform(rng, 8e3, 130e3),
            **keyed,
        )
    elif kind == "broadcast":
        plan.add(BROADCAST, 180e3)
    else:
        width_hz = log_uniform(rng, 3e3, max(0.3 * plan.town.sample_rate, 6e3))
        plan.add(str(rng.choice(_OTHERS)), width_hz, **keyed)


def _place(rng: np.random.Generator, area: Area) -> tuple[float, float]:
    if rng.random() >= FAR_SHARE:
        return rng.uniform(*area[0]), rng.uniform(*area[1])
    bearing = rng.uniform(0, 2 * np.pi)
    way = np.array([np.sin(bearing), np.cos(bearing)])
    edge_m = (np.ptp(area, axis=1) / 2 / np.abs(way)).min()
    x_m, y_m = np.mean(area, 1) + way * (edge_m + log_uniform(rng, *FAR_M))
    return float(x_m), float(y_m)
