"""Benchmarks. Each times the product and its baseline side by side, in one run."""

import time
from collections.abc import Callable
from dataclasses import dataclass

# Each is a module here, with a function `measure(scale)`.
NAMES = ("receiver", "replay", "fusion", "history", "network", "scan", "sensing", "access")
_ROUNDS = 3


@dataclass(frozen=True)
class Measure:
    work: str
    value: float
    unit: str
    baseline: str | None = None
    baseline_value: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.value / self.baseline_value if self.baseline_value else None


def cpu_seconds(*preparations: Callable[[], Callable[[], object]]) -> list[float]:
    """The least CPU time of each job over a few rounds, taken in turn. Preparing one is not timed."""
    best = [float("inf")] * len(preparations)
    for _ in range(_ROUNDS):
        for i, prepare in enumerate(preparations):
            job = prepare()
            started = time.process_time()
            job()
            best[i] = min(best[i], time.process_time() - started)
    return best
