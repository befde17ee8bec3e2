"""What a transmitter puts out: bursts at their places in time, and zeros everywhere else."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semsense import dsp
from semsense.access.secondary.windows import Window
from semsense.plan import AccessPlan


@dataclass(frozen=True)
class Burst:
    """All that is sent in one slot. Samples are counted from 1970."""

    start: int
    iq: np.ndarray
    limit: int  # where the first of its windows closes

    @property
    def end(self) -> int:
        return self.start + len(self.iq)


def mix(plan: AccessPlan, parts: Sequence[tuple[Window, np.ndarray]]) -> Burst | None:
    """Signals around 0 Hz, each moved to its window's channel, and cut off where that closes."""
    parts = [(window, iq[: window.end - window.start]) for window, iq in parts if len(iq)]
    if not parts:
        return None
    start = min(window.start for window, _ in parts)
    mixed = np.zeros(max(window.start + len(iq) for window, iq in parts) - start, np.complex64)
    for window, iq in parts:
        cycles = plan.band.offsets_hz[window.channel] / plan.sample_rate
        mixed[window.start - start :][: len(iq)] += dsp.shift(iq, cycles)
    return Burst(start, mixed, min(window.end for window, _ in parts))


class Timeline:
    """Written out in order, from the sample `at`."""

    def __init__(self, at: int) -> None:
        self.at = at
        self.bursts: deque[Burst] = deque()

    @property
    def free_from(self) -> int:
        return self.bursts[-1].end if self.bursts else self.at

    def add(self, burst: Burst) -> bool:
        """False if its time has gone by. A burst is never moved."""
        fits = burst.start >= self.free_from
        if fits:
            self.bursts.append(burst)
        return fits

    def write(self, out: np.ndarray) -> list[Burst]:
        """Fills `out` with what comes next, and gives the bursts that it has a part of."""
        end = self.at + len(out)
        out[:] = 0
        touched = [burst for burst in self.bursts if burst.start < end]
        for burst in touched:
            first, last = max(burst.start, self.at), min(burst.end, end)
            out[first - self.at : last - self.at] = burst.iq[
                first - burst.start : last - burst.start
            ]
            if burst.end <= end:
                self.bursts.popleft()
        self.at = end
        return touched
