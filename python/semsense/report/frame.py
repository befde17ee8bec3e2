"""The report frame. docs/formats.md gives it to the bit."""

import zlib
from enum import IntEnum
from typing import NamedTuple

VERSION = 1
HEADER_BYTES = 14  # with the checksum
LONGEST_BYTES = 119


class Kind(IntEnum):
    LATENTS = 0
    CHANNELS = 1
    STATUS = 2
    END = 3
    HEALTH = 4
    DETECTIONS = 5
    SPECTRUM = 6
    CLIP = 7

    @property
    def is_report(self) -> bool:
        """Whether it tells of an interval, rather than of the receiver."""
        return self in (Kind.LATENTS, Kind.CHANNELS, Kind.DETECTIONS)


_KINDS = tuple(Kind)


class BadFrame(ValueError):
    """Its message is one of a few fixed phrases, under which such frames are counted."""


class Frame(NamedTuple):
    kind: Kind
    receiver: int
    model: int
    interval: int
    payload: bytes
    clipped: bool = False

    @property
    def size(self) -> int:
        return HEADER_BYTES + len(self.payload)


def model_tag(digest: bytes) -> int:
    return int.from_bytes(digest[:2], "big") >> 4


def encode(
    kind: Kind,
    receiver: int,
    model: int,
    interval: int,
    payload: bytes = b"",
    clipped: bool = False,
) -> bytes:
    if interval >> 48:
        raise ValueError(f"interval {interval} is before 1970, or does not fit a report's 48 bits")
    head = VERSION << 76 | clipped << 75 | kind << 72 | receiver << 60 | model << 48 | interval
    body = head.to_bytes(10, "big") + payload
    return body + zlib.crc32(body).to_bytes(4, "big")


def claimed_receiver(data: bytes) -> int:
    """Who a frame says that it is from, before anything of it is checked."""
    return int.from_bytes(data[1:3], "big") >> 4


def is_clip(data: bytes) -> bool:
    return bool(data) and data[0] & 7 == Kind.CLIP


def decode(data: bytes) -> Frame:
    if not HEADER_BYTES <= len(data) <= LONGEST_BYTES:
        raise BadFrame("wrong length")
    if zlib.crc32(data[:-4]) != int.from_bytes(data[-4:], "big"):
        raise BadFrame("bad checksum")
    head = int.from_bytes(data[:10], "big")
    if head >> 76 != VERSION:
        raise BadFrame("unknown version or kind")
    receiver, model, interval = head >> 60 & 0xFFF, head >> 48 & 0xFFF, head & (1 << 48) - 1
    return Frame(_KINDS[head >> 72 & 7], receiver, model, interval, data[10:-4], bool(data[0] & 8))
