"""What travels between the blocks: time tags on IQ, and report items.

Reports travel as a stream, not as messages: a stream makes a fast sender wait, and ends only
after its last item.
"""

import struct
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import pmt

from semsense.report.frame import LONGEST_BYTES

IQ = np.complex64
IQ_BATCH = 1 << 18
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
