"""Benchmarks. Each times the product and its baseline side by side, in one run."""

import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import truediv
from typing import Any, TypeVar

# Each is a module here, with a function `measure(scale)`.
NAMES = (
    "rtlsdr",
    "hackrf",
    "start",
    "receiver",
    "replay",
    "fusion",
    "history",
    "network",
    "scan",
    "sensing",
    "access",
    "link",
)
ROUNDS = 7
STEADY = 0.15  # the most that a figure may differ between runs
_CORES = 2

T = TypeVar("T")
Preparation = Callable[[], Callable[[], object]]


@dataclass(frozen=True)
class Measure:
    work: str
    value: float
    unit: str
    baseline: str | None = None
    baseline_value: float | None = None
    # The lowest and the highest of the rounds that each value is the median of.
    spread: tuple[float, float] | None = None
    baseline_spread: tuple[float, float] | None = None
    # The median of each round over the baseline's beside it, which a host that drifts moves least.
    paired: float | None = None

    @classmethod
    def of(
        cls,
        work: str,
        values: Sequence[float],
        unit: str,
        baseline: str | None = None,
        theirs: Sequence[float] = (),
    ) -> "Measure":
        """From a value for each round."""
        return cls(
            work,
            float(statistics.median(values)),
            unit,
            baseline,
            float(statistics.median(theirs)) if len(theirs) else None,
            (min(values), max(values)) if len(values) > 1 else None,
            (min(theirs), max(theirs)) if len(theirs) > 1 else None,
            float(statistics.median(map(truediv, values, theirs))) if len(theirs) > 1 else None,
        )

    def to_dict(self) -> dict[str, Any]:
        row = dict(vars(self))
        plain = self.value / self.baseline_value if self.baseline_value else None
        row["ratio"] = row.pop("paired") or plain
        return row

    def apart(self, again: "Measure") -> float:
        """The share by which two runs differ: in the ratio, where a baseline ran beside them."""
        low, high = sorted(own.paired or own.value for own in (self, again))
        return (high - low) / (low or high or 1)


def pin() -> None:
    """Keeps this process, and the threads and processes that it starts later, on the same cores."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-_CORES:])


def alternate(*jobs: Callable[[], T], rounds: int = ROUNDS) -> list[list[T]]:
    """What each job gives in each round. They take turns, so that a busy spell costs them alike."""
    results = [[job() for job in jobs] for _ in range(rounds)]
    return [list(own) for own in zip(*results, strict=True)]


def cpu_rounds(*preparations: Preparation, rounds: int = ROUNDS) -> list[list[float]]:
    """The CPU time of each job in each round. Preparing one is not timed."""

    def timed(prepare: Preparation) -> float:
        job, started = prepare(), time.process_time()
        job()
        return time.process_time() - started

    return alternate(*(partial(timed, prepare) for prepare in preparations), rounds=rounds)


def cpu_seconds(*preparations: Preparation) -> list[float]:
    """The medians of three such rounds, for long jobs."""
    return [statistics.median(own) for own in cpu_rounds(*preparations, rounds=3)]
