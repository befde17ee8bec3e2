"""A whole simulated site: what its receivers hear, the truth, and both as files."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from semsense.errors import SemsenseError
from semsense.fusion.output import Line
from semsense.receiver.clock import IntervalClock
from semsense.simulate import scenes
from semsense.site import Site

_FULL_SCALE = np.float32(2**-14)  # keeps the strongest emitter within ±1, as a radio would
_LONGEST_SCENE = 1 << 24
# Receivers in one process share a scene's waveforms, which cost more than their noise.
_scene = lru_cache(maxsize=8)(scenes.Scene)


def reference_site(positions_m: np.ndarray, source: str, model: str = "compact") -> dict[str, Any]:
    """The settings of a site that matches the reference scenes. `source` may hold {name}."""
    receivers = [
        {"name": f"rx{i}", "x_m": x, "y_m": y, "source": source.format(name=f"rx{i}")}
        for i, (x, y) in enumerate(positions_m.tolist(), 1)
    ]
    return {
        "format": 1,
        "model": model,
        "interval_s": scenes.INTERVAL_S,
        "band": {"center_hz": scenes.CENTER_HZ, "sample_rate": scenes.SAMPLE_RATE},
        "area": {"x_m": list(scenes.AREA[0]), "y_m": list(scenes.AREA[1])},
        "propagation": {
            "exponent": scenes.EXPONENT,
            "shadowing_db": 0.0,
            "snr_at_1km_db": list(scenes.SNR_AT_1KM_DB),
        },
        "receiver": receivers,
    }


class SimulatedSite:
    """A new reference scene in each interval, fitted to a site's area, band and interval."""

    def __init__(self, site: Site, seed: int) -> None:
        if not site.band.sample_rate:
            raise SemsenseError("a synthetic source needs sample_rate under [band]")
        self._site, self._seed, self._rate = site, seed, site.band.sample_rate
        self._bounds_m, self._positions_m = site.bounds_m, site.positions_m
        self.clock = IntervalClock(self._rate, site.interval_s)
        if self.clock.samples > _LONGEST_SCENE:
            raise SemsenseError(f"a synthetic interval holds at most {_LONGEST_SCENE} samples")

    def heard(self, receiver: int, interval: int) -> np.ndarray:
        return self._scene(interval).heard(receiver, self._positions_m[receiver]) * _FULL_SCALE

    def truth(self, intervals: Iterable[int]) -> Iterator[Line]:
        for interval in intervals:
            yield truth_line(
                self._scene(interval), interval, self._rate, self._site.band.center_hz or 0
            )

    def _scene(self, interval: int) -> scenes.Scene:
        samples = self.clock.start(interval + 1) - self.clock.start(interval)
        return _scene(self._seed, interval, self._bounds_m, samples)


def truth_line(scene: scenes.Scene, interval: int, sample_rate: float, center_hz: float) -> Line:
    emitters = [
        {
            "x_m": round(e.x_m, 1),
            "y_m": round(e.y_m, 1),
            "freq_hz": round(center_hz + e.offset * sample_rate),
            "bandwidth_hz": round(e.bandwidth * sample_rate),
            "snr_at_1km_db": round(e.snr_at_1km_db, 2),
            "waveform": e.waveform,
        }
        for e in sorted(scene.emitters, key=lambda e: e.offset)
    ]
    return {"format": 1, "interval": interval, "emitters": emitters}
