"""A repeater and its user in continuous time, written apart from the simulator.

Every sample is worked out from its true time, so carriers, sample clocks and delays all agree.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

import semsense

RATE, CENTER_HZ, LIGHT_M_S = 100e3, 446e6, 299_792_458
INPUT_HZ = CENTER_HZ - 30e3
RECEIVERS = np.array([(1, 2), (13, 1), (14, 12), (2, 14), (7, 0), (8, 9)]) * 1e3
USER, MASTS = (4500.0, 5200.0), [(9000.0, 6000.0), (3000.0, 11e3), (12e3, 4000.0)]
OUTPUTS_HZ = [CENTER_HZ + offset_hz for offset_hz in (12.5e3, 31e3, -12e3)]
KEY_UP_S, RELEASE_S = 0.42, 1.9


def voice(seed, time_s):
    """The phase that a voice of 40 tones gives an FM carrier."""
    return np.interp(time_s, *_spoken(seed, math.floor(time_s.min()), math.ceil(time_s.max())))


@lru_cache(maxsize=8)
def _spoken(seed, first_s, last_s):
    rng = np.random.default_rng(seed)
    tones = zip(rng.uniform(300, 2500, 40), rng.uniform(0, 7, 40), strict=True)
    coarse_s = np.arange(first_s, last_s + 1e-4, 5e-6)
    return coarse_s, sum(330 / hz * np.sin(2 * np.pi * hz * coarse_s + turn) for hz, turn in tones)


@dataclass
class Scene:
    seconds: float = 2.6
    masts: int = 1
    ppm: list = field(default_factory=lambda: [0.4, -0.9, 0.0, 0.7, -0.2, 1.0])
    clocks_s: list = field(default_factory=lambda: [0, 3e-3, -2e-3, 1.2e-3, -4e-3, 0.5e-3])
    user: object = None  # gives the user's baseband from true times; by default, speech
    noise: float = 0.003
    user_m: tuple = USER

    def heard(self, r):
        count = np.arange(round(self.seconds * RATE))
        fast = 1 + self.ppm[r] * 1e-6
        true_s = count / RATE / fast - self.clocks_s[r]
        iq = self.noise * np.random.default_rng(r).normal(size=2 * len(count)).view(complex)
        senders = [(self.user_m, INPUT_HZ), *zip(MASTS[: self.masts], OUTPUTS_HZ, strict=False)]
        for k, (place, freq_hz) in enumerate(senders):
            away_m = np.hypot(*(RECEIVERS[r] - place))
            sent_s = true_s - away_m / LIGHT_M_S
            sent = self.user(sent_s) if self.user and not k else np.exp(1j * voice(k, sent_s))
            cycles = (freq_hz / fast - CENTER_HZ) * count / RATE
            on = np.clip(np.minimum(sent_s - KEY_UP_S, RELEASE_S - sent_s) / 1e-3, 0, 1)
            iq += 0.03 * (away_m / 6e3) ** -1.5 * on * sent * np.exp(2j * np.pi * cycles)
        return iq.astype(np.complex64)

    def iq(self):
        return {f"rx{r}": self.heard(r) for r in range(len(RECEIVERS))}

    def settings(self, **changes):
        return {
            "band": {"center_hz": CENTER_HZ, "sample_rate": RATE, "watch": [INPUT_HZ]},
            "receiver": [
                {"name": f"rx{r}", "x_m": x_m, "y_m": y_m}
                for r, (x_m, y_m) in enumerate(RECEIVERS.tolist())
            ],
            "station": [
                {"name": f"mast {k}", "freq_hz": OUTPUTS_HZ[k], "x_m": x_m, "y_m": y_m}
                for k, (x_m, y_m) in enumerate(MASTS[: self.masts])
            ],
        } | changes

    def results(self, iq=None, **changes):
        return list(semsense.replay(semsense.Site(**self.settings(**changes)), iq or self.iq()))

    def write(self, folder, **changes):
        settings = self.settings(**changes)
        for table, iq in zip(settings["receiver"], self.iq().values(), strict=True):
            table["source"] = f"{table['name']}.cf32"
            iq.tofile(folder / table["source"])
        return settings


def user(result):
    (track,) = (own for own in result.tracks if abs(own.freq_hz - INPUT_HZ) < 9e3)
    return track


def miss_m(place):
    return np.hypot(place.x_m - USER[0], place.y_m - USER[1])
