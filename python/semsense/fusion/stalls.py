"""How long reports may have been waiting for a fusion node that was held up."""

import math

from semsense.report.uplinks import LONGEST_STALL_S

_NOTICED_S = 0.25  # a pause between two looks at the sockets that is no ordinary delay
_SETTLE_S = 1.0  # for the threads that fill the sockets to wake up too


class Stalls:
    """After a stall, reports that came in time are still on their way in: deadlines wait for them.

    If the whole process was stopped, the sockets look empty for a moment after it wakes. So an empty
    socket proves nothing until the node has been running for a while again.
    """

    def __init__(self) -> None:
        self._looked_s = self._believed_s = math.inf  # with no subscriber, nothing waits elsewhere
        self._settled_s = -math.inf

    def behind_s(self, caught_up_s: float | None, now_s: float) -> float:
        """`caught_up_s` is when the sockets were last found empty. Both are of the steady clock."""
        if caught_up_s is not None:
            if caught_up_s - self._looked_s > _NOTICED_S and caught_up_s >= self._settled_s:
                self._believed_s, self._settled_s = self._looked_s, caught_up_s + _SETTLE_S
            elif caught_up_s >= self._settled_s:
                self._believed_s = caught_up_s
            self._looked_s = caught_up_s
        return min(max(now_s - self._believed_s, 0), LONGEST_STALL_S + _SETTLE_S)
