"""The time that a live site goes by."""

import logging
import time

log = logging.getLogger(__name__)
_NOTICED_S = 3.0
_PATIENCE_S = 5.0  # for a role that holds the time back, and may be stuck


class Pace:
    """The host's clock. For a simulated town it waits for the slowest role, so that none is late."""

    def __init__(self) -> None:
        self._epoch_s: float | None = None  # from the steady clock to UTC, once it waits
        self._lost_s, self._told = 0.0, False
        self._holds: dict[object, tuple[float, float]] = {}  # by role: the limit, and its expiry

    def wait_for_roles(self) -> None:
        """Only if every role is in this process, and no signal is real."""
        self._epoch_s = self._epoch_s or time.time() - time.monotonic()

    def hold(self, role: object, limit_s: float) -> None:
        """The time stops at `limit_s`, or now if that is past, until this role gives a later one."""
        if self._epoch_s is not None:
            limit_s = max(limit_s - self._epoch_s, self.steady_s())
            self._holds[role] = limit_s, time.monotonic() + _PATIENCE_S

    def release(self, role: object) -> None:
        self._holds.pop(role, None)

    def now_s(self) -> float:
        """Since 1970."""
        return time.time() if self._epoch_s is None else self.steady_s() + self._epoch_s

    def steady_s(self) -> float:
        """As `time.monotonic`, and stopping with `now_s`."""
        host_s = time.monotonic()
        for limit_s, expiry_s in list(self._holds.values()):
            self._lost_s = max(self._lost_s, min(host_s, expiry_s) - limit_s)
        if self._lost_s > _NOTICED_S and not self._told:
            self._told = True
            log.info("this host cannot simulate the town in real time, so its clock runs slow")
        return host_s - self._lost_s
