"""When a grant lets a user send, to the sample."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

from semsense.errors import SemsenseError
from semsense.plan import SAME_HZ, AccessPlan
from semsense.sensing.clock import IntervalClock

_ROUNDING_S = 1e-5  # grants give their times to a microsecond


@dataclass(frozen=True)
class Window:
    """Samples are counted from 1970, and `end` is the first that may not be used."""

    user: int
    channel: int
    start: int
    end: int


class Windows:
    """Trusts a grant only as far as the plan agrees with it.

    With a `node`, only that node's part of each slot is used.
    """

    def __init__(self, plan: AccessPlan, node: int | None = None) -> None:
        if node not in (None, 0, 1):
            raise SemsenseError(f"a link has the nodes 0 and 1, and no node {node}")
        self._plan, self.clock = plan, IntervalClock(plan.sample_rate, plan.slot_s)
        rate = Fraction(str(plan.sample_rate))
        quiet, whole = math.ceil(Fraction(str(plan.sense_s)) * rate), self.clock.samples
        turn = quiet + round(plan.first_share * (whole - quiet))
        begin, end = {None: (quiet, whole), 0: (quiet, turn), 1: (turn, whole)}[node]
        self.guard = math.ceil(Fraction(str(plan.guard_s)) * rate)
        self._begin, self.samples = begin + self.guard, max(end - begin - 2 * self.guard, 0)
        self.refused = 0  # grants that were stale, or on a channel that is not permitted

    def read(self, message: Any) -> tuple[int, list[Window]]:
        """A `grants` message's slot, and the windows that it opens."""
        try:
            slot = int(message["slot"])
            found = [self._window(slot, grant) for grant in message["grants"]]
        except (KeyError, TypeError, ValueError, IndexError, OverflowError):
            raise SemsenseError(
                "a grants message needs a 'slot', and 'grants' that each have a user, channel, "
                "freq_hz, sensed_s, start_s and expiry_s"
            ) from None
        self.refused += found.count(None)
        return slot, [window for window in found if window]

    def _window(self, slot: int, grant: dict[str, Any]) -> Window | None:
        plan, channel = self._plan, int(grant["channel"])
        if not (
            0 <= channel < len(plan.band)
            and abs(plan.center_hz + plan.band.offsets_hz[channel] - grant["freq_hz"]) < SAME_HZ
        ):
            raise SemsenseError(
                f"a grant names channel {channel} at {grant['freq_hz']:.10g} Hz, which is not in "
                "the plan; give every block the same plan"
            )
        begin = self.clock.start(slot) + self._begin
        start = max(begin, _around(grant["start_s"], plan.sample_rate)[1] + self.guard)
        end = min(
            begin + self.samples, _around(grant["expiry_s"], plan.sample_rate)[0] - self.guard
        )
        fresh = grant["sensed_s"] > (slot - plan.latency_slots) * plan.slot_s - _ROUNDING_S
        if fresh and start < end and channel not in plan.excluded:
            return Window(int(grant["user"]), channel, start, end)
        return None


@lru_cache(maxsize=16)  # a slot's grants share their times
def _around(time_s: float, sample_rate: float) -> tuple[int, int]:
    """The samples just before and just after a time, which is taken as it would be written."""
    sample = Fraction(repr(float(time_s))) * Fraction(str(sample_rate))
    return math.floor(sample), math.ceil(sample)
