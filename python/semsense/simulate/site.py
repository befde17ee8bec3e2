"""A whole simulated site: its settings, what its receivers hear, and the truth."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from semsense.errors import SemsenseError
from semsense.inputs import lay_out, open_model, require_positions
from semsense.sensing.clock import IntervalClock
from semsense.simulate import demo_town, scenes
from semsense.simulate.air import Air, Town
from semsense.simulate.swept import SweptTown, stations_over
from semsense.site import Site
from semsense.sweep import Sweep, Timeline
from semsense.values import OUTPUT_FORMAT, Line

_FULL_SCALE = np.float32(2**-14)  # keeps the strongest emitter within ±1, as a radio would
_LONGEST_SCENE = 1 << 24
_making = threading.Lock()


def reference_site(positions_m: np.ndarray, source: str, model: str = "compact") -> dict[str, Any]:
    """The settings of a site that matches the reference scenes. `source` may hold {name}."""
    propagation = {
        "exponent": scenes.EXPONENT,
        "shadowing_db": 0.0,
        "snr_at_1km_db": list(scenes.SNR_AT_1KM_DB),
    }
    return _settings(scenes, positions_m, source, model) | {"propagation": propagation}


def field_site(positions_m: np.ndarray, source: str, model: str = "field") -> dict[str, Any]:
    """Likewise, for the demo's town. The fusion node is told nothing of its propagation."""
    return _settings(demo_town, positions_m, source, model)


def site_for(
    kind: str, seed: int, receivers: int | None, source: str, model: str | None = None
) -> dict[str, Any]:
    """The settings for scenes of this kind, by default with their usual receivers and model."""
    if kind == "reference":
        return reference_site(
            scenes.draw_receivers(seed, receivers or 4), source, model or "compact"
        )
    positions_m = scenes.draw_receivers(seed, receivers or 8) * (demo_town.SIDE_M / scenes.SIDE_M)
    if kind == "town":
        positions_m[: len(demo_town.RECEIVERS)] = demo_town.RECEIVERS[: len(positions_m)]
    return field_site(positions_m, source, model or "field")


def _settings(numbers: Any, positions_m: np.ndarray, source: str, model: str) -> dict[str, Any]:
    return {
        "format": 1,
        "model": model,
        "interval_s": numbers.INTERVAL_S,
        "band": {"center_hz": numbers.CENTER_HZ, "sample_rate": numbers.SAMPLE_RATE},
        "area": {"x_m": list(numbers.AREA[0]), "y_m": list(numbers.AREA[1])},
        "receiver": [
            {"name": f"rx{i}", "x_m": x, "y_m": y, "source": source.format(name=f"rx{i}")}
            for i, (x, y) in enumerate(positions_m.tolist(), 1)
        ],
    }


class SimulatedSite:
    """Scenes fitted to a site's area, band and interval: by default the town, for a `field` model."""

    def __init__(
        self, site: Site, seed: int, kind: str | None = None, timeline: Timeline | None = None
    ) -> None:
        if not site.band.sample_rate:
            raise SemsenseError("a synthetic source needs sample_rate under [band]")
        require_positions(site, [r.name for r in site.receivers if r.synthetic])
        self._seed, self._rate, self._center_hz = (
            seed,
            site.band.sample_rate,
            site.band.center_hz or 0,
        )
        self._kind = kind or ("town" if open_model(site).manifest.detects else "reference")
        self._bounds_m, self._positions_m = lay_out(site).bounds_m, lay_out(site).positions_m
        self.clock = IntervalClock(self._rate, site.interval_s)
        if self.clock.samples > _LONGEST_SCENE:
            raise SemsenseError(f"a synthetic interval holds at most {_LONGEST_SCENE} samples")
        # A receiver that is not simulated may have no place yet.
        places = tuple(map(tuple, np.nan_to_num(self._positions_m, nan=1e9).tolist()))
        self._town = seed, places, self._bounds_m, self._rate, self._center_hz, site.interval_s
        self.timeline = timeline or (Timeline(site.sweep) if site.sweep else None)
        if self.timeline and self._kind != "town":
            raise SemsenseError("a synthetic source sweeps only with scenes=town")

    def heard(self, receiver: int, interval: int) -> np.ndarray:
        samples = self.clock.start(interval + 1) - self.clock.start(interval)
        # Receivers in one process share a scene's waveforms, which cost more than their noise.
        if self._kind == "reference":
            with _making:
                scene = _reference(self._seed, interval, self._bounds_m, samples)
                assert scene.signals is not None
            return scene.heard(receiver, self._positions_m[receiver]) * _FULL_SCALE
        with _making:
            air = self._air(interval)
        iq = air.heard(receiver, interval).iq
        return iq if len(iq) == samples else np.resize(iq, samples)

    def truth(self, intervals: Iterable[int]) -> Iterator[Line]:
        for interval in intervals:
            if self._kind == "reference":
                scene = scenes.Scene(self._seed, interval, self._bounds_m)
                yield truth_line(scene, interval, self._rate, self._center_hz)
            else:
                yield self._air(interval).town.truth(interval)

    def _air(self, interval: int) -> Air:
        if self.timeline:
            return _swept(self._town, self.timeline.stated).air(self.timeline.at(interval))
        return _air(self._town, interval if self._kind == "field" else None)


_reference = lru_cache(maxsize=8)(scenes.Scene)


def _empty(
    seed: int, places: tuple, area: scenes.Area, rate: float, center_hz: float, interval_s: float
) -> Town:
    flaws = demo_town.cheap_radios(seed, len(places), rate)
    return Town(seed, np.array(places), [], flaws, rate, center_hz, interval_s, area=area)


@lru_cache(maxsize=2)
def _swept(town: tuple, sweep: Sweep) -> SweptTown:
    empty = replace(_empty(*town), echo_s=demo_town.ECHO_S)
    return SweptTown(empty, stations_over(empty, sweep))


@lru_cache(maxsize=8)
def _air(settings: tuple, only: int | None) -> Air:
    town = _empty(*settings)
    return Air(demo_town.busy(town) if only is None else demo_town.fleeting(town, only))


def truth_line(scene: scenes.Scene, interval: int, sample_rate: float, center_hz: float) -> Line:
    emitters = [
        {
            "x_m": round(e.x_m, 1),
            "y_m": round(e.y_m, 1),
            "freq_hz": round(center_hz + e.offset * sample_rate),
            "bandwidth_hz": round(e.bandwidth * sample_rate),
            "snr_at_1km_db": round(float(e.snr_at_1km_db), 2),
            "waveform": e.waveform,
        }
        for e in sorted(scene.emitters, key=lambda e: e.offset)
    ]
    return {"format": OUTPUT_FORMAT, "interval": interval, "emitters": emitters}
