"""Traffic that the paper's network lacks: periodic, correlated, drifting, and in packet trains."""

from collections.abc import Callable

import numpy as np

from semsense.access.traffic import EPISODE, WARM_UP, Traffic, paper
from semsense.dsp import log_uniform


def periodic(
    rng: np.random.Generator, episodes: int, channels: int = 20, slots: int = EPISODE
) -> Traffic:
    """One or two beacons on each channel, a few with jitter, among rare random bursts."""
    busy = _blank(episodes, channels, slots)
    for band in busy:
        longest = rng.choice([24, 40, 110], p=[0.45, 0.45, 0.1])
        jittery = rng.choice([0, 0.3], p=[0.7, 0.3])
        for row in band:
            for _ in range(rng.integers(1, 3)):
                period = rng.integers(4, longest)
                starts = np.arange(-rng.integers(period), len(row), period)
                starts += rng.integers(-1, 2, len(starts)) * (rng.random() < jittery)
                _mark(
                    row, starts, np.full(len(starts), max(1, int(period * rng.uniform(0.05, 0.4))))
                )
            starts = np.flatnonzero(rng.random(len(row)) < log_uniform(rng, 2e-4, 1e-2))
            _mark(row, starts, rng.integers(1, 6, len(starts)))
    return _traffic(busy)


def correlated(
    rng: np.random.Generator, episodes: int, channels: int = 20, slots: int = EPISODE
) -> Traffic:
    """Bursts that hop on to a fixed next channel, or that span a neighbour."""
    busy = _blank(episodes, channels, slots)
    for band in busy:
        following, hop = rng.permutation(channels), rng.uniform(0.7, 1)
        for first in rng.choice(channels, max(1, channels // 3), replace=False):
            starts = np.flatnonzero(rng.random(band.shape[1]) < log_uniform(rng, 0.02, 0.12))
            channel, span = first, rng.choice([1, 2], p=[0.8, 0.2])
            for _ in range(rng.integers(3, 9)):
                lengths = rng.integers(1, 5, len(starts))
                for row in band[channel : channel + span]:
                    _mark(row, starts, lengths)
                channel, starts = following[channel], starts[rng.random(len(starts)) < hop] + 1
        band |= rng.random(band.shape) < rng.uniform(0.002, 0.03, (channels, 1))
    return _traffic(busy)


def drifting(
    rng: np.random.Generator, episodes: int, channels: int = 20, slots: int = EPISODE
) -> Traffic:
    """The paper's devices, each moving to another channel every 200 idle slots or so."""
    return paper(rng, episodes, channels, slots, drift=0.005)


def trains(
    rng: np.random.Generator, episodes: int, channels: int = 20, slots: int = EPISODE
) -> Traffic:
    """Trains of packets with short gaps, between pauses of any length, as on Wi-Fi."""
    busy = _blank(episodes, channels, slots)
    for band in busy:
        alike, style = rng.random() < 0.5, _train_style(rng)
        for channel, row in enumerate(band):
            means, spreads, chained = style if alike else _train_style(rng)
            shape = (3, len(row) // 2 + 2)
            wide = rng.normal(0, 0.3, (3, 1)) + spreads[:, None] * rng.standard_normal(shape)
            on, gap, pause = np.ceil(means[:, None] * np.exp(wide)).astype(int)
            on = np.where(rng.random(len(on)) < rng.uniform(-0.3, 0.3), rng.integers(1, 4), on)
            ends = (on + np.where(rng.random(len(on)) < chained, gap, pause)).cumsum()
            _mark(row, ends - on - rng.integers(ends[1]), on)
            if channel and rng.random() < 0.25:  # bonded with the channel below
                row &= np.repeat(rng.random(len(row)) < rng.random(), 30)[: len(row)]
                row |= band[channel - 1]
    return _traffic(busy)


KINDS: dict[str, Callable[..., Traffic]] = {
    "paper": paper,
    "periodic": periodic,
    "correlated": correlated,
    "drifting": drifting,
    "trains": trains,
}


def _train_style(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
    """The usual lengths of packets, gaps and pauses; their spreads; and the share of short gaps."""
    means = [log_uniform(rng, *limits) for limits in ((1, 30), (0.4, 5), (1, 300))]
    return np.array(means), rng.uniform(0.15, 1.1, 3) ** 2, rng.uniform(-0.2, 1)


def _blank(episodes: int, channels: int, slots: int) -> np.ndarray:
    return np.zeros((episodes, channels, WARM_UP + slots), bool)


def _mark(row: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> None:
    begins, ends = (
        np.bincount(t.clip(0, len(row)), minlength=len(row) + 1) for t in (starts, starts + lengths)
    )
    row |= (begins - ends).cumsum()[:-1] > 0


def _traffic(busy: np.ndarray) -> Traffic:
    return Traffic(np.ascontiguousarray(busy.swapaxes(1, 2), np.int8))
