"""Which reports arrive, as [intervals, receivers] masks that a seed fixes."""

import numpy as np

BURST_INTERVALS = 20


def independent(seed: int, shape: tuple[int, int], erasure: float) -> np.ndarray:
    """A report that is lost at one rate is lost at every higher one, and whatever the receivers."""
    draws = [
        np.random.default_rng([seed, 1, receiver]).random(shape[0]) for receiver in range(shape[1])
    ]
    return np.transpose(draws) >= erasure


def slotted_aloha(seed: int, shape: tuple[int, int], slots: int) -> np.ndarray:
    """Each receiver sends in one of an interval's `slots`; reports that share one are all lost."""
    chosen = np.random.default_rng([seed, 2]).integers(slots, size=shape)
    return (chosen[:, :, None] == chosen[:, None]).sum(2) == 1


def bursts(seed: int, shape: tuple[int, int], erasure: float, shared: int = 1) -> np.ndarray:
    """Gilbert's two-state links, down for 20 intervals on average. `shared` receivers use each."""
    rng, links = np.random.default_rng([seed, 3]), -(-shape[1] // shared)
    recover = 1 / BURST_INTERVALS
    up, states = rng.random(links) >= erasure, []
    for draw in rng.random((shape[0], links)):
        up = np.where(up, draw >= recover * erasure / (1 - erasure), draw < recover)
        states.append(up)
    return np.repeat(states, shared, axis=1)[:, : shape[1]]
