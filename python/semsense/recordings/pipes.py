"""Samples on a pipe. Readers look ahead and back, so the pipe is first copied to a nameless file."""

import logging
import shutil
import tempfile
from pathlib import Path
from typing import IO

log = logging.getLogger(__name__)
STANDARD_INPUT = Path("-")
_PIECE_BYTES = 1 << 20


def is_pipe(path: Path) -> bool:
    return path == STANDARD_INPUT or path.is_fifo()


def open_pipe(path: Path) -> IO[bytes]:
    pipe = open(0, "rb", closefd=False) if path == STANDARD_INPUT else path.open("rb")  # noqa: SIM115
    if pipe.isatty():
        raise ValueError("standard input is a terminal; pipe samples into it")
    return pipe


def spool(head: bytes, pipe: IO[bytes]) -> tuple[IO[bytes], list[str]]:
    """A copy of `head` and the rest of the pipe, and what is wrong with it. A pipe may never end."""
    room = shutil.disk_usage(tempfile.gettempdir()).free // 2
    copy, faults = tempfile.TemporaryFile(), []  # noqa: SIM115
    log.info("reading the pipe to its end")
    copy.write(head)
    while piece := pipe.read(_PIECE_BYTES):
        if copy.tell() + len(piece) > room:
            faults.append(
                f"only its first {copy.tell() / 1e6:.0f} MB were read, which is half of the room "
                f"in {tempfile.gettempdir()}; set TMPDIR to a larger folder"
            )
            break
        copy.write(piece)
    copy.flush()
    return copy, faults
