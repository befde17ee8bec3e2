"""A whole simulated site: its settings, what its receivers hear, and the truth."""

import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from semsense.errors import SemsenseError
from semsense.receiver.clock import IntervalClock
from semsense.simulate import field, scenes, town
from semsense.site import Site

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
    return _settings(scenes, propagation, positions_m, source, model)


def field_site(positions_m: np.ndarray, source: str, model: str = "field") -> dict[str, Any]:
    """Likewise, for the field scenes and the town."""
    propagation = {
        "exponent": scenes.EXPONENT,
        "shadowing_db": field.SHADOWING_DB,
        "snr_at_1km_db": list(field.SNR_AT_1KM_DB),
    }
    return _settings(field, propagation, positions_m, source, model)


def site_for(
    kind: str, seed: int, receivers: int | None, source: str, model: str | None = None
) -> dict[str, Any]:
    """The settings for scenes of this kind, by default with their usual receivers and model."""
    if kind == "reference":
        return reference_site(
            scenes.draw_receivers(seed, receivers or 4), source, model or "compact"
        )
    positions_m = field.draw_receivers(seed, receivers or field.RECEIVERS)
    if kind == "town":
        positions_m[: len(town.RECEIVERS)] = town.RECEIVERS[: len(positions_m)]
    return field_site(positions_m, source, model or "field")


def _settings(
    numbers: Any, propagation: dict, positions_m: np.ndarray, source: str, model: str
) -> dict[str, Any]:
    return {
        "format": 1,
        "model": model,
        "interval_s": numbers.INTERVAL_S,
        "band": {"center_hz": numbers.CENTER_HZ, "sample_rate": numbers.SAMPLE_RATE},
        "area": {"x_m": list(numbers.AREA[0]), "y_m": list(numbers.AREA[1])},
        "propagation": propagation,
        "receiver": [
            {"name": f"rx{i}", "x_m": x, "y_m": y, "source": source.format(name=f"rx{i}")}
            for i, (x, y) in enumerate(positions_m.tolist(), 1)
        ],
    }


class SimulatedSite:
    """Scenes fitted to a site's area, band and interval: by default the town, for a `field` model."""

    def __init__(self, site: Site, seed: int, kind: str | None = None) -> None:
        if not site.band.sample_rate:
            raise SemsenseError("a synthetic source needs sample_rate under [band]")
        site.require_positions([r.name for r in site.receivers if r.synthetic])
        self._site, self._seed, self._rate = site, seed, site.band.sample_rate
        self._kind = kind or (
            "town" if site.open_model().manifest.decoder == "signals" else "reference"
        )
        self._bounds_m, self._positions_m = site.bounds_m, site.positions_m
        self.clock = IntervalClock(self._rate, site.interval_s)
        if self.clock.samples > _LONGEST_SCENE:
            raise SemsenseError(f"a synthetic interval holds at most {_LONGEST_SCENE} samples")

    def heard(self, receiver: int, interval: int) -> np.ndarray:
        # Receivers in one process share a scene's waveforms, which cost more than their noise.
        with _making:
            scene = _shared_scene(*self._key(interval))
            assert scene.signals is not None
        iq = scene.heard(receiver, self._positions_m[receiver])
        return iq * _FULL_SCALE if self._kind == "reference" else iq

    def truth(self, intervals: Iterable[int]) -> Iterator[dict[str, Any]]:
        for interval in intervals:
            yield truth_line(
                _scene(*self._key(interval)), interval, self._rate, self._site.band.center_hz or 0
            )

    def _key(self, interval: int) -> tuple:
        samples = self.clock.start(interval + 1) - self.clock.start(interval)
        return self._kind, self._seed, interval, self._bounds_m, samples, self._site.interval_s


def _scene(
    kind: str, seed: int, interval: int, area: scenes.Area, samples: int, interval_s: float
) -> scenes.Scene | field.FieldScene:
    if kind == "town":
        on = town.emitters(seed, (interval + 0.5) * interval_s, area)
        return field.FieldScene(
            seed, interval, area, samples, emitters=on, baseband=town.recorded, hurried=True
        )
    return (scenes.Scene if kind == "reference" else field.FieldScene)(
        seed, interval, area, samples
    )


_shared_scene = lru_cache(maxsize=8)(_scene)


def truth_line(
    scene: scenes.Scene | field.FieldScene, interval: int, sample_rate: float, center_hz: float
) -> dict[str, Any]:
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
    return {"format": 1, "interval": interval, "emitters": emitters}
