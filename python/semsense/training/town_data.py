"""Training examples for `field`: towns with wider ranges than the studies', drawn on every core."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from semsense.dsp.jit import cores
from semsense.models import Features
from semsense.simulate.air import Town
from semsense.simulate.town import SHARING_TAKES, draw_town
from semsense.values import SLICES

FEATURES = Features(kind="band", size=65536, hop=49152, bin_hz=1000, slices=SLICES)
# Sample rates and intervals, with the share of towns that has each.
_BANDS = {
    (48e3, 0.1): 0.02,
    (250e3, 0.1): 0.2,
    (250e3, 0.5): 0.03,
    (500e3, 0.03): 0.04,
    (1024e3, 0.1): 0.27,
    (1024e3, 0.3): 0.02,
    (2048e3, 0.05): 0.1,
    (2400e3, 0.1): 0.16,
    (2400e3, 0.01): 0.03,
    (5e6, 0.04): 0.05,
    (10e6, 0.05): 0.04,
    (20e6, 0.02): 0.02,
    (40e6, 0.001): 0.02,
}
_FIRST_SEED = 10**6  # the studies' towns have lower ones
T = TypeVar("T")


def training_town(seed: int, receivers: int | None = None) -> Town:
    rng = np.random.default_rng([seed, 32])
    rate, interval_s = list(_BANDS)[rng.choice(len(_BANDS), p=list(_BANDS.values()))]
    if not receivers and rate < 1e6 and rng.random() < 0.15:
        receivers = int(rng.integers(9, 25))
    return draw_town(seed, rate, interval_s, receivers, worse=min(rng.uniform(0.05, 1.3), 1))


def from_towns(make: Callable[[int], T], seed: int, count: int) -> list[T]:
    """`make` of each of `count` towns' seeds."""
    seeds = range(_FIRST_SEED * (1 + seed), _FIRST_SEED * (1 + seed) + count)
    made = [make(seeds[0])]  # compiles the kernels once, for all
    at_a_time = max(min(SHARING_TAKES // 2, count // (2 * cores())), 1)
    # Not a Pool: it ends its workers by SIGTERM, and hangs if they have inherited a handler.
    with ProcessPoolExecutor(cores(), multiprocessing.get_context("fork")) as pool:
        rest = pool.map(make, seeds[1:], chunksize=at_a_time)
        return made + list(tqdm(rest, "towns", count - 1, leave=False, mininterval=5))
