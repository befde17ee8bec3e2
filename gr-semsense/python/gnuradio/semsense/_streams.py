"""What travels between the blocks: time tags on IQ, and report items.

Reports travel as a stream, not as messages: a stream makes a fast sender wait, and ends only
after its last item.
"""

import logging
import math
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pmt

from semsense.errors import SemsenseError
from semsense.receiver.tap import UTC_WITHIN_S
from semsense.receiver.timing import Aligner, ArrivalClock
from semsense.report.frame import LONGEST_BYTES
from semsense.site.band import band_mismatch

log = logging.getLogger("semsense.blocks")
IQ = np.complex64
IQ_BATCH = 1 << 18
TIME, RATE, FREQ = map(pmt.intern, ("rx_time", "rx_rate", "rx_freq"))
INTERVAL, CLIPPED = map(pmt.intern, ("interval", "clipped"))

# An interval, a length and a frame. Length 0 is an interval with no report, or a tick of the clock.
_ITEM = struct.Struct(f"<Q{LONGEST_BYTES + 1}p")
REPORT = (np.uint8, _ITEM.size)
DROPPED = b"\0"  # starts, in place of a frame, why the subscriber dropped `interval` many
CAUGHT_UP = (
    b"\1"  # in place of a frame: nothing more had come by `interval`, in µs of the steady clock
)


def iq_batch(sample_rate: float, live: bool) -> int:
    """Large buffers save calls into Python, but what waits in them is late."""
    return min(IQ_BATCH, max(round(0.02 * sample_rate), 4096)) if live else IQ_BATCH


def write_reports(items: np.ndarray, intervals: Sequence[int], frames: Sequence[bytes]) -> int:
    packed = b"".join(map(_ITEM.pack, intervals, frames))
    items[: len(frames)] = np.frombuffer(packed, np.uint8).reshape(-1, _ITEM.size)
    return len(frames)


def read_reports(items: np.ndarray) -> tuple[Sequence[int], Sequence[bytes]]:
    intervals, frames = zip(*_ITEM.iter_unpack(items.tobytes()), strict=True)
    return intervals, frames


class Arrived(NamedTuple):
    frames: list[bytes]
    dropped: list[tuple[str, int]]  # by the subscriber: why, and how many
    caught_up_s: float | None


def read_frames(items: np.ndarray) -> Arrived:
    frames, dropped, caught_up_s = [], [], None
    for number, data in _ITEM.iter_unpack(items[items[:, 8] > 0].tobytes()):
        if data == CAUGHT_UP:
            caught_up_s = number / 1e6
        elif data[:1] == DROPPED:
            dropped.append((data[1:].decode(errors="replace"), number))
        else:
            frames.append(data)
    return Arrived(frames, dropped, caught_up_s)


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
    """Follows a stream's time tags. With none, a replay starts at 0, and a live stream by its arrival."""

    def __init__(
        self,
        sample_rate: float,
        interval_s: float,
        live: bool,
        *clocks: Callable[[Fraction], None],
        name: str = "",
        keep: Callable[[np.ndarray], None] | None = None,
        sweeps: bool = False,
        now_s: Callable[[], float] = time.time,
    ) -> None:
        """`keep` is given each piece once the clocks are set, with no sample repeated or left out.

        If the stream `sweeps`, every tuning is passed on, and `center_hz` is set before the clocks.
        """
        self._keep, self._sweeps, self.center_hz = keep, sweeps, math.nan
        self._whose = f"the stream of receiver '{name}'" if name else "the stream"
        self._rate, self._live, self._started, self._now_s = sample_rate, live, False, now_s
        self._aligner, self._arrivals = Aligner(sample_rate, interval_s), ArrivalClock(sample_rate)
        self._clocks = *clocks, self._aligner.set_time
        self._tagged = not live  # whether the stream's own tags tell the time
        self._home_hz, self._away = 0.0, False

    def pieces(self, block: Any, iq: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """The start of a block's input, cut at each gap, with each piece's index in it.

        The clocks are set before each piece. While the stream is tuned away from its first
        frequency, the pieces are zeros: unknown.
        """
        first = 0
        for tags, piece in split_at_tags(block, iq):
            gap = not self._started or (
                self._live and not tags.keys().isdisjoint(("rx_rate", "rx_freq"))
            )
            if "rx_freq" in tags:
                self._tune(pmt.to_double(tags["rx_freq"]))
            time_s = self._time(tags, gap, len(piece), len(iq) - first - len(piece))
            if time_s is not None and (gap or not self._live or not self._aligner.steer(time_s)):
                for set_time in self._clocks:
                    set_time(time_s)
            if self._sweeps and math.isnan(self.center_hz):
                raise SemsenseError(
                    f"{self._whose} does not say how it is tuned; "
                    "a site that sweeps needs Radio Source, or a recording of one"
                )
            self._started = True
            if self._away:
                piece = np.zeros_like(piece)
            if self._keep:
                self._keep(piece)
            for index, part in self._aligner.pieces(piece):
                yield first + index, part
            first += len(piece)

    def _time(self, tags: dict[str, Any], gap: bool, samples: int, after: int) -> Fraction | None:
        """Of a piece's first sample, if there is news of it."""
        if "rx_time" in tags:
            time_s = read_time(tags["rx_time"])
            self._tagged = not self._live or abs(time_s - self._now_s()) < UTC_WITHIN_S
            if self._tagged:
                return time_s
        if not self._live:
            return Fraction(0) if gap else None
        if gap:
            self._tagged = False
            self._arrivals.restart()
        if self._tagged:
            return None
        now_s = time.monotonic()
        return Fraction(
            self._arrivals.stamp(samples, now_s - after / self._rate) + self._now_s() - now_s
        )

    def _tune(self, center_hz: float) -> None:
        self.center_hz = center_hz
        if self._sweeps:
            return
        self._home_hz = self._home_hz or center_hz
        away = band_mismatch(self._rate, center_hz, None, self._home_hz) is not None
        if away and not self._away:
            log.warning(
                "%s moved to %.12g Hz; nothing is known until it is back", self._whose, center_hz
            )
        self._away = away
