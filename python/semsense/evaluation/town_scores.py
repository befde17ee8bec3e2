"""Scores what was listed in a town against its truth: matched by band first, and then by place."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy

from semsense.bands import BLUR_HZ
from semsense.evaluation.findings import percent
from semsense.simulate.air import Air, Arrived, Town
from semsense.values import Emitter, Line

AUDIBLE_DB = 10.0  # over noise and other signals, at two receivers: such an emitter must be found
_WITHIN_HZ = 5e3


class OnAir(NamedTuple):
    """A station that is on in one interval."""

    station: int
    bands: list[tuple[float, float]]  # centre and width; a hopper may have several
    audible: bool


def truth(air: Air, interval: int, arrived: Sequence[Arrived]) -> list[OnAir]:
    """A station beyond the band's edge is left out, so its alias counts as a ghost."""
    town, sent = air.town, air.sent(interval)
    centers, widths = (
        np.array([(s.burst.center_hz, s.burst.width_hz + BLUR_HZ) for s in sent]).reshape(-1, 2).T
    )
    widths = np.minimum(widths, town.sample_rate)
    common = np.clip(
        (widths + widths[:, None]) / 2 - np.abs(centers - centers[:, None]),
        0,
        np.minimum(widths, widths[:, None]),
    )
    np.fill_diagonal(common, 0)
    audible = np.zeros(len(sent), int)
    for r, own in enumerate(arrived):
        at = np.rint((centers + own.shift_hz) * town.interval_s).astype(int) % air.samples
        noise = air.radio(r).floor(interval * town.interval_s)[at] * widths / town.sample_rate
        audible += own.powers > 10 ** (AUDIBLE_DB / 10) * (noise + common @ (own.powers / widths))
    found: dict[int, OnAir] = {}
    for (number, burst, _), count in zip(sent, audible.tolist(), strict=True):
        if abs(burst.center_hz) < town.sample_rate / 2:
            before = found.get(number, OnAir(number, [], False))
            bands = [*before.bands, (town.center_hz + burst.center_hz, burst.width_hz)]
            found[number] = OnAir(number, bands, before.audible or count >= min(2, len(arrived)))
    return list(found.values())


def match(
    town: Town, time_s: float, true: Sequence[OnAir], listed: Sequence[Emitter], off_hz: float = 0
) -> dict[int, int]:
    """From places in `true` to places in `listed`, whose frequencies are all `off_hz` too high."""
    cost = np.full((len(true), len(listed)), 1e6)
    freqs_hz = np.array([e.freq_hz for e in listed], float) - off_hz
    places_m = np.array([(e.x_m, e.y_m) for e in listed]).reshape(-1, 2)
    for i, (station, bands, audible) in enumerate(true):
        apart_m = np.linalg.norm(places_m - town.stations[station].place_m(time_s), axis=1)
        for freq_hz, width_hz in bands:
            misfit = np.abs(freqs_hz - freq_hz) / max(_WITHIN_HZ, width_hz / 2)
            sizes = np.array([e.bandwidth_hz or width_hz for e in listed])
            misfit = np.where(
                misfit < 1, misfit + np.abs(np.log((sizes + BLUR_HZ) / (width_hz + BLUR_HZ))), 1e6
            )
            cost[i] = np.minimum(cost[i], misfit + 0.3 * apart_m / (apart_m + 1e3) + (not audible))
    rows, columns = scipy.optimize.linear_sum_assignment(cost)
    return {i: k for i, k in zip(rows.tolist(), columns.tolist(), strict=True) if cost[i, k] < 1e5}


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    errors_m: list[float] = field(default_factory=list)  # of emitters inside the area

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.counts + other.counts, self.errors_m + other.errors_m)

    def count(
        self,
        town: Town,
        time_s: float,
        true: Sequence[OnAir],
        listed: Sequence[Emitter],
        pairs: dict[int, int],
    ) -> None:
        self.counts.update(
            audible=sum(t.audible for t in true),
            found=sum(true[i].audible for i in pairs),
            listed=len(listed),
            ghosts=len(listed) - len(pairs),
        )
        for i, k in pairs.items():
            emitter, place_m = listed[k], town.stations[true[i].station].place_m(time_s)
            if true[i].audible and emitter.radius_m is not None:
                inside = all(
                    low <= at <= high for at, (low, high) in zip(place_m, town.area, strict=True)
                )
                error_m = float(np.hypot(emitter.x_m - place_m[0], emitter.y_m - place_m[1]))
                where = "inside" if inside else "far"
                self.counts.update(
                    {
                        "placed": 1,
                        "held": error_m <= emitter.radius_m,
                        where: 1,
                        f"{where} {emitter.outside}": 1,
                    }
                )
                self.errors_m += [error_m] * inside

    def _share(self, part: str, whole: str, digits: int = 1) -> float | None:
        return (
            percent(self.counts[part] / self.counts[whole], digits) if self.counts[whole] else None
        )

    def listing(self) -> Line:
        c = self.counts
        return {
            "recall %": self._share("found", "audible"),
            "ghosts %": self._share("ghosts", "listed", 2),
            "tracks a station": round(c["tracks"] / c["stations"], 2) if c["stations"] else None,
            "transmissions an over": round(c["transmissions"] / c["overs"], 2)
            if c["overs"]
            else None,
        }

    def placing(self) -> Line:
        return {
            "median m": round(float(np.median(self.errors_m))) if self.errors_m else None,
            "within radius %": self._share("held", "placed"),
            "inside called inside %": self._share("inside False", "inside"),
            "inside called outside %": self._share("inside True", "inside"),
            "far called inside %": self._share("far False", "far"),
            "far called outside %": self._share("far True", "far"),
        }
