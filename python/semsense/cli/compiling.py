"""Says why a first run is slow, and lets a signal end it."""

import logging
import math
import sys
import threading
import time
from functools import cache
from typing import Any

from semsense.cli import signals

log = logging.getLogger(__name__)
_QUIET_S, _EVERY_S = 1.0, 10.0


class _Progress:
    """Hears each pass of the compiler, on whichever thread it runs."""

    def __init__(self) -> None:
        self.last_s = -math.inf
        self.who = ""
        self._spent_s, self._tell_at_s = 0.0, _QUIET_S
        self._depth = self._functions = 0

    def notify(self, step: Any) -> None:
        (self._on_start if step.is_start else self._on_end)(step)

    def _on_start(self, step: Any) -> None:
        # Python hands a signal only to the main thread, and blocks compile on their own.
        if signals.interrupted() and threading.current_thread() is not threading.main_thread():
            raise KeyboardInterrupt
        self._advance()
        self._depth += 1

    def _on_end(self, step: Any) -> None:
        self._functions += step.kind == "numba:compile"
        self._advance()
        self._depth -= 1

    def _advance(self) -> None:
        now_s = time.monotonic()
        self._spent_s += now_s - self.last_s if self._depth > 0 else 0
        self.last_s = now_s
        if self._spent_s < self._tell_at_s:
            return
        if self._tell_at_s == _QUIET_S:
            log.info("%scompiling kernels; this happens once, and can take minutes", self.who)
        else:
            log.info(
                "%sstill compiling: %d functions in %.0f s",
                self.who,
                self._functions,
                self._spent_s,
            )
        self._tell_at_s = self._spent_s + _EVERY_S


_progress = _Progress()


def announce_compiling(who: str = "") -> None:
    """`who` starts each line."""
    _progress.who = who
    if "numba" in sys.modules:
        _listen()
    elif _WhenImported not in sys.meta_path:
        sys.meta_path.insert(0, _WhenImported)


class _WhenImported:
    """Listens once something imports numba, which is too large to import only for this."""

    @staticmethod
    def find_spec(name: str, *_: object, **__: object) -> None:
        if name == "numba.core.decorators":
            _listen()


@cache
def _listen() -> None:
    from numba.core import event

    event.Listener.register(_Progress)
    for kind in ("numba:compile", "numba:run_pass"):
        event.register(kind, _progress)


def compiled_s() -> float:
    """When the compiler was last at work, by the steady clock."""
    return _progress.last_s
