"""What travels between the blocks: time tags on IQ, and report items.

Reports travel as a stream, not as messages: a stream makes a fast sender wait, and ends only
after its last item.
"""

import struct
import time
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pmt

from semsense.report.frame import LONGEST_BYTES

IQ = np.complex64
IQ_BATCH = 1 << 18
_UTC_WITHIN_S = 60  # a live radio's time that is further from the host's is not UTC
TIME, RATE, FREQ, INTERVAL = map(pmt.intern, ("rx_time", "rx_rate", "rx_freq", "interval"))

# An interval, a length and a frame. Length 0 is an interval with no report, or a tick of the clock.
_ITEM = struct.Struct(f"<Q{LONGEST_BYTES + 1}p")
REPORT = (np.uint8, _ITEM.size)


def write_reports(items: np.ndarray, intervals: Sequence[int], frames: Sequence[bytes]) -> int:
    packed = b"".join(map(_ITEM.pack, intervals, frames))
    items[: len(frames)] = np.frombuffer(packed, np.uint8).reshape(-1, _ITEM.size)
    return len(frames)


def read_reports(items: np.ndarray) -> tuple[Sequence[int], Sequence[bytes]]:
    intervals, frames = zip(*_ITEM.iter_unpack(items.tobytes()), strict=True)
    return intervals, frames


def time_value(time_s: Fraction) -> Any:
    """As UHD and Soapy write it: whole seconds, and a fraction."""
    whole, part = divmod(time_s, 1)
    return pmt.make_tuple(pmt.from_uint64(int(whole)), pmt.from_double(float(part)))


def read_time(value: Any) -> Fraction:
    part = pmt.to_double(pmt.tuple_ref(value, 1))
    return pmt.to_uint64(pmt.tuple_ref(value, 0)) + Fraction(round(part * 10**12), 10**12)


def split_at_tags(block: Any, items: np.ndarray, key: Any) -> Iterator[tuple[Any, np.ndarray]]:
    """Pieces of a block's input, each with the value of the tag at its start, or None."""
    first = block.nitems_read(0)
    tags = {
        tag.offset - first: tag.value for tag in block.get_tags_in_window(0, 0, len(items), key)
    }
    starts = sorted({0, *tags})
    for start, end in zip(starts, [*starts[1:], len(items)], strict=True):
        yield tags.get(start), items[start:end]


class Timing:
    """Follows a stream's time tags. With none, a replay starts at 0 and a live stream now."""

    def __init__(self, sample_rate: float, live: bool, *clocks: Callable[[Fraction], None]) -> None:
        self._rate, self._live, self._clocks, self._started = sample_rate, live, clocks, False

    def pieces(self, block: Any, iq: np.ndarray) -> Iterator[np.ndarray]:
        """The start of a block's input, cut at each gap. The clocks are set before each piece."""
        for tag, piece in split_at_tags(block, iq, TIME):
            if tag is not None or not self._started:
                time_s = Fraction(0) if tag is None else read_time(tag)
                if self._live and abs(time_s - time.time()) > _UTC_WITHIN_S:
                    time_s = Fraction(time.time() - len(piece) / self._rate)
                for set_time in self._clocks:
                    set_time(time_s)
                self._started = True
            yield piece
