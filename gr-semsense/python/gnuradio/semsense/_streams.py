"""What travels between the blocks: time tags on IQ, and report items.

Reports travel as a stream, not as messages: a stream makes a fast sender wait, and ends only
after its last item.
"""

import logging
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
import pmt

from semsense.receiver.sources import band_mismatch
from semsense.report.frame import LONGEST_BYTES

log = logging.getLogger("semsense.blocks")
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


def split_at_tags(block: Any, items: np.ndarray) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    """Pieces of a block's input, each with the tags at its start."""
    first = block.nitems_read(0)
    tags: dict[int, dict[str, Any]] = {0: {}}
    for tag in block.get_tags_in_window(0, 0, len(items)):
        tags.setdefault(tag.offset - first, {})[str(tag.key)] = tag.value
    for start, end in pairwise([*sorted(tags), len(items)]):
        yield tags[start], items[start:end]


class Timing:
    """Follows a stream's time tags. With none, a replay starts at 0 and a live stream now."""

    def __init__(self, sample_rate: float, live: bool, *clocks: Callable[[Fraction], None]) -> None:
        self._rate, self._live, self._clocks, self._started = sample_rate, live, clocks, False
        self._home_hz, self._away = 0.0, False

    def pieces(self, block: Any, iq: np.ndarray) -> Iterator[np.ndarray]:
        """The start of a block's input, cut at each gap. The clocks are set before each piece.

        While the stream is tuned away from its first frequency, the pieces are zeros: unknown.
        """
        for tags, piece in split_at_tags(block, iq):
            if "rx_time" in tags or not self._started:
                self._set_time(
                    read_time(tags["rx_time"]) if "rx_time" in tags else Fraction(0), len(piece)
                )
            if "rx_freq" in tags:
                self._tune(pmt.to_double(tags["rx_freq"]))
            yield np.zeros_like(piece) if self._away else piece

    def _set_time(self, time_s: Fraction, waiting: int) -> None:
        if self._live and abs(time_s - time.time()) > _UTC_WITHIN_S:
            time_s = Fraction(time.time() - waiting / self._rate)
        for set_time in self._clocks:
            set_time(time_s)
        self._started = True

    def _tune(self, center_hz: float) -> None:
        self._home_hz = self._home_hz or center_hz
        away = band_mismatch(self._rate, center_hz, None, self._home_hz) is not None
        if away and not self._away:
            log.warning(
                "the stream moved to %.12g Hz; nothing is known until it is back", center_hz
            )
        self._away = away
