"""Delivers alerts to one endpoint, in order, on a thread that nothing else waits for."""

import logging
import queue
import threading
import time

from semsense.history.endpoints import Endpoint, Undelivered
from semsense.values import Line

log = logging.getLogger(__name__)
MOST_WAITING = 1000
_FIRST_PAUSE_S, _LONGEST_PAUSE_S, _GIVE_UP_S = 1.0, 60.0, 24 * 3600.0


class Courier:
    def __init__(self, endpoint: Endpoint, notices: queue.SimpleQueue[str]) -> None:
        self._endpoint, self._notices = endpoint, notices
        self._waiting: queue.Queue[tuple[float, Line] | None] = queue.Queue()
        self._closing, self._undelivered = threading.Event(), 0
        self._failing = self._overflowing = False
        self._thread = threading.Thread(target=self._work, name="alerts", daemon=True)

    def post(self, alert: Line) -> None:
        if not self._thread.ident:
            self._thread.start()
        full = self._waiting.qsize() >= MOST_WAITING
        if not full:
            self._waiting.put((time.monotonic(), alert))
        elif not self._overflowing:
            self._say(f"has {MOST_WAITING} alerts waiting; newer ones are not sent to it")
        self._overflowing = full

    def close(self, until_s: float) -> None:
        """What waits gets one more try, until this time of the steady clock."""
        self._closing.set()
        if self._thread.ident:
            self._waiting.put(None)
            self._thread.join(max(until_s - time.monotonic(), 0))
            if left := self._undelivered + self._waiting.unfinished_tasks - 1:
                self._say(f"has missed {left} alerts")

    def _work(self) -> None:
        while waiting := self._waiting.get():
            self._undelivered += not self._deliver(*waiting)
            self._waiting.task_done()

    def _deliver(self, since_s: float, alert: Line) -> bool:
        pause_s = _FIRST_PAUSE_S
        while True:
            last_try = self._closing.is_set() or time.monotonic() - since_s > _GIVE_UP_S
            try:
                self._endpoint.send(alert)
            except Exception as error:
                known = (
                    error if isinstance(error, Undelivered) else Undelivered(type(error).__name__)
                )
                if not self._failing:
                    self._say(f"takes no alerts: {known}")
                self._failing = True
                if known.final or last_try:
                    return False
                self._closing.wait(pause_s)
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
            else:
                if self._failing:
                    self._say("takes alerts again")
                self._failing = False
                return True

    def _say(self, what: str) -> None:
        text = f"{self._endpoint.label} {what}"
        log.warning("%s", text)
        self._notices.put(text)
