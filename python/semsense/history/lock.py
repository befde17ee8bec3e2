"""Keeps a second node from writing a history.

The lock is on a file beside it, since closing any descriptor of a database drops SQLite's own locks.
That file also holds the highest track number, which can be overwritten in place on a full disk.
"""

import contextlib
import fcntl
import os
import time
from pathlib import Path

from semsense.errors import SemsenseError

_TRIES, _NAP_S = 10, 0.03  # a reader holds it for a moment, to see whether a node runs
_DIGITS = 20


def _lock_file(history: Path) -> Path:
    return Path(f"{history.resolve()}-lock")


def is_held(history: Path) -> bool:
    try:
        with _lock_file(history).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class Lock:
    def __init__(self, history: Path) -> None:
        self._path = _lock_file(history)
        try:
            self._descriptor = self._take(history)
        except OSError as error:
            raise SemsenseError(f"cannot write {history}: {error.strerror}") from None
        left = os.pread(self._descriptor, _DIGITS, 0)
        self.number = int(left) if left.isdigit() else 0  # as a node that died left it

    def note(self, number: int) -> None:
        if number > self.number:
            self.number = number
            with contextlib.suppress(OSError):
                os.pwrite(self._descriptor, str(number).zfill(_DIGITS).encode(), 0)

    def release(self, saved: bool) -> None:
        """`saved` says that the history holds the number too."""
        if saved:
            self._path.unlink(missing_ok=True)
        os.close(self._descriptor)

    def _take(self, history: Path) -> int:
        for _ in range(_TRIES):
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
            with contextlib.suppress(BlockingIOError, FileNotFoundError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(descriptor), self._path.stat()):
                    return descriptor
            os.close(descriptor)
            time.sleep(_NAP_S)
        raise SemsenseError(
            f"another process is writing {history}; stop it, or choose another name"
        )
