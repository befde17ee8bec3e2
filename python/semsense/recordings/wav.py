"""IQ WAV, I left and Q right.

WAV libraries stop at the first data chunk, where a KiwiSDR writes hundreds, and trust a length
that recorders leave unset when they crash or pass 4 GB.
"""

import struct
from pathlib import Path

from semsense.recordings.recording import Recording, whole_file

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_DATATYPES = {
    (_PCM, 8): "cu8",
    (_PCM, 16): "ci16_le",
    (_PCM, 24): "ci24_le",
    (_PCM, 32): "ci32_le",
    (_FLOAT, 32): "cf32_le",
    (_FLOAT, 64): "cf64_le",
}
_MOST_CHUNKS = 1 << 21


def is_wav(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE"


def open_wav(path: Path) -> Recording:
    total, at = path.stat().st_size, 12
    form, long_size = b"", 0
    extents: list[tuple[int, int]] = []
    with path.open("rb") as file:
        for _ in range(_MOST_CHUNKS):
            file.seek(at)
            head = file.read(48)
            if len(head) < 8:
                break
            name, size = struct.unpack_from("<4sI", head)
            at += 8
            if name == b"fmt ":
                form = head[8:]
            elif name == b"ds64":
                long_size = int.from_bytes(head[16:24], "little")
            elif name == b"data":
                if long_size:
                    size = long_size
                elif not extents and (size in (0, 0xFFFFFFFF) or total - at - size >= 1 << 32):
                    size = total
                extents.append((at, min(size, total - at)))
            elif not (name.isascii() and name.decode().isprintable() and at + size <= total):
                if (
                    len(extents) == 1
                ):  # not a chunk, but samples past a length that was never updated
                    extents[0] = extents[0][0], total - extents[0][0]
                break
            at += size + size % 2
        else:
            raise ValueError(f"it has more than {_MOST_CHUNKS} chunks")
    if len(form) < 16:
        raise ValueError("its WAV header has no format chunk")
    code, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", form)
    if code == _EXTENSIBLE:
        code = int.from_bytes(form[24:26], "little")
    if channels != 2:
        kind = "mono audio" if channels == 1 else f"{channels}-channel audio"
        raise ValueError(f"it is {kind}, not IQ; pass a two-channel baseband recording")
    if (code, bits) not in _DATATYPES:
        raise ValueError(f"its WAV encoding ({code}, {bits} bits) is neither PCM nor float")
    return whole_file(path, _DATATYPES[code, bits], float(rate), extents)
