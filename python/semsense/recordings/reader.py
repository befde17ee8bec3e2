"""A recording's samples as complex64, in pieces, in constant memory."""

import contextlib
import io
import logging
import os
from typing import IO

import numpy as np

from semsense.dsp.numbers import to_floats
from semsense.errors import SemsenseError
from semsense.recordings.recording import Recording, component

log = logging.getLogger(__name__)
_LARGEST_VALUE = 1e12  # beyond this a float is garbage, and its power would overflow
_MOST_BAD_SHARE = 0.1
_LOOKS, _LOOK_SAMPLES = 16, 4096
_CLIPPED_SHARE = 0.02
_FEWEST_LEVELS = 64  # with fewer, a weak or made-up signal piles up at its peak too


class Reader:
    """Integers are scaled to ±1. Values that are not numbers become 0, and are counted."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.bad_values = 0
        self._order, self._kind, self._width = component(recording.datatype)
        lengths = recording.extents[:, 1] // (2 * self._width)
        self._firsts = np.concatenate([[0], lengths.cumsum()])
        self._read = 0
        self._clipped: list[str] = []
        self._file: IO[bytes] = io.BytesIO()
        if recording.spooled:
            self._file = os.fdopen(os.dup(recording.spooled.fileno()), "rb", buffering=0)
        elif recording.in_memory is None:
            self._file = recording.path.open("rb", buffering=0)

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._read and not self._file.closed:
            with contextlib.suppress(SemsenseError):  # reading has named a file that shrank
                self._clipped = self._find_clipping()
        self._file.close()
        for problem in self.problems():
            log.warning("%s: %s", self.recording.path, problem)

    def problems(self) -> list[str]:
        found = [*self.recording.faults, *self._clipped]
        if self.recording.stray_bytes:
            found.append(
                f"the last sample is cut off; {self.recording.stray_bytes} bytes were left out"
            )
        if self.bad_values:
            found.append(f"{self.bad_values} values were NaN or infinite, and were read as 0")
        return found

    def read(self, first: int, count: int) -> np.ndarray:
        out = np.empty(count, np.complex64)
        self.read_into(first, out)
        return out

    def peek(self, first: int, count: int) -> np.ndarray:
        """As `read`, for samples that are also read in order: bad values are not counted twice."""
        out = np.empty(count, np.complex64)
        self._load(first, out.view(np.float32))
        return out

    def read_into(self, first: int, out: np.ndarray) -> None:
        self.bad_values += self._load(first, out.view(np.float32))
        self._read += len(out)
        if self.bad_values > _MOST_BAD_SHARE * 2 * max(
            self._read, min(self.recording.samples, 1 << 18)
        ):
            self.bad_values = 0
            raise SemsenseError(
                f"{self.recording.path}: over a tenth of its values are not numbers; "
                f"is it really {self.recording.datatype}?"
            )

    def _find_clipping(self) -> list[str]:
        """At a converter's limit that is not the datatype's, as with 12 bits in 16, or in floats."""
        total = int(self._firsts[-1])
        count = min(total // _LOOKS, _LOOK_SAMPLES)
        looks = [
            self.peek(first, count) for first in np.linspace(0, total - count, _LOOKS, dtype=int)
        ]
        levels, counts = np.unique(
            np.abs(np.concatenate(looks).view(np.float32)), return_counts=True
        )
        if len(levels) < _FEWEST_LEVELS or (self._kind != "f" and levels[-1] > 0.98):
            return []
        # The limits above and below zero may differ by a step.
        railed, below = counts[-2:].sum(), counts[-12:-2].max()
        at_limit = abs(np.log2(levels[-1]) - round(np.log2(levels[-1]))) < 0.03
        if at_limit and railed > max(_CLIPPED_SHARE * counts.sum(), 10 * below):
            return [f"{railed / counts.sum():.0%} of its values are at one limit: it is clipped"]
        return []

    def _load(self, first: int, values: np.ndarray) -> int:
        """Gives the number of bad values."""
        if (self._order, self._kind, self._width) == ("<", "f", 4):
            self._fill(first, values.view(np.uint8))
        else:
            raw = np.empty(len(values) * self._width, np.uint8)
            self._fill(first, raw)
            self._convert(raw, values)
        return _clean(values) if self._kind == "f" else 0

    def _fill(self, first: int, raw: np.ndarray) -> None:
        size = 2 * self._width
        if self.recording.in_memory is not None:
            raw[:] = self.recording.in_memory[first * size :][: len(raw)]
            return
        while len(raw):
            extent = int(np.searchsorted(self._firsts, first, "right")) - 1
            part = raw[: (self._firsts[extent + 1] - first) * size]
            offset = self.recording.extents[extent, 0] + (first - self._firsts[extent]) * size
            if os.preadv(self._file.fileno(), [part.data], int(offset)) != len(part):
                raise SemsenseError(f"{self.recording.path}: the file shrank while it was read")
            first, raw = first + len(part) // size, raw[len(part) :]

    def _convert(self, raw: np.ndarray, values: np.ndarray) -> None:
        width = self._width
        if width == 3:
            raw, width = np.pad(raw.reshape(-1, 3), ((0, 0), (1, 0))).ravel(), 4
        with np.errstate(over="ignore", invalid="ignore"):
            numbers = raw.view(f"{self._order}{self._kind}{width}")
            if self._kind == "f":
                values[:] = numbers
                return
        half = 2.0 ** ((self.recording.bits or 8 * width) - 1)
        zero = half - 0.5 if self._kind == "u" else 0.0
        to_floats(numbers, zero, 1 / half, values)


def _clean(values: np.ndarray) -> int:
    """Zeroes the bad values, and counts them."""
    # One pass clears nearly every piece: NaN fails the comparison too.
    with np.errstate(over="ignore", invalid="ignore"):
        if values @ values <= _LARGEST_VALUE**2:
            return 0
    bad = ~(np.abs(values) <= np.float32(_LARGEST_VALUE))
    values[bad] = 0
    return int(bad.sum())
