"""The time that a live site goes by."""

import logging
import time

log = logging.getLogger(__name__)
_NOTICED_S = 3.0
_PATIENCE_S = 5.0  # for a role that holds the time back, and may have ended


class Pace:
    """The host's clock. For a simulated town it waits for the slowest role, so that none is late."""

    def __init__(self) -> None:
        self.waits = False  # only if every role is in this process, and no signal is real
        self.lost_s, self._told = 0.0, False
        self._holds: dict[object, tuple[float, float]] = {}  # by role: the limit, and its expiry

    def hold(self, role: object, limit_s: float) -> None:
        """The time stops at `limit_s`, until this role gives a later one."""
        if self.waits:
            self._holds[role] = limit_s, time.monotonic() + _PATIENCE_S

    def now_s(self) -> float:
        """Since 1970."""
        host_s = time.time()
        for limit_s, expiry_s in list(self._holds.values()):
            if time.monotonic() < expiry_s:
                self.lost_s = max(self.lost_s, host_s - limit_s)
        if self.lost_s > _NOTICED_S and not self._told:
            self._told = True
            log.info(
                "this host cannot simulate the town in real time, so the town's clock runs slow"
            )
        return host_s - self.lost_s

    def steady_s(self) -> float:
        """As `time.monotonic`, and stopping with `now_s`."""
        self.now_s()
        return time.monotonic() - self.lost_s
