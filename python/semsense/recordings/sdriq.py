"""SDRangel's .sdriq: a header of 32 bytes, and then 16-bit samples, or 24-bit ones in 32 bits."""

import struct
import zlib
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from semsense.recordings.recording import Recording, Start, whole_file

SUFFIX = ".sdriq"
_HEADER = struct.Struct(
    "<IQQI4xI"
)  # rate, centre, start, bits, and the CRC-32 of what is before it
_DATATYPES = {16: "ci16_le", 24: "ci32_le"}
_LATEST_MS, _MILLISECONDS_FROM = 10**14, 10**11  # older versions wrote the start in seconds


def is_sdriq(head: bytes) -> bool:
    if len(head) < _HEADER.size:
        return False
    *_, bits, crc = _HEADER.unpack_from(head)
    return bits in _DATATYPES and crc == zlib.crc32(head[: _HEADER.size - 4])


def open_sdriq(path: Path, head: bytes, size: int) -> Recording:
    if not is_sdriq(head):
        raise ValueError("its header fails its checksum: it is damaged, or from an early SDRangel")
    rate, center_hz, stamp, bits, _ = _HEADER.unpack_from(head)
    coarse = stamp < _MILLISECONDS_FROM
    start = (
        Start(Fraction(stamp, 1 if coarse else 1000), coarse, utc=True)
        if 0 < stamp < _LATEST_MS
        else None
    )
    extents = [(_HEADER.size, size - _HEADER.size)]
    recording = whole_file(path, _DATATYPES[bits], float(rate), extents, center_hz or None, start)
    return replace(recording, bits=bits)
