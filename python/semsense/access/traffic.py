"""Primary users' traffic. It does not react to grants, so every policy can replay the same slots."""

from dataclasses import dataclass

import numpy as np

WARM_UP = 8  # slots that a policy sees before the first packet
EPISODE = 200
LOADS, LOAD_SHARES = (1.0, 1.5, 2.5), (0.50, 0.35, 0.15)

# For URLLC, mMTC and eMBB devices, from the TACAN paper.
_RATES = np.array([1 / 8, 1 / 60, 1 / 12])
_PARETO = np.array([0.8, 0.5, 1.5])
_SHORTEST, _LONGEST = np.array([1, 1, 5]), np.array([10, 5, 40])
_MIX = (0, 1, 1, 1, 2)  # not stated there; this mix reproduces its baselines
# The shares of each class's two main modulations; eight others split the rest.
_MAIN_MODULATIONS = ({1: 0.40, 2: 0.50}, {0: 0.35, 1: 0.40}, {4: 0.50, 3: 0.15})


@dataclass(frozen=True)
class Traffic:
    """Arrays are [episodes, slots, channels], and begin with the warm-up."""

    busy: np.ndarray  # int8: 1 busy, 0 idle, -1 not sensed
    entropy: np.ndarray | None = None  # of the modulation posterior, 0 to 1
    load: np.ndarray | None = None  # [episodes]
    risk: np.ndarray | None = None  # the true chance that an idle channel is busy in the next slot
    device_class: np.ndarray | None = None  # a bit for each class of device that is on


class Devices:
    """The paper's primaries, slot by slot, in independent bands that each have a `load`.

    With `drift`, that is each idle device's chance a slot to change channel.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        load: np.ndarray,
        channels: int,
        devices_per_channel: float = 3.0,
        drift: float = 0.0,
    ) -> None:
        self._rng, self._channels, self._drift = rng, channels, drift
        self.kind = np.resize(_MIX, max(1, round(devices_per_channel * channels)))
        self._left = np.zeros((len(load), len(self.kind)), int)
        self.channel = rng.integers(channels, size=self._left.shape)
        self.set_load(load)

    def set_load(self, load: np.ndarray) -> None:
        self.rate = _RATES[self.kind] * load[:, None]  # of starts, in an idle slot
        self._start = 1 - np.exp(-self.rate)

    def step(self) -> np.ndarray:
        """[bands, devices]: which are on in the next slot."""
        rng, left = self._rng, self._left
        if self._drift:
            moves = (left == 0) & (rng.random(left.shape) < self._drift)
            self.channel = np.where(
                moves, rng.integers(self._channels, size=left.shape), self.channel
            )
        # A device that has just ended waits a slot before it may start again.
        begins = (left == 0) & (rng.random(left.shape) < self._start)
        self._left = left = np.maximum(left - 1, 0)
        k = self.kind[begins.nonzero()[1]]
        length = _SHORTEST[k] * (1 + rng.pareto(_PARETO[k]))
        left[begins] = np.round(np.minimum(length, _LONGEST[k]))
        return left > 0


def paper(
    rng: np.random.Generator,
    episodes: int,
    channels: int = 20,
    slots: int = EPISODE,
    devices_per_channel: float = 3.0,
    drift: float = 0.0,
) -> Traffic:
    """The paper's network, with its load drawn for each episode."""
    load = rng.choice(LOADS, episodes, p=LOAD_SHARES)
    devices = Devices(rng, load, channels, devices_per_channel, drift)
    classes = np.zeros((WARM_UP + slots, episodes * channels), np.uint8)
    risk = np.empty(classes.shape, np.float32)
    for slot in range(len(classes)):
        on = devices.step()
        if drift or slot == 0:
            place = np.arange(episodes)[:, None] * channels + devices.channel
            onset = 1 - np.exp(-np.bincount(place.ravel(), devices.rate.ravel(), len(classes[0])))
        for bit in range(3):
            classes[slot, place[on & (devices.kind == bit)]] |= 1 << bit
        risk[slot] = onset
    classes = classes.reshape(-1, episodes, channels).swapaxes(0, 1)
    risk = risk.reshape(-1, episodes, channels).swapaxes(0, 1)
    entropy = _entropies(rng)[classes, rng.integers(256, size=classes.shape, dtype=np.uint8)]
    return Traffic((classes > 0).astype(np.int8), entropy, load, risk, classes)


def modulation_shares() -> np.ndarray:
    """[3 device classes, 10 modulations]."""
    shares = np.empty((3, 10))
    for row, main in zip(shares, _MAIN_MODULATIONS, strict=True):
        row[:] = (1 - sum(main.values())) / 8
        row[list(main)] = list(main.values())
    return shares


def _entropies(rng: np.random.Generator) -> np.ndarray:
    """[8, 256] entropies of posteriors drawn for each set of classes. No class gives a flat one."""
    table = np.empty((8, 256), np.float32)
    for on in range(8):
        rows = modulation_shares()[[bool(on >> bit & 1) for bit in range(3)]]
        posterior = rng.dirichlet(50 * rows.mean(0) if on else np.full(10, 50), 256) + 1e-12
        table[on] = -(posterior * np.log(posterior)).sum(1) / np.log(10)
    return table
