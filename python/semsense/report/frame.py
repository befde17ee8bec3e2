"""The report frame. docs/formats.md gives it to the bit."""

import math
import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

VERSION = 1
HEADER_BYTES = 14  # with the checksum
LONGEST_BYTES = 119
LONGEST_NAME_BYTES = 64
MOST_RECEIVERS = 1 << 12
_STATUS = struct.Struct(">ddd8s")


class Kind(IntEnum):
    LATENTS = 0
    CHANNELS = 1
    STATUS = 2
    END = 3


_KINDS = tuple(Kind)


class BadFrame(ValueError):
    """Its message is one of a few fixed phrases, under which such frames are counted."""


class Frame(NamedTuple):
    kind: Kind
    receiver: int
    model: int
    interval: int
    payload: bytes


def model_tag(digest: bytes) -> int:
    return int.from_bytes(digest[:2], "big") >> 4


def encode(kind: Kind, receiver: int, model: int, interval: int, payload: bytes = b"") -> bytes:
    if interval >> 48:
        raise ValueError(f"interval {interval} is before 1970, or does not fit a report's 48 bits")
    head = VERSION << 76 | kind << 72 | receiver << 60 | model << 48 | interval
    body = head.to_bytes(10, "big") + payload
    return body + zlib.crc32(body).to_bytes(4, "big")


def decode(data: bytes) -> Frame:
    if not HEADER_BYTES <= len(data) <= LONGEST_BYTES:
        raise BadFrame("wrong length")
    if zlib.crc32(data[:-4]) != int.from_bytes(data[-4:], "big"):
        raise BadFrame("bad checksum")
    head = int.from_bytes(data[:10], "big")
    if head >> 76 != VERSION or (kind := head >> 72 & 15) >= len(_KINDS):
        raise BadFrame("unknown version or kind")
    return Frame(
        _KINDS[kind], head >> 60 & 0xFFF, head >> 48 & 0xFFF, head & (1 << 48) - 1, data[10:-4]
    )


def payload_bytes(count: int, bits: int) -> int:
    return (count * bits + 7) // 8


def pack_codes(codes: np.ndarray, bits: int) -> list[bytes]:
    """Each row of uint8 codes as `bits` bits a code, most significant first."""
    spread = np.unpackbits(codes[..., None], axis=2)[..., 8 - bits :]
    return [row.tobytes() for row in np.packbits(spread.reshape(len(codes), -1), axis=1)]


def unpack_codes(payloads: list[bytes], count: int, bits: int) -> np.ndarray:
    rows = np.frombuffer(b"".join(payloads), np.uint8).reshape(-1, payload_bytes(count, bits))
    spread = np.unpackbits(rows, axis=1, count=count * bits).reshape(-1, count, bits)
    return np.packbits(spread, axis=2)[..., 0] >> (8 - bits)


@dataclass(frozen=True)
class Status:
    """A receiver's settings, which fusion checks against its own."""

    name: str
    sample_rate: float
    center_hz: float | None
    interval_s: float
    model: bytes  # the first 8 bytes of the model's digest

    def pack(self) -> bytes:
        center_hz = math.nan if self.center_hz is None else self.center_hz
        return (
            _STATUS.pack(self.sample_rate, center_hz, self.interval_s, self.model)
            + self.name.encode()
        )

    @classmethod
    def unpack(cls, payload: bytes) -> "Status":
        if len(payload) <= _STATUS.size:
            raise BadFrame("wrong length")
        rate, center_hz, interval_s, model = _STATUS.unpack_from(payload)
        if not 0 < rate < math.inf or math.isinf(center_hz):
            raise BadFrame("impossible status")
        name = _printable(payload[_STATUS.size :])
        return cls(name, rate, None if math.isnan(center_hz) else center_hz, interval_s, model)


@dataclass(frozen=True)
class End:
    sent: int  # reports, so that fusion can tell that none was lost
    failure: str = ""

    def pack(self) -> bytes:
        return (self.sent.to_bytes(6, "big") + self.failure.encode())[
            : LONGEST_BYTES - HEADER_BYTES
        ]

    @classmethod
    def unpack(cls, payload: bytes) -> "End":
        if len(payload) < 6:
            raise BadFrame("wrong length")
        return cls(int.from_bytes(payload[:6], "big"), _printable(payload[6:]))


def _printable(data: bytes) -> str:
    """Text from the network reaches a terminal, so it carries no control characters."""
    return "".join(c if c.isprintable() else "?" for c in data.decode(errors="replace"))
