"""Ctrl-C, SIGTERM and a closed terminal all end a command in good order, as KeyboardInterrupt."""

import math
import os
import signal
import sys
import threading
import time
from typing import Any

_STOPPING_S = 3.0
_AGAIN_S = 0.05
_interrupted_s = -math.inf
_swallowed = False
_terminals: list[int] = []  # noted early, since one that has hung up no longer says that it is one


def obey() -> None:
    global _interrupted_s
    _interrupted_s, _terminals[:] = -math.inf, filter(os.isatty, (1, 2))
    # SIGINT too, which a shell leaves ignored in a job that it starts in the background.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, _hang_up)
    sys.unraisablehook = _interrupt_again


def interrupted() -> bool:
    return _interrupted_s > -math.inf


def _interrupt(*_: object) -> None:
    """A signal to a process and to its group comes twice, and the second would cut the stop short."""
    global _interrupted_s, _swallowed
    if _swallowed or time.monotonic() - _interrupted_s > _STOPPING_S:
        _interrupted_s, _swallowed = time.monotonic(), False
        raise KeyboardInterrupt


def _hang_up(*_: object) -> None:
    """Writing to a closed terminal fails, which must not stop the files from being finished."""
    for descriptor in _terminals:
        if not os.isatty(descriptor):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    if not interrupted():
        _interrupt()


def _interrupt_again(unraisable: Any) -> None:
    """Python discards an exception in a destructor or a C callback, and the compiler has many."""
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)
        return

    def again() -> None:
        global _swallowed
        _swallowed = True
        os.kill(os.getpid(), signal.SIGTERM)

    timer = threading.Timer(_AGAIN_S, again)
    timer.daemon = True
    timer.start()
