"""The field scenes: narrowband, crowded and bursty emitters, heard by cheap receivers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from semsense import dsp
from semsense.sensing.classes import CLASSES
from semsense.simulate.cheap import CheapReceiver, Path
from semsense.simulate.messages import log_uniform
from semsense.simulate.modulations import modulate
from semsense.simulate.scenes import Area, TrueEmitter, path_gain_db

SIDE_M = 2000.0
AREA: Area = ((0.0, SIDE_M), (0.0, SIDE_M))
SAMPLE_RATE = 2.4e6
CENTER_HZ = 450e6
INTERVAL_S = 0.1
SAMPLES = 240_000
RECEIVERS = 8
MOST_EMITTERS = 8
SHADOWING_DB = 4.0
SHARING = 0.1  # of emitters take the centre and bandwidth of another
IN_BAND_SNR_DB = (10.0, 30.0)  # at 1 km, while it is on
SNR_AT_1KM_DB = (-24.0, 23.0)  # the same, as mean power over the whole band's noise

# As fractions of the sample rate.
BANDWIDTHS = (10e3 / SAMPLE_RATE, 500e3 / SAMPLE_RATE)
TUNING = 2e-6 * CENTER_HZ / SAMPLE_RATE
REACH = 0.47

# The rest have no bandwidth, or are several signals.
WAVEFORMS = tuple(name for name in CLASSES if name not in ("carrier", "unknown"))
_EMITTERS, _WAVEFORM, _NOISE, _FLAWS, _PATHS = range(10, 15)

# From a generator, an emitter and a length to its signal around 0 Hz.
Baseband = Callable[[np.random.Generator, "FieldEmitter", int], np.ndarray]


@dataclass(frozen=True)
class FieldEmitter(TrueEmitter):
    duty: float = 1.0
    # Emitters with the same number, in scenes of one seed, have the same shadows and echoes.
    station: int | None = None

    @classmethod
    def keyed(
        cls,
        place: Sequence[float],
        offset: float,
        bandwidth: float,
        in_band_db: float,
        **rest: object,
    ) -> "FieldEmitter":
        """From its in-band SNR at 1 km while it is on."""
        emitter = cls(place[0], place[1], offset, bandwidth, 0, **rest)  # type: ignore[arg-type]
        return replace(emitter, snr_at_1km_db=in_band_db + 10 * np.log10(bandwidth * emitter.duty))


def draw_receivers(seed: int, count: int = RECEIVERS, layout: int = 0) -> np.ndarray:
    """[count, 2] positions in metres. A larger count keeps the first receivers."""
    return np.random.default_rng([seed, layout, _FLAWS]).uniform(0, SIDE_M, (count, 2)).round(1)


def draw_emitters(rng: np.random.Generator, count: int, area: Area = AREA) -> list[FieldEmitter]:
    emitters: list[FieldEmitter] = []
    for _ in range(count):
        bandwidth = log_uniform(rng, *BANDWIDTHS)
        offset = rng.uniform(-1, 1) * (REACH - bandwidth / 2)
        if rng.random() < SHARING and emitters:
            other = emitters[rng.integers(len(emitters))]
            offset, bandwidth = other.offset, other.bandwidth
        place = rng.uniform(*area[0]), rng.uniform(*area[1])
        duty = rng.uniform(0.1, 1) if rng.random() < 0.5 else 1.0
        in_band_db, waveform = rng.uniform(*IN_BAND_SNR_DB), str(rng.choice(WAVEFORMS))
        emitters.append(
            FieldEmitter.keyed(place, offset, bandwidth, in_band_db, waveform=waveform, duty=duty)
        )
    return emitters


def modulated(rng: np.random.Generator, emitter: FieldEmitter, samples: int) -> np.ndarray:
    return modulate(rng, emitter.waveform, samples, emitter.bandwidth)


def in_bursts(rng: np.random.Generator, iq: np.ndarray, duty: float) -> np.ndarray:
    """On for a share `duty` of the time, in one burst or in up to ten."""
    if duty >= 1:
        return iq
    bursts = 1 if rng.random() < 0.5 else rng.integers(2, 11)
    return iq * (
        (np.arange(len(iq), dtype=np.float32) * (bursts / len(iq)) + rng.random()) % 1 < duty
    )


@lru_cache(maxsize=64)
def _flaws(seed: int, layout: int, receiver: int) -> CheapReceiver:
    return CheapReceiver.draw(np.random.default_rng([seed, layout, _FLAWS, receiver]), TUNING)


class FieldScene:
    """One interval. The same arguments give the same scene, on any host."""

    def __init__(
        self,
        seed: int,
        index: int,
        area: Area = AREA,
        samples: int = SAMPLES,
        shadowing_db: float = SHADOWING_DB,
        emitters: Sequence[FieldEmitter] | None = None,
        baseband: Baseband = modulated,
        hurried: bool = False,
    ) -> None:
        """Without `emitters`, it draws 0 to 8."""
        self._seed, self._index, self._samples = seed, index, samples
        self._shadowing_db, self._baseband, self._hurried = shadowing_db, baseband, hurried
        rng = np.random.default_rng([seed, index, _EMITTERS])
        self.emitters = (
            draw_emitters(rng, rng.integers(MOST_EMITTERS + 1), area)
            if emitters is None
            else emitters
        )

    def paths(self, receiver: int, position: Sequence[float] | np.ndarray) -> list[Path]:
        paths = []
        for number, e in enumerate(self.emitters):
            key = [self._index, number, 0] if e.station is None else [0, e.station, 1]
            rng = np.random.default_rng([self._seed, *key, _PATHS, receiver])
            gain_db = path_gain_db(np.hypot(e.x_m - position[0], e.y_m - position[1]))
            shadow_db = self._shadowing_db * rng.standard_normal()
            paths.append(Path.draw(rng, float(e.snr_at_1km_db + gain_db + shadow_db)))
        return paths

    def flaws(self, receiver: int, layout: int = 0) -> CheapReceiver:
        """They last for as long as the seed and the layout do."""
        return _flaws(self._seed, layout, receiver)

    def heard(
        self, receiver: int, position: Sequence[float] | np.ndarray, layout: int = 0
    ) -> np.ndarray:
        rng = np.random.default_rng([self._seed, self._index, _NOISE, receiver])
        arriving = zip(self.signals, self.paths(receiver, position), strict=True)
        return self.flaws(receiver, layout).hear(rng, self._samples, arriving, self._hurried)

    @cached_property
    def signals(self) -> list[np.ndarray]:
        rng = np.random.default_rng([self._seed, self._index, _WAVEFORM])
        return [
            dsp.shift(
                dsp.unit_power(in_bursts(rng, self._baseband(rng, e, self._samples), e.duty)),
                e.offset,
            )
            for e in self.emitters
        ]
