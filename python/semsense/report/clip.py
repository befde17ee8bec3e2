"""A clip is one signal, cut from about 50 ms of a receiver's samples. docs/formats.md has its bytes."""

import math
import struct
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from semsense.report import spectral_code
from semsense.report.frame import HEADER_BYTES, LONGEST_BYTES, BadFrame, Frame

FORMAT = 1
_HEAD = struct.Struct(">BBH6sHdfdHHHb")
_GNSS = 0x80  # beside the purpose
_LAST = 0x80  # beside a part's number
_PART_BYTES = LONGEST_BYTES - HEADER_BYTES - 2  # after the clip's number and the part's
_LONGEST_BLOCK_S = 0.06
_FADES = 16  # in the length of a block
_LEAST_RATE = 120e3  # of a clip's samples, unless the radio's is lower
WIDEST = 0.5  # of that rate


class Purpose(IntEnum):
    TARGET = 0  # to be located
    REFERENCE = 1  # on a known station's channel
    EVIDENCE = 2


class Grid(NamedTuple):
    """How all of a site's receivers cut time into blocks, which count from 1970."""

    block_s: Fraction  # an interval, halved or doubled until it is 30 to 60 ms
    decimation: int
    hop: int  # a block's samples after decimation
    size: int  # a clip's: it fades in before its block, and out at the block's end

    @classmethod
    def of(cls, sample_rate: float, interval_s: float) -> "Grid":
        rate = float(f"{sample_rate:.3g}")  # radios of one make differ a little
        block_s, decimation = block_s_of(interval_s), max(int(rate // _LEAST_RATE), 1)
        hop = int(block_s * rate / decimation)
        return cls(block_s, decimation, hop, hop + max(hop // _FADES, 1))


def block_s_of(interval_s: float) -> Fraction:
    doublings = math.floor(math.log2(_LONGEST_BLOCK_S / interval_s))
    return Fraction(str(interval_s)) * Fraction(2) ** doublings


@dataclass(frozen=True, eq=False)
class Clip:
    purpose: Purpose
    block: int
    stream: int  # changes at every gap in the receiver's samples
    late_s: float  # of its first sample, after its block's start: by GNSS, or by counting samples
    gnss: bool
    rate: float  # of its samples, by the same clock
    center_hz: float  # by the receiver's oscillator
    size: int  # samples
    fade: int  # of those, at each end; the fades of clips in a row add up to one
    snr_db: float  # all its power over its noise
    bins: np.ndarray  # the middle of its samples' spectrum, from the lowest frequency up
    data: bytes = b""  # that it was unpacked from

    @property
    def bin_hz(self) -> float:
        return self.rate / self.size

    @property
    def width_hz(self) -> float:
        return len(self.bins) * self.bin_hz

    def spectrum(self, size: int) -> np.ndarray:
        """In the FFT's order, of the clip in `size` samples."""
        whole = np.zeros(size, complex)
        whole[np.arange(len(self.bins)) - len(self.bins) // 2] = self.bins
        return whole

    def payloads(self, receiver: int, number: int, wire_bytes: int) -> list[bytes]:
        """Of frames that take at most `wire_bytes` in all."""
        whole, rest = divmod(wire_bytes, LONGEST_BYTES)
        room = min(whole * _PART_BYTES + max(rest - HEADER_BYTES - 2, 0), _LAST * _PART_BYTES)
        head = _HEAD.pack(
            *(FORMAT, self.purpose | _GNSS * self.gnss, receiver, self.block.to_bytes(6, "big")),
            *(self.stream, self.late_s, self.rate, self.center_hz, self.size, self.fade),
            *(len(self.bins), min(round(self.snr_db), 127)),
        )
        room = max(room - len(head), spectral_code.LEAST_BYTES)
        data = head + spectral_code.pack(self.bins, receiver, room)
        starts = range(0, len(data), _PART_BYTES)
        return [
            bytes([number % 256, part | _LAST * (at == starts[-1])]) + data[at : at + _PART_BYTES]
            for part, at in enumerate(starts)
        ]

    @classmethod
    def unpack(cls, data: bytes) -> "Clip":
        if len(data) < _HEAD.size:
            raise BadFrame("wrong length")
        version, flags, receiver, block, stream, *rest = _HEAD.unpack_from(data)
        late_s, rate, center_hz, size, fade, count, snr_db = rest
        if version != FORMAT or flags & ~_GNSS >= len(Purpose):
            raise BadFrame("unknown version or kind")
        fitting = 8 <= count <= size <= 2 * _LONGEST_BLOCK_S * min(rate, 2 * _LEAST_RATE)
        if not (fitting and 0 < 4 * fade < size and abs(late_s) + abs(center_hz) + rate < 1e13):
            raise BadFrame("impossible clip")
        return cls(
            *(Purpose(flags & ~_GNSS), int.from_bytes(block, "big"), stream, late_s),
            *(bool(flags & _GNSS), rate, center_hz, size, fade, snr_db),
            spectral_code.unpack(data[_HEAD.size :], receiver, count),
            data,
        )


class Assembler:
    """Joins each receiver's frames into clips. A clip that lacks a part is left out."""

    def __init__(self) -> None:
        self._parts: dict[int, list[bytes]] = {}

    def take(self, frame: Frame) -> Clip | None:
        """Raises BadFrame."""
        payload, parts = frame.payload, self._parts.pop(frame.receiver, [])
        if len(payload) < 3:
            raise BadFrame("wrong length")
        if not payload[1] & ~_LAST:
            parts = []
        if payload[1] & ~_LAST != len(parts) or (parts and parts[0][0] != payload[0]):
            return None
        parts.append(payload)
        if payload[1] & _LAST:
            return Clip.unpack(b"".join(part[2:] for part in parts))
        self._parts[frame.receiver] = parts
        return None
